"""The eigenpairs of real symmetric matrices, by Jacobi's method.

Every matrix is validated, scaled by a power of two, solved and unscaled. Above order 32,
`_solve_preconditioned` does that, around the solver of `jacobi.preconditioned`. Up to that order
the solver is rotations alone, and `jacobi.stacks` does it all in one kernel, many matrices at once.
"""

import math
from itertools import product

import numpy as np

from linalg_pca.core.arrays import float_type
from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.matrices import require_finite, require_symmetric
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array, EighResult
from linalg_pca.core.symmetry import asymmetry_limit, symmetric_part
from linalg_pca.eigen.check_symmetric import LOWER_ONLY, screen_matrix
from linalg_pca.eigen.jacobi.stacks import DOUBTFUL_INPUT, SMALL, SOLVED, rotate_stack
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.request import Request
from linalg_pca.eigen.subsets import chosen_from
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.parallel import follow_thread_limit

# Preconditioned Jacobi works in five n x n matrices. A sixth may hold the symmetric part of the
# input, and a seventh a temporary copy.
_WORKING_MATRICES = 7


def solve_symmetric(a: Array, request: Request) -> EighResult:
    """Return the pairs of a real matrix or stack. If unwanted, the vectors have no columns."""
    n = a.shape[-1]
    if n > SMALL:
        numbers = _WORKING_MATRICES * n * n + a.size
        require_room(numbers, f"Solving order {n:,}", "Use top_eigenpairs.")

    # The solvers write eigenvectors as rows. Given no rows, they find the eigenvalues alone.
    dtype = float_type(a.dtype)
    stack_shape = a.shape[:-2]
    values = np.empty(a.shape[:-1], dtype)
    rows = np.empty((*stack_shape, n if request.with_vectors else 0, n), dtype)

    follow_thread_limit(a.size)
    converged = True
    if n > SMALL and request.precondition:
        for place in product(*map(range, stack_shape)):
            matrix = a[place]
            converged &= _solve_preconditioned(matrix, request, place, values[place], rows[place])
    elif a.size:
        converged = _solve_by_rotations(a, request, values, rows)

    result = EighResult(values, rows.mT)
    if not converged:
        message = "Jacobi's method reached its limit of sweeps. Please report this matrix."
        raise ConvergenceError(message, result)
    return chosen_from(result, request.subset)


def _solve_preconditioned(
    a: Array, request: Request, place: tuple[int, ...], values: Array, rows: Array
) -> bool:
    """Solve the matrix at this place in a stack. Return whether it converged."""
    # Users of small matrices are spared the import.
    import linalg_pca.eigen.jacobi.preconditioned as preconditioned

    matrix, largest = _validate(a, request, place)
    if math.isnan(largest):
        values[:] = rows[:] = np.nan
        return True
    if not preconditioned.is_within_range(matrix, largest):
        # RRᵀ would lose the smallest rows to underflow. Rotations scale each pair for itself.
        note("out_of_range")
        return _solve_by_rotations(matrix, request._replace(triangle="L"), values, rows)
    scaled = preconditioned.scale(matrix, largest)
    scaled_values, converged = preconditioned.solve(scaled, rows)
    _unscale(scaled_values, scaled.scale, values)
    note("extracted")
    return converged


def _solve_by_rotations(a: Array, request: Request, values: Array, rows: Array) -> bool:
    """Solve a whole stack. Return whether every matrix converged."""
    n = a.shape[-1]
    floats, limit = _kernel_input(a, request.triangle)
    stack = floats.reshape(-1, n, n)
    values = values.reshape(-1, n)
    rows = rows.reshape(len(stack), rows.shape[-2], n)
    outcome = rotate_stack(stack, values, rows, limit, request.propagates)
    if outcome == DOUBTFUL_INPUT:
        _settle_doubt(_finite_ones(a) if request.propagates else a, request.triangle)
        note("doubt_settled")
        outcome = rotate_stack(symmetric_part(stack), values, rows, LOWER_ONLY, request.propagates)
    return outcome == SOLVED


def _validate(a: Array, request: Request, place: tuple[int, ...]) -> tuple[Array, float]:
    """Return a matrix whose lower triangle is the one to solve, and its largest entry.

    That is NaN for a matrix that is not finite, if the request allows one.
    """
    matrix, limit = _kernel_input(a, request.triangle)
    largest, asymmetry = screen_matrix(matrix, limit)
    if math.isnan(asymmetry):
        if request.propagates and not np.isfinite(_entries_read(matrix, limit)).all():
            return matrix, math.nan
        _settle_doubt(a, request.triangle, place)
    if asymmetry != 0:
        matrix = symmetric_part(matrix)
    note("validated", place, len(matrix), asymmetry)
    return matrix, largest


@kernel
def _unscale(scaled_values: Array, scale: float, values: Array) -> None:
    """A kernel, since NumPy takes several times as long to divide a few numbers quietly."""
    for k in range(len(values)):
        values[k] = scaled_values[k] / scale


def _kernel_input(a: Array, triangle: str | None) -> tuple[Array, float]:
    """Return A as floats, with the chosen triangle below, and the limit of its asymmetry."""
    floats = a.astype(float_type(a.dtype), copy=False)
    if triangle is None:
        return floats, asymmetry_limit(a.dtype)
    return (floats.mT if triangle == "U" else floats), LOWER_ONLY


def _entries_read(matrix: Array, limit: float) -> Array:
    return np.tril(matrix) if limit == LOWER_ONLY else matrix


def _finite_ones(a: Array) -> Array:
    """Return the stack with zeros in place of each matrix that is not finite."""
    return np.where(np.isfinite(a).all(axis=(-2, -1), keepdims=True), a, 0)


def _settle_doubt(a: Array, triangle: str | None, place: tuple[int, ...] = ()) -> None:
    """Raise the error that the kernels' screen suspected, unless it was only rounding."""
    if triangle is None:
        require_symmetric(a, place)
    else:
        require_finite(np.triu(a) if triangle == "U" else np.tril(a), place)
