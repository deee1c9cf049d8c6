"""missing="mean" fits the table whose gaps hold their columns' means, without making that table."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.impute import SimpleImputer

import linalg_pca as lp
from linalg_pca import verify
from tests.awkward import awkward_tables, correlated

KINDS = {
    "array": np.asarray,
    "Fortran": np.asfortranarray,
    "masked": np.ma.masked_invalid,
    "sparse": sparse.csr_array,
    "chunks": lambda x: np.array_split(x, 3),
    "sparse chunks": lambda x: map(sparse.csr_array, np.array_split(x, 3)),
    "small chunks": lambda x: np.array_split(x, 13),
    "dask": lambda x: da.from_array(x, chunks=(600, -1)),
}


def with_gaps(x, share=0.1):
    is_gap = np.random.default_rng(5).random(x.shape) < share
    is_gap[0] = False
    return np.where(is_gap, np.nan, x).astype(x.dtype)


def eighths(n, d):
    """Cells that an offset of 2^40 does not round."""
    return np.round(8 * correlated(n, d)) / 8


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(2400, 5), (15, 40)], ids=str)
def test_the_fit_is_that_of_the_filled_table_whatever_the_offset(kind, shape):
    x = with_gaps(eighths(*shape))
    x[: len(x) // 2, 1] = np.nan  # Some chunks have none of this column,
    x[:, 2] = eighths(*shape)[:, 2]  # and none has a gap in this one.
    filled = SimpleImputer().fit_transform(x)
    expected = lp.pca(filled, 4)
    for offset in 0, 2.0**40:
        fit = lp.pca(KINDS[kind](x + offset), 4, missing="mean")
        assert_allclose(fit.variances, expected.variances, rtol=1e-11)
        assert_allclose(fit.project(x + offset), expected.project(filled), atol=1e-9)


@pytest.mark.parametrize("kind", ["array", "sparse", "chunks"])
@pytest.mark.parametrize("options", [{"standardize": True}, {"center": False}], ids=str)
def test_weights_count_in_the_means(kind, options, tmp_path):
    x = with_gaps(correlated(2000, 4).clip(0))
    weights = np.random.default_rng(0).integers(0, 3, len(x))
    repeated = SimpleImputer().fit(x.repeat(weights, axis=0))
    expected = lp.pca(repeated.transform(x), weights=weights, **options)
    lp.save(lp.pca(KINDS[kind](x), weights=weights, missing="mean", **options), tmp_path / "model")
    fit = lp.load(tmp_path / "model")
    assert_allclose(fit.variances, expected.variances, rtol=1e-11)
    assert_allclose(fit.project(x), expected.project(repeated.transform(x)), atol=1e-10)


@awkward_tables
def test_awkward_tables_pass_the_judge(table):
    x = with_gaps(table)
    fit = lp.pca(x, missing="mean")
    assert verify.pca(x, fit).passed
    is_constant = np.nanmin(x, axis=0) == np.nanmax(x, axis=0)
    assert_array_equal(fit.column_deviations == 0, is_constant)


@pytest.mark.parametrize("shape", [(40, 3), (4, 40)], ids=str)
def test_a_tiny_component_keeps_its_digits(shape):
    n, d = shape
    x = np.outer(np.arange(n) ** 2, np.ones(d)) + eighths(n, d) / 2**20
    x[1] = np.nan
    # A row of means adds nothing to the scatter.
    expected = lp.pca(np.delete(x, 1, axis=0), 2).variances * (n - 2) / (n - 1)
    assert_allclose(lp.pca(x, 2, missing="mean").variances, expected, rtol=1e-11)


def test_moments_with_gaps_merge_by_name_and_with_complete_ones():
    frame = pd.DataFrame(with_gaps(correlated(2400, 3)), columns=list("abc"))
    frame["a"] = frame["a"].fillna(1)
    frame[1600:] = frame[1600:].fillna(2)
    moments = (
        lp.Moments.of(frame[1600:])
        + lp.Moments.of(frame[:800][["c", "a", "b"]], missing="mean")
        + lp.Moments.of(frame[800:1600], missing="mean")
    )
    assert_allclose(moments.mean, frame.mean(), rtol=1e-12)
    assert_allclose(moments.covariance(), frame.fillna(frame.mean()).cov(), rtol=1e-12)


def test_the_table_is_not_copied():
    x = with_gaps(correlated(100_000, 20))
    lp.pca(x[:100], 2, missing="mean").project(x[:100])
    tracemalloc.start()
    lp.pca(x, 2, missing="mean").project(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 4


@pytest.mark.parametrize("kind", ["array", "sparse", "chunks"])
@pytest.mark.parametrize("shape", [(2000, 4), (8, 30)], ids=str)
def test_an_empty_column_is_set_aside_and_reported(kind, shape, tmp_path):
    x = with_gaps(correlated(*shape))
    wider = np.insert(x, 2, np.nan, axis=1)
    expected = lp.pca(x, standardize=True, missing="mean")
    lp.save(lp.pca(KINDS[kind](wider), standardize=True, missing="mean"), tmp_path / "model")
    fit = lp.load(tmp_path / "model")

    assert fit.empty_columns == (2,)
    assert "1 empty column set aside: x2." in fit.summary()
    assert "constant" not in fit.summary()
    assert_allclose(fit.variances, expected.variances, rtol=1e-11)
    rows = fit.reconstruct(fit.project(wider))
    assert np.isnan(rows[:, 2]).all()
    assert_allclose(np.delete(rows, 2, axis=1), expected.reconstruct(expected.project(x)))

    # It takes no part in judging other rows either, whatever they hold there.
    complete = correlated(*shape, seed=1)
    for cell in np.nan, 1e6:
        found = lp.diagnose(fit.leading(2), np.insert(complete, 2, cell, axis=1), missing="raise")
        assert_allclose(found.q, lp.diagnose(expected.leading(2), complete).q)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.full((3, 2), np.nan), "no known cell"),
        ([[1, np.nan], [2, 3], [4, np.inf]], "inf at row 2, column 1"),
        ([[1, np.nan], [2, 1e308], [4, -1e308]], "Scale the table down"),
    ],
)
def test_what_has_no_mean_is_refused(table, message):
    with pytest.raises(lp.InputError, match=message):
        lp.pca(table, missing="mean")


@pytest.mark.parametrize("missing", ["raise", "drop", "mean"])
def test_weights_that_are_all_zero_are_named_as_the_cause(missing):
    with pytest.raises(lp.InputError, match="zero for every row"):
        lp.pca(np.eye(4), weights=np.zeros(4), missing=missing)


def test_a_fit_is_verified_by_its_own_rule_for_gaps():
    table = np.random.default_rng(0).normal(size=(30, 4))
    table[3, 1] = np.nan
    weights = np.arange(30)
    fit = lp.pca(table, 2, weights=weights, missing="drop")
    assert lp.verify.pca(table, fit, weights=weights)
    with pytest.raises(lp.InputError, match="table that impute returns"):
        lp.verify.pca(table, lp.pca(table, 2, missing="impute"))
    table[:, 1] = np.nan
    assert lp.verify.pca(table, lp.pca(table, 2, missing="impute"))
