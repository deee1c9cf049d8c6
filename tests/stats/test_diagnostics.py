import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import linalg_pca as lp
from tests.awkward import TABLES, awkward_tables, correlated


def test_contributions_and_cos2_are_those_that_factominer_prints(corpus):
    path = corpus / "tables/decathlon.csv"
    events = pd.read_csv(path, sep=";", index_col=0, encoding="latin-1").iloc[:, :10]
    fit = lp.pca(events, 2, standardize=True, ddof=0)
    assert_allclose(abs(fit.correlations[0]), [0.775, 0.187], atol=5e-4)
    assert_allclose(100 * fit.contributions[0], [18.344, 2.016], atol=5e-4)
    assert_allclose(fit.cos2[0], [0.600, 0.035], atol=5e-4)
    found, row = lp.diagnose(fit, events), events.index.get_loc("YURKOV")
    assert_allclose(100 * found.contributions[row], [0.256, 6.376], atol=5e-4)
    assert_allclose(found.cos2[row], [0.038, 0.499], atol=5e-4)


def test_t2_of_all_components_is_the_mahalanobis_distance():
    table = correlated()
    x = table - table.mean(axis=0)
    expected = np.vecdot(x, np.linalg.solve(np.cov(table.T), x.T).T)
    assert_allclose(lp.diagnose(lp.pca(table), table).t2, expected)


def test_q_is_the_squared_error_of_the_truncated_svd():
    table = correlated()
    u, s, _ = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)
    assert_allclose(lp.diagnose(lp.pca(table, 2), table).q, ((u * s)[:, 2:] ** 2).sum(axis=1))


@pytest.mark.parametrize("ddof", [0, 1])
def test_t2_limits_are_the_beta_and_f_quantiles(ddof):
    table = correlated(20)
    fit, divisor = lp.pca(table, 3, ddof=ddof), (20 - ddof) / 19
    fitted, new = (lp.diagnose(fit, table, new_rows=new).t2_limit for new in (False, True))
    assert_allclose(fitted / divisor, 19**2 / 20 * stats.beta.ppf(0.95, 3 / 2, 16 / 2))
    assert_allclose(new / divisor, 3 * 21 * 19 / (20 * 17) * stats.f.ppf(0.95, 3, 17))


def test_q_limit_is_close_to_jackson_and_mudholkars():
    fit = lp.pca(correlated(200, 12), 4)
    t1, t2, t3 = ((fit.dropped_variances**i).sum() for i in (1, 2, 3))
    h = 1 - 2 * t1 * t3 / (3 * t2**2)
    base = stats.norm.ppf(0.95) * h * np.sqrt(2 * t2) / t1 + 1 + t2 * h * (h - 1) / t1**2
    assert_allclose(lp.diagnose(fit, correlated(5, 12)).q_limit, t1 * base ** (1 / h), rtol=0.03)


def test_weights_act_as_repeated_rows():
    table, weights = correlated(), np.arange(60) % 3 + 1
    repeated = table.repeat(weights, axis=0)
    found = lp.diagnose(lp.pca(table, 2, weights=weights), table, weights=weights)
    expected = lp.diagnose(lp.pca(repeated, 2), repeated)
    assert_allclose(found.t2.repeat(weights), expected.t2)
    assert_allclose([found.t2_limit, found.q_limit], [expected.t2_limit, expected.q_limit])
    assert_allclose(found.contributions.sum(axis=0), 1)


@awkward_tables
def test_a_full_fit_leaves_no_row_a_residual(table):
    fit = lp.pca(table)
    found = lp.diagnose(fit, table)
    assert not found.q.any()
    assert_allclose(found.contributions.sum(axis=0), fit.standard_deviations > 0, atol=1e-4)
    assert_allclose(found.cos2.sum(axis=1), fit.rank > 0, atol=1e-4)


@pytest.mark.parametrize("name", ["huge", "tiny", "float32", "offset"])
def test_scale_and_offset_change_no_measure(name):
    table, plain = TABLES[name], correlated()
    fit, plain_fit = lp.pca(table, 2), lp.pca(plain, 2)
    found, expected = lp.diagnose(fit, table), lp.diagnose(plain_fit, plain)
    factor = float(fit.standard_deviations[0]) / plain_fit.standard_deviations[0]
    assert_allclose(found.t2, expected.t2, atol=1e-4)
    assert_allclose(found.distances / factor, expected.distances, atol=1e-4)
    assert_allclose(found.distance_limit / factor, expected.distance_limit, rtol=0.2)


