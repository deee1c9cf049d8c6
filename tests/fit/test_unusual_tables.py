"""Rows of weight zero, tables of the wrong shape, and input that is too large."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_iris

import linalg_pca as lp
from tests.awkward import correlated

X = correlated(1200, 5)
WEIGHTS = np.arange(1200) % 3
FIT = lp.pca(X, 2, weights=WEIGHTS)
KINDS = [np.array, pd.DataFrame, sparse.csr_array, lambda x: np.split(x, [3, 1100]), da.from_array]


def padded(value):
    table = X.copy()
    table[::6, 1:3] = value
    return table


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("kind", KINDS)
def test_a_row_of_weight_zero_may_hold_anything(kind, value):
    table = padded(value)
    fit = lp.pca(kind(table), 2, weights=WEIGHTS)
    assert_allclose(fit.variances, FIT.variances, rtol=1e-12)
    assert fit.n_rows == 1200
    for method in "fit", "partial_fit":
        model = getattr(lp.PCA(2), method)(kind(table), sample_weight=WEIGHTS)
        assert_allclose(model.explained_variance_, FIT.variances, rtol=1e-12)
    assert_allclose(*(model.score(kind(x), sample_weight=WEIGHTS) for x in (table, X)))
    np.testing.assert_array_equal(table, padded(value))


@pytest.mark.parametrize("missing", ["raise", "drop", "mean", "impute"])
def test_it_may_under_every_rule_for_gaps_and_in_cross_validation(missing):
    found, expected = (
        lp.pca(x, "cv", weights=WEIGHTS, missing=missing) for x in (padded(np.inf), X)
    )
    assert_allclose(found.variances, expected.variances)


def test_sums_over_the_rows_pass_over_it():
    age = {"age": X[:, 0]}
    found, expected = (lp.supplementary(FIT, x, age, weights=WEIGHTS) for x in (padded(np.nan), X))
    assert_allclose(found.correlations, expected.correlations)
    assert "of 1,000 rows" in lp.report.page(FIT, padded(np.nan), weights=WEIGHTS)


def test_a_gap_in_a_row_that_counts_is_still_named():
    table = padded(np.nan)
    table[10, 4] = np.nan
    with pytest.raises(lp.InputError, match="row 10, column 4"):
        lp.pca(table, weights=WEIGHTS)


MAPS = X[:, :4].reshape(-1, 2, 2)
ROW = pd.DataFrame(X).iloc[7]


@pytest.mark.parametrize(
    ("x", "remedy", "meant"),
    [
        (MAPS, "x.reshape(len(x), -1)", X[:, :4]),
        (da.from_array(MAPS), "x.reshape(len(x), -1)", X[:, :4]),
        (xr.DataArray(MAPS), "x.stack(cell=x.dims[1:])", X[:, :4]),
        (ROW, "x.to_frame().T", X[7:8]),
        (ROW.tolist(), "np.asarray(x).reshape(1, -1)", X[7:8]),
    ],
)
def test_the_remedy_for_a_shape_gives_the_table_that_was_meant(x, remedy, meant):
    fit = lp.pca(X[:, : meant.shape[1]], 2)
    for call in lp.pca, fit.project, lp.PCA().fit:
        with pytest.raises(lp.InputError) as error:
            call(x)
        assert remedy in str(error.value)
    assert_allclose(fit.project(eval(remedy, {"x": x, "np": np})), fit.project(meant))


def test_the_remedy_for_a_data_set_leaves_out_its_target():
    with pytest.raises(lp.InputError, match=r"Pass its `\.data`"):
        lp.pca(load_iris(as_frame=True))


N = 10**12
HUGE_TABLES = {
    "broadcast": np.broadcast_to(X[0], (N, 5)),
    "wide": np.broadcast_to(1, (5, N)),
    "objects": np.broadcast_to(np.array(1, object), (N, 5)),
    "frame": pd.DataFrame(np.broadcast_to(X[0], (N, 5)), copy=False),
    "float16": np.lib.stride_tricks.sliding_window_view(np.zeros(4 * 10**6, "f2"), 2 * 10**6),
    "tall sparse": sparse.coo_array((N, 5)),
    "wide sparse": sparse.coo_array((5, N)),
    "ranges": [range(10**400)] * 2,
}


@pytest.mark.parametrize("name", HUGE_TABLES)
def test_a_huge_table_is_refused(name):
    for call in lp.pca, lp.impute, lp.ica, lp.Moments.of, lp.PCA().fit, FIT.project:
        with pytest.raises(lp.TooLargeError):
            call(HUGE_TABLES[name])


def test_a_huge_result_is_refused():
    wide = lp.pca(np.eye(2, 10**6), 1)
    with pytest.raises(lp.TooLargeError, match="chunks"):
        wide.reconstruct(np.zeros((4 * 10**6, 1)))


@pytest.mark.parametrize(
    "huge", [10**400, -(10**400), range(N), np.broadcast_to(1, N)], ids=lambda v: type(v).__name__
)
def test_a_huge_argument_is_refused(huge, subtests):
    calls = [
        lambda: lp.pca(X, huge),
        lambda: lp.pca(X, ddof=huge),
        lambda: lp.Moments.from_covariance(np.eye(2), huge),
        lambda: lp.Moments.from_covariance(np.eye(2), 9, huge),
        lambda: lp.pca(X, weights=huge),
        lambda: lp.pca(X, scale=huge),
        lambda: lp.PCA().fit(X, sample_weight=huge),
        lambda: lp.diagnose(FIT, X, confidence=huge),
        lambda: lp.supplementary(FIT, X, {"a": huge}),
    ]
    for i, call in enumerate(calls):
        with subtests.test(i=i), pytest.raises(lp.InputError):
            call()
