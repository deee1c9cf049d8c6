"""A row with gaps is scored from its known cells."""

import dask.array as da
import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.decomposition import PCA

import linalg_pca as lp
from tests.awkward import awkward_tables, correlated
from tests.fit.test_mean_filling import eighths, with_gaps


def factors(n, d, k, noise, seed=0):
    loadings = np.random.default_rng(99).normal(size=(k, d))
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, k)) @ loadings + noise * rng.normal(size=(n, d))


def conditional_means(rows, mean, covariance, solve=np.linalg.solve):
    filled = rows.copy()
    for row in filled:
        gap = np.isnan(row)
        weights = solve(covariance[np.ix_(~gap, ~gap)], row[~gap] - mean[~gap])
        row[gap] = mean[gap] + covariance[np.ix_(gap, ~gap)] @ weights
    return filled


@pytest.mark.parametrize("k", [1, 3, 8])
@pytest.mark.parametrize("options", [{}, {"standardize": True, "whiten": True}, {"center": False}])
def test_the_scores_are_those_of_the_conditional_mean(k, options):
    x = factors(200, 8, 3, 0.5) + 1
    fit = lp.pca(x, k, **options)
    rows = with_gaps(factors(40, 8, 3, 0.5, seed=1), 0.4)
    rows[1] = np.nan
    z = (x - fit.mean) / fit.scale
    # With their negatives the rows have mean zero, so the peer's centring changes nothing.
    model = PCA(k).fit(np.vstack([z, -z])).get_covariance() * np.outer(fit.scale, fit.scale)
    expected = fit.project(conditional_means(rows, fit.mean, model))
    assert_allclose(fit.project(rows, missing="estimate"), expected, atol=1e-9)


def test_rows_of_exactly_low_rank_get_their_true_scores():
    fit = lp.pca(factors(100, 20, 3, 0), 3)
    rows = factors(50, 20, 3, 0, seed=1)
    assert_allclose(
        fit.project(with_gaps(rows, 0.4), missing="estimate"), fit.project(rows), atol=1e-7
    )


def test_a_row_with_too_few_cells_gets_the_likeliest_scores():
    x = factors(100, 20, 3, 0)
    fit = lp.pca(x, 3)
    row = np.where(np.arange(20) < 2, x[:1], np.nan)
    expected = fit.project(conditional_means(row, fit.mean, np.cov(x.T)))
    assert_allclose(fit.project(row, missing="estimate"), expected, rtol=1e-3)


def test_a_gap_in_a_column_of_huge_units_is_estimated_as_well_as_any():
    x = correlated(80, 4) * [1e9, 1, 1e-3, 1e-9]
    rows = x[:4].copy()
    np.fill_diagonal(rows, np.nan)

    def solve(a, b):
        with mpmath.workdps(80):
            return np.array(mpmath.lu_solve(a.tolist(), b.tolist()), dtype=float).ravel()

    fit = lp.pca(x, whiten=True)
    expected = fit.project(conditional_means(rows, fit.mean, np.cov(x.T), solve))
    assert_allclose(fit.project(rows, missing="estimate"), expected, atol=1e-8)


def test_so_is_one_among_many_columns():
    x = factors(400, 250, 3, 0.5) * np.where(np.arange(250) == 0, 1e5, 1)
    rows = x[:5].copy()
    rows[:, 0] = np.nan
    peer = PCA(4, svd_solver="full").fit(x)
    fit = lp.pca(x, 4, whiten=True)
    expected = fit.project(conditional_means(rows, fit.mean, peer.get_covariance()))
    assert_allclose(fit.project(rows, missing="estimate"), expected, atol=1e-8)


def test_a_wide_fit_of_all_components_does_not_interpolate_the_noise():
    fit = lp.pca(factors(50, 60, 2, 0.5))
    rows = factors(100, 60, 2, 0.5, seed=1)

    def error(missing):
        return np.std(fit.project(with_gaps(rows, 0.18), missing=missing) - fit.project(rows))

    assert error("estimate") < error("mean") / 2


