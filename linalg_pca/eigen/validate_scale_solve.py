"""Validate, scale, solve and unscale a real symmetric matrix above order 32.

1. Validate: the matrix must be finite, and symmetric but for rounding.
2. Scale: a power of four, which rounds nothing, keeps the squares of the entries within range.
3. Solve: `large_routes` chooses the method.
4. Unscale the eigenvalues.

`solve_in_python` takes any matrix through those steps. `solve_in_tasks` runs the same steps
compiled, with the same bits, and with a whole matrix in each task. So the threads can share a
stack, and one matrix of order up to 256 is spared Python's overhead. A task can neither raise nor
allocate. So Python starts again on a matrix that may not be finite and symmetric, is out of range,
has a row with nothing off the diagonal, needs implicit Jacobi, or does not converge.
"""

import math

import numpy as np

from linalg_pca.core.arrays import float_type
from linalg_pca.core.machine import fits
from linalg_pca.core.matrices import entries_read, require_valid
from linalg_pca.core.results import Array
from linalg_pca.core.symmetry import symmetric_part
from linalg_pca.eigen import large_routes
from linalg_pca.eigen.check_symmetric import screen_bands, screen_input, screen_matrix
from linalg_pca.eigen.jacobi.stacks import SOLVED
from linalg_pca.eigen.large_routes import Solution
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.preconditioned.factor import ScaledMatrix
from linalg_pca.eigen.preconditioned.preconditioner import working_scale
from linalg_pca.eigen.request import Request
from linalg_pca.eigen.tridiagonal.workspace import (
    MATRICES_OF_TASK,
    Storage,
    allocate_storage,
    name_task_views,
    name_views,
)
from linalg_pca.products.vectors import copy
from linalg_pca.runtime.access import entry
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.procedures import exchange, procedure
from linalg_pca.runtime.workers import thread_limit

# The least row scale √|a_ii| may be this share of the greatest, so the diagonal may span 1e330.
# Once scaled, its least entry is then near 1e-210, with room below for its rounding errors.
_WIDEST_ROW_RATIO = 1e-165
# With no entry above this, every normal float is within that range.
_ALWAYS_IN_RANGE = 1e10
# Above this order, Python's overhead is under 2%, and the steps of one matrix share out well.
_SMALL_ENOUGH_FOR_ONE_THREAD = 256
# The work of solving a matrix, in multiples of n³ and the units of `parallel_for`.
_SOLVE_WORK = 20


def solve_in_python(
    a: Array, request: Request, place: tuple[int, ...], vectors: Array
) -> Solution | None:
    """Solve the matrix whose index in its stack is `place`. A whole solve writes into `vectors`.

    Returns None if `large_routes` cannot give the result: for a subset, the caller must then solve
    the whole matrix, and for a whole matrix, it must use rotations alone.
    """
    matrix, largest = _validate(a, request, place)
    scaled = scale(matrix, largest)
    if request.subset is not None:
        if largest == 0 or math.isnan(largest):
            return None
        found = large_routes.solve_subset(scaled, request.subset, request.with_vectors)
    elif math.isnan(largest):
        vectors[:] = np.nan
        return Solution(np.full(len(a), np.nan), vectors, True)
    elif _is_within_range(matrix, largest):
        found = large_routes.solve(scaled, vectors)
    else:
        # RRᵀ would lose the smallest rows to underflow. Rotations scale each 2 x 2 block by itself.
        note("out_of_range")
        return None
    if found is None:
        return None
    values = np.empty(len(found.values), float_type(a.dtype))
    _unscale(found.values, scaled.scale, values)
    return Solution(values, found.vectors, found.converged)


def _validate(a: Array, request: Request, place: tuple[int, ...]) -> tuple[Array, float]:
    """Return a matrix whose lower triangle is the one to solve, and its largest |entry|.

    The entry is NaN for a matrix that is not finite, if the request allows one.
    """
    matrix, limit = screen_input(a, request.triangle)
    largest, asymmetry = screen_matrix(matrix, limit)
    if math.isnan(asymmetry):
        triangle = "L" if request.triangle else None
        if request.propagates and not np.isfinite(entries_read(matrix, triangle)).all():
            return matrix, math.nan
        require_valid(a, request.triangle, place)
    if asymmetry != 0:
        matrix = symmetric_part(matrix)
    note("validated", place, len(matrix), asymmetry)
    return matrix, largest


