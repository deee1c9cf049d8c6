"""Matrices whose rows differ widely in size keep the digits of every eigenvalue, on every route."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from flint import arb_mat, ctx
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import linalg_pca as lp
from linalg_pca import gallery, strategies, verify
from tests import exact

FAMILIES = ["graded indefinite", "graded sparse", "penalty"]


def assert_solved(a, true, rtol=1e-13):
    values, vectors = lp.eigh(a)
    assert_allclose(values, true, rtol=rtol)
    assert_allclose(lp.eigvalsh(a), true, rtol=rtol)
    assert max(exact.lapack_ratios(a, values, vectors)) < 10


def in_units(h, decades, seed=0):
    units = 10 ** np.random.default_rng(seed).uniform(-decades, decades, len(h))
    return h * np.outer(units, units)


def tridiagonal(diagonal, beside=0.3):
    n = len(diagonal)
    return np.diag(diagonal) + beside * (np.eye(n, k=1) + np.eye(n, k=-1))


def with_phases(a):
    """Return a complex matrix with exactly the eigenvalues of A."""
    phases = 1j ** np.random.default_rng(0).integers(0, 4, len(a))
    return a * np.outer(phases, phases.conj()).round()


@cache
def graded_indefinite(n):
    a = gallery.matrix("graded indefinite", n).matrix
    return a, exact.eigenvalues(a)


@pytest.mark.parametrize("n", [3, 32, 33])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_gallery_keeps_its_digits(family, n):
    a = gallery.matrix(family, n).matrix
    # The bar's scaled form has a condition number of about n².
    assert_solved(a, exact.eigenvalues(a), 1e-12 if family == "penalty" else 1e-13)


@given(
    strategies.graded_matrices()
    | strategies.graded_matrices(sparse=True)
    | strategies.penalised_matrices()
)
def test_drawn_matrices_keep_their_digits(a):
    assert_solved(a, exact.eigenvalues(a))


@pytest.mark.slow
@given(
    strategies.graded_matrices(31, 35)
    | strategies.graded_matrices(31, 35, sparse=True)
    | strategies.penalised_matrices(31, 35)
)
def test_drawn_matrices_keep_their_digits_where_the_route_changes(a):
    assert_solved(a, exact.eigenvalues(a))


def test_a_pairwise_covariance_keeps_its_negative_eigenvalues():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 3)) @ rng.standard_normal((3, 40))
    x += 0.3 * rng.standard_normal(x.shape)
    x[rng.random(x.shape) < 0.3] = np.nan
    x[:, 0] *= 1e9
    a = pd.DataFrame(x).cov().to_numpy()
    true = exact.eigenvalues(a)
    assert (true < 0).sum() > 10
    assert_solved(a, true, 1e-11)  # The least in size is a thousandth of its rows.


def test_the_hydrogen_atom_has_its_energies_in_a_wide_basis():
    exponents = 0.01 * 3.0 ** np.arange(33)
    sums = exponents[:, None] + exponents
    products = np.outer(exponents, exponents)
    overlap = (2 * np.sqrt(products) / sums) ** 1.5
    energy = overlap * (3 * products / sums - 2 * np.sqrt(sums / np.pi))
    with ctx.workprec(400):
        reduced = arb_mat(overlap.tolist()).solve(arb_mat(energy.tolist())).mid()
        true = sorted(float(value.real) for value in reduced.eig(algorithm="approx"))
    assert_allclose(true[:2], [-0.49998, -0.12492], atol=1e-5)
    assert_allclose(lp.eigvalsh(energy, b=overlap), true, rtol=1e-11)
    assert_allclose(lp.eigh(energy, b=overlap, subset_by_index=(0, 1))[0], true[:2], rtol=1e-11)


@pytest.mark.parametrize("n", [8, 34])
@pytest.mark.parametrize("kind", ["random", "saddle point", "bipartite", "path"])
def test_the_diagonal_need_not_dominate_or_be_there_at_all(kind, n):
    h = gallery.matrix("random", n).matrix
    half = n // 2
    if kind in ("saddle point", "bipartite"):
        h[half:, half:] = 0
    if kind == "bipartite":
        h[:half, :half] = 0
    a = in_units(tridiagonal(np.zeros(n)) if kind == "path" else h, 8)
    assert_solved(a, exact.eigenvalues(a), 1e-12)  # Their scaled forms have κ up to 1,000.


@pytest.mark.parametrize("n", [16, 17, 33])
def test_a_complex_matrix_keeps_its_digits(n):
    a, true = graded_indefinite(n)
    complex_a = with_phases(a)
    values, vectors = lp.eigh(complex_a)
    assert_allclose(values, true, rtol=1e-13)
    assert_allclose(lp.eigvalsh(complex_a, b=4 * np.eye(n)), true / 4, rtol=1e-13)
    assert verify.hermitian_eigenpairs(complex_a, values, vectors)


def test_every_subset_keeps_its_digits():
    a, true = graded_indefinite(33)
    for first in range(0, 33, 3):
        places = (first, first + 2)
        wanted = true[first : first + 3]
        assert_allclose(lp.eigh(a, subset_by_index=places)[0], wanted, rtol=1e-13)
        assert_allclose(lp.eigvalsh(a, subset_by_index=places), wanted, rtol=1e-13)
    assert_allclose(lp.eigvalsh(a, subset_by_value=(-1, 1)), true[(abs(true) < 1)], rtol=1e-13)


@pytest.mark.parametrize("n", [5, 33])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_matrix_gets_the_same_bits_in_any_stack(n, dtype):
    h = gallery.matrix("random", n).matrix
    stack = np.array([in_units(h, decades, decades) for decades in (0, 8, 3, 0, 6)], dtype)
    stack[3, 0, 0] = np.nan
    values, vectors = lp.eigh(stack, nan_policy="propagate")
    for m in 0, 1, 2, 4:
        alone = lp.eigh(stack[m])
        assert_array_equal(values[m], alone.eigenvalues)
        assert_array_equal(vectors[m], alone.eigenvectors)
    assert np.isnan(values[3]).all()


@pytest.mark.parametrize("n", [16, 33])
@pytest.mark.parametrize("options", [{"UPLO": "U"}, {"UPLO": "U", "precondition": False}])
def test_one_triangle_is_enough(n, options):
    a, true = graded_indefinite(n)
    upper = np.where(np.tri(n, k=-1), np.nan, a)
    assert_allclose(lp.eigvalsh(upper, **options), true, rtol=1e-13)


@pytest.mark.parametrize("n", [16, 48])
def test_a_small_eigenvalue_is_the_rayleigh_quotient_of_its_vector(n):
    a = in_units(tridiagonal((-1.0) ** np.arange(n)), 20)
    values, vectors = lp.eigh(a)
    assert_allclose(np.einsum("ij,ij->j", vectors, a @ vectors), values, rtol=1e-12)


def test_a_matrix_that_only_rounding_makes_indefinite_has_exact_zeros():
    for seed in range(8):
        x = np.random.default_rng(seed).standard_normal((100, 20))
        # Each small column is the difference of two large ones.
        table = np.c_[1e5 * x[:, :1] + x, np.diff(1e5 * x[:, :1] + x)]
        values = lp.eigvalsh(table.T @ table)
        assert values[0] == 0
        assert (values[19:] > 0).all()


@pytest.mark.parametrize("n", [3, 40])
def test_a_stiff_spring_with_a_multiplier_is_not_taken_for_semidefinite(n):
    a = np.eye(n)
    a[:3, :3] = [[1e16, 1e16, 1], [1e16, 1e16, -1], [1, -1, 0]]
    a[3:, 3:] += 1
    assert_allclose(lp.eigvalsh(a)[0], -np.sqrt(2), rtol=1e-13)


@pytest.mark.parametrize("seed", range(3))
def test_a_steeply_graded_sparse_matrix_is_solved_by_every_call(seed):
    n = 256
    h = tridiagonal(np.ones(n))
    a = in_units(h, 80, seed)
    # A product of eigenvalues is wrong if any one is, and the determinant is known.
    log_determinant = np.log(a.diagonal()).sum() + np.linalg.slogdet(h).logabsdet

    def assert_product(values):
        assert abs(np.log(abs(values)).sum() - log_determinant) < 1e-10

    values, vectors = lp.eigh(a)
    assert max(exact.lapack_ratios(a, values, vectors)) < 10
    assert_product(values)
    assert_product(lp.eigvalsh(with_phases(a)))
    assert_product(lp.eigvalsh(a, b=np.eye(n)))
    factor = np.linalg.cholesky(h).T * np.sqrt(a.diagonal())
    assert_product(lp.svd(factor).S ** 2)
    assert_product(lp.pca(np.r_[factor, -factor], ddof=0).variances * n)


@pytest.mark.slow
@pytest.mark.parametrize("n", [256, 257, 600])
@pytest.mark.parametrize("decades", [4, 11, 13, 80])
def test_large_graded_matrices_of_either_kind_have_their_determinants(n, decades):
    for diagonal in np.ones(n), (-1.0) ** np.arange(n):
        h = tridiagonal(diagonal)
        a = in_units(h, decades)
        values, vectors = lp.eigh(np.stack([a, a]))
        log_determinant = np.log(abs(a.diagonal())).sum() + np.linalg.slogdet(h).logabsdet
        assert abs(np.log(abs(values[1])).sum() - log_determinant) < 1e-10
        assert (values[1] < 0).sum() == (diagonal < 0).sum()
        assert max(exact.lapack_ratios(a, values[1], vectors[1])) < 10
