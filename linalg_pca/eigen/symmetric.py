"""The eigenpairs of a real symmetric matrix or stack: the choice of solver by order.

Every matrix is validated, scaled by a power of two, solved and unscaled.

    up to order 32   `jacobi.stacks` does all four in one kernel, on many matrices at once, by
                     Jacobi's rotations. A graded indefinite matrix may go on to implicit Jacobi.
    above order 32   `validate_scale_solve` does them, around the methods of `large_routes`.
"""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from linalg_pca.core.arrays import float_type
from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.machine import SURELY_FITS, require_room
from linalg_pca.core.matrices import finite_ones, quietly_as, require_valid
from linalg_pca.core.results import Array, EighResult
from linalg_pca.core.subsets import ByIndex
from linalg_pca.core.symmetry import symmetric_part
from linalg_pca.eigen.check_symmetric import LOWER_ONLY, screen_input
from linalg_pca.eigen.jacobi.stacks import (
    GRADED_INDEFINITE,
    INPUT_NEEDS_CHECK,
    SMALL,
    SOLVED,
    rotate_stack,
)
from linalg_pca.eigen.notes import is_heard, note
from linalg_pca.eigen.request import Place, Request, empty_results, solve_and_choose
from linalg_pca.runtime.parallel import follow_thread_limit

# Preconditioned Jacobi works in five n x n matrices. A sixth may hold the symmetric part of the
# input, and a seventh a temporary copy.
_WORKING_MATRICES = 7


def solve_symmetric(a: Array, request: Request) -> EighResult:
    """Return the eigenpairs of a real matrix or stack. Unwanted vectors have no columns."""
    _require_room(a, request)
    follow_thread_limit(a.size)
    is_large = a.shape[-1] > SMALL and request.precondition
    if request.subset is None:
        return _solve_whole(a, request, is_large)
    may_solve_part = is_large and not request.prefers_jacobi
    if may_solve_part and a.ndim == 2:
        return _solve_subset(a, request, ())
    if may_solve_part and isinstance(request.subset, ByIndex):
        values, rows = empty_results(a, request)
        for at in _places_in(a):
            values[at], rows.mT[at] = _solve_subset(a[at], request, at)
        return EighResult(values, rows.mT)
    # For a range of values, only all the eigenvalues show whether a stack's counts agree.
    return solve_and_choose(lambda whole: _solve_whole(a, whole, is_large), request)


def _require_room(a: Array, request: Request) -> None:
    n = a.shape[-1]
    if n > SMALL:
        remedy = "Use top_eigenpairs." if a.ndim == 2 else "Solve fewer matrices at a time."
        require_room(_WORKING_MATRICES * n * n + a.size, f"Solving order {n:,}", remedy)
    elif a.size > SURELY_FITS // 3:
        # The values and a mark for each matrix, the vectors, and a copy that the kernel can read.
        is_copied = a.dtype != float_type(a.dtype) or not a.flags.c_contiguous
        numbers = a.size * (1 / n + 1 / n**2 + request.with_vectors + is_copied)
        require_room(numbers, f"A stack of shape {a.shape}", "Solve fewer matrices at a time.")


def _places_in(a: Array) -> Iterator[Place]:
    return product(*map(range, a.shape[:-2]))  # `np.ndindex` takes several microseconds to start.


def _solve_whole(a: Array, request: Request, is_large: bool, place: Place = ()) -> EighResult:
    """Return all the eigenpairs. `place` is that of `a` in a larger stack."""
    values, rows = empty_results(a, request)
    converged = True
    if is_large:
        converged = _solve_large(a, request, place, values, rows)
    elif a.size:
        converged = _solve_by_rotations(a, request, values, rows)

    result = EighResult(values, rows.mT)
    if not converged:
        raise ConvergenceError("The solver reached its limit. Please report this matrix.", result)
    return result


def _solve_large(a: Array, request: Request, place: Place, values: Array, rows: Array) -> bool:
    """Solve a stack in tasks, and in Python what they leave. Return whether all converged."""
    from linalg_pca.eigen import validate_scale_solve as large  # Late, to spare small matrices.

    count = math.prod(a.shape[:-2])
    threads = large.threads_for(count, a.shape[-1])
    is_solved = [False] * count
    if threads and not is_heard():
        floats, limit = screen_input(a, request.triangle, values.dtype)
        stack, flat_values, flat_rows = _flattened(floats, values, rows)
        is_solved = large.solve_in_tasks(
            stack, limit, request.prefers_jacobi, flat_values, flat_rows, threads
        )

    converged = True
    for at, is_done in zip(_places_in(a), is_solved, strict=True):
        if is_done:
            continue
        outcome = large.solve_in_python(a[at], request, place + at, values[at], rows[at])
        if outcome == large.OUT_OF_RANGE:
            converged &= _solve_by_rotations(a[at], request, values[at], rows[at])
        else:
            converged &= outcome == SOLVED
    return converged


def _flattened(a: Array, values: Array, rows: Array) -> tuple[Array, Array, Array]:
    """Give a stack and its results the one leading axis that kernels take."""
    n = a.shape[-1]
    stack = a.reshape(-1, n, n)
    return stack, values.reshape(-1, n), rows.reshape(len(stack), rows.shape[-2], n)


def _solve_subset(a: Array, request: Request, place: Place) -> EighResult:
    """Return the subset of the large matrix at this place in a stack."""
    from linalg_pca.eigen.validate_scale_solve import solve_subset

    found = solve_subset(a, request, place)
    if found is not None:
        return found
    note("subset_needs_whole")
    return solve_and_choose(lambda whole: _solve_whole(a, whole, True, place), request)


def _solve_by_rotations(a: Array, request: Request, values: Array, rows: Array) -> bool:
    """Solve a whole stack. Return whether every matrix converged."""
    floats, limit = screen_input(a, request.triangle, values.dtype)
    stack, values, rows = _flattened(floats, values, rows)
    marks = np.zeros(len(stack), np.intp)
    outcome = rotate_stack(stack, values, rows, limit, request.propagates, marks)
    if outcome == INPUT_NEEDS_CHECK:
        require_valid(finite_ones(a) if request.propagates else a, request.triangle)
        note("symmetry_checked")
        marks[:] = 0
        means = symmetric_part(stack)
        outcome = rotate_stack(means, values, rows, LOWER_ONLY, request.propagates, marks)
    if outcome != GRADED_INDEFINITE:
        return outcome == SOLVED

    from linalg_pca.eigen.preconditioned import implicit  # Most users are spared the import.

    (graded,) = marks.nonzero()
    matrices = stack[graded].astype(np.float64)
    if request.triangle is None:
        matrices = symmetric_part(matrices)
    found, rows[graded], converged = implicit.solve(matrices, request.with_vectors, False)
    values[graded] = quietly_as(found, values.dtype)
    return converged
