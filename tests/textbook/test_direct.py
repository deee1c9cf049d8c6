"""One-sided Jacobi, Householder's reduction, the QR algorithm, and the factorisations."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from linalg_pca import ConvergenceError, gallery, textbook, verify
from linalg_pca.textbook.factors import cholesky, eliminate

RANDOM = gallery.matrix("random", 6).matrix
GRADED = gallery.matrix("graded, shuffled", 6).matrix
SWAP = [[0, 1], [1, 0]]


def test_stopping_on_the_norm_keeps_the_large_eigenvalues_and_loses_the_tiny_ones():
    exact = gallery.exact_eigenvalues(GRADED)
    values, vectors = textbook.jacobi(GRADED, stop="norm")
    assert verify.eigenpairs(GRADED, values, vectors)
    assert abs(values[0] / exact[0] - 1) > 1e-3
    assert_allclose(textbook.jacobi(GRADED).eigenvalues, exact, rtol=1e-14)


@pytest.mark.parametrize("order", ["cyclic", "largest", "round-robin"])
def test_stopping_on_the_norm_saves_rotations(order):
    by_norm = list(textbook.jacobi_steps(GRADED, order=order, stop="norm"))
    assert len(by_norm) < len(list(textbook.jacobi_steps(GRADED, order=order)))
    assert verify.diagonality(by_norm[-1].matrix) < 1e-15


@pytest.mark.parametrize("a", [RANDOM, RANDOM @ RANDOM, 2 * RANDOM @ RANDOM])
def test_a_column_rotation_keeps_the_product_and_makes_its_pair_orthogonal(a):
    steps = list(textbook.one_sided_steps(a))
    for step in steps:
        assert_allclose(step.factor @ step.factor.T, a + step.shift * np.eye(6), atol=1e-13)
        assert abs(step.cosines[step.pivot]) < 1e-14
    assert (steps[0].shift > 0) == (a is RANDOM)
    assert_allclose(steps[-1].cosines, np.eye(6), atol=1e-14)


def test_one_sided_jacobi_keeps_the_digits_of_a_definite_matrix():
    d = np.array([1e-150, 1, 1e150])
    for a in (GRADED, (0.5 * np.eye(3) + 0.5) * np.outer(d, d)):
        assert_allclose(textbook.one_sided_jacobi(a)[0], gallery.exact_eigenvalues(a), rtol=1e-14)


def test_one_sided_jacobi_out_of_sweeps_raises():
    with pytest.raises(ConvergenceError, match="max_sweeps") as caught:
        textbook.one_sided_jacobi(RANDOM, max_sweeps=1)
    assert caught.value.partial.eigenvectors.shape == (6, 6)


def test_a_reflection_clears_its_column_and_keeps_the_earlier_ones_clear():
    steps = list(textbook.householder_steps(RANDOM))
    assert [step.column for step in steps] == [0, 1, 2, 3]
    before = RANDOM
    for step in steps:
        mirror = np.eye(6) - 2 * np.outer(step.normal, step.normal)
        assert_allclose(step.matrix, mirror @ before @ mirror, atol=1e-14)
        assert_allclose(step.matrix, step.vectors.T @ RANDOM @ step.vectors, atol=1e-14)
        assert not np.tril(step.matrix, -2)[:, : step.column + 1].any()
        before = step.matrix
    assert (textbook.tridiagonalize(RANDOM).matrix == before).all()


@pytest.mark.parametrize("tiny", [1e-170, 1e-320])
def test_a_column_whose_squares_underflow_is_reflected_orthogonally(tiny):
    a = np.array([[1, tiny, 3 * tiny], [tiny, 2, 1], [3 * tiny, 1, 3]])
    t, q = textbook.tridiagonalize(a)
    assert verify.orthonormality(q) < 1e-15
    assert_allclose(q @ t @ q.T, a, atol=1e-14)


def test_a_qr_step_is_a_similarity_that_keeps_the_matrix_tridiagonal():
    steps = list(textbook.qr_steps(RANDOM))
    for step in steps:
        assert_allclose(step.vectors.T @ RANDOM @ step.vectors, step.matrix, atol=1e-14)
        assert not np.triu(step.matrix, 2).any()
    assert all(before.size >= after.size for before, after in pairwise(steps))
    assert len(steps) <= 3 * len(RANDOM)


def test_without_a_shift_qr_converges_by_the_ratio_of_the_eigenvalues():
    *_, before, after = textbook.qr_steps(gallery.with_spectrum([4, 3]), shift="none")
    assert abs(after.matrix[1, 0] / before.matrix[1, 0]) == pytest.approx(3 / 4)


@pytest.mark.parametrize("shift", ["none", "rayleigh"])
def test_only_wilkinsons_shift_separates_equal_magnitudes(shift):
    with pytest.raises(ConvergenceError, match="wilkinson"):
        textbook.qr_algorithm(SWAP, shift=shift, max_iterations=50)
    assert_allclose(textbook.qr_algorithm(SWAP).eigenvalues, [-1, 1])


def test_elimination_exchanges_rows_to_avoid_a_tiny_pivot():
    a = np.array([[1e-12, 1, 0.5], [1, 0, 0.25], [0.5, 0.25, 0]])
    x = np.array([1.0, -2, 3])
    assert_allclose(eliminate(a).solve(a @ x), x, rtol=1e-14)


@pytest.mark.parametrize("a", [SWAP, np.ones((2, 2)), [[1e-300, 1e300], [1e300, 1e-300]]])
def test_cholesky_refuses_what_is_not_positive_definite(a):
    assert cholesky(np.array(a, dtype=float)) is None
