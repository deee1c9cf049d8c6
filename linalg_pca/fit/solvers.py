"""The solvers that `pca` can be given besides its own, and the checks on what they return."""

from typing import Any

import numpy as np

from linalg_pca.core.checks import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.count import count_for
from linalg_pca.products.dense import product
from linalg_pca.tables.second_pass import Spectrum

NAMES = ("auto", "jacobi", "power", "textbook-jacobi", "textbook-power")


def solver_name(solver: Any) -> str:
    if callable(solver):
        return "custom"
    if not isinstance(solver, str) or solver not in NAMES:
        raise InputError(
            f"solver is {solver!r}. Choose one of {', '.join(NAMES)}, "
            "or a function that returns a matrix's eigenvalues and eigenvectors."
        )
    return solver


def solve_with(solver: Any, matrix: Array, goal: int | float) -> Spectrum:
    """Return the eigenpairs that a textbook solver or the caller's own finds, largest first."""
    from linalg_pca import textbook

    if callable(solver):
        answer = solver(matrix.copy())
    elif solver == "textbook-jacobi":
        answer = textbook.jacobi(matrix)
    else:
        answer = textbook.power_iteration(matrix, goal if isinstance(goal, int) else len(matrix))
    try:
        values, vectors = (real_array(part, "solver's result").astype(float) for part in answer)
    except (TypeError, ValueError) as error:
        raise InputError(f"The solver must return (values, vectors): {error}") from error
    if values.ndim != 1 or vectors.shape != (len(matrix), len(values)):
        raise InputError(
            f"The solver returned shapes {values.shape} and {vectors.shape} for a matrix of order "
            f"{len(matrix)}. Return the eigenvalues, and the eigenvectors in columns."
        )
    order = np.argsort(-values, kind="stable")
    found = Spectrum(values[order], vectors.T[order])
    if len(values) < min(count_for(goal, found.variances, float(matrix.trace())), len(matrix)):
        raise InputError(f"The solver returned {len(values)} pairs. Ask for no more components.")
    _require_eigenpairs(matrix, found)
    return found


def _require_eigenpairs(matrix: Array, found: Spectrum) -> None:
    """Refuse what is plainly wrong. The `verify` module grades a solver properly."""
    axes, size = found.axes, np.abs(matrix).max() or 1.0
    with np.errstate(all="ignore"):
        residual = np.abs(product(axes, matrix) - found.variances[:, None] * axes).max() / size
        skew = np.abs(product(axes, axes.T) - np.eye(len(axes))).max()
    if not (residual <= 1e-4 * len(matrix) and skew <= 1e-4):
        raise InputError(
            f"The solver's result is not a set of orthonormal eigenpairs: the residual is "
            f"{residual:.1e}, and the overlap {skew:.1e}. Check it with `linalg-pca verify`."
        )
