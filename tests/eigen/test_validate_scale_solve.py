"""Above order 32, a task that solves a whole matrix does just what Python does step by step."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalg_pca as lp
from linalg_pca import gallery
from linalg_pca.core.symmetry import asymmetry_limit
from linalg_pca.eigen import validate_scale_solve
from linalg_pca.products.bands import bandwidth
from tests import exact
from tests.eigen.steps import run_as_python


def every_kind(n):
    return np.array([case.matrix for case in gallery.matrices([n])])


def banded(n, width):
    entries = np.random.default_rng(n).uniform(-1, 1, (n, n))
    upper = np.triu(np.tril(entries, width), 1)
    return upper + upper.T + 2 * width * np.eye(n)


@pytest.mark.parametrize("n", [33, 70])
@pytest.mark.parametrize("method", ["auto", "jacobi"])
def test_each_matrix_has_the_same_bits_in_a_stack_alone_and_step_by_step(n, method):
    stack = every_kind(n)
    values, vectors = lp.eigh(stack, method=method)
    expected = lp.explain(stack, method=method).result  # While it listens, Python runs each step.
    with run_as_python():
        expected_values_alone = lp.eigvalsh(stack, method=method)
    assert_array_equal(values, expected.eigenvalues)
    assert_array_equal(vectors, expected.eigenvectors)
    assert_array_equal(lp.eigvalsh(stack, method=method), expected_values_alone)
    assert_array_equal([lp.eigh(a, method=method).eigenvectors for a in stack], vectors)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("uplo", [None, "L", "U"])
def test_a_task_reads_a_nearly_symmetric_matrix_as_python_does(dtype, uplo):
    a = banded(40, 39).astype(dtype)
    a += 3 * np.triu(np.spacing(a), 1)
    expected = lp.explain(a, UPLO=uplo).result
    for found, wanted in zip(lp.eigh(a, uplo), expected, strict=True):
        assert_array_equal(found, wanted, strict=True)


def test_tasks_solve_the_usual_matrices_and_leave_the_others():
    definite = banded(40, 39)
    singular = gallery.with_spectrum(np.repeat([0.0, 1], 20))
    indefinite = definite - 78 * np.eye(40)
    usual = [definite, singular, indefinite, -definite]
    unusual = [np.eye(40), np.triu(definite), np.full((40, 40), np.nan)]
    stack = np.array(usual + unusual)
    values, vectors = np.empty(stack.shape[:2]), np.empty(stack.shape)
    limit = asymmetry_limit(stack.dtype)
    is_solved = validate_scale_solve.solve_in_tasks(
        stack, limit, False, values, vectors, threads=64
    )
    assert is_solved == [True] * 4 + [False] * 3


def test_large_matrices_that_do_not_fill_a_round_of_the_threads_are_solved_too(monkeypatch):
    stack = np.array([banded(257, width) for width in range(1, 4)])
    expected = [lp.eigh(a).eigenvectors for a in stack]
    monkeypatch.setattr(validate_scale_solve, "thread_limit", lambda: 2)  # On any machine.
    assert_array_equal(lp.eigh(stack).eigenvectors, expected)


@pytest.mark.parametrize("width", [0, 1, 2, 9, 29])
def test_the_bandwidth_is_that_of_the_farthest_entry(width):
    a = np.eye(30)
    a[29 - width, 29] = -1e-300
    assert bandwidth(a) == width


@pytest.mark.parametrize("width", [1, 5])
def test_the_zeros_of_a_banded_matrix_are_skipped_at_no_cost_in_accuracy(width):
    a = banded(230, width)
    for method in "auto", "jacobi":
        assert max(exact.lapack_ratios(a, *lp.eigh(a, method=method))) < 3


def test_a_tridiagonal_matrix_needs_no_reduction():
    for a in banded(40, 1), banded(40, 1) - 2 * np.eye(40):
        assert "none is needed" in str(lp.explain(a))
    assert "none is needed" not in str(lp.explain(banded(40, 2)))
