"""`eigh` and `eigvalsh`: NumPy's interface to Jacobi's method.

Every matrix is validated, scaled by a power of two, solved and unscaled. Above order 32,
`_solve_preconditioned` does that, around the solver of `jacobi.preconditioned`. Up to that order
the solver is rotations alone, and `jacobi.stacks` does it all in one kernel, many matrices at once.
"""

import math
from itertools import product
from typing import Any

import numpy as np

from linalg_pca.core.arrays import float_type
from linalg_pca.core.checks import flag
from linalg_pca.core.errors import ConvergenceError, InputError
from linalg_pca.core.matrices import require_finite, require_symmetric, square_matrices
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array, EighResult
from linalg_pca.core.symmetry import asymmetry_limit, symmetric_part
from linalg_pca.eigen.check_symmetric import LOWER_ONLY, screen_matrix
from linalg_pca.eigen.jacobi.stacks import DOUBTFUL_INPUT, SMALL, SOLVED, rotate_stack
from linalg_pca.eigen.notes import note
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.parallel import follow_thread_limit

# Preconditioned Jacobi works in five n x n matrices. A sixth may hold the symmetric part of the
# input, and a seventh a temporary copy.
_WORKING_MATRICES = 7


def eigh(a: Any, UPLO: str | None = None, *, precondition: bool = True) -> EighResult:
    """Return the eigenvalues, ascending, and the eigenvectors of a real symmetric matrix.

    Each eigenvalue of a positive definite matrix has a *relative* error of about n·ε·κ, where κ is
    the condition number of the matrix scaled to a unit diagonal. So the scales of its rows and
    columns cost no digits, but nearly dependent rows do, as in a Hilbert matrix.

    The eigenvalues of a singular or indefinite matrix are promised only to about n·ε·‖A‖.

    Parameters
    ----------
    a : (..., n, n) array
        One matrix, or a stack. float32 is solved in float64, and the results are rounded.
    UPLO : {"L", "U"}, optional
        Read this triangle alone. Without it, asymmetry beyond rounding is an error, and
        (A + Aᵀ)/2 is solved.
    precondition : bool
        False runs rotations alone at every size. That is slow for large matrices.

    Returns
    -------
    eigenvalues : (..., n) array
    eigenvectors : (..., n, n) array
        In columns. The first of a column's largest entries is positive. As in NumPy, they are
        an ``np.matrix`` if `a` is one.

    Raises
    ------
    InputError, ConvergenceError
        Both are a ``numpy.linalg.LinAlgError``. The latter's ``partial`` holds all the pairs, as
        they stood when the iteration ended.

    Notes
    -----
    Above order 32, the method starts from a Cholesky factor. If the matrix is positive semidefinite
    but for rounding, the eigenvalues that are lost in that rounding are returned as exactly 0, even
    if they are slightly negative. Any other singular matrix, such as a negative semidefinite one,
    is shifted first. Its zeros come back as rounding errors of either sign, as they may for any
    matrix up to order 32.

    Examples
    --------
    >>> values, vectors = eigh([[2, 1], [1, 2]])
    >>> values
    array([1., 3.])
    """
    return _solve(a, UPLO, precondition, with_vectors=True)


def eigvalsh(a: Any, UPLO: str | None = None, *, precondition: bool = True) -> Array:
    """Return the eigenvalues alone, to the accuracy of `eigh`.

    >>> eigvalsh([[1e20, 0.5], [0.5, 1e-20]])
    array([7.5e-21, 1.0e+20])
    """
    return _solve(a, UPLO, precondition, with_vectors=False).eigenvalues


