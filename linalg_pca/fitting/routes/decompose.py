"""From a centred table to its components: try the planned routes in turn, and check the result."""

from typing import Any, NamedTuple

import numpy as np

from linalg_pca.accuracy.dropped_variance import CANCELLED_SHARE, can_find_dropped_variance
from linalg_pca.accuracy.extreme_cells import require_nothing_hidden
from linalg_pca.accuracy.spectrum import Spectrum
from linalg_pca.core.errors import ConvergenceError, InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array
from linalg_pca.core.solver_names import Solver
from linalg_pca.eigen.preconditioned.reorthogonalise import decades_spanned
from linalg_pca.fitting.count import Goal, count_for
from linalg_pca.fitting.routes import covariance, gram, low_precision, products
from linalg_pca.fitting.routes.costs import Shape, table_product
from linalg_pca.fitting.routes.other_solvers import solver_name
from linalg_pca.fitting.routes.plan import (
    COVARIANCE,
    GRAM,
    PRODUCTS,
    WHOLE_SOLVE_COPIES,
    Route,
    must_iterate,
    plan_routes,
)
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.measure import Scaling, measure_columns, measure_covariance

# Scores in twice the precision resolve redundant columns whose deviations span this many powers of
# ten. Beyond that, the components must account for all but this share of each column's variance.
_SAFE_DECADES = 18
_MAX_LOST_SHARE = 1e-9
# The covariance route resolves them at any span, which the Gram route cannot. So from this span on,
# a wide table takes it after all, if it has few enough columns for that to take only seconds.
_MAX_GRAM_DECADES = 12
_MAX_COLUMNS_TO_SWITCH = 1000
# Under this, a variance of Z has lost digits to underflow.
_MIN_VARIANCE = float(np.finfo(np.float64).smallest_normal)


class Job(NamedTuple):
    """A table, and what is asked of it. `solver` is the caller's: a name or a function."""

    centred: Centred
    scaling: Scaling
    goal: Goal
    solver: Any


class Solution(NamedTuple):
    """Leading components, or all of them, with every variance resolved, and what found them."""

    spectrum: Spectrum
    route: str
    solver: str


def decompose(job: Job) -> Solution:
    """Measure the table, and find at least the components that the goal asks for."""
    centred = job.centred
    try:
        found, route = _first_to_succeed(job)
        if _needs_covariance_route(centred, found, route):
            route = Route(COVARIANCE, Solver.JACOBI)
            centred.formed_matrix = None
            found = _follow(route, job)
    except ConvergenceError:
        require_nothing_hidden(centred)  # If far cells are the cause, the error should say so.
        raise

    k = count_for(job.goal, found.variances, centred.total_variance)
    if _has_tiny_variance(centred, found, k):
        require_nothing_hidden(centred)
        _require_no_underflow(centred, found.variances[: min(k, centred.highest_rank)])
        if route.solver == Solver.JACOBI:
            _require_no_column_lost(centred, found, k)
    return Solution(found, route.name, str(route.solver))


def _first_to_succeed(job: Job) -> tuple[Spectrum, Route]:
    """Follow the plan. A route before the last has one of three outcomes:

    - It does not converge, or cannot resolve a variance. The next route is tried.
    - It succeeds, but leaves the dropped variance in doubt. If a whole solve is to come, which
      finds that more surely, the result is discarded.
    - It succeeds, and its result stands.

    Any other error, such as a NaN in the table or too little memory, ends the fit at once.
    """
    shape = _shape_of(job.centred)
    solver = solver_name(job.solver)
    *attempts, last_resort = plan_routes(shape, job.goal, solver)
    for route in attempts:
        try:
            found = _follow(route, job)
        except ConvergenceError:
            continue
        if must_iterate(shape, solver) or can_find_dropped_variance(job.centred, found):
            return found, route
    return _follow(last_resort, job), last_resort


def _needs_covariance_route(centred: Centred, found: Spectrum, route: Route) -> bool:
    """Return whether the Gram route met redundant columns on scales that it may not resolve."""
    met_redundant_columns = found.refined and route == Route(GRAM, Solver.JACOBI)
    if not met_redundant_columns or centred.d > _MAX_COLUMNS_TO_SWITCH:
        return False
    return decades_spanned(centred.variances) > _MAX_GRAM_DECADES


