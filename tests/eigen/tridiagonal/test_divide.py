"""Divide and conquer diagonalises a tridiagonal matrix, and deflation changes no eigenvalue."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from linalg_pca.eigen.tridiagonal.deflation import BOTH, LEFT, RIGHT, deflate, gather_active_rows
from linalg_pca.eigen.tridiagonal.solve import solve_tridiagonal
from linalg_pca.eigen.tridiagonal.workspace import allocate_workspace
from linalg_pca.runtime.jit import kernel
from tests.eigen.steps import assert_orthonormal, randoms, tridiagonal

run_deflate = kernel(deflate.py_func)
run_gather = kernel(gather_active_rows.py_func)


@given(st.integers(1, 150), st.sampled_from(["random", "glued", "graded", "constant"]), randoms)
def test_divide_and_conquer_diagonalises_a_tridiagonal_matrix(n, kind, rng):
    i = np.arange(n)
    d, e = {
        "random": rng.uniform(-1, 1, (2, n)),
        "glued": (abs(i % 11 - 5) / 5, np.where(i % 11 == 10, 1e-9, 0.2)),
        "graded": (0.3**i, 0.2 * 0.3**i),
        "constant": (np.ones(n), rng.choice([0, 0.5], n)),
    }[kind]
    t = tridiagonal(d, e)
    workspace = allocate_workspace(n)
    values_alone, values = np.empty((2, n))
    assert solve_tridiagonal(d, e, workspace, values_alone, False)
    assert solve_tridiagonal(d, e, workspace, values, True)
    assert_allclose(values_alone, values, rtol=0, atol=1e-15)
    q = workspace.transform[:n, :n]
    assert_orthonormal(q)
    assert (np.diff(values) >= 0).all()
    assert_allclose(q @ t @ q.T, np.diag(values[::-1]), rtol=0, atol=1e-14)


def active_poles(d, z, q, support):
    active = np.empty(len(d), np.intp)
    count = run_deflate(d, z, 1.0, q, d.argsort(kind="stable"), support, active)
    return active[:count]


def test_weightless_and_repeated_poles_are_deflated_without_changing_the_matrix():
    d = np.array([1.0, 2, 3, 2, 4])
    z = np.array([0.5, 0.3, 1e-20, 0.4, 0.5])
    before = np.diag(d) + np.outer(z, z)
    q = np.eye(5)
    support = np.array([LEFT, LEFT, LEFT, RIGHT, RIGHT])

    active = active_poles(d, z, q, support)
    assert active.tolist() == [0, 3, 4]
    assert support[active].tolist() == [LEFT, BOTH, RIGHT]
    v = z[active] @ q[active]
    assert_allclose(q.T @ np.diag(d) @ q + np.outer(v, v), before, rtol=0, atol=1e-15)


def test_a_tiny_pole_keeps_a_weight_that_is_negligible_only_beside_the_norm():
    d = np.array([1e-35, 1.0])
    z = np.array([1e-18, 1.0])
    assert active_poles(d, z, np.eye(2), np.array([LEFT, RIGHT])).tolist() == [0, 1]


def test_active_rows_are_gathered_by_support_and_deflated_pairs_move_to_the_end():
    d = np.arange(5.0)
    q = np.eye(5)
    support = np.array([LEFT, LEFT, BOTH, RIGHT, RIGHT])
    gathered = np.empty((3, 5))
    row_of = np.empty(3, np.intp)

    assert run_gather(gathered, q, d, support, np.array([4, 2, 1]), row_of) == (1, 2)
    assert row_of.tolist() == [2, 1, 0]
    assert gathered.argmax(axis=1).tolist() == [1, 2, 4]
    assert d[3:].tolist() == q[3:].argmax(axis=1).tolist() == [3, 0]