def test_an_offset_costs_no_digits():
    x = eighths(60, 6)
    near, far = (
        lp.pca(x + offset, 2).project(with_gaps(x) + offset, missing="estimate")
        for offset in (0, 2.0**40)
    )
    assert_allclose(far, near, atol=1e-12)


def test_every_kind_of_table_gets_the_same_scores():
    x = correlated(60, 6).clip(0)
    fit = lp.pca(x, 2)
    rows = with_gaps(x)
    expected = fit.project(rows, missing="estimate")
    is_complete = ~np.isnan(rows).any(axis=1)
    assert_allclose(expected[is_complete], fit.project(x)[is_complete], atol=1e-14)
    assert fit.project(rows.astype("f4"), missing="estimate").dtype == np.float64

    for table in rows, sparse.csr_array(rows), pd.DataFrame(rows), da.from_array(rows, (7, 6)):
        assert_allclose(fit.project(table, missing="estimate"), expected, atol=1e-13)
    chunks = fit.project(np.split(rows, 3), missing="estimate")
    assert_allclose(np.vstack(list(chunks)), expected, atol=1e-13)


def test_a_table_that_is_completed_in_several_blocks_gets_the_scores_of_its_rows():
    x = correlated(60, 6)
    fit = lp.pca(x, 2)
    rows = with_gaps(x, 0.02)
    repeats = 12_000  # That makes over 2²² cells.
    found = fit.project(np.tile(rows, (repeats, 1)), missing="estimate")
    expected = fit.project(rows, missing="estimate")
    assert_allclose(found, np.tile(expected, (repeats, 1)), atol=1e-13)


@awkward_tables
def test_awkward_tables_get_finite_scores(table):
    rows = with_gaps(table, 0.3)
    for k in 1, None:
        fit = lp.pca(table, k)
        scores = fit.project(rows, missing="estimate")
        assert scores.dtype == table.dtype
        assert np.isfinite(scores).all()
        assert np.isfinite(lp.diagnose(fit, rows, missing="estimate").distances).all()


def test_a_fit_that_imputes_estimates_by_default_even_if_it_had_no_gaps(tmp_path):
    x = factors(100, 8, 2, 0.1)
    rows = with_gaps(x)
    for table in x, rows, np.split(rows, 4):
        lp.save(lp.pca(table, 2, missing="impute"), tmp_path / "model")
        fit = lp.load(tmp_path / "model")
        assert_array_equal(fit.project(rows), fit.project(rows, missing="estimate"))
        assert_allclose(
            fit.project(rows), fit.project(lp.impute(rows, 2)), atol=0.05
        )  # Half the noise.
        assert np.isfinite(lp.varimax(fit).project(rows)).all()
        assert 0 < fit.reconstruction_error(rows) < fit.reconstruction_error(x)


def test_other_fits_refuse_gaps_and_name_the_remedy():
    x = correlated()
    with pytest.raises(lp.InputError, match=r"row 0, column 1.*missing='estimate'"):
        lp.pca(x).project([[1, np.nan, 3, 4, 5]])
    with pytest.raises(lp.InputError, match="inf at row 0, column 2"):
        lp.pca(x).project([[1, np.nan, np.inf, 4, 5]], missing="estimate")
    with pytest.raises(lp.InputError, match="Choose 'raise', 'estimate' or 'mean'"):
        lp.pca(x).project(iter([x]), missing="drop")
    with pytest.raises(lp.InputError, match="no means"):
        lp.pca(x, center=False).project(x, missing="mean")


@pytest.mark.parametrize("d", [12, 200])
@pytest.mark.parametrize("share", [0.1, 0.5])
def test_the_q_limit_holds_for_rows_with_gaps(d, share):
    fit = lp.pca(factors(1000, d, 3, 0.5), 3)
    rows = with_gaps(factors(2000, d, 3, 0.5, seed=1), share)
    found = lp.diagnose(fit, rows, new_rows=True, missing="estimate")
    assert 0.03 < np.mean(found.q > found.q_limit) < 0.08
    assert 0.02 < np.mean(found.t2 > found.t2_limit) < 0.08