def _solve(data: Any, uplo: Any, precondition: bool, with_vectors: bool) -> EighResult:
    """Check the arguments, allocate the results, and choose the method."""
    a = square_matrices(data)
    triangle = _triangle(uplo)
    precondition = flag(precondition, "precondition")
    n = a.shape[-1]
    if n > SMALL:
        numbers = _WORKING_MATRICES * n * n + a.size
        require_room(numbers, f"Solving order {n:,}", "Use top_eigenpairs.")

    # The solvers write eigenvectors as rows. Given no rows, they find the eigenvalues alone.
    dtype = float_type(a.dtype)
    stack_shape = a.shape[:-2]
    values = np.empty(a.shape[:-1], dtype)
    rows = np.empty((*stack_shape, n if with_vectors else 0, n), dtype)

    follow_thread_limit(a.size)
    converged = True
    if n > SMALL and precondition:
        for place in product(*map(range, stack_shape)):
            matrix = a[place]
            converged &= _solve_preconditioned(matrix, triangle, place, values[place], rows[place])
    elif a.size:
        converged = _solve_by_rotations(a, triangle, values, rows)

    vectors = rows.mT.view(type(data)) if isinstance(data, np.matrix) else rows.mT
    result = EighResult(values, vectors)
    if not converged:
        message = "Jacobi's method reached its limit of sweeps. Please report this matrix."
        raise ConvergenceError(message, result)
    return result


def _solve_preconditioned(
    a: Array, triangle: str | None, place: tuple[int, ...], values: Array, rows: Array
) -> bool:
    """Solve the matrix at this place in a stack. Return whether it converged."""
    # Users of small matrices are spared the import.
    import linalg_pca.eigen.jacobi.preconditioned as preconditioned

    matrix, largest = _validate(a, triangle, place)
    if not preconditioned.is_within_range(matrix, largest):
        # RRᵀ would lose the smallest rows to underflow. Rotations scale each pair for itself.
        note("out_of_range")
        return _solve_by_rotations(matrix, "L", values, rows)
    scaled = preconditioned.scale(matrix, largest)
    scaled_values, converged = preconditioned.solve(scaled, rows)
    _unscale(scaled_values, scaled.scale, values)
    note("extracted")
    return converged


def _solve_by_rotations(a: Array, triangle: str | None, values: Array, rows: Array) -> bool:
    """Solve a whole stack. Return whether every matrix converged."""
    n = a.shape[-1]
    floats, limit = _kernel_input(a, triangle)
    stack = floats.reshape(-1, n, n)
    values = values.reshape(-1, n)
    rows = rows.reshape(len(stack), rows.shape[-2], n)
    outcome = rotate_stack(stack, values, rows, limit)
    if outcome == DOUBTFUL_INPUT:
        _settle_doubt(a, triangle)
        note("doubt_settled")
        outcome = rotate_stack(symmetric_part(stack), values, rows, LOWER_ONLY)
    return outcome == SOLVED


def _validate(a: Array, triangle: str | None, place: tuple[int, ...]) -> tuple[Array, float]:
    """Return a finite matrix whose lower triangle is the one to solve, and its largest entry."""
    matrix, limit = _kernel_input(a, triangle)
    largest, asymmetry = screen_matrix(matrix, limit)
    if math.isnan(asymmetry):
        _settle_doubt(a, triangle, place)
    if asymmetry != 0:
        matrix = symmetric_part(matrix)
    note("validated", place, len(matrix), asymmetry)
    return matrix, largest


@kernel
def _unscale(scaled_values: Array, scale: float, values: Array) -> None:
    """A kernel, since NumPy takes several times as long to divide a few numbers quietly."""
    for k in range(len(values)):
        values[k] = scaled_values[k] / scale


def _triangle(uplo: Any) -> str | None:
    if uplo is None:
        return None
    if not isinstance(uplo, str) or uplo not in ("L", "U", "l", "u"):
        raise InputError(f"UPLO is {uplo!r:.30}. Choose 'L' or 'U'. There is no second matrix.")
    return uplo.upper()


def _kernel_input(a: Array, triangle: str | None) -> tuple[Array, float]:
    """Return A as floats, with the chosen triangle below, and the limit of its asymmetry."""
    floats = a.astype(float_type(a.dtype), copy=False)
    if triangle is None:
        return floats, asymmetry_limit(a.dtype)
    return (floats.mT if triangle == "U" else floats), LOWER_ONLY


def _settle_doubt(a: Array, triangle: str | None, place: tuple[int, ...] = ()) -> None:
    """Raise the error that the kernels' screen suspected, unless it was only rounding."""
    if triangle is None:
        require_symmetric(a, place)
    else:
        require_finite(np.triu(a) if triangle == "U" else np.tril(a), place)