def _follow(route: Route, job: Job) -> Spectrum:
    centred, scaling, goal, solver = job
    if route.name == PRODUCTS:
        if not centred.is_measured:
            measure_columns(centred, scaling)
        work = table_product(_shape_of(centred))
        return products.by_lanczos(centred, goal, work, route.max_products)

    if route.is_low_precision:
        return low_precision.leading_components(
            centred, scaling, _shape_of(centred), int(goal), route.solver
        )

    matrix = _matrix_for(route, centred, scaling)
    methods = covariance if route.name == COVARIANCE else gram
    if route.solver == Solver.JACOBI:
        return methods.by_jacobi(centred, matrix, goal)
    if route.solver == Solver.LANCZOS:
        return methods.by_lanczos(centred, matrix, goal, route.most_pairs)
    return methods.by_other_solver(centred, matrix, goal, solver)


def _matrix_for(route: Route, centred: Centred, scaling: Scaling) -> Array:
    """Return ZᵀZ or ZZᵀ, if there is room to solve it. It is formed once for all the routes."""
    copies = 1 if route.solver == Solver.LANCZOS else WHOLE_SOLVE_COPIES
    remedy = "Use solver='auto', and ask for few components."
    require_room(copies * min(centred.n, centred.d) ** 2, f"The {route.name} route", remedy)
    if centred.formed_matrix is not None:
        return centred.formed_matrix
    if route.name == COVARIANCE:
        return measure_covariance(centred, scaling)
    if not centred.is_measured:
        measure_columns(centred, scaling)
    return centred.gram()


def _shape_of(centred: Centred) -> Shape:
    if centred.table.is_sparse:
        return Shape(centred.n, centred.d, centred.x.nnz)
    has_floats = centred.x.dtype.kind == "f" and not centred.is_factor
    return Shape(centred.n, centred.d, float_bytes=centred.x.itemsize if has_floats else None)


def _has_tiny_variance(centred: Centred, found: Spectrum, k: int) -> bool:
    """Return whether one of the first k variances, or the sum of the rest, is tiny.

    Only then can rounding have hidden something that is reported.
    """
    # Leave out at least the last component that can have variance, so that the rest is not empty.
    leading = found.variances[: min(k, centred.highest_rank - 1)]
    rest = centred.total_variance - leading.sum()
    return bool(rest < CANCELLED_SHARE * centred.total_variance)


def _require_no_underflow(centred: Centred, kept_variances: Array) -> None:
    """Raise if a kept component may be that of a column too small to square beside the largest."""
    has_underflowed = (centred.deviations > 0) & (centred.variances < _MIN_VARIANCE)
    if has_underflowed.any() and (kept_variances < _MIN_VARIANCE).any():
        name = centred.name_of_column(int(has_underflowed.argmax()))
        raise InputError(
            f"The deviation of column {name} is under 1e-300 of the largest, so float64 cannot "
            "hold both variances on one scale. Standardise, or ask for fewer components."
        )


def _require_no_column_lost(centred: Centred, found: Spectrum, k: int) -> None:
    """Raise if small components were lost in the rounding of large, redundant columns.

    A column's variance is the sum of its parts in all the components, so a loss shows there.
    """
    decades = decades_spanned(centred.variances)
    if decades <= _SAFE_DECADES or len(found.variances) < centred.highest_rank:
        return
    accounted = np.einsum("i,ij,ij->j", found.variances, found.axes, found.axes)
    # A loss far below the first dropped variance changes nothing that is reported.
    first_dropped = found.variances[k] if k < len(found.variances) else 0.0
    allowed = _MAX_LOST_SHARE * np.maximum(centred.variances, first_dropped)
    if (centred.variances - accounted > allowed).any():
        raise ConvergenceError(
            f"The columns' deviations are 1e{decades:.0f} apart, and the rounding of large, "
            "redundant columns hides the smallest components. Standardise, leave the redundant "
            "columns out, or ask for fewer components.",
            found,
        )
