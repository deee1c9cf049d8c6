"""`linalg-pca project` applies a saved model to the columns that bear its names."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linalg_pca as lp
from linalg_pca.cli import main

RNG = np.random.default_rng(0)
OLD, NEW = (pd.DataFrame(RNG.normal(5, 2, (n, 3)), columns=list("abc")) for n in (30, 4))


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    OLD.to_csv("old.csv", index=False)
    assert main(["fit", "old.csv", "--standardize", "-k", "2", "--save", "model.npz"]) == 0
    capsys.readouterr()
    return ((NEW - OLD.mean()) / OLD.std()).to_numpy() @ lp.load("model.npz").axes


def test_columns_are_matched_by_name_and_labels_carried_over(expected, capsys):
    NEW.assign(extra=1.5, who=list("wxyz"))[["c", "who", "extra", "a", "b"]].to_parquet("new.pq")
    assert main(["project", "model.npz", "new.pq"]) == 0
    out, account = capsys.readouterr()
    scores = pd.read_csv(io.StringIO(out), index_col="who")
    assert list(scores.index) == list("wxyz")
    assert_allclose(scores, expected)
    assert "Set aside 'extra': not in the model." in account


def test_an_incomplete_row_keeps_its_place(expected, capsys):
    NEW.assign(b=NEW.b.where(NEW.index != 1)).to_csv("new.csv", index=False)
    assert main(["project", "model.npz", "new.csv", "--scores", "s.parquet"]) == 0
    expected[1] = np.nan
    assert_allclose(pd.read_parquet("s.parquet"), expected)
    assert "No scores for 1 incomplete row" in capsys.readouterr().err


def test_a_single_row_can_be_projected(expected):
    NEW[:1].to_csv("new.csv", index=False)
    assert main(["project", "model.npz", "new.csv", "--scores", "s.csv"]) == 0
    assert_allclose(pd.read_csv("s.csv"), expected[:1])


def test_a_fitted_column_is_used_even_where_it_looks_like_row_numbers():
    counted = OLD.assign(a=range(30))
    counted.to_csv("new.csv", index=False)
    assert main(["project", "model.npz", "new.csv", "--scores", "s.csv"]) == 0
    assert_allclose(pd.read_csv("s.csv"), lp.load("model.npz").project(counted))


def test_a_model_without_names_takes_the_columns_in_order(expected, capsys):
    lp.save(lp.pca(OLD.to_numpy(), 2, standardize=True), "bare.npz")
    NEW.assign(d=0.5).to_csv("new.csv", index=False)
    assert main(["project", "bare.npz", "new.csv"]) == 1
    assert "3 unnamed columns" in capsys.readouterr().err
    assert main(["project", "bare.npz", "new.csv", "--exclude", "d", "--scores", "s.csv"]) == 0
    assert_allclose(pd.read_csv("s.csv"), expected)
    assert main(["project", "bare.npz", "new.csv", "--columns", "a:c", "--scores", "t.csv"]) == 0
    assert_allclose(pd.read_csv("t.csv"), expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model.npz new.csv --scores s.csv", "new.csv: There is no column 'b'"),
        ("model.npz old.csv --scores old.csv", "would overwrite an input"),
        ("model.npz old.csv --scores model.npz", "would overwrite an input"),
        ("model.npz old.csv --columns a", "names its own columns"),
        ("old.csv model.npz", "old.csv is not"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(line, message, capsys):
    NEW.drop(columns="b").to_csv("new.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(["project", *line.split()]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
