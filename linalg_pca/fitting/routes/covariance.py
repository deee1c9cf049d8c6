"""The covariance route: the eigenpairs of ZᵀZ, and a second pass where it does not resolve them."""

from typing import Any

import numpy as np

from linalg_pca.accuracy.dropped_variance import CANCELLED_SHARE
from linalg_pca.accuracy.eigenpairs import eigenpairs_and_loading_variances
from linalg_pca.accuracy.resolution import (
    ERROR_BOUND,
    is_resolved,
    max_error_scale,
    upper_bounds,
    worst_error_scales,
)
from linalg_pca.accuracy.second_pass import second_pass
from linalg_pca.accuracy.spectrum import Spectrum
from linalg_pca.core.results import Array
from linalg_pca.core.solver_names import ITERATIVE
from linalg_pca.fitting.count import Goal, count_for
from linalg_pca.fitting.routes.lanczos import lanczos_error_scales, leading_of_matrix
from linalg_pca.fitting.routes.other_solvers import solve_with
from linalg_pca.tables.passes.centred import Centred


def by_jacobi(centred: Centred, covariance: Array, goal: Goal) -> Spectrum:
    found, spreads = eigenpairs_and_loading_variances(covariance)
    if is_resolved(found.variances[-1], max_error_scale(centred, found)):
        return found
    variances = found.variances
    k = count_for(goal, variances, centred.total_variance)
    if k < centred.d and not is_resolved(variances, spreads).all():
        # The worst case comes first, since a small table would feel a look at its values.
        will_do = _first_k_will_do(variances, worst_error_scales(centred, found, spreads), k)
        if will_do or (_first_k_will_do(variances, spreads, k) and not centred.values_recur()):
            return Spectrum(variances[:k], found.axes[:k], rest=float(variances[k:].sum()))
    return second_pass(centred, found, spreads)


def _first_k_will_do(variances: Array, error_scales: Array, k: int) -> bool:
    """Return whether all unresolved components are surely dropped, and their sum is well known."""
    could_be_kept = upper_bounds(variances, error_scales) >= variances[k - 1]
    kept_are_resolved = is_resolved(variances, error_scales)[could_be_kept].all()
    sum_is_known = variances[k:].sum() >= CANCELLED_SHARE * error_scales[k:].sum()
    return bool(kept_are_resolved and sum_is_known)


def by_lanczos(centred: Centred, covariance: Array, goal: Goal, most_pairs: int) -> Spectrum:
    found = leading_of_matrix(covariance, goal, most_pairs)
    return second_pass(centred, found, lanczos_error_scales(found))


def by_other_solver(centred: Centred, covariance: Array, goal: Goal, solver: Any) -> Spectrum:
    """Use a textbook solver or the caller's. It is trusted to ε times the largest variance."""
    found = solve_with(solver, covariance, goal)
    largest = found.variances[0]
    # A second pass only rotates the axes among themselves, so it needs them to span all the space.
    # A solver that stops at a tolerance is left as rough as it is.
    is_complete = len(found.variances) == centred.d
    if is_complete and solver not in ITERATIVE:
        return second_pass(centred, found, np.full(centred.d, largest))
    is_real = found.variances > ERROR_BOUND * largest
    return Spectrum(np.where(is_real, found.variances, 0), found.axes)
