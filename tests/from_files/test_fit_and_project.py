"""Files are fitted and projected by library calls, with no command line."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from linalg_pca.from_files.fitting import Method, fit_files
from linalg_pca.from_files.scores import project_files
from linalg_pca.io.options import Options
from linalg_pca.io.table import open_table

COMPLETE = np.array([[1.5, 2], [2, 1], [4, 5.5], [5, 3]])


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("name,a,b\np,1.5,2\nq,2,1\nr,NA,7\ns,4,5.5\nt,NA,NA\nu,5,3\n")
    return path


def test_gaps_are_counted_by_row_and_by_column(path):
    with open_table([path], Options()) as stream:
        dropped = fit_files(stream, Method()).notes
        filled = fit_files(stream, Method(missing="mean")).notes
    assert dropped[0].startswith("Used 4 of 6 rows")
    assert dropped[1] == "Left out 2 incomplete rows, with gaps in 'a' (2), 'b' (1)."
    assert filled[0].startswith("Used 5 of 6 rows")  # One row has no value at all.


def test_the_complete_rows_are_fitted_and_every_row_keeps_its_place_in_the_scores(path, capsys):
    with open_table([path], Options()) as stream:
        fit = fit_files(stream, Method()).fit
    assert_allclose(fit.variances, np.linalg.eigvalsh(np.cov(COMPLETE.T))[::-1])

    account = project_files(fit, [path], Options(), path.with_name("scores.csv"))
    scores = pd.read_csv(path.with_name("scores.csv"), index_col="name")
    assert list(scores.index) == list("pqrstu")
    assert_allclose(scores.dropna(), (COMPLETE - COMPLETE.mean(axis=0)) @ fit.axes)
    assert account[0].startswith("Used 4 of 6 rows")
    assert capsys.readouterr().out == ""
