"""`eigh` and `eigvalsh`: NumPy's interface to Jacobi's method."""

import math
from itertools import product
from typing import Any

import numpy as np

from linalg_pca.core import checks
from linalg_pca.core.errors import ConvergenceError, InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array, EighResult
from linalg_pca.core.symmetry import asymmetry_limit, symmetric_part
from linalg_pca.eigen.check_symmetric import LOWER_ONLY, survey_matrix
from linalg_pca.eigen.jacobi.stacks import DOUBTFUL_INPUT, SMALL, SOLVED, rotate_stack
from linalg_pca.runtime.parallel import follow_thread_limit


def eigh(a: Any, UPLO: str | None = None, *, precondition: bool = True) -> EighResult:
    """Return the eigenvalues, ascending, and the eigenvectors of a real symmetric matrix.

    Each eigenvalue of a positive definite matrix has a small *relative* error, whatever the scales
    of its rows and columns.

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
    a = checks.square_matrices(data)
    triangle = _triangle(uplo)
    precondition = checks.flag(precondition, "precondition")
    n = a.shape[-1]
    if n > SMALL:
        require_room(7 * n * n + a.size, f"Solving order {n:,}", "Use top_eigenpairs.")

    dtype = checks.float_type(a.dtype)
    values = np.empty(a.shape[:-1], dtype)
    # Each eigenvector is contiguous, as the solvers make them.
    rows = np.empty((*a.shape[:-2], n if with_vectors else 0, n), dtype)
    if not a.size:
        converged = True
    elif n > SMALL and precondition:
        converged = _solve_each(a, triangle, values, rows)
    else:
        converged = _rotate(a, triangle, values, rows)

    vectors = rows.mT.view(type(data)) if isinstance(data, np.matrix) else rows.mT
    result = EighResult(values, vectors)
    if not converged:
        message = "Jacobi's method reached its limit of sweeps. Please report this matrix."
        raise ConvergenceError(message, result)
    return result


def _triangle(uplo: Any) -> str | None:
    if uplo is None:
        return None
    if not isinstance(uplo, str) or uplo not in ("L", "U", "l", "u"):
        raise InputError(f"UPLO is {uplo!r:.30}. Choose 'L' or 'U'. There is no second matrix.")
    return uplo.upper()


def _as_read(a: Array, triangle: str | None) -> tuple[Array, float]:
    """Return A as the kernels read it, with the chosen triangle below, and its asymmetry limit."""
    floats = a.astype(checks.float_type(a.dtype), copy=False)
    if triangle is None:
        return floats, asymmetry_limit(a.dtype)
    return (floats.mT if triangle == "U" else floats), LOWER_ONLY


def _settle_doubt(a: Array, triangle: str | None, place: tuple[int, ...] = ()) -> None:
    """Raise the error that the kernels' quick test suspected, unless it was only rounding."""
    if triangle is None:
        checks.require_symmetric(a, place)
    else:
        checks.require_finite(np.triu(a) if triangle == "U" else np.tril(a), place)


def _rotate(a: Array, triangle: str | None, values: Array, rows: Array) -> bool:
    """Solve a stack by rotations alone. Return whether every matrix converged."""
    n = a.shape[-1]
    floats, limit = _as_read(a, triangle)
    stack = floats.reshape(-1, n, n)
    values = values.reshape(-1, n)
    vectors = rows.reshape(len(stack), rows.shape[-2], n)
    follow_thread_limit(stack.size)
    outcome = rotate_stack(stack, values, vectors, limit)
    if outcome == DOUBTFUL_INPUT:
        _settle_doubt(a, triangle)
        outcome = rotate_stack(symmetric_part(stack), values, vectors, LOWER_ONLY)
    return outcome == SOLVED


def _solve_each(a: Array, triangle: str | None, values: Array, rows: Array) -> bool:
    """Solve a stack by preconditioned Jacobi. Return whether every matrix converged."""
    # Users of small matrices are spared the import.
    import linalg_pca.eigen.jacobi.preconditioned as large

    follow_thread_limit(a.size)
    converged = True
    for place in product(*map(range, a.shape[:-2])):
        matrix, limit = _as_read(a[place], triangle)
        largest, asymmetry = survey_matrix(matrix, limit)
        if math.isnan(asymmetry):
            _settle_doubt(a[place], triangle, place)
        if asymmetry != 0:
            matrix = symmetric_part(matrix)
        if large.within_range(matrix, largest):
            converged &= large.solve_large(matrix, largest, values[place], rows[place])
        else:
            converged &= _rotate(matrix, "L", values[place], rows[place])
    return converged
