"""The three routes from a centred table to its components, and the choice among them.

covariance  the d x d matrix ZᵀZ, from the same pass that finds the mean
gram        the N x N matrix ZZᵀ, when there are more columns than rows
products    power iteration with Z itself, when either matrix would cost more
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.memory import fits, require_room
from linalg_pca.core.results import Array
from linalg_pca.fit import tall, wide
from linalg_pca.fit.count import count_for
from linalg_pca.fit.leading import has_faint_columns, leading_of_table
from linalg_pca.fit.solvers import solver_name
from linalg_pca.products.dense import product, squared_lengths
from linalg_pca.tables.far_cells import require_nothing_hidden
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.dense import Dense
from linalg_pca.tables.second_pass import Spectrum, decades_spanned, spreads, zero_level

# Power iteration beats a whole solve for up to this share of the pairs, from this order up.
FEW, LARGE = 1 / 12, 300
# Beside a column with more than this share of the largest variance, ε² of that is negligible.
_FAINT = 1e-20
# The total less the leading variances has too few digits left below this share of the total.
_CANCELLED = 1e-9
# Scores in twice the precision resolve redundant columns whose deviations span this many powers of
# ten. Beyond that, the components must account for all but this share of each column's variance.
_SAFE_DECADES = 18
_MOST_LOST = 1e-9


class Solution(NamedTuple):
    """Leading components, or all of them, with every variance resolved."""

    spectrum: Spectrum
    route: str
    solver: str


def decompose(
    table: Centred, divisor: float, standardize: bool, goal: int | float, solver: Any
) -> Solution:
    """Measure the table, and find at least the components that `goal` asks for."""
    try:
        solution = _by_cheapest_route(table, divisor, standardize, goal, solver)
    except ConvergenceError:
        require_nothing_hidden(table)  # If far cells are the cause, the error should say so.
        raise
    found = solution.spectrum
    k = count_for(goal, found.variances, float(table.variances.sum()))
    if _reaches_rounding(table, found, k):
        require_nothing_hidden(table)
        if solution.solver == "jacobi":
            _require_no_column_lost(table, found, k)
    return solution


def _reaches_rounding(table: Centred, found: Spectrum, k: int) -> bool:
    """Return whether one of the first k variances, or the sum of the rest, is tiny."""
    total = float(table.variances.sum())
    leading = found.variances[: min(k, _highest_rank(table) - 1)]
    return bool(total - leading.sum() < _CANCELLED * total)


def _require_no_column_lost(table: Centred, found: Spectrum, k: int) -> None:
    """Raise if small components were lost in the rounding of large, redundant columns.

    A column's variance is the sum of its parts in all the components, so a loss shows there.
    """
    decades = decades_spanned(table.variances)
    if decades <= _SAFE_DECADES or len(found.variances) < _highest_rank(table):
        return
    accounted = np.einsum("i,ij,ij->j", found.variances, found.axes, found.axes)
    # A loss far below the first dropped variance changes nothing that is reported.
    first_dropped = found.variances[k] if k < len(found.variances) else 0.0
    allowed = _MOST_LOST * np.maximum(table.variances, first_dropped)
    if (table.variances - accounted > allowed).any():
        raise ConvergenceError(
            f"The columns' deviations are 1e{decades:.0f} apart, and the rounding of large, "
            "redundant columns hides the smallest components. Standardise, leave the redundant "
            "columns out, or ask for fewer components.",
            found,
        )


def _by_cheapest_route(
    table: Centred, divisor: float, standardize: bool, goal: int | float, solver: Any
) -> Solution:
    """Try power iteration first where it is cheaper. It raises if it cannot resolve a variance."""
    name, is_tall, order = solver_name(solver), table.n >= table.d, min(table.n, table.d)
    route, methods = ("covariance", tall) if is_tall else ("gram", wide)
    must_iterate = name == "power" or (name == "auto" and not fits(8 * order**2))

    def attempt(route: str, solve: Callable[..., Spectrum], *arguments: Any) -> Solution | None:
        with suppress(ConvergenceError):
            found = solve(table, *arguments)
            if must_iterate or _rest_is_known(table, found):
                return Solution(found, route, "power")
        return None

    work = _product_work(table)
    worth = _products_worth(table, goal) if name in ("auto", "power") else 0
    if worth:
        table.measure(divisor, standardize, with_covariance=False)
        if not fits(2 * order**2):
            return Solution(leading_of_table(table, goal, work, None), "products", "power")
        if solution := attempt("products", leading_of_table, goal, work, worth):
            return solution

    most = _most_by_power(name, order)
    is_few = goal <= most
    remedy = "Use solver='auto', and ask for few components."
    require_room((1 if is_few else 8) * order**2, f"The {route} route", remedy)
    covariance = table.measure(divisor, standardize, with_covariance=is_tall)
    matrix = covariance if is_tall else table.gram()
    if is_few and (solution := attempt(route, methods.by_power, matrix, goal, most)):
        return solution
    if must_iterate:
        return Solution(leading_of_table(table, goal, work, None), "products", "power")
    # Products resolve smaller variances than the matrix does, and may cost less than all of them.
    budget = int((10 * order**3 + 4 * table.n * table.d * order) / work)
    is_hopeful = is_few and isinstance(goal, int) and budget > _least_products(goal)
    if is_hopeful and (solution := attempt("products", leading_of_table, goal, work, budget)):
        return solution
    if name in ("auto", "jacobi"):
        return Solution(methods.by_jacobi(table, matrix, goal), route, "jacobi")
    return Solution(methods.by_another(table, matrix, goal, solver), route, name)


def _rest_is_known(table: Centred, found: Spectrum) -> bool:
    """Iterated axes err by ε, so ε² of the kept variance leaks into what faint columns hold."""
    kept, total = found.variances.sum(), table.variances.sum()
    return bool(total - kept > 1e-13 * total) or not has_faint_columns(table, _FAINT)


def _most_by_power(name: str, order: int) -> int:
    if name == "auto" and order >= LARGE:
        return int(FEW * order)
    return order if name == "power" else 0


def _products_worth(table: Centred, goal: int | float) -> int:
    """Return how many products to risk before forming a matrix: none, if too few to do."""
    order, k = min(table.n, table.d), goal if isinstance(goal, int) else 100
    if k >= order / 2:
        return 0
    if isinstance(table, Dense):
        forming = table.x.size * order / 2
    elif table.n >= table.d:
        forming = 2 * table.x.nnz * order
    else:  # A sparse table's Gram matrix is made from dense blocks.
        forming = order * table.d * (order / 2 + 200)
    usual = 250 + 12 * k  # Between what a falling spectrum takes and what a flat one does.
    by_matrix = forming + min(2 * usual * order**2, 8 * order**3)
    even = by_matrix / (_product_work(table) + 50 * (k + 30) * table.d)
    if even > usual or not fits(2 * order**2):
        return int(20 * max(even, usual))
    return int(even / 2) if even / 2 > _least_products(k) else 0


def _least_products(k: int) -> int:
    """Return about how many a falling spectrum takes."""
    return 70 + 4 * k


def _product_work(table: Centred) -> float:
    """Return the work of multiplying one vector by Z and then Zᵀ, in a block of eight."""
    return 7 * table.x.size if isinstance(table, Dense) else 15 * table.x.nnz + 30 * table.n


def rest_of(table: Centred, spectrum: Spectrum, k: int) -> float:
    """Return the summed variance of all components after the first k."""
    return float(spectrum.variances[k:].sum()) + _variance_not_found(table, spectrum)


def _variance_not_found(table: Centred, found: Spectrum) -> float:
    if len(found.variances) >= _highest_rank(table):
        return 0.0
    if found.rest is not None:
        return found.rest
    total = float(table.variances.sum())
    difference = total - float(found.variances.sum())
    if difference >= _CANCELLED * total:
        return difference
    by_column = _residual_variances(table, found.axes)
    scales = table.variances if has_faint_columns(table, _FAINT) else total
    is_rounding = by_column <= zero_level(table.d) ** 2 * scales
    return float(by_column[~is_rounding].sum())


def _highest_rank(table: Centred) -> int:
    """Rows of weight zero add no component, and centring takes one away."""
    rows = table.n if table.weights is None else int(np.count_nonzero(table.weights))
    return min(rows if table.is_centred else rows - 1, table.d)


def _residual_variances(table: Centred, axes: Array) -> Array:
    """Return each column's variance off these axes, less what their scores explain of it.

    An iterated axis is slightly tilted, which leaves a multiple of its scores in the residuals.
    """
    variances = np.zeros(table.d)
    score_variances = np.zeros(len(axes))
    covariances = np.zeros(axes.shape)
    for rows, residuals in zip(table.slabs(table.d), table.residuals(axes), strict=True):
        scores = table.scores(axes.T, rows)
        variances += squared_lengths(residuals.T)
        score_variances += squared_lengths(scores.T)
        covariances += product(scores.T, residuals)
    # The scores on an axis without variance are rounding, and explain nothing.
    is_real = score_variances > zero_level(table.d) ** 2 * spreads(axes, table.variances)
    explained = covariances[is_real] / np.sqrt(score_variances[is_real, None])
    return variances - squared_lengths(explained.T)
