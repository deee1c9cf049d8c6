"""Components from the covariance matrix, with a second pass where it does not resolve them."""

from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.count import count_for
from linalg_pca.fit.leading import leading_of_matrix, noise_of
from linalg_pca.fit.solvers import solve_with
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.second_pass import RESOLVED, ROUNDING, Spectrum, diagonalised, resolve


def by_jacobi(table: Centred, s: Array, goal: int | float) -> Spectrum:
    found, noise = diagonalised(s)
    variances = found.variances
    unresolved = noise > RESOLVED * variances
    if not unresolved.any():
        return found
    # No second pass is needed for components that are dropped whatever their errors.
    k = count_for(goal, variances, float(table.variances.sum()))
    if k < table.d:
        could_be_kept = variances + ROUNDING * noise >= variances[k - 1]
        sum_is_known = 1e-9 * noise[k:].sum() <= variances[k:].sum()
        if sum_is_known and not (unresolved & could_be_kept).any():
            return Spectrum(variances[:k], found.axes[:k], rest=float(variances[k:].sum()))
    return resolve(table, found, noise)


def by_power(table: Centred, s: Array, goal: int | float, most: int) -> Spectrum:
    found = leading_of_matrix(s, goal, most)
    return resolve(table, found, noise_of(found))


def by_another(table: Centred, s: Array, goal: int | float, solver: Any) -> Spectrum:
    """Such a solver is trusted to ε times the largest variance, and no further."""
    found = solve_with(solver, s, goal)
    if len(found.variances) < table.d or solver == "textbook-power":
        noise = ROUNDING * found.variances[0]
        return Spectrum(np.where(found.variances > noise, found.variances, 0), found.axes)
    return resolve(table, found, np.full(table.d, found.variances[0]))
