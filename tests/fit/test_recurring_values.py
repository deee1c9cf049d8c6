"""Equal terms all round the same way. The promises hold for counts, indicators and flat images."""

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scipy import sparse

import linalg_pca as lp
from linalg_pca import strategies
from tests import exact

PROMISE = 1e-11
CORNERS = np.array([[0, 0], [0.1, 9.99], [0.1, 0], [0, 9.99]])

WAYS = {
    "dense": lp.pca,
    "sparse": lambda x: lp.pca(sparse.csr_array(x)),
    "Lanczos": lambda x: lp.pca(sparse.csr_array(x), solver="power"),
    "stream": lambda x: lp.pca(iter(np.array_split(x, min(len(x), 20)))),
    "stack": lp.pca_stack,
    "weighted stack": lambda x: lp.pca_stack(x, ddof=0.7, weights=np.full(len(x), 0.7)),
}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def true_variances(rows, counts):
    """An SVD of the few distinct rows has no long sum. It errs by about ε·√(largest/variance)."""
    counts = np.asarray(counts, float)
    z = (rows - counts @ rows / counts.sum()) * np.sqrt(counts)[:, None]
    return np.linalg.svd(z, compute_uv=False) ** 2 / (counts.sum() - 1)


# Both sides of the lengths at which a stack compensates, a dense table is cut into parts, a stack
# leaves its lanes, and a dense table is cut into slabs.
@pytest.mark.parametrize(
    "n", [1023, 1024, 2048, 2049, 20_000, 2**17, slow(2**17 + 1), slow(2**20), slow(2**20 + 1)]
)
@pytest.mark.parametrize("way", WAYS)
def test_two_nearly_equal_indicators_keep_eleven_digits(n, way):
    rare = 1 + n // 5000
    counts = [n - 2 * rare - n * 3 // 5, n * 3 // 5, rare, rare]
    fit = WAYS[way](np.repeat(CORNERS, counts, axis=0))
    assert_allclose(fit.variances, true_variances(CORNERS, counts), rtol=PROMISE)


@pytest.mark.parametrize("d", [16, 48, 64, slow(256), slow(258), slow(320)])
@pytest.mark.parametrize("way", WAYS)
def test_so_do_many_alike_columns_whose_errors_go_together(d, way):
    values = np.repeat([6.37, 6.1], d // 2)
    rows = np.vstack([0 * values, values, values * (1 - np.eye(d))])
    counts = [1500, 3300] + [2] * d
    fit = WAYS[way](np.repeat(rows, counts, axis=0))
    assert_allclose(fit.variances, true_variances(rows, counts), rtol=PROMISE)


@pytest.mark.slow
@settings(max_examples=60)
@given(strategies.tables_of_few_values(max_rows=20_000))
def test_any_table_of_few_values_keeps_the_promise(x):
    true = exact.variances(x)
    is_real = true > 0
    allowed = np.maximum(10 * exact.relative_errors(exact.svd_variances(x), true), PROMISE)
    # Further down, the rank rule may take a component as zero.
    is_judged = is_real & (true > 1e-20 * true[0])
    for way in "dense", "sparse", "stream", "stack":
        errors = exact.relative_errors(WAYS[way](x).variances, true)
        assert (errors <= allowed)[is_judged].all(), way


@pytest.mark.parametrize("n", [10**6, slow(10**7)])
def test_the_error_of_one_sparse_column_does_not_grow_with_its_length(n):
    counts = [n * 3 // 10, n * 7 // 10]
    rows = np.array([[0], [0.7]])
    fit = lp.pca(sparse.csr_array(np.repeat(rows, counts, axis=0)))
    assert_allclose(fit.variances, true_variances(rows, counts), rtol=2e-13)
    assert_allclose(fit.mean, 0.49, rtol=1e-15)


@pytest.mark.parametrize("half", [200_000, slow(1_500_000)])
def test_nor_does_that_of_flat_images_with_their_width(half):
    levels = np.random.default_rng(0).integers(0, 256, (6, 2))
    fit = lp.pca(np.repeat(levels.astype(np.uint8), half, axis=1), 2)
    assert fit.route == "gram"
    assert_allclose(fit.variances, half * exact.variances(levels.astype(float)), rtol=2e-13)
    assert_allclose(np.square(fit.axes.T.copy()).sum(axis=1), 1, rtol=2e-13)


def test_a_very_wide_table_has_scores_of_those_variances():
    levels = np.random.default_rng(0).integers(0, 256, (6, 2))
    x = np.repeat(levels.astype(np.uint8), 40_000, axis=1)
    scores = lp.pca(x, 2).project(x)
    assert_allclose(scores.var(axis=0, ddof=1), 40_000 * exact.variances(1.0 * levels), rtol=2e-13)


def test_products_keep_their_digits_with_a_few_long_columns_among_many():
    counts = [60_000, 130_000, 5000, 5000]
    long_columns = sparse.csr_array(np.repeat(CORNERS, counts, axis=0))
    x = sparse.hstack([long_columns, sparse.csr_array((sum(counts), 30_000))], format="csr")
    fit = lp.pca(x, 1)
    assert fit.route == "products"
    assert_allclose(fit.variances, true_variances(CORNERS, counts)[:1], rtol=2e-13)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_the_mean_that_fills_the_gaps_keeps_its_digits(store):
    x = np.repeat([0, 0.7, np.nan], [90_000, 210_000, 10])[:, None]
    fit = lp.pca(store(x), missing="mean", center=False, weights=np.full(len(x), 0.1))
    assert_allclose(fit.project([[np.nan]]), 0.49, rtol=1e-14)


def test_a_stream_of_thousands_of_chunks_is_as_accurate_as_one_of_them():
    rng = np.random.default_rng(0)
    chunk = rng.standard_normal((600, 1)) + 0.04 * rng.standard_normal((600, 20))
    moments = lp.Moments.of(chunk)
    alone = lp.pca(moments, ddof=0)
    merged = lp.pca(sum([moments] * 4000), ddof=0)
    assert_allclose(merged.variances, alone.variances, rtol=2e-12)


def test_the_weights_of_many_chunks_add_up_without_drift():
    row = lp.Moments.of([[1.0]], weights=[0.1])
    assert_allclose(sum([row] * 2000).weight, 200, rtol=1e-15)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_small_dropped_variance_keeps_six_digits(store):
    rows = np.array([[0, 0], [0.7, 0.7], [0.7, 0.7 + 4e-3]])
    counts = [8000, 12_000, 1]
    fit = lp.pca(store(np.repeat(rows, counts, axis=0)), 1, solver="power")
    assert_allclose(fit.residual_variance, true_variances(rows, counts)[1], rtol=1e-6)


@pytest.mark.parametrize(("n_in_classes", "size"), [(40_000, 1), (1000, 8)], ids=["all", "rare"])
@pytest.mark.parametrize("d", [96, slow(320)])
def test_float32_products_that_err_only_off_the_diagonal_are_caught(n_in_classes, size, d):
    x = np.random.default_rng(0).standard_normal((40_000, d), np.float32)
    signs = np.repeat([size, -size], n_in_classes // 2)
    x[:, :64] *= 0.01
    x[:n_in_classes, :64] = np.outer(signs, np.repeat([1, 1.25**0.5], 32))
    true = np.linalg.eigvalsh(np.cov(x.T, dtype=float))[-1]
    assert_allclose(lp.pca(x, 1).variances, true, rtol=1.2e-7)


def test_a_fit_of_few_components_still_holds_the_dropped_variances():
    x = np.repeat(CORNERS, [800, 1200, 2, 2], axis=0)
    true = true_variances(CORNERS, [800, 1200, 2, 2])
    assert_allclose(lp.pca(x, 1).dropped_variances, true[1:], rtol=PROMISE)


def test_a_float32_score_errs_beside_the_size_of_its_own_terms():
    """Rows far out, or flat, can err by more than millionths of the component's deviation."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2000, 300)) * np.abs(rng.standard_t(2, (2000, 1)))
    x = (x + rng.standard_normal((2000, 1))).astype(np.float32)
    fit = lp.pca(x, 10)
    rows = np.vstack([x, np.outer(rng.uniform(1, 1e4, 200), np.ones(300)).astype(np.float32)])
    z = rows.astype(float) - fit.origin - fit.remainder
    errors = abs(fit.project(rows) - z @ fit.axes)
    assert (errors <= 2e-5 * (abs(z) @ abs(fit.axes))).all()
    assert (errors > 1e-5 * fit.standard_deviations).any()
