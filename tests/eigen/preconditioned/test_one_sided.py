"""One-sided Jacobi: its test of the pairs, each of its corrections, and the whole."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from linalg_pca import gallery
from linalg_pca.eigen.preconditioned.one_sided import (
    list_new_clusters,
    orthogonalise,
    precondition_rows,
    refine,
)
from linalg_pca.eigen.preconditioned.pairs import (
    RowStats,
    failing_pairs,
    fill_small_angles,
    name_stats,
    rotate_one_by_one,
    small_angle_limit,
    tolerances_for,
)
from linalg_pca.eigen.tridiagonal.workspace import allocate_workspace
from tests.eigen.steps import assert_orthonormal, randoms, unit_rows


def failures_of(x, lengths_only=False):
    tolerances = tolerances_for(*x.shape, 1.0, lengths_only)
    table = np.empty((len(RowStats._fields), len(x)))
    return failing_pairs(x @ x.T, table, tolerances, x.shape[1])


def rows_with_a_small_and_a_large_angle():
    x = np.diag(np.arange(20.0, 0, -1))
    x[3, 17] = 1e-11
    x[5, 12] = 1.0
    return x


@given(st.integers(1, 50), st.integers(0, 1500), randoms)
def test_one_sided_rotations_make_rows_orthogonal_and_keep_their_scatter(m, more, rng):
    x = rng.standard_normal((m, m + more))
    rotated = x.copy()
    orthogonalise(rotated)
    assert_orthonormal(unit_rows(rotated))
    assert_allclose(rotated[:, :9].T @ rotated, x[:, :9].T @ x, rtol=0, atol=1e-13 * m)


@given(st.integers(1, 30), randoms)
def test_each_row_is_measured_against_all_the_others(m, rng):
    x = rng.standard_normal((m, 40))
    cosines = abs(unit_rows(x) @ unit_rows(x).T) * (1 - np.eye(m))
    rows = name_stats(failures_of(x).stats_table)
    assert_allclose(rows.squared_length, (x * x).sum(axis=1))
    assert_allclose(rows.cosine_sum, cosines.sum(axis=1))
    assert_allclose(rows.worst_cosine, cosines.max(axis=1))


def test_failing_pairs_are_counted_and_located():
    failures = failures_of(rows_with_a_small_and_a_large_angle())
    assert (failures.total, failures.large_angles, failures.first_row) == (2, 1, 3)
    assert_array_equal(name_stats(failures.stats_table).linked_until, 13 * (np.arange(20) == 5))


def test_a_rotation_too_small_to_change_a_length_is_not_needed_for_lengths():
    assert failures_of(rows_with_a_small_and_a_large_angle(), lengths_only=True).total == 1


def test_single_rotations_correct_the_pairs_that_are_chosen():
    x = rows_with_a_small_and_a_large_angle()
    rotate_one_by_one(x, failures_of(x), large_only=True)
    failures = failures_of(x)
    assert (failures.total, failures.large_angles) == (1, 0)
    rotate_one_by_one(x, failures, large_only=False)
    assert failures_of(x).total == 0


def test_one_orthogonal_product_corrects_the_small_angles_and_leaves_the_large():
    x = rows_with_a_small_and_a_large_angle()
    gram = x @ x.T
    k = np.empty((20, 20))
    fill_small_angles(k, gram, gram.diagonal().copy(), small_angle_limit(20))
    assert_array_equal(k, -k.T)
    assert_orthonormal(np.eye(20) + k)
    failures = failures_of(x + k @ x)
    assert (failures.total, failures.large_angles) == (1, 1)


def test_a_cluster_is_found_and_corrected_on_its_own_scale():
    x = np.diag(np.geomspace(1, 1e-100, 70))
    x[20:60, 20:60] = 1e-50 * gallery.with_spectrum(np.linspace(1, 2, 40))
    starts, stops = np.empty((2, 70), np.intp)
    arguments = (failures_of(x).stats_table, 33, starts, stops)
    assert list_new_clusters(*arguments, 0) == 1
    assert (starts[0], stops[0]) == (20, 60)
    assert list_new_clusters(*arguments, 1) == 1  # It is listed only once.
    precondition_rows(x[20:60], allocate_workspace(70), 70)
    assert_orthonormal(unit_rows(x))


def test_rows_that_are_tested_again_by_themselves_return_to_their_places():
    exact = np.diag(np.arange(20.0, 0, -1))
    x = exact.copy()
    x[3, 17] = x[9, 5] = 1e-11
    orthogonalise(x)
    assert_allclose(x, exact, rtol=0, atol=1e-10)
    assert failures_of(x).total == 0


def test_a_refinement_step_cleans_a_short_row_that_passes_the_test():
    x = np.array([[1.0, 0], [1e-47, 1e-30]])
    assert failures_of(x).total == 0
    refine(x, allocate_workspace(2))
    assert abs(x[1, 0]) < 1e-60
