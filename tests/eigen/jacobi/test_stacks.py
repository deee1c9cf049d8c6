"""What a stack goes through around its sweeps: validation, scaling, order and signs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linalg_pca.core.signs import signs
from linalg_pca.eigen.jacobi.stacks import INPUT_NEEDS_CHECK, SOLVED, rotate_stack

any_group_size = pytest.mark.parametrize("count", [1, 5, 70])


def solve(stack):
    values = np.empty(stack.shape[:2])
    vectors = np.empty(stack.shape)
    return rotate_stack(stack, values, vectors, 0.0), values, vectors


@any_group_size
def test_each_matrix_is_solved_on_its_own_scale(count):
    scales = np.geomspace(1e-305, 1e307, count)
    outcome, values, _ = solve(scales[:, None, None] * [[2, 1], [1, 2]])
    assert outcome == SOLVED
    assert_allclose(values, np.outer(scales, [1, 3]), rtol=1e-15)


@any_group_size
def test_equal_eigenvalues_keep_their_order_after_an_odd_number_of_sweeps(count):
    a = np.eye(5)
    a[3:, 3:] = [[4, 1], [1, 4]]
    _, _, vectors = solve(np.tile(a, (count, 1, 1)))
    assert_array_equal(vectors[-1, :3], np.eye(5)[:3])


@any_group_size
def test_the_lanes_give_the_signs_that_numpys_form_of_the_rule_does(count):
    # A matrix that is its own mirror image has eigenvectors whose entries tie in pairs.
    x = np.random.default_rng(count).standard_normal((count, 6, 6))
    x = x + x.mT
    _, _, vectors = solve(x + x[:, ::-1, ::-1])
    assert (signs(vectors.reshape(-1, 6).T) == 1).all()


@any_group_size
@pytest.mark.parametrize("entry", [np.nan, np.inf, 1.0])
def test_one_bad_entry_makes_the_stack_need_a_check(count, entry):
    stack = np.tile(np.eye(3), (count, 1, 1))
    stack[-1, 0, 2] = entry
    assert solve(stack)[0] == INPUT_NEEDS_CHECK
