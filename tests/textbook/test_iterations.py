"""Subspace iteration, Lanczos, the three shifted iterations, and power iteration's options."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from linalg_pca import ConvergenceError, gallery, textbook, verify
from linalg_pca.textbook.acceptance import Acceptance

SEPARATED = gallery.with_spectrum([-3, 1, 2, 6])
ONES_MISS_THE_TOP = [[2, -1], [-1, 2]]


def test_the_count_below_a_number_is_right_even_at_a_zero_pivot():
    accept = Acceptance(np.array([[0, 0.5], [0.5, 0]]), 1e-12)
    assert [accept.count_below(x) for x in (-0.6, -0.4, 0, 0.4, 0.6, np.inf)] == [0, 1, 1, 1, 2, 2]


@pytest.mark.parametrize("solve", [textbook.subspace_iteration, textbook.lanczos])
@pytest.mark.parametrize(
    ("spectrum", "k"),
    [
        ([1, -1], 1),
        ([0, -1, -2], 1),
        ([5, -9, 2, 0, -8], 3),
        ([4, 1, 0, 0, 0], 4),
        ([3, 3, 3, 1, 1, 1, 0, 0, 0], 3),
        ([3, 3, 3, 1], 2),
        ([0, 0, 0], 2),
    ],
)
@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_the_algebraically_largest_pairs_come_first(solve, spectrum, k, scale):
    a = gallery.with_spectrum(spectrum) * scale
    values, vectors = solve(a, k)
    assert verify.eigenpairs(a, values, vectors, tol=1e-12)
    assert_allclose(values / scale, sorted(spectrum)[::-1][:k], atol=1e-11)


def test_each_ritz_vector_converges_by_its_ratio_to_the_first_value_left_out():
    steps = list(textbook.subspace_steps(gallery.with_spectrum([8, 4, 2, 0.1]), 2))
    assert_allclose(steps[11].residuals / steps[10].residuals, [2 / 8, 2 / 4], rtol=1e-2)


def test_subspace_iteration_needs_a_gap_only_after_its_last_value():
    a = gallery.with_spectrum([1, 1 - 1e-6, 0.1])
    with pytest.raises(ConvergenceError, match="Raise k"):
        textbook.subspace_iteration(a, 1, max_iterations=50)
    assert verify.eigenpairs(a, *textbook.subspace_iteration(a, 2, max_iterations=50), tol=1e-12)


def test_lanczos_projects_onto_a_tridiagonal_matrix_and_knows_its_residuals():
    a = gallery.matrix("random", 7).matrix
    for step in textbook.lanczos_steps(a):
        assert verify.orthonormality(step.basis) < 1e-15
        assert_allclose(step.basis.T @ a @ step.basis, step.matrix, atol=1e-14)
        residuals = np.linalg.norm(a @ step.vectors - step.vectors * step.values, axis=0)
        assert_allclose(step.residuals, residuals, atol=1e-14)


def test_without_reorthogonalisation_lanczos_finds_a_false_copy():
    a = np.diag(np.r_[100, np.linspace(0, 1, 19)])
    *_, plain = textbook.lanczos_steps(a, reorthogonalize=False)
    *_, careful = textbook.lanczos_steps(a)
    assert_allclose(plain.values[:2], [100, 100])
    assert_allclose(careful.values[:2], [100, 1])


def test_lanczos_goes_on_past_a_start_that_is_a_lesser_eigenvector():
    assert next(textbook.lanczos_steps(np.diag([1, 2, 3]), start=[1, 0, 0])).beta == 0
    assert_allclose(textbook.lanczos(np.diag([1, 2, 3]), start=[1, 0, 0]).eigenvalues, [3])


def test_lanczos_finds_the_copy_that_its_start_lacks():
    a = np.diag(np.r_[100, 100, 50, np.linspace(0, 1, 17)])
    start = np.r_[1, 0, np.ones(18)]
    assert_allclose(textbook.lanczos(a, 2, start=start).eigenvalues, [100, 100])


@pytest.mark.parametrize(
    "solve",
    [
        textbook.lanczos,
        partial(textbook.subspace_iteration, max_iterations=30),
        partial(textbook.inverse_iteration, shift=0, max_iterations=30),
    ],
)
def test_a_tolerance_below_rounding_is_not_claimed(solve):
    with pytest.raises(ConvergenceError, match="tol"):
        solve(SEPARATED, tol=1e-30)


@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
@pytest.mark.parametrize(("shift", "nearest", "farthest"), [(0, 1, 6), (2, 2, -3), (5, 6, -3)])
def test_a_shift_picks_the_nearest_or_the_farthest_pair(shift, nearest, farthest, scale):
    a = SEPARATED * scale
    expected = {textbook.inverse_iteration: nearest, textbook.shifted_iteration: farthest}
    for solve, value in expected.items():
        pair = solve(a, shift * scale)
        assert verify.eigenpairs(a, *pair, tol=1e-12, top=False)
        assert_allclose(pair.eigenvalues / scale, [value])


def test_inverse_iteration_takes_any_eigenvalue_as_its_shift():
    for name, a, _ in gallery.matrices([5]):
        exact = np.linalg.eigvalsh(a)
        for shift in exact:
            (value,), _ = textbook.inverse_iteration(a, shift, max_iterations=5)
            assert abs(value - shift) <= 1e-12 * abs(exact).max(), name


@pytest.mark.parametrize(
    ("steps", "shift", "ratio"),
    [(textbook.shifted_steps, -1, 3 / 7), (textbook.inverse_steps, 1.25, 1 / 3)],
)
def test_the_residual_shrinks_by_the_ratio_of_the_shifted_eigenvalues(steps, shift, ratio):
    *_, before, after = steps(SEPARATED, shift, tol=1e-10)
    assert after.residual / before.residual == pytest.approx(ratio, rel=1e-3)


def test_rayleigh_iteration_cubes_the_tangent_of_the_error():
    steps = list(textbook.rayleigh_steps(np.diag([2, 1]), start=[1, 0.5]))
    tangents = [abs(step.vector[1] / step.vector[0]) for step in steps[:3]]
    assert_allclose(tangents, [0.5, 0.5**3, 0.5**9])


@pytest.mark.parametrize("solve", [textbook.shifted_iteration, textbook.inverse_iteration])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 1e30), (1e-300, 1e300)])
def test_a_shift_that_cannot_tell_two_eigenvalues_apart_raises(solve, scale, shift):
    with pytest.raises(ConvergenceError, match="Move the shift") as caught:
        solve(np.diag([scale, -scale]), shift, max_iterations=50)
    assert caught.value.partial.eigenvectors.shape == (2, 1)


@pytest.mark.parametrize(
    ("solve", "shift"), [(textbook.shifted_iteration, 1), (textbook.inverse_iteration, 2.9)]
)
def test_a_start_that_is_the_wrong_eigenvector_is_not_returned(solve, shift):
    with pytest.raises(ConvergenceError, match="start"):
        solve(np.diag([1, 3]), shift, start=[1, 0], max_iterations=50)


def test_rayleigh_iteration_raises_on_a_cycle():
    with pytest.raises(ConvergenceError, match="cycle"):
        textbook.rayleigh_iteration([[0, 1], [1, 0]], start=[1, 0])


def test_power_iteration_uses_its_start_and_refuses_one_that_misses_the_top():
    from_the_answer = textbook.power_iteration(ONES_MISS_THE_TOP, start=[1, -1], max_iterations=1)
    assert_allclose(from_the_answer.eigenvalues, [3])
    with pytest.raises(ConvergenceError, match="not the largest") as caught:
        textbook.power_iteration(ONES_MISS_THE_TOP, start=[1, 1])
    assert_allclose(caught.value.partial.eigenvalues, [1])


@pytest.mark.parametrize("spectrum", [[8, 4, 2, 1], [4, 1, 0, 0], [5, -9, 2, 0], [1, 1e-11, 0, 0]])
def test_power_iteration_returns_orthonormal_pairs_after_hotellings_deflation(spectrum):
    a = gallery.with_spectrum(spectrum)
    assert verify.eigenpairs(a, *textbook.power_iteration(a, 4, deflation="hotelling"), tol=1e-12)
