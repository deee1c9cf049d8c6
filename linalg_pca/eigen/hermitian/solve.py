"""The eigenpairs of complex Hermitian matrices, by way of real symmetric ones.

    the imaginary part is zero           the real part                    as it is
    graded                               a real matrix of order 2n        `doubled`
    any other                            a real tridiagonal matrix        `tridiagonal`

The last is the quicker reduction, but its errors are about ε‖A‖. Each matrix of a
stack takes its own route, so that it gets the same bits as it would alone.
"""

import math
from contextlib import suppress

import numpy as np

from linalg_pca.core.arrays import complex_type, float_type
from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.machine import require_room
from linalg_pca.core.matrices import quietly_as
from linalg_pca.core.results import Array, EighResult
from linalg_pca.core.subsets import ByIndex
from linalg_pca.eigen.hermitian.doubled import Doubled
from linalg_pca.eigen.hermitian.reading import (
    ALREADY_REAL,
    DOUBLED,
    TRIDIAGONAL,
    SplitStack,
    read_stack,
)
from linalg_pca.eigen.hermitian.split import REAL
from linalg_pca.eigen.hermitian.tridiagonal import Tridiagonal
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.request import Request, empty_results, solve_and_choose
from linalg_pca.eigen.symmetric import solve_symmetric
from linalg_pca.runtime.parallel import follow_thread_limit

# The most real numbers that each route holds at once, for each complex entry, with the padding of
# short rows. The real solver asks for its own workspace.
_TRIDIAGONAL_NUMBERS = 18
_DOUBLED_NUMBERS = 28


class _RealPart:
    """A split stack whose imaginary part is zero, which needs no reduction."""

    def __init__(self, matrices: Array, request: Request) -> None:
        self.request = request
        self.real_matrices = matrices[:, :, REAL].mT
        note("real_part_taken", *matrices.shape[:2])

    def complex_pairs(self, real_pairs: EighResult) -> EighResult:
        return real_pairs


#: Each has `real_matrices`, the `request` to solve them with, and the way back: `complex_pairs`.
_Reduction = _RealPart | Tridiagonal | Doubled


def solve_hermitian(a: Array, request: Request) -> EighResult:
    """Return the eigenpairs of a real or complex stack. Unwanted vectors have no columns."""
    if a.dtype.kind != "c":
        return solve_symmetric(a, request)
    _require_room(_TRIDIAGONAL_NUMBERS * a.size, a.shape)
    if isinstance(request.subset, ByIndex):
        # If this fails, solve the whole, since the error's `partial` must hold every eigenpair.
        with suppress(ConvergenceError):
            return _solve(a, request)
    # A range of values applies to the results: once they are unscaled, rounded, and all together.
    return solve_and_choose(lambda whole: _solve(a, whole), request)


def _solve(a: Array, request: Request) -> EighResult:
    """Return all the eigenpairs, or a subset by index."""
    if not a.size:
        return _assemble(a, request, [])

    follow_thread_limit(a.size)
    stack = read_stack(a, request)
    note("split", len(stack.routes), a.shape[-1])

    # From here on every matrix is finite, and exactly Hermitian.
    request = request._replace(triangle="L", propagates=False)
    failure = None
    parts = []
    for route in ALREADY_REAL, TRIDIAGONAL, DOUBLED:
        if not stack.counts[route]:
            continue
        (members,) = (stack.routes == route).nonzero()
        note("route_begun", members, a.shape[:-2])
        reduction = _reduce(stack, route, members, request)
        try:
            real_pairs = solve_symmetric(reduction.real_matrices, reduction.request)
        except ConvergenceError as error:
            if error.partial is None or request.subset:
                raise
            failure = error
            real_pairs = error.partial
        parts.append((members, reduction.complex_pairs(real_pairs)))

    result = _assemble(a, request, parts)
    if failure:
        raise ConvergenceError(str(failure), result) from failure
    return result


def _require_room(numbers: int, shape: tuple[int, ...]) -> None:
    remedy = "Solve a smaller matrix, or fewer at a time."
    require_room(numbers, f"Solving a complex array of shape {shape}", remedy)


def _reduce(stack: SplitStack, route: int, members: Array, request: Request) -> _Reduction:
    is_whole_stack = len(members) == len(stack.routes)
    matrices = stack.matrices if is_whole_stack else stack.matrices[members]
    if route == ALREADY_REAL:
        return _RealPart(matrices, request)
    if route == TRIDIAGONAL:
        return Tridiagonal(matrices, stack.largest[members], request)
    count, n = matrices.shape[:2]
    _require_room(_DOUBLED_NUMBERS * count * n * n, (count, n, n))
    return Doubled(matrices, request)


def _assemble(a: Array, request: Request, parts: list[tuple[Array, EighResult]]) -> EighResult:
    """Gather each route's results, in the caller's type. `members` index the flattened stack."""
    *stack_shape, _, n = a.shape
    count = math.prod(stack_shape)
    if len(parts) == 1 and len(parts[0][0]) == count:  # One route took all, so nothing need move.
        values, vectors = parts[0][1]
        values = np.ascontiguousarray(quietly_as(values, float_type(a.dtype)))
        rows = np.ascontiguousarray(vectors.mT, complex_type(a.dtype))
        rows = rows.reshape(*stack_shape, rows.shape[1], n)
        return EighResult(values.reshape(*stack_shape, -1), rows.mT)

    values, rows = empty_results(a, request)
    values.fill(np.nan)  # A matrix that is not finite is in no part, and keeps these.
    rows.fill(complex(np.nan, np.nan))
    for members, found in parts:
        values.reshape(count, -1)[members] = quietly_as(found.eigenvalues, values.dtype.type)
        if rows.size:
            rows.reshape(count, *rows.shape[-2:])[members] = found.eigenvectors.mT
    return EighResult(values, rows.mT)
