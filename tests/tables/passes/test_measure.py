"""The first pass finds the mean and the scale, and is repeated only if it has lost digits."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from linalg_pca.core.results import EPS
from linalg_pca.tables.adapters import as_table
from linalg_pca.tables.known_means import with_means_in_gaps
from linalg_pca.tables.passes import as_centred
from linalg_pca.tables.passes.measure import UNSCALED, Scaling, measure_columns, measure_covariance

X = np.random.default_rng(0).standard_normal((10_000, 3))


def passes_taken(x):
    table = as_centred(as_table(x))
    table.gather_sums = Mock(wraps=table.gather_sums)
    measure_columns(table, UNSCALED)
    return table.gather_sums.call_count


def test_an_offset_or_an_outlier_takes_no_second_pass():
    with_outlier = X.copy()
    with_outlier[0] = 1e9
    assert passes_taken(X + 1e9) == 1
    assert passes_taken(with_outlier) == 1


def test_a_misleading_sample_takes_one_more_pass():
    x = X.copy()
    x[::100] += 1e9  # Just the rows that the origin is guessed from.
    assert passes_taken(x) == 2


def test_a_constant_column_has_its_exact_mean_and_no_variance():
    table = as_centred(as_table(np.full((77, 2), 0.1)))
    measured = measure_columns(table, UNSCALED)
    assert_array_equal(table.mean(), [[0.1, 0.1], [0, 0]])
    assert measured.total_variance == 0


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("power", [-900, 900])
def test_squares_out_of_range_are_found_in_units_of_a_power_of_two(store, power):
    table = as_centred(as_table(store(np.ldexp(X, power))))
    measured = measure_covariance(table, Scaling(divisor=len(X) - 1, standardize=False))
    covariance = measured.formed_matrix
    assert_allclose(np.ldexp(covariance, 2 * (measured.exponent - power)), np.cov(X.T), atol=1e-14)
    assert_allclose(np.ldexp(measured.deviations, -power), X.std(axis=0, ddof=1), rtol=1e-13)


def test_standardising_leaves_a_column_of_rounding_at_zero():
    table = as_centred(as_table(np.c_[X[:, 0], 1 + EPS * (X[:, 1] > 0)]))
    scaling = Scaling(divisor=len(X) - 1, standardize=True, epsilon=EPS)
    correlations = measure_covariance(table, scaling).formed_matrix
    assert_allclose(correlations, [[1, 0], [0, 0]], rtol=1e-14)


def test_a_sparse_table_is_filled_in_only_where_a_column_has_a_large_mean():
    x = sparse.csr_array(X.clip(0))
    table = as_centred(as_table(x))
    measure_columns(table, UNSCALED)
    assert table.shifted is table.x

    table = as_centred(as_table(sparse.csr_array(X.clip(0) + np.array([0, 1e9, 0]))))
    measure_columns(table, UNSCALED)
    assert_array_equal(table.transform.origin != 0, [False, True, False])


def test_gaps_do_not_hide_columns_that_repeat_one_another():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 40))
    x[::9] = np.nan
    for table, recurs in (x, False), (np.tile(x[:, :4], 10), True):
        filled, _ = with_means_in_gaps(as_table(table), None)
        assert as_centred(filled).values_recur() == recurs
