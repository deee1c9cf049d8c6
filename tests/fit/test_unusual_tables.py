"""Rows of weight zero, tables of the wrong shape, and input that is too large."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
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


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("kind", KINDS)
def test_it_gets_nan_where_every_row_gets_a_result(kind, value):
    is_padding = np.arange(1200) % 6 == 0
    scores = np.asarray(lp.PCA(2).fit_transform(kind(padded(value)), sample_weight=WEIGHTS))
    assert_allclose(scores, np.where(is_padding[:, None], np.nan, FIT.project(X)), atol=1e-10)

    found, whole = (lp.diagnose(FIT, kind(x), weights=WEIGHTS) for x in (padded(value), X))
    for name in "t2", "q", "cos2", "t2_contributions", "q_contributions":
        expected = np.where(is_padding, np.nan, getattr(whole, name).T).T
        assert_allclose(getattr(found, name), expected, atol=1e-10)
    assert_allclose(found.contributions, whole.contributions, atol=1e-15)
    np.testing.assert_array_equal(found.outliers, whole.outliers & ~is_padding)


def test_the_plot_of_contributions_passes_over_it():
    found = lp.diagnose(FIT, padded(np.nan), weights=WEIGHTS)
    ax = lp.plots.contributions(found, ax=Figure().subplots())
    assert np.isfinite([bar.get_width() for bar in ax.patches]).all()
    with pytest.raises(lp.InputError, match="Row 6 has weight 0"):
        lp.plots.contributions(found, 6)


def test_its_gaps_are_still_filled_by_a_fit_that_fills_gaps():
    table = padded(np.nan)
    model = lp.PCA(2, missing="mean")
    assert np.isfinite(model.fit_transform(table, sample_weight=WEIGHTS)).all()
    assert np.isfinite(lp.diagnose(model, table, weights=WEIGHTS).t2).all()


def test_a_gap_in_a_row_that_counts_is_still_named():
    table = padded(np.nan)
    table[10, 4] = np.nan
    with pytest.raises(lp.InputError, match="row 10, column 4"):
        lp.pca(table, weights=WEIGHTS)
    with pytest.raises(lp.InputError, match="row 10, column 4"):
        lp.diagnose(FIT, np.split(table, [3]), weights=WEIGHTS)


def unread_chunks():
    yield pytest.fail("The stream was read.")


@pytest.mark.parametrize("count", [-1, 1.5, "all", True, [2]])
def test_an_invalid_count_is_refused_before_a_stream_is_read(count):
    model = lp.PCA(count)
    for call in model.fit, model.partial_fit:
        with pytest.raises(lp.InputError, match="n_components is"):
            call(unread_chunks())
    for call in lp.pca, lp.impute, lp.ica:
        with pytest.raises(lp.InputError, match="n_components is"):
            call(unread_chunks(), count)


@pytest.mark.parametrize("ddof", [-1, "1", None, np.nan])
def test_an_invalid_ddof_is_refused_before_a_stream_is_read(ddof):
    model = lp.PCA(ddof=ddof)
    for call in model.fit, model.partial_fit, lambda chunks: lp.pca(chunks, ddof=ddof):
        with pytest.raises(lp.InputError, match="ddof is"):
            call(unread_chunks())


@pytest.mark.parametrize("seed", [-1, 0.5, "1"])
def test_an_invalid_seed_is_named(seed):
    with pytest.raises(lp.InputError, match="seed is"):
        lp.ica(unread_chunks(), seed=seed)
    with pytest.raises(lp.InputError, match="seed is"):
        lp.parallel_analysis(FIT, seed=seed)


def test_imputing_refuses_a_column_whose_range_overflows():
    table = [[1, np.nan], [2, 1e308], [4, -1e308], [5, 0]]
    for call in lp.impute, lambda x: lp.pca(x, 1, missing="impute"):
        with pytest.raises(lp.InputError, match="Scale the table down"):
            call(table)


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
