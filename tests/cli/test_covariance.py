"""`fit --covariance`: a file that holds a covariance or correlation matrix."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from linalg_pca.cli import main

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(80, 6)) + RNG.normal(size=(80, 1)), columns=list("abcdef"))
ROWS *= [1, 2, 30, 4, 0.5, 6]
R = ROWS.corr().round(3)
IS_LOWER = np.tri(6, dtype=bool)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def fitted(capsys):
    def fitted(*arguments):
        assert main(["fit", *arguments, "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return fitted


@pytest.fixture
def refusal(capsys):
    def refusal(*arguments):
        assert main(["fit", *arguments]) != 0
        return capsys.readouterr().err

    return refusal


def eigenvalues(matrix):
    return np.linalg.eigvalsh(matrix)[::-1]


def ragged(**options):
    lines = R.where(IS_LOWER).to_csv(lineterminator="\n", **options).splitlines()
    Path("m").write_text("\n".join(line.rstrip(", ") for line in lines))


SAVED = {
    "labelled": lambda: R.to_csv("m"),
    "header only": lambda: R.to_csv("m", index=False),
    "bare": lambda: R.to_csv("m", index=False, header=False),
    "other labels": lambda: R.rename(index=str.upper).to_csv("m"),
    "rows in another order": lambda: R[::-1].to_csv("m"),
    "lower": lambda: R.where(IS_LOWER).to_csv("m"),
    "upper": lambda: R.where(IS_LOWER.T).to_csv("m", sep=";", decimal=","),
    "lower, with zeros": lambda: R.where(IS_LOWER, 0).to_csv("m", index=False),
    "short rows": ragged,
    "short rows, bare": lambda: ragged(index=False, header=False),
    "short rows, spaces": lambda: ragged(index=False, header=False, sep=" "),
    "with a row of counts": lambda: pd.concat([R, ROWS.count().to_frame("N").T]).to_csv("m"),
    "parquet": lambda: R.to_parquet("m"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_correlation_matrix_is_asked_about_and_the_answer_fits_it(fitted, refusal, way):
    SAVED[way]()
    assert "correlation matrix, and not like rows of observations. Pass --covariance N" in refusal(
        "m"
    )
    fit = fitted("m", "--covariance", "80")
    assert_allclose(fit["variances"], eigenvalues(R), rtol=1e-12)
    assert fit["n_rows"] == 80


@pytest.mark.parametrize("way", ["labelled", "header only", "lower"])
@pytest.mark.parametrize("choice", [["--exclude", "b,d,e"], ["--columns", "f,a,c"]])
def test_chosen_columns_choose_their_rows_too(fitted, refusal, way, choice):
    SAVED[way]()
    assert "--covariance N" in refusal("m", *choice)
    variances = fitted("m", "--covariance", "80", *choice)["variances"]
    assert_allclose(variances, eigenvalues(R.loc[list("acf"), list("acf")]), rtol=1e-12)


@pytest.mark.parametrize(
    "options",
    [[], ["--standardize", "-k", "parallel"], ["-k", "2", "--varimax"], ["--scale", "pareto"]],
)
def test_a_covariance_matrix_gives_the_fit_of_its_observations(fitted, refusal, options):
    ROWS.to_csv("rows.csv", index=False)
    ROWS.cov().to_csv("m")
    assert "looks like a covariance matrix" in refusal("m", *options)
    expected = fitted("rows.csv", *options)
    fit = fitted("m", "--covariance", "80", *options)
    for key in ("variances", "ratios", "axes", "correlations"):
        assert_allclose(fit[key], expected[key], rtol=1e-9)


def test_a_matrix_without_its_diagonal_is_not_sent_to_be_imputed(refusal):
    R.where(~IS_LOWER.T).to_csv("m")
    assert "--covariance N" in refusal("m")
    assert "no entry for 'a' with 'a'" in refusal("m", "--covariance", "80")


def test_the_rows_of_a_matrix_can_be_declared_observations(fitted):
    R.to_csv("m")
    assert_allclose(
        fitted("m", "--covariance", "0", "-k", "3")["variances"], eigenvalues(R.cov())[:3]
    )


def test_other_square_tables_are_observations(fitted):
    distances = abs(np.subtract.outer(*[ROWS["a"].to_numpy()[:6]] * 2))
    for table in (abs(ROWS[:6]), pd.DataFrame(distances, columns=ROWS.columns)):
        table.to_csv("m", index=False)
        assert fitted("m")["n_rows"] == 6


def changed(cells):
    matrix = R.copy()
    for place, value in cells.items():
        matrix.loc[place[0], place[1]] = value
    return matrix


@pytest.mark.parametrize(
    ("table", "n", "message"),
    [
        (ROWS, "80", "needs a square matrix"),
        (changed({"ab": 0.1}), "80", "0.1 for 'a' with 'b'"),
        (changed({"ce": np.nan}), "80", "no entry for 'c' with 'e'"),
        (changed({"ab": -0.99, "ba": -0.99}), "80", "negative eigenvalue"),
        (R, "6", "not that of the variables"),
        (R, "1", "must exceed 1"),
    ],
)
def test_what_is_no_covariance_of_so_many_rows_is_refused(refusal, table, n, message):
    table.to_csv("m", index=False)
    assert message in refusal("m", "--covariance", n)


@pytest.mark.parametrize("decimals", [2, 17])
def test_a_singular_matrix_is_fitted_though_rounding_made_it_indefinite(fitted, decimals):
    matrix = ROWS[:4].corr().round(decimals)
    matrix.to_csv("m")
    fit = fitted("m", "--covariance", "4")
    assert_allclose(fit["variances"][:3], eigenvalues(matrix)[:3], rtol=1e-12)
    assert ("negative eigenvalues" in fit["notes"][1]) == (decimals == 2)


@pytest.mark.parametrize(
    "option", ["--scores s.csv", "--save m.npz", "--report r.html", "-k cv", "--missing mean"]
)
def test_an_option_that_needs_the_observations_is_refused(refusal, option):
    assert "needs the observations" in refusal("m", "--covariance", "80", *option.split())
