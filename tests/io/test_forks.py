"""A child that is forked after Polars has started its threads never waits for them."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

SCRIPT = """
import os, signal, sys
import polars as pl
import linalg_pca as lp
from linalg_pca.cli import main

expected = lp.read_table("t.csv").numbers
assert (lp.read_table("t.parquet").numbers == expected).all()
assert main(["fit", "t.csv", "--scores", "parent.csv"]) == 0  # Nothing is left to compile.
scattered = pl.read_csv("t.csv").drop("kind").cast({"x0": pl.Float32})
variances = lp.pca(scattered).variances
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))

signal.alarm(60)  # A child that hangs must not outlive the test.
for name in ("t.csv", "t.parquet", "t.npy"):
    table = lp.read_table(name)
    assert (table.numbers == expected).all()
assert lp.pca(table.frame).n_rows == len(expected)
assert abs(lp.pca(scattered).variances / variances - 1).max() < 1e-13
assert main(["fit", "t.csv", "--scores", "child.parquet"]) == 1
assert main(["fit", "t.parquet", "--scores", "child.csv"]) == 1
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.slow
def test_a_forked_child_reads_every_format_and_never_hangs(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40_000, 8))).add_prefix("x")
    frame.assign(kind="plot").to_csv(tmp_path / "t.csv", index=False)  # 6 MB
    frame.to_parquet(tmp_path / "t.parquet")
    np.save(tmp_path / "t.npy", frame)
    command = [sys.executable, "-c", SCRIPT]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=240)
    assert run.returncode == 0, run.stderr
    assert run.stderr.count("was forked") == 2
