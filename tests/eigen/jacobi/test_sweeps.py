"""The rotation, one round of rotations, and whole sweeps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from linalg_pca.core.results import EPS
from linalg_pca.eigen.jacobi.group import BATCH, lay_out, storage_needed
from linalg_pca.eigen.jacobi.rotation import cosine_and_sine, needs_rotation, tangent
from linalg_pca.eigen.jacobi.sweeps import (
    _choose_rotations,
    _rotate_matrix,
    _rotate_vectors,
    diagonalise,
)
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.simd import W, any_lane, largest, splat
from tests.eigen.steps import assert_orthonormal, randoms

orders = st.integers(2, 20)
group_sizes = st.sampled_from([1, W, 2 * W])


@kernel
def rotation_for(app, aqq, apq):
    is_needed = needs_rotation(splat(app), splat(aqq), splat(apq), EPS)
    c, s = cosine_and_sine(tangent(splat(app), splat(aqq), splat(apq), is_needed))
    return any_lane(is_needed), largest(c), largest(s)


@kernel
def run_round(storage, n, size, parity):
    group = lay_out(storage, n, size)
    _choose_rotations(group, parity, 0)
    _rotate_matrix(group, parity, 0)
    _rotate_vectors(group, parity, 1)


@kernel
def run_sweeps(storage, n, size, max_sweeps):
    return diagonalise(lay_out(storage, n, size), True, max_sweeps)[0]


class Interleaved:
    """A stack in the layout that `group.py` describes, with V = I."""

    def __init__(self, stack):
        size, n, _ = stack.shape
        storage = np.zeros(storage_needed(n, size))
        self.arguments = (storage, n, size)
        rows = storage.reshape(2 + 2 * BATCH + 2 * n, -1)
        self.diagonal, self.a, self.v = rows[0], rows[-2 * n : -n], rows[-n:, : n * size]

        j = np.arange(n)
        starts = j % 2 * (rows.shape[1] // 2) + j // 2 * size
        self.places = starts + np.arange(size)[:, None]
        self.diagonal[self.places] = stack.diagonal(axis1=1, axis2=2)
        self.a[:, self.places] = np.triu(stack, 1).swapaxes(0, 1)
        self.v[:] = np.eye(n).repeat(size, axis=1)

    def matrices(self):
        upper = self.a[:, self.places].swapaxes(0, 1)
        return upper + upper.mT + self.diagonal[self.places][:, None] * np.eye(len(self.a))

    def vectors(self):
        n = len(self.v)
        return self.v.reshape(n, n, -1).transpose(2, 0, 1)


def random_stack(size, n, rng):
    x = rng.standard_normal((size, n, n))
    return x + x.mT


@given(randoms, st.sampled_from([1e-300, 1.0, 1e300]))
def test_a_rotation_zeroes_its_pivot_by_the_smaller_angle_at_any_scale(rng, scale):
    app, aqq, apq = rng.standard_normal(3)
    _, c, s = rotation_for(app * scale, aqq * scale, apq * scale)
    j = np.array([[c, s], [-s, c]])
    assert abs((j.T @ [[app, apq], [apq, aqq]] @ j)[0, 1]) < 1e-14
    assert abs(s) <= c


@pytest.mark.parametrize(("apq", "is_needed"), [(1e-35, True), (1e-37, False)])
def test_a_pivot_is_judged_beside_its_own_diagonal_and_not_the_norm(apq, is_needed):
    assert rotation_for(1.0, 1e-40, apq)[0] == is_needed


@given(orders, group_sizes, st.sampled_from([0, 1]), randoms)
def test_a_round_is_a_similarity_that_zeroes_the_pivots_of_its_pairs(n, size, parity, rng):
    stack = random_stack(size, n, rng)
    group = Interleaved(stack)
    run_round(*group.arguments, parity)
    a, v = group.matrices(), group.vectors()
    p = np.arange(parity, n - 1, 2)
    assert not a[:, p, p + 1].any()
    assert_orthonormal(v[-1])
    assert_allclose(v @ stack @ v.mT, a, rtol=0, atol=1e-14)


@pytest.mark.parametrize("n", [2, 3, 8, 17])
def test_in_a_sweep_every_index_meets_every_other_and_their_order_is_reversed(n):
    group = Interleaved(np.diag(np.arange(n, dtype=float))[None])
    meetings = set()
    for round_number in range(n):
        labels = group.matrices()[0].diagonal()
        parity = round_number % 2
        meetings |= {frozenset(labels[p : p + 2]) for p in range(parity, n - 1, 2)}
        run_round(*group.arguments, parity)
    assert len(meetings) == n * (n - 1) // 2
    assert_array_equal(group.matrices()[0].diagonal(), np.arange(n)[::-1])


@given(orders, group_sizes, randoms)
def test_a_few_sweeps_meet_jacobis_test(n, size, rng):
    stack = random_stack(size, n, rng)
    group = Interleaved(stack)
    assert 1 <= run_sweeps(*group.arguments, 60) <= 10
    for given_matrix, a, v in zip(stack, group.matrices(), group.vectors(), strict=True):
        scales = np.sqrt(abs(a.diagonal()))
        assert (abs(np.triu(a, 1)) <= 1.001 * EPS * np.outer(scales, scales)).all()
        assert_allclose(v @ given_matrix @ v.T, a, rtol=0, atol=1e-13)


def test_a_diagonal_matrix_needs_no_sweep():
    assert run_sweeps(*Interleaved(np.eye(5)[None]).arguments, 60) == 0


def test_running_out_of_sweeps_is_reported():
    group = Interleaved(random_stack(1, 12, np.random.default_rng(0)))
    assert run_sweeps(*group.arguments, 2) == 3
