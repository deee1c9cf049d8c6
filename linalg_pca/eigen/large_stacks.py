"""Matrices above order 32, each solved from start to end inside one task.

So the threads share the matrices of a stack, and one small matrix is spared Python's overhead. The
solver is `large.solve_loaded`, compiled, and gives the same bits as when Python runs it.

A task leaves an unusual matrix unsolved, for `symmetric` to take up: one that may not be finite and
symmetric, is out of range, has a row with nothing off the diagonal, is graded and indefinite, or
does not converge.
"""

import math

import numpy as np

from linalg_pca.core.memory import fits
from linalg_pca.core.results import Array
from linalg_pca.eigen import large
from linalg_pca.eigen.check_symmetric import screen_bands
from linalg_pca.eigen.jacobi.stacks import SOLVED
from linalg_pca.eigen.preconditioned.factor import load_matrix
from linalg_pca.eigen.tridiagonal.workspace import RESULT, SQUARES, Lists, allocate, squares_of
from linalg_pca.products.vectors import copy
from linalg_pca.runtime.access import entry
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.procedures import exchange
from linalg_pca.runtime.workers import thread_limit

# Above this order, Python's overhead is under 2%, and the steps of one matrix share out well.
_SMALL_ENOUGH_FOR_ONE_THREAD = 256
# The work of solving a matrix, in multiples of n³ and the units of `parallel_for`.
_SOLVE_WORK = 20

# Beside the solver's squares, a workspace has one more. It holds the matrix in float64, and later
# the eigenvectors.
_SQUARES = SQUARES + 1


def threads_for(count: int, n: int) -> int:
    """Return how many threads should share `count` matrices, or 0 if Python should take each."""
    if n <= _SMALL_ENOUGH_FOR_ONE_THREAD:
        threads = count if count <= 1 else min(count, thread_limit())
    else:
        threads = thread_limit()
        if count < max(threads, 2):
            return 0
    # Beside the workspaces and the results, there may be a copy of the stack as floats.
    return threads if fits((threads * _SQUARES + 2 * count) * n * n) else 0


def solve_usual_ones(
    stack: Array, limit: float, values: Array, vectors: Array, threads: int
) -> list[bool]:
    """Solve into `values`, ascending, and the rows of `vectors`. Return which ones are solved."""
    count, n = values.shape
    squares, lists = allocate(threads, _SQUARES, n)
    is_in_use = np.zeros(threads, np.intp)
    is_solved = np.zeros(count, np.bool_)
    if n > _SMALL_ENOUGH_FOR_ONE_THREAD:
        # The last few would leave threads idle, and are better solved in turn, each by them all.
        stack = stack[: count - count % threads]
    _solve_stack(stack, limit, values, vectors, squares, lists, is_in_use, is_solved)
    return is_solved.tolist()


@kernel
def _solve_stack(
    stack: Array,
    limit: float,
    values: Array,
    vectors: Array,
    squares: Array,
    lists: Lists,
    is_in_use: Array,
    is_solved: Array,
) -> None:
    arguments = (stack, limit, values, vectors, squares, lists, is_in_use, is_solved)
    parallel_for(_solve_member, arguments, len(stack), _SOLVE_WORK * stack.size * stack.shape[1])


@step
def _solve_member(
    m: int,
    stack: Array,
    limit: float,
    values: Array,
    vectors: Array,
    squares: Array,
    lists: Lists,
    is_in_use: Array,
    is_solved: Array,
) -> None:
    """Claim a free workspace, and solve matrix m there. Only this much is compiled for each type.

    There is a workspace for each thread, and it is usually the one that the thread had last.
    """
    n = stack.shape[1]
    for slot in range(len(is_in_use)):
        if exchange(is_in_use, slot, 1) == 0:
            matrix = squares[slot, SQUARES, :n, :n]
            found = lists.reals[slot, RESULT, :n]
            rows = matrix[: vectors.shape[1]]
            copy(matrix, stack[m])
            is_solved[m] = _solve_matrix(matrix, limit, squares, lists, slot, found, rows)
            if is_solved[m]:
                _write_rounded(values[m], vectors[m], found, rows)
            exchange(is_in_use, slot, 0)
            return


@inline
def _write_rounded(values: Array, vectors: Array, found: Array, rows: Array) -> None:
    for k in range(len(values)):
        values[k] = found[k]
    for k in range(len(vectors)):
        for j in range(len(values)):
            vectors[k, j] = entry(rows, (k, j))


@kernel
def _solve_matrix(
    matrix: Array,
    limit: float,
    all_squares: Array,
    all_lists: Lists,
    slot: int,
    values: Array,
    vectors: Array,
) -> bool:
    """Validate, scale, solve and unscale, or return False. `vectors` may overwrite the matrix."""
    n = len(matrix)
    squares = squares_of(all_squares, all_lists, slot)
    lists = squares.lists
    largest, asymmetry = screen_bands(matrix, limit, lists.reals[0], lists.reals[1])
    if math.isnan(asymmetry) or not large.is_within_range(matrix, largest):
        return False
    if asymmetry != 0:
        _average_with_mirror(matrix)

    a = large.scale(matrix, largest)
    sizes = load_matrix(a, squares.r[:n, :n], lists)
    if sizes.has_isolated_rows:
        return False
    outcome = large.solve_loaded(a, sizes, squares, values, vectors)
    large.unscale(values, a.scale, values)
    return outcome == SOLVED


@inline
def _average_with_mirror(a: Array) -> None:
    """Give the lower triangle the very bits of `core.symmetry.symmetric_part`."""
    for i in range(len(a)):
        for j in range(i):
            a[i, j] += (entry(a, (j, i)) - entry(a, (i, j))) / 2
