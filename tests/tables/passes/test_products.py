"""Each pass over a table equals the same product with Z written out."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from linalg_pca.accuracy.second_pass import score_covariance
from linalg_pca.core.results import EPS
from linalg_pca.core.rounding import two_sum
from linalg_pca.runtime.access import padded
from linalg_pca.tables.adapters import as_table
from linalg_pca.tables.passes import as_centred, scatter
from linalg_pca.tables.passes.centred import ALL
from linalg_pca.tables.passes.exact_scores import exact_combination, exact_scores
from linalg_pca.tables.passes.measure import UNSCALED, Scaling, measure_columns, measure_covariance
from linalg_pca.tables.passes.sparse import expanded_residuals
from linalg_pca.tables.passes.transform import MAX_ABS, SQUARES, SUM, identity_transform

STORES = {"rows": np.asarray, "columns": np.asfortranarray, "sparse": sparse.csr_array}
# One part; several parts of short tiles; and more columns than a tile has.
SHAPES = [(13, 3), (2100, 21), (530, 270)]
SCALING = Scaling(divisor=7.0, standardize=True)


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def assert_close(found, expected):
    assert_allclose(found, expected, rtol=0, atol=1e-12 * np.abs(expected).max())


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def is_weighted(request):
    return request.param


@pytest.fixture(params=STORES.values(), ids=STORES)
def store(request):
    return request.param


@pytest.fixture(params=SHAPES, ids=str)
def table_and_z(request, store, is_weighted):
    """A measured table, and its Z by the definition."""
    n, d = request.param
    x = random(n, d).clip(0)
    x[:, 1] += 10  # A full column, to which even a sparse table gives an origin.
    weights = np.arange(n) % 3 / 2 if is_weighted else np.ones(n)
    z = (x - np.average(x, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
    z /= np.linalg.norm(z, axis=0)
    table = as_centred(as_table(store(x)), weights if is_weighted else None)
    measure_columns(table, SCALING)
    return table, z


def test_a_block_is_that_part_of_z(table_and_z):
    table, z = table_and_z
    workspace = padded(*z.shape)
    assert_close(table.block(ALL, ALL, workspace), z)
    assert_close(table.block(slice(2, 9), slice(1, 3), workspace), z[2:9, 1:3])


@pytest.mark.parametrize("k", [1, 260])
def test_scores_are_z_times_the_axes(table_and_z, k):
    table, z = table_and_z
    axes = random(table.d, k)
    offset = random(k)
    y = np.empty((table.n - 2, k))
    assert table.write_scores(y, axes, offset, top=2)
    assert_close(y, z[2:] @ axes + offset)


def test_combining_rows_multiplies_from_the_left(table_and_z):
    table, z = table_and_z
    coefficients = random(9, table.n)
    assert_close(table.combine_rows(coefficients), coefficients @ z)
    assert_close(exact_combination(table, coefficients), coefficients @ z)


def test_the_covariance_and_the_gram_matrix_are_those_of_z(table_and_z):
    table, z = table_and_z
    vectors = random(2, table.d)
    assert_close(table.times_covariance(vectors), vectors @ z.T @ z)
    assert_close(table.gram(), z @ z.T)
    assert_close(measure_covariance(table, SCALING).formed_matrix, z.T @ z)


@pytest.mark.parametrize("exactly", [False, True])
def test_the_covariance_of_scores_is_the_projected_covariance(table_and_z, exactly):
    table, z = table_and_z
    axes = random(3, table.d)
    assert_close(score_covariance(table, axes, exactly), axes @ z.T @ z @ axes.T)


def test_residuals_are_z_less_its_projection(table_and_z):
    table, z = table_and_z
    axes = np.linalg.qr(random(table.d, 2)).Q.T
    _, residuals = zip(*table.scores_and_residuals(axes), strict=True)
    assert_close(np.vstack(residuals), z - z @ axes.T @ axes)


@pytest.mark.parametrize("shape", [*SHAPES, (1_050_000, 2)])  # The last has two slabs.
def test_the_scatter_and_the_statistics_add_up_over_parts_and_slabs(shape):
    x = random(*shape)
    sqrt_weights = np.abs(random(len(x)))
    z = x * sqrt_weights[:, None]
    stats, upper = scatter.upper_scatter(x, identity_transform(shape[1]).packed, sqrt_weights)
    assert_close(np.triu(upper), np.triu(z.T @ z))
    assert_close(stats[SUM], sqrt_weights @ z)
    assert_close(stats[SQUARES], np.square(z).sum(axis=0))
    assert_array_equal(stats[MAX_ABS], np.abs(z).max(axis=0))


def test_a_sparse_scatter_adds_up_over_the_rows_that_are_sorted_at_once(is_weighted):
    x = (random(9000, 530) - 2).clip(0)  # Nine blocks, of which eight are sorted at once.
    x[1024:2048] = 0  # A whole block without entries.
    weights = np.arange(9000) % 3 if is_weighted else np.ones(9000)
    table = as_centred(as_table(sparse.csr_array(x)), weights if is_weighted else None)
    upper = table.gather_sums(np.float64).scatter
    assert_close(np.triu(upper), np.triu(x.T * weights @ x))


@pytest.mark.parametrize("shape", [(3, 70_000), (3_200_000, 1)], ids=str)
def test_a_sum_too_long_for_one_run_is_still_the_product_with_z(shape):
    x = random(*shape)
    weights = 1 + np.arange(len(x)) % 3.0
    z = (x - np.average(x, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
    table = as_centred(as_table(x), weights)
    measured = measure_columns(table, UNSCALED)
    vectors = random(2, table.d)
    assert_close(measured.variances, np.square(z).sum(axis=0))
    assert_close(table.times_covariance(vectors), vectors @ z.T @ z)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_cell_that_is_not_finite_shows_in_the_scores_and_is_found(store, bad):
    x = random(700, 4)
    x[650, 2] = bad
    table = as_centred(as_table(store(x)))
    assert not table.write_scores(np.empty((700, 2)), random(4, 2), None)
    assert_array_equal(table.first_not_finite(), (650, 2, bad))


def test_two_sum_loses_nothing():
    for x, y in random(50, 2) * [1, 1e-9]:
        total, error = two_sum(y, x)
        assert Fraction(total) + Fraction(error) == Fraction(x) + Fraction(y)


def test_exact_scores_keep_their_digits_where_columns_cancel():
    a, b = random(2, 40)
    x = np.c_[a, 3 * a + 1e-12 * b]
    axis = np.array([[0.3], [-0.1]])
    true = [float(Fraction(0.3) * Fraction(p) - Fraction(0.1) * Fraction(q)) for p, q in x]
    table = as_centred(as_table(x))
    rows = slice(0, 40)
    assert_allclose(exact_scores(table, axis, rows)[:, 0], true, rtol=2 * EPS)
    assert not np.allclose(table.scores(axis, rows)[:, 0], true, rtol=1e-6, atol=0)


def test_the_expansion_gives_sparse_rows_their_distances_beside_a_dominant_column():
    x = random(60, 30).clip(0)
    x[:, 0] *= 1e6
    z = x - x.mean(axis=0)
    axes = np.linalg.svd(z).Vh[:2]
    table = as_centred(as_table(sparse.csr_array(x)))
    measure_columns(table, UNSCALED)
    squares, have_cancelled = expanded_residuals(table, axes)
    assert_allclose(squares, np.square(z - z @ axes.T @ axes).sum(axis=1), rtol=1e-9)
    assert not have_cancelled.any()