@procedure
def _is_within_range(a: Array, largest: float) -> bool:
    """Return whether the diagonal spans few enough powers of ten for `large_routes`: about 330."""
    if largest < _ALWAYS_IN_RANGE:
        return True
    least_allowed = largest * _WIDEST_ROW_RATIO * _WIDEST_ROW_RATIO
    for i in range(len(a)):  # noqa: SIM110 (Kernels have no generators.)
        if 0 < abs(float(a[i, i])) < least_allowed:
            return False
    return True


@procedure
def scale(a: Array, largest: float) -> ScaledMatrix:
    """Return A with the power of four that brings its `largest` entry near 2^400."""
    power_of_four = working_scale(largest)
    return ScaledMatrix(a, power_of_four, largest * power_of_four)


@kernel
def _unscale(scaled_values: Array, scale: float, values: Array) -> None:
    """A kernel, since NumPy takes several times as long to divide a few numbers with no warning."""
    for k in range(len(values)):
        values[k] = scaled_values[k] / scale


def threads_for(count: int, n: int) -> int:
    """Return how many threads should share `count` matrices, or 0 if Python should take each."""
    if n <= _SMALL_ENOUGH_FOR_ONE_THREAD:
        threads = count if count <= 1 else min(count, thread_limit())
    else:
        threads = thread_limit()
        if count < max(threads, 2):
            return 0
    # Beside the workspaces and the results, there may be a copy of the stack as floats.
    return threads if fits((threads * MATRICES_OF_TASK + 2 * count) * n * n) else 0


def solve_in_tasks(
    stack: Array, limit: float, values: Array, vectors: Array, threads: int
) -> list[bool]:
    """Solve into `values`, ascending, and the rows of `vectors`. Return which ones are solved."""
    count, n = values.shape
    storage = allocate_storage(threads, MATRICES_OF_TASK, n)
    is_solved = np.zeros(count, np.bool_)
    if n > _SMALL_ENOUGH_FOR_ONE_THREAD:
        # The last few would leave threads idle, and are better solved in turn, each by them all.
        stack = stack[: count - count % threads]
    _solve_stack(stack, limit, values, vectors, storage, is_solved)
    return is_solved.tolist()


@kernel
def _solve_stack(
    stack: Array, limit: float, values: Array, vectors: Array, storage: Storage, is_solved: Array
) -> None:
    arguments = (stack, limit, values, vectors, storage, is_solved)
    parallel_for(_solve_member, arguments, len(stack), _SOLVE_WORK * stack.size * stack.shape[1])


@step
def _solve_member(
    m: int,
    stack: Array,
    limit: float,
    values: Array,
    vectors: Array,
    storage: Storage,
    is_solved: Array,
) -> None:
    """Claim a free slot, and solve matrix m there. Only this much is compiled for each type.

    There is a slot for each thread, and the first free one is usually the one that it had last.
    """
    n = stack.shape[1]
    for slot in range(len(storage.is_in_use)):
        if exchange(storage.is_in_use, slot, 1) == 0:
            views = name_task_views(storage, slot, n)
            rows = views.entries[: vectors.shape[1]]
            copy(views.entries, stack[m])
            is_solved[m] = _solve_in_slot(storage, slot, n, limit, rows)
            if is_solved[m]:
                _write_rounded(values[m], vectors[m], views.eigenvalues, rows)
            exchange(storage.is_in_use, slot, 0)
            return


@kernel
def _solve_in_slot(storage: Storage, slot: int, n: int, limit: float, vectors: Array) -> bool:
    """The steps of `solve_in_python`, or False. `vectors` may overwrite the matrix."""
    matrix, values, per_band = name_task_views(storage, slot, n)
    largest, asymmetry = screen_bands(matrix, limit, per_band)
    if math.isnan(asymmetry) or not _is_within_range(matrix, largest):
        return False
    if asymmetry != 0:
        _average_with_mirror(matrix)
    scaled = scale(matrix, largest)
    outcome = large_routes.solve_in_workspace(scaled, name_views(storage, slot), values, vectors)
    _unscale(values, scaled.scale, values)
    return outcome == SOLVED


@inline
def _write_rounded(values: Array, vectors: Array, found: Array, rows: Array) -> None:
    for k in range(len(values)):
        values[k] = found[k]
    for k in range(len(vectors)):
        for j in range(len(values)):
            vectors[k, j] = entry(rows, (k, j))


@inline
def _average_with_mirror(a: Array) -> None:
    """Give the lower triangle the very bits of `core.symmetry.symmetric_part`."""
    for i in range(len(a)):
        for j in range(i):
            a[i, j] += (entry(a, (j, i)) - entry(a, (i, j))) / 2
