import math
from itertools import combinations, pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from linalg_pca import ConvergenceError, InputError, gallery, textbook, verify
from linalg_pca.textbook.rotations import ORDERS

RANDOM = gallery.matrix("random", 6).matrix


def deflations(a, k, **options):
    return [s for s in textbook.power_steps(a, k, **options) if isinstance(s, textbook.Deflation)]


@pytest.mark.parametrize("order", ORDERS)
def test_jacobi_solves_the_gallery_in_every_order(order):
    for name, a, _ in gallery.matrices([1, 2, 7]):
        values, vectors = textbook.jacobi(a, order=order)
        assert verify.eigenpairs(a, values, vectors), name
        assert (np.diff(values) >= 0).all()


@pytest.mark.parametrize("order", ORDERS)
def test_a_rotation_takes_twice_the_pivot_squared_from_the_off_diagonal(order):
    steps = list(textbook.jacobi_steps(RANDOM, order=order))
    for before, step in pairwise(steps):
        taken = before.off_norm**2 - step.off_norm**2
        assert_allclose(taken, 2 * before.matrix[step.pivot] ** 2, atol=1e-14)
        assert step.matrix[step.pivot] == 0
        assert abs(step.angle) <= math.pi / 4
        assert_allclose(step.vectors.T @ RANDOM @ step.vectors, step.matrix, atol=1e-13)
    assert steps[-1].off_norm < 1e-14


def test_the_largest_pivot_order_takes_the_largest_entry():
    first = next(textbook.jacobi_steps(RANDOM, order="largest"))
    assert abs(RANDOM[first.pivot]) == np.abs(np.triu(RANDOM, 1)).max()


@pytest.mark.parametrize("n", [2, 5, 6])
def test_a_round_robin_meets_every_pair_once_in_disjoint_rounds(n):
    steps = textbook.jacobi_steps(RANDOM[:n, :n], order="round-robin", max_sweeps=1)
    pivots = [step.pivot for step in steps]
    assert sorted(pivots) == list(combinations(range(n), 2))
    for indices in np.reshape(pivots, (-1, n // 2 * 2)):
        assert len(set(indices)) == len(indices)


def test_jacobi_keeps_the_digits_of_tiny_eigenvalues_across_the_whole_range():
    d = np.array([1e-150, 1, 1e150])
    values, _ = textbook.jacobi((0.5 * np.eye(3) + 0.5) * np.outer(d, d))
    assert_allclose(values, [2e-300 / 3, 0.75, 1e300], rtol=1e-14)


def test_jacobi_out_of_sweeps_raises_and_can_still_be_inspected():
    with pytest.raises(ConvergenceError, match="max_sweeps") as caught:
        textbook.jacobi(RANDOM, max_sweeps=1)
    last = list(textbook.jacobi_steps(RANDOM, max_sweeps=1))[-1]
    assert_allclose(caught.value.partial.eigenvalues, np.sort(last.matrix.diagonal()))


@pytest.mark.parametrize(
    ("spectrum", "k"),
    [
        ([1, -3], 1),
        ([-1, -2, -4], 2),
        ([5, -9, 2, 0, -1], 3),
        ([4, 1, 0, 0, 0], 5),
        ([3, 3, 3, 1], 3),
        ([0, 0, 0], 3),
    ],
)
@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_power_iteration_returns_the_algebraically_largest_pairs(spectrum, k, scale):
    a = gallery.with_spectrum(spectrum) * scale
    values, vectors = textbook.power_iteration(a, k)
    assert verify.eigenpairs(a, values, vectors, tol=1e-12)
    assert_allclose(values / scale, sorted(spectrum)[::-1][:k], atol=1e-11)


@pytest.mark.parametrize("spectrum", [[1, -1], [1, 1 - 1e-6, 0.5]])
def test_power_iteration_fails_plainly_where_magnitudes_are_close(spectrum):
    with pytest.raises(ConvergenceError, match="close in magnitude") as caught:
        textbook.power_iteration(np.diag(spectrum), 1, max_iterations=500)
    assert caught.value.partial.eigenvectors.shape == (len(spectrum), 1)
    steps = list(textbook.power_steps(np.diag(spectrum), max_iterations=500))
    assert steps[-1].iteration == 500
    assert steps[-1].residual > 1e-9


def test_a_start_of_all_ones_misses_the_top_pair_and_the_default_does_not():
    a = [[2, -1], [-1, 2]]
    assert deflations(a, 1, start=[1, 1])[0].value == pytest.approx(1)
    assert textbook.power_iteration(a).eigenvalues == pytest.approx([3])


def test_the_residual_shrinks_by_the_ratio_of_the_top_two():
    *_, before, after, _ = textbook.power_steps(gallery.with_spectrum([4, 3, 1]), tol=1e-8)
    assert after.residual / before.residual == pytest.approx(3 / 4, rel=1e-3)


@pytest.mark.parametrize("deflation", ["hotelling", "projection"])
def test_deflation_turns_one_eigenvalue_to_zero_and_keeps_the_rest(deflation):
    (step,) = deflations(gallery.with_spectrum([4, 2, 1]), 1, deflation=deflation)
    assert_allclose(np.linalg.eigvalsh(step.matrix), [0, 1, 2], atol=1e-11)


def test_above_the_rank_only_projection_keeps_the_vectors_orthogonal():
    a = gallery.with_spectrum([4, 1, 0, 0])
    hotelling, projection = (
        verify.orthonormality(np.transpose([s.vector for s in deflations(a, 4, deflation=name)]))
        for name in ("hotelling", "projection")
    )
    assert projection < 1e-14 < 1e-3 < hotelling


def test_both_solvers_agree_on_signs():
    a = gallery.with_spectrum([8, 4, 2, 1])
    assert_allclose(textbook.power_iteration(a, 4)[1], textbook.jacobi(a)[1][:, ::-1], atol=1e-10)


@pytest.mark.parametrize(
    "option", [{"k": 7}, {"tol": 0}, {"deflation": "none"}, {"start": np.zeros(6)}, {"order": "up"}]
)
def test_a_bad_option_is_named(option):
    steps = textbook.jacobi_steps if "order" in option else textbook.power_steps
    with pytest.raises(InputError, match=f"^{next(iter(option))} "):
        next(steps(RANDOM, **option))
