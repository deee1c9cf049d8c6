"""The steps of preconditioned Jacobi, other than its rotations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linalg_pca as lp
from linalg_pca import gallery
from linalg_pca.core.results import EPS
from linalg_pca.eigen.preconditioned.factor import factorise, load_matrix
from linalg_pca.eigen.preconditioned.null_space import add_null_space
from linalg_pca.eigen.preconditioned.preconditioner import approximate_eigenvectors
from linalg_pca.eigen.preconditioned.solve import extract_eigenpairs
from linalg_pca.eigen.tridiagonal.workspace import allocate_workspace
from linalg_pca.eigen.validate_scale_solve import scale
from tests import exact
from tests.eigen.steps import assert_orthonormal, unit_rows


def test_loading_scales_the_lower_triangle_and_finds_gershgorins_radii():
    lower = np.array([[1e4, np.nan, np.nan], [-3, 1e-4, np.nan], [0, 0, 0]])
    a = scale(lower, 1e4)
    out = np.empty((3, 3))
    views = allocate_workspace(3).cholesky
    sizes = load_matrix(a, out, views)
    assert_array_equal(np.triu(out), a.scale * np.tril(lower).T)
    assert_array_equal(views.radii[:3] / a.scale, [3, 3, 0])
    assert sizes.rounding / a.scale == 2 * 3 * EPS * (1e4 + 3)
    assert sizes.has_isolated_rows
    assert sizes.decades == pytest.approx(4)


def factor_of(matrix):
    a = scale(matrix, abs(matrix).max())
    loaded = np.empty(matrix.shape)
    views = allocate_workspace(len(matrix)).cholesky
    sizes = load_matrix(a, loaded, views)
    return factorise(a, loaded, sizes.rounding, views), a.scale


@pytest.mark.parametrize(
    ("spectrum", "rank", "sign"),
    [
        (np.linspace(1, 2, 40), 40, 1),
        (np.repeat([0.0, 1], [30, 10]), 10, 1),
        (np.linspace(-2, -1, 40), 40, -1),
    ],
    ids=["definite", "semidefinite", "negative definite"],
)
def test_a_matrix_of_one_sign_is_factored(spectrum, rank, sign):
    matrix = gallery.with_spectrum(spectrum)
    factor, unit = factor_of(matrix)
    assert rank <= factor.rank <= rank + 2  # Rounding error can pass for a pivot.
    assert factor.sign == sign
    pivoted = matrix[np.ix_(factor.pivots, factor.pivots)]
    assert_allclose(factor.r.T @ factor.r / unit, sign * pivoted, rtol=0, atol=1e-14)


@pytest.mark.parametrize("ends", [(-1, 2), (-1e-10, 1), (-1, 1e-10)])
def test_an_indefinite_matrix_has_no_factor(ends):
    factor, _ = factor_of(gallery.with_spectrum(np.linspace(*ends, 40)))
    assert factor.sign == 0


@pytest.mark.parametrize("n", [1, 9, 50, 140])
def test_the_preconditioner_is_orthogonal_and_puts_the_largest_eigenvalue_first(n):
    spectrum = np.linspace(2, 1, n)
    a = gallery.with_spectrum(spectrum)
    q = approximate_eigenvectors(a.copy(), allocate_workspace(n))
    assert_orthonormal(q)
    assert_allclose(q @ a @ q.T, np.diag(spectrum), rtol=0, atol=1e-13)


def test_the_null_space_completes_a_basis_with_far_shorter_rows():
    x = gallery.orthogonal(30).copy()
    x[12:] = 0
    add_null_space(x, 12, allocate_workspace(30))
    assert_orthonormal(unit_rows(x))
    assert abs(x[12:]).max() < 1e-15


@pytest.mark.parametrize("stale", [np.nan, 1e120])
def test_a_null_space_on_which_cholesky_breaks_down_owes_nothing_to_stale_memory(
    monkeypatch, stale
):
    a = gallery.matrix("hilbert", 450).matrix
    expected = lp.eigh(a, method="jacobi")
    assert max(exact.lapack_ratios(a, *expected)) < 3

    def stale_array(shape, dtype=float):
        return np.full(shape, stale if np.dtype(dtype).kind == "f" else 0, dtype)

    monkeypatch.setattr(np, "empty", stale_array)
    assert_array_equal(lp.eigh(a, method="jacobi").eigenvectors, expected.eigenvectors)


@pytest.mark.parametrize(
    ("sign", "values", "vectors"),
    [
        (1.0, [25, 100], [[0.8, -0.6], [0.6, 0.8]]),
        (-1.0, [-100, -25], [[0.6, 0.8], [0.8, -0.6]]),
    ],
)
def test_extraction_sorts_and_undoes_the_sign_and_the_pivoting(sign, values, vectors):
    x = np.array([[8.0, 6], [3, -4]])
    rows = np.empty((2, 2))
    found = np.empty(2)
    extract_eigenpairs(x, np.array([1, 0]), sign, 0, allocate_workspace(2).rows, found, rows)
    assert_array_equal(found, values)
    assert_allclose(rows, vectors)
