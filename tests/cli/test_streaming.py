"""The command streams its files: the exact answer, bounded memory, and no partial output."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from linalg_pca.cli import main
from tests.io.padding import padded

RNG = np.random.default_rng(0)
# Multiples of 2⁻¹⁰ stay exact when the offset is added.
CENTRED = np.round(RNG.normal(size=(6000, 4)) @ RNG.normal(size=(4, 4)) * 1024) / 1024
TABLE = pd.DataFrame(CENTRED + 1e9, columns=list("abcd")).assign(id=range(6000))
PARTS = ["0.csv", "1.parquet", "2.csv.gz"]
# With over 2²⁰ cells, a table is fitted through its moments, and is never held whole.
COPIES = 44
LONG = pd.concat([TABLE] * COPIES)


def save_in_blocks(table, name):
    Path(name).write_text(padded(table.to_csv(index=False, na_rep="NA", lineterminator="\n")))


@pytest.fixture(autouse=True)
def _in_a_folder_with_the_parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_in_blocks(TABLE[:2000], PARTS[0])
    TABLE[2000:4000].to_parquet(PARTS[1], index=False)
    TABLE[4000:].to_csv(PARTS[2], index=False)


def test_streamed_parts_give_the_whole_tables_answer_despite_an_offset(capsys):
    LONG.to_parquet("long.parquet", index=False)
    files = ["long.parquet", *PARTS]
    assert main(["fit", *files, "--json", "--scores", "s.csv", "--save", "m.npz"]) == 0
    fit = json.loads(capsys.readouterr().out)
    covariance = np.cov(CENTRED.T, fweights=np.full(6000, COPIES + 1))
    assert_allclose(fit["variances"], np.linalg.eigvalsh(covariance)[::-1], rtol=1e-11)
    assert main(["project", "m.npz", *PARTS, "--scores", "s.parquet"]) == 0
    for scores in (pl.read_csv("s.csv")[-6000:].to_pandas(), pd.read_parquet("s.parquet")):
        assert scores.pop("id").astype(int).tolist() == list(range(6000))
        assert_allclose(scores, (CENTRED - CENTRED.mean(axis=0)) @ fit["axes"], atol=1e-11)


def test_weights_and_gaps_are_streamed_too(capsys):
    weights = np.where(np.arange(6000) < 1000, np.nan, np.arange(6000) % 3)
    LONG.assign(w=1).to_parquet("long.parquet", index=False)
    save_in_blocks(TABLE.assign(w=weights), "t.csv")
    assert main(["fit", "long.parquet", "t.csv", "--weights", "w", "--json"]) == 0
    fit = json.loads(capsys.readouterr().out)
    covariance = np.cov(CENTRED.T, fweights=COPIES + np.nan_to_num(weights).astype(int))
    assert_allclose(fit["variances"], np.linalg.eigvalsh(covariance)[::-1], rtol=1e-11)
    assert fit["rows_left_out"] == 1000


LATE_FAULTS = {
    "Row 1502, column 'c' holds 'oops'": lambda t: t.assign(
        c=t.c.astype(str).mask(t.id == 1500, "oops")
    ),
    "Its columns differ from those of 0.csv": lambda t: t.rename(columns={"c": "e"}),
}


@pytest.mark.parametrize("message", LATE_FAULTS)
@pytest.mark.parametrize(
    "line", ["fit --scores old.csv", "project m.npz --scores old.csv", "project m.npz"]
)
def test_a_late_fault_is_named_by_file_and_row_and_leaves_no_output(line, message, capsys):
    assert main(["fit", PARTS[0], "--save", "m.npz", "--scores", "old.csv"]) == 0
    save_in_blocks(LATE_FAULTS[message](TABLE[:2000]), "bad.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    capsys.readouterr()
    assert main([*line.split(), *PARTS, "bad.csv"]) == 1
    out, error = capsys.readouterr()
    assert out == ""
    assert f"bad.csv: {message}" in error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("terminal", [True, False])
def test_a_progress_bar_is_shown_only_on_a_terminal(terminal, capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert main(["fit", *PARTS]) == 0
    assert ("Fitting" in capsys.readouterr().err) == terminal


def test_parquet_is_read_and_written_without_pyarrow():
    script = (
        "import sys; sys.modules['pyarrow'] = None; from linalg_pca.cli import main; "
        "sys.exit(main(['fit', '.', '--save', 'm.npz']) "
        "or main(['project', 'm.npz', '1.parquet', '--scores', 's.parquet']))"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=240)
    expected = CENTRED[2000:4000]
    variances = pd.read_parquet("s.parquet").drop(columns="id").var()
    assert_allclose(variances, np.linalg.eigvalsh(np.cov(expected.T))[::-1], rtol=1e-11)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_peak_memory_does_not_grow_with_the_rows(name):
    script = (
        "import sys; from linalg_pca.cli import main; assert main(sys.argv[1:]) == 0; "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    part, peaks = pl.DataFrame(RNG.normal(size=(100_000, 32)).round(3)), []
    for copies in (4, 4, 16):  # The first run may compile.
        table = pl.concat([part] * copies)
        if name == "t.csv":
            table.write_csv(name)
        else:
            table.write_parquet(name, row_group_size=10**7)
        command = [sys.executable, "-c", script, "fit", name, "-k", "8", "--scores", "s.parquet"]
        peaks.append(int(subprocess.check_output(command).split()[-1]) / 1024)
    assert peaks[2] < min(1000, peaks[1] + 150)