@pytest.mark.parametrize("n_components", [2, 3, None])
def test_the_rounding_of_a_float32_table_makes_no_outliers(n_components):
    table = correlated(d=2) @ np.random.default_rng(1).normal(size=(2, 6))
    rounded = table.astype(np.float32)
    found = lp.diagnose(lp.pca(rounded, n_components), rounded)
    assert found.outliers.tolist() == lp.diagnose(lp.pca(table, 2), table).outliers.tolist()


def test_a_row_that_moves_a_constant_column_is_an_outlier():
    table = TABLES["constant column"]
    rows = table.mean(axis=0) + np.outer([0, 0.5], np.eye(6)[5])
    found = lp.diagnose(lp.pca(table), rows, new_rows=True)
    assert_allclose(found.q, [0, 0.25])
    assert found.outliers.tolist() == [False, True]


def test_sparse_rows_are_measured_as_dense_ones():
    table = correlated().clip(0)
    fit = lp.pca(table, 2)
    assert_allclose(lp.diagnose(fit, sparse.csr_array(table)).q, lp.diagnose(fit, table).q)


def test_frames_are_matched_by_name_and_keep_their_kind_and_index():
    table = pd.DataFrame(correlated(), columns=list("abcde"), index=np.arange(60) * 2)
    fit = lp.pca(table, 2)
    frame = lp.diagnose(fit, table[list("edcba")]).to_frame()
    assert frame.index.equals(table.index)
    assert_allclose(frame["t2"], lp.diagnose(fit, table).t2)
    assert isinstance(lp.diagnose(fit, pl.from_pandas(table)).to_frame(), pl.DataFrame)


@pytest.mark.parametrize(
    "options", [{"confidence": 95}, {"weights": [1, 2]}, {"weights": -np.ones(60)}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(lp.InputError, match=next(iter(options))):
        lp.diagnose(lp.pca(correlated()), correlated(), **options)


@pytest.mark.parametrize("size", [1, 1e7])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_sparse_table_is_diagnosed_without_a_dense_row(monkeypatch, size, standardize):
    table = sparse.random_array((400, 300), density=0.05, format="csr", rng=0)
    table = table @ sparse.diags_array(np.r_[size, np.ones(299)])
    fit = lp.pca(table, 3, standardize)
    expected = lp.diagnose(fit, table.toarray())
    monkeypatch.delattr("linalg_pca.tables.passes.sparse.Sparse.block")
    assert_allclose(lp.diagnose(fit, table).q, expected.q, rtol=1e-7)


def test_sparse_rows_that_lie_almost_in_the_span_keep_the_digits_of_their_residuals():
    rng = np.random.default_rng(0)
    table = np.kron(rng.normal(size=(200, 2)).clip(0), np.ones(8))
    table *= 1 + 1e-7 * rng.normal(size=table.shape)
    fit = lp.pca(table, 2)
    assert_allclose(lp.diagnose(fit, sparse.csr_array(table)).q, lp.diagnose(fit, table).q, 1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_column_does_not_hide_the_residuals_of_the_others(dtype):
    quiet = correlated(300)
    table = np.c_[1e8 * np.random.default_rng(1).normal(size=300), quiet].astype(dtype)
    found = lp.diagnose(lp.pca(table, 3), table)
    z = table - table.mean(axis=0, dtype=float)
    u, s, _ = np.linalg.svd(z / [1e4, 1, 1, 1, 1, 1], full_matrices=False)
    assert_allclose(found.q, ((u * s)[:, 3:] ** 2).sum(axis=1), rtol=1e-3)


def test_diagnostics_print_their_count_of_outliers_and_their_limits():
    found = lp.diagnose(lp.pca(correlated(), 2), correlated(), confidence=0.9)
    assert repr(found) == (
        f"<Diagnostics: {found.outliers.sum()} of 60 rows beyond the 90% limits "
        f"T² = {found.t2_limit:.4g}, Q = {found.q_limit:.4g}>"
    )
