"""Asymmetry from rounding is accepted, and any other is an error, by every solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer

import linalg_pca as lp
from linalg_pca import gallery, textbook, verify
from tests import exact

either_path = pytest.mark.parametrize("n", [10, 70])


def table(n):
    return np.random.default_rng(n).standard_normal((3 * n, n))


def centred_kernel(n):
    return KernelCenterer().fit_transform(rbf_kernel(table(n)[:n, :4], gamma=1e-8))


def precision_in_mixed_units(n):
    units = np.random.default_rng(0).permutation(np.geomspace(1e-2, 1e2, n))
    return np.linalg.pinv(np.cov((table(n) * units).T))


def precision_with_constant_columns(n):
    return np.linalg.pinv(np.cov((table(n) * (np.arange(n) % 3 == 1)).T))


def float32_product(n):
    x = table(n).astype(np.float32)
    return ((x.T * x[:, 0]) @ x).astype(np.float64) / len(x)


def singular_in_its_own_axes(n):
    q = gallery.orthogonal(n)
    return q.T @ gallery.compose(np.arange(n) % 2 * np.arange(n), q) @ q


def graded(n):
    scales = np.geomspace(1e-20, 1e20, n)
    return gallery.with_spectrum(np.geomspace(1, 4, n)) * np.outer(scales, scales)


def small_entry_of_a_graded_matrix(n):
    a = graded(n)
    a[0, 1] += 1e-3 * np.sqrt(a[0, 0] * a[1, 1])
    return a


def fourth_digit(n):
    return np.ones((n, n)) + 1e-4 * np.eye(n, k=n - 1)


def directed_graph_beside_a_large_entry(n):
    a = np.eye(n, k=1)
    a[0, 0] = 1e7
    return a


def triangle_of_a_graded_matrix(n):
    return np.triu(graded(n))


def large_counts_that_differ_by_one(n):
    return np.full((n, n), 10**9) + np.eye(n, k=1, dtype=int)


ROUNDED = [
    centred_kernel,
    precision_in_mixed_units,
    precision_with_constant_columns,
    float32_product,
    singular_in_its_own_axes,
]
ASYMMETRIC = [
    small_entry_of_a_graded_matrix,
    fourth_digit,
    directed_graph_beside_a_large_entry,
    triangle_of_a_graded_matrix,
    large_counts_that_differ_by_one,
]


@either_path
@pytest.mark.parametrize("make", ROUNDED)
def test_the_symmetric_part_of_a_rounded_matrix_is_solved(make, n):
    a = make(n)
    assert (a != a.T).any()
    mean = (a + a.T) / 2
    assert verify.eigenpairs(mean, *lp.eigh(a))
    for form in np.asarray, sparse.csr_array:
        assert verify.eigenpairs(mean, *lp.top_eigenpairs(form(a), 3), tol=1e-10)
    if n == 10:
        assert verify.eigenpairs(mean, *textbook.jacobi(a))


@pytest.mark.parametrize("make", ROUNDED)
@pytest.mark.parametrize("triangle", "LU")
def test_a_solver_that_reads_one_triangle_passes(make, triangle):
    assert verify.eigenpairs(make(10), *np.linalg.eigh(make(10), triangle))


def test_a_covariance_with_rounded_mirror_entries_is_fitted():
    a = precision_in_mixed_units(10)
    assert_allclose(lp.pca(lp.Moments.from_covariance(a, 30)).variances, lp.eigvalsh(a)[::-1])


@either_path
@pytest.mark.parametrize("make", ASYMMETRIC)
@pytest.mark.parametrize("solve", [lp.eigh, lambda a: lp.top_eigenpairs(a, 1), textbook.jacobi])
def test_real_asymmetry_is_refused(make, n, solve):
    with pytest.raises(lp.InputError, match="not symmetric"):
        solve(make(n))


@pytest.mark.parametrize("make", ASYMMETRIC[1:])
def test_real_asymmetry_of_a_sparse_matrix_is_refused(make):
    with pytest.raises(lp.InputError, match="not symmetric"):
        lp.top_eigenpairs(sparse.csr_array(make(10)), 1)


@pytest.mark.parametrize("n", [6, 34])
def test_rounded_mirror_entries_cost_a_graded_matrix_no_digits(n):
    a = graded(n)
    a = np.tril(a) + np.tril(a, -1).T
    skew = 1e-7 * (np.triu(a, 1) - np.tril(a, -1))
    errors = exact.relative_errors(lp.eigvalsh(a + skew), exact.eigenvalues(a, bits=500))
    assert errors.max() < 1e-13


def test_a_neighbour_that_needs_a_check_changes_no_bits():
    stack = np.array([make(10) for make in ROUNDED])
    for together, a in zip(lp.eigh(stack).eigenvectors, stack, strict=True):
        assert_array_equal(together, lp.eigh(a).eigenvectors)
