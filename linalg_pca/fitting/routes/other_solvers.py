"""The solvers that `pca` can be given besides its own, and the checks on what they return."""

from typing import Any

import numpy as np

from linalg_pca.accuracy.spectrum import Spectrum
from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.solver_names import Solver
from linalg_pca.fitting.count import Goal, count_for, is_fraction
from linalg_pca.products.dense import product

# Loose enough for a solver in float32. It catches a wrong convention, such as vectors in rows.
_PLAINLY_WRONG = 1e-4


def solve_with(solver: Any, matrix: Array, goal: Goal) -> Spectrum:
    """Return the eigenpairs that a textbook solver or the caller's own finds, largest first."""
    found = _as_spectrum(_call(solver, matrix, goal), len(matrix))
    returned = len(found.variances)
    needed = min(count_for(goal, found.variances, float(matrix.trace())), len(matrix))
    if returned < needed:
        raise InputError(f"The solver returned {returned} pairs. Ask for no more components.")
    _require_eigenpairs(matrix, found)
    return found


def _call(solver: Any, matrix: Array, goal: Goal) -> Any:
    if callable(solver):
        return solver(matrix.copy())  # It may write to its argument.
    from linalg_pca import textbook  # Most fits are spared the import.

    if solver == Solver.TEXTBOOK_JACOBI:
        return textbook.jacobi(matrix)
    return textbook.power_iteration(matrix, k=len(matrix) if is_fraction(goal) else int(goal))


def _as_spectrum(answer: Any, n: int) -> Spectrum:
    """Check the form of a solver's answer for a matrix of order n, and sort it."""
    try:
        values, vectors = (real_array(part, "solver's result").astype(float) for part in answer)
    except (TypeError, ValueError) as error:
        raise InputError(f"The solver must return (values, vectors): {error}") from error
    if values.ndim != 1 or vectors.shape != (n, len(values)):
        raise InputError(
            f"The solver returned shapes {values.shape} and {vectors.shape} for a matrix of order "
            f"{n}. Return the eigenvalues, and the eigenvectors in columns."
        )
    order = np.argsort(-values, kind="stable")
    return Spectrum(values[order], vectors.T[order])


def _require_eigenpairs(matrix: Array, found: Spectrum) -> None:
    """Refuse what is plainly wrong. The `verify` module grades a solver properly."""
    axes = found.axes
    largest_entry = np.abs(matrix).max() or 1.0
    with np.errstate(all="ignore"):  # An overflow or a NaN fails the test below.
        residuals = product(axes, matrix) - found.variances[:, None] * axes
        residual = np.abs(residuals).max() / largest_entry
        overlap = np.abs(product(axes, axes.T) - np.eye(len(axes))).max()
    if not (residual <= _PLAINLY_WRONG * len(matrix) and overlap <= _PLAINLY_WRONG):
        raise InputError(
            f"The solver's result is not a set of orthonormal eigenpairs: the residual is "
            f"{residual:.1e}, and the overlap {overlap:.1e}. Check it with `linalg-pca verify`."
        )
