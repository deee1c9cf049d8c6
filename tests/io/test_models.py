import json
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

import linalg_pca as lp
from tests.awkward import NAMES, awkward_tables, correlated

DATA = Path(__file__).parents[1] / "data"
SAVED = DATA / "iris-format-1.npz"


def assert_survives(fit, path):
    lp.save(fit, path)
    loaded = lp.load(path)
    for field in fields(fit):
        value = getattr(fit, field.name)
        assert_array_equal(getattr(loaded, field.name), value, strict=type(value) is np.ndarray)
    assert loaded.feature_names == fit.feature_names


@awkward_tables
def test_a_saved_fit_comes_back_bit_for_bit(table, tmp_path):
    assert_survives(lp.pca(table), tmp_path / "model.npz")


def test_any_names_and_any_file_name_survive(tmp_path):
    table = pd.DataFrame(correlated(d=10), columns=[*NAMES, "身長", "nul\0", ""])
    assert_survives(replace(lp.pca(table, 2), dropped_variances=None), tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_file_in_format_1_still_projects():
    iris = load_iris(as_frame=True).data
    scores = lp.load(SAVED).project(iris.iloc[:, ::-1])
    assert_allclose(scores, lp.pca(iris, 2, standardize=True).project(iris), atol=1e-12)


@pytest.mark.parametrize(
    ("header", "arrays", "cause"),
    [
        ({"version": 3}, {}, "format 3.*Upgrade"),
        ({"format": "other"}, {}, "not a saved model"),
        ({"standardized": "yes"}, {}, "standardized"),
        ({"feature_names": ["a"]}, {}, "4 columns"),
        ({"weight": 0}, {}, "weight"),
        ({}, {"origin": None}, "lacks origin"),
        ({}, {"origin": np.zeros(3)}, "origin has shape"),
        ({}, {"origin": np.full(4, np.nan)}, "origin holds"),
        ({}, {"variances": -np.ones(2)}, "variances holds"),
        ({}, {"ratios": np.array(["a", "b"])}, "ratios holds"),
        ({}, {"standard_deviations": np.arange(2.0)}, "out of order"),
        ({}, {"axes": np.ones((4, 2))}, "not orthonormal"),
        ({}, {"axes": np.array([{}], dtype=object)}, "not a saved model"),
    ],
)
def test_an_altered_file_is_refused_with_its_fault(header, arrays, cause, tmp_path):
    assert_refused(SAVED, header, arrays, cause, tmp_path)


@pytest.mark.parametrize(
    ("header", "arrays", "cause"),
    [
        ({"version": 0}, {}, "format 0"),
        ({"version": "2"}, {}, "format '2'"),
        ({}, {"axes": None}, "no matrix of axes"),
        ({}, {"axes": np.ones(4)}, "no matrix of axes"),
        ({}, {"axes": np.ones((4, 0))}, "no matrix of axes"),
        ({}, {"axes": np.full((4, 2), 1e200)}, "not orthonormal"),
        ({}, {"epsilon": None}, "lacks epsilon"),
        ({}, {"epsilon": np.ones(4)}, "epsilon holds an impossible value"),
        ({}, {"whitening": np.zeros(2)}, "whitening holds an impossible value"),
        ({}, {"variances": np.full(2, np.nan)}, "variances holds an impossible value"),
        ({}, {"weight_profile": np.ones((3, 2))}, "weight_profile has shape"),
        ({}, {"dropped_variances": np.ones(())}, "dropped_variances has shape"),
        ({"n_rows": 150.0}, {}, "no valid n_rows"),
        ({"feature_names": [0, 1, 2, 3]}, {}, "does not name each"),
        ({"sample_size": 0}, {}, "sample_size is impossible"),
        ({"n_rows": 0}, {}, "n_rows, weight and ddof"),
        ({"ddof": 1000}, {}, "n_rows, weight and ddof"),
        ({"n_dropped_rows": -1}, {}, "n_dropped_rows or n_filled_cells"),
        ({"n_filled_cells": 601}, {}, "n_dropped_rows or n_filled_cells"),
        ({"empty_columns": [4]}, {}, "not positions of its columns"),
        ({"empty_columns": ["0"]}, {}, "not positions of its columns"),
        ({"empty_columns": [1, 0]}, {}, "out of order"),
        ({"missing": "guess"}, {}, "no valid missing"),
        ({"scale": "pareto"}, {}, "scale and its divisors"),
        ({}, {"divisors": np.ones(4)}, "scale and its divisors"),
        ({"missing": "mean", "centered": False}, {}, "column_means do not agree"),
        ({}, {"column_means": np.ones(4)}, "column_means do not agree"),
        ({"chosen_count": 2}, {}, "cross_validation and its chosen_count"),
        ({}, {"cross_validation": np.ones((2, 3))}, "cross_validation and its chosen_count"),
    ],
)
def test_an_altered_file_in_format_2_is_refused_with_its_fault(header, arrays, cause, tmp_path):
    assert_refused(DATA / "iris-format-2.npz", header, arrays, cause, tmp_path)


def assert_refused(saved, header, arrays, cause, tmp_path):
    with np.load(saved) as archive:
        members = dict(archive) | arrays
    members["header"] = np.bytes_(json.dumps(json.loads(members["header"].item()) | header))
    np.savez(tmp_path / "bad.npz", **{k: v for k, v in members.items() if v is not None})
    with pytest.raises(lp.InputError, match=cause):
        lp.load(tmp_path / "bad.npz")


def everything(fit):
    return [np.asarray(getattr(fit, field.name)).tolist() for field in fields(fit)]


@pytest.mark.parametrize("saved", [SAVED, DATA / "iris-format-2.npz"], ids=["1", "2"])
def test_no_flipped_bit_gives_a_different_fit_or_a_traceback(saved, tmp_path):
    good, path, refused = saved.read_bytes(), tmp_path / "bad.npz", 0
    expected = everything(lp.load(saved))
    directory = good.index(b"PK\x01\x02")  # No checksum covers it, so every byte is tried.
    for place in [*range(0, directory, 7), *range(directory, len(good))]:
        path.write_bytes(good[:place] + bytes([good[place] ^ 1 << place % 8]) + good[place + 1 :])
        try:
            assert everything(lp.load(path)) == expected
        except lp.InputError:
            refused += 1
    assert refused > 400


def test_damage_to_the_header_of_a_long_array_is_found_before_it_is_parsed(tmp_path):
    path = tmp_path / "model.npz"
    lp.save(lp.pca(correlated(50, 400)), path)
    good = path.read_bytes()
    start = good.index(b"NUMPY", good.index(b"axes.npy"))
    for place in range(start, start + 80):
        path.write_bytes(good[:place] + bytes([good[place] ^ 2]) + good[place + 1 :])
        with pytest.raises(lp.InputError, match="damaged"):
            lp.load(path)


def test_whitening_survives_saving(tmp_path):
    table = correlated()
    model = lp.PCA(3, whiten=True).fit(table)
    lp.save(model.result_, tmp_path / "model.npz")
    loaded = lp.load(tmp_path / "model.npz")
    assert_array_equal(loaded.project(table), model.transform(table))
    assert_allclose(loaded.project(table).std(axis=0, ddof=1), 1)
    scores = model.transform(table)
    assert_array_equal(loaded.reconstruct(scores), model.inverse_transform(scores))


def test_a_file_in_format_2_keeps_its_scores_and_limits():
    iris = load_iris(as_frame=True).data
    weights = np.linspace(0, 1, 150)
    fit = lp.pca(iris, 2, standardize=True, whiten=True, weights=weights)
    loaded = lp.load(DATA / "iris-format-2.npz")
    assert_allclose(loaded.project(iris), fit.project(iris), atol=1e-12)
    assert_allclose(lp.diagnose(loaded, iris).q_limit, lp.diagnose(fit, iris).q_limit)


def test_format_1_gets_the_limits_of_a_new_fit_and_saves_again_whole(tmp_path):
    iris = load_iris(as_frame=True).data
    old, new = (lp.diagnose(fit, iris) for fit in (lp.load(SAVED), lp.pca(iris, 2, True)))
    assert_allclose([old.t2_limit, old.q_limit], [new.t2_limit, new.q_limit])
    assert_survives(lp.load(SAVED), tmp_path / "again.npz")


@pytest.mark.parametrize("new_rows", [False, True])
def test_format_1_without_its_dropped_variances_gets_a_safe_limit_that_is_fixed(new_rows):
    iris = load_iris().data
    old = lp.load(DATA / "iris-format-1-by-power.npz")
    assert old.dropped_variances is None
    assert_allclose(old.project(iris), lp.pca(iris, 1).project(iris), atol=1e-9)
    limits = {lp.diagnose(old, rows, new_rows=new_rows).q_limit for rows in (iris, 9 * iris[:40])}
    exact = lp.diagnose(lp.pca(iris, 1), iris, new_rows=new_rows).q_limit
    assert len(limits) == 1
    assert exact <= limits.pop() < 1.5 * exact


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", SAVED.read_bytes()[:900]], ids=len)
def test_another_kind_of_file_is_refused(content, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(lp.InputError, match="not a saved model"):
        lp.load(tmp_path / "file")


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(lp.InputError, match=r"Cannot read .*absent"):
        lp.load(tmp_path / "absent.npz")


def test_the_page_on_the_format_runs_by_itself(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "model-format.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names, scores = {}, []
    for code in page.split("```python")[1:]:
        exec(code.split("```")[0], names)
        scores.append(names["scores"])
    np.testing.assert_allclose(*scores, atol=1e-12)


@pytest.mark.parametrize(("columns", "cause"), [((2, 2), "repeated"), ((1, 2), "has a variance")])
def test_a_file_that_sets_aside_the_wrong_columns_is_refused(columns, cause, tmp_path):
    table = load_iris().data * [1, 1, np.nan, 1]
    fit = replace(lp.pca(table, missing="mean"), empty_columns=columns)
    lp.save(fit, tmp_path / "model.npz")
    with pytest.raises(lp.InputError, match=cause):
        lp.load(tmp_path / "model.npz")
