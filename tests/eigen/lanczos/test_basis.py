"""The Lanczos step, the Rayleigh-Ritz step and the thick restart do what their formulas say."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linalg_pca import gallery, verify
from linalg_pca.eigen.lanczos.basis import Basis
from linalg_pca.eigen.lanczos.operators import dense_operator

ROUNDING = 1e-13
A = gallery.matrix("random", 300).matrix  # Wider than one buffer of a restart.
widths = pytest.mark.parametrize("width", [1, 2, 3, 8])


def random_rows(count, n):
    return np.random.default_rng(1).standard_normal((count, n))


def basis_after(steps, a, start, deflated=None):
    if deflated is None:
        deflated = np.empty((0, len(a)))
    basis = Basis(start, deflated, capacity=80, random=np.random.default_rng(0))
    for _ in range(steps):
        basis.lanczos_step(dense_operator(a))
    return basis


def assert_lanczos_relation(basis, a):
    """Q and the pending block are orthonormal, H = QAQᵀ, and QA lies in their span."""
    q = basis.q[: basis.size]
    extended = basis.q[: basis.size + basis.pending]
    h = basis.h[: basis.size, : basis.size]
    assert verify.orthonormality(extended.T) < ROUNDING
    assert_allclose(np.tril(h), np.tril(q @ a @ q.T), rtol=0, atol=ROUNDING)
    assert_allclose(q @ a @ extended.T @ extended, q @ a, rtol=0, atol=ROUNDING)


def assert_true_residuals(ritz, a):
    vectors = ritz.vectors(len(ritz.values))
    errors = vectors @ a - ritz.values[:, None] * vectors
    assert_allclose(ritz.residuals, np.linalg.norm(errors, axis=1), rtol=0, atol=ROUNDING)


@widths
@pytest.mark.parametrize("steps", [1, 2, 7])
def test_each_step_adds_a_block_and_keeps_the_lanczos_relation(steps, width):
    basis = basis_after(steps, A, random_rows(width, len(A)))
    assert basis.size == steps * width
    assert_lanczos_relation(basis, A)


@widths
def test_the_basis_spans_the_krylov_space_and_makes_the_matrix_block_tridiagonal(width):
    start = random_rows(width, len(A))
    q = basis_after(4, A, start).q[: 4 * width]
    krylov = np.vstack([start @ np.linalg.matrix_power(A, j) for j in range(4)])
    assert_allclose(krylov @ q.T @ q, krylov, rtol=0, atol=ROUNDING * np.abs(krylov).max())
    block = np.arange(len(q)) // width
    is_off_the_band = abs(block[:, None] - block) > 1
    assert np.abs(q @ A @ q.T)[is_off_the_band].max() < ROUNDING


def test_the_basis_stays_orthonormal_after_a_pair_has_converged():
    a = gallery.with_spectrum(np.r_[5, np.linspace(0, 1, 199)])
    basis = basis_after(60, a, random_rows(1, len(a)))
    assert_lanczos_relation(basis, a)
    assert (basis.ritz_pairs().values > 2).sum() == 1  # No spurious copy.


@widths
def test_residuals_are_known_without_a_product(width):
    ritz = basis_after(6, A, random_rows(width, len(A))).ritz_pairs()
    assert (np.diff(ritz.values) <= 0).all()
    assert_true_residuals(ritz, A)


@widths
@pytest.mark.parametrize("capacity", [80, 160])
def test_a_restart_keeps_the_ritz_pairs_and_the_recurrence_goes_on(capacity, width):
    basis = basis_after(9, A, random_rows(width, len(A)))
    ritz = basis.ritz_pairs()
    vectors = ritz.vectors(5)
    pending = basis.q[basis.size : basis.size + width].copy()

    basis.restart(ritz, 5, capacity)
    assert (basis.size, basis.capacity) == (5, capacity)
    assert_allclose(basis.q[:5], vectors, rtol=0, atol=ROUNDING)
    assert_array_equal(basis.q[5 : 5 + width], pending)
    assert_array_equal(basis.h[:5, :5], np.diag(ritz.values[:5]))

    for _ in range(3):
        basis.lanczos_step(dense_operator(A))
        assert_lanczos_relation(basis, A)
        assert_true_residuals(basis.ritz_pairs(), A)
    assert (basis.ritz_pairs().values[:5] > ritz.values[:5]).all()


def test_after_a_breakdown_a_random_block_takes_over():
    a = np.diag(np.linspace(0, 1, 100))
    basis = basis_after(3, a, start=np.eye(2, 100))
    assert basis.size == 6
    assert_lanczos_relation(basis, a)


def test_the_basis_stays_orthogonal_to_the_deflated_rows():
    deflated = gallery.orthogonal(len(A))[:4]
    basis = basis_after(10, A, random_rows(2, len(A)), deflated)
    projector = np.eye(len(A)) - deflated.T @ deflated
    assert np.abs(basis.q[: basis.size] @ deflated.T).max() < ROUNDING
    assert_lanczos_relation(basis, projector @ A @ projector)


def test_a_basis_of_the_whole_space_gives_the_whole_spectrum():
    a = gallery.matrix("random", 10).matrix
    basis = basis_after(3, a, random_rows(3, 10))
    assert basis.pending == 1
    assert_true_residuals(basis.ritz_pairs(), a)
    basis.lanczos_step(dense_operator(a))
    assert basis.pending == 0
    assert_allclose(basis.ritz_pairs().values, np.linalg.eigvalsh(a)[::-1], rtol=0, atol=ROUNDING)
