"""The plan: which routes to try on a job, and in what order. It looks at the shape, not the cells.

Lanczos iteration is cheap for few components, but it may fail: it can be slow on a flat spectrum,
and cannot resolve variances far below the largest. Jacobi's method costs more, and resolves all.
So a plan has four main routes, of which each is taken only if those before it fail:

1. Lanczos on products with the table, if that should cost less than forming a matrix.
2. Lanczos on the covariance or Gram matrix, if few of its pairs are wanted.
3. Lanczos on products after all, since they resolve smaller variances than the matrix does.
4. A whole solve of the matrix.

Before the second, a large dense table may try its covariance in float32: see low_precision.py.
After the fourth, a wide table may fall back on its covariance: see `_whole_solves`.

solver="jacobi" gets only route 4 and its fallback. So does "auto", for a small table or for all the
components. With "power" the plan ends with route 3, as it does if few pairs are wanted and a whole
solve would not fit in memory. A textbook solver, or the caller's own, gets one try at the matrix.
"""

from typing import NamedTuple

from linalg_pca.core.machine import fits
from linalg_pca.core.solver_names import Solver
from linalg_pca.fitting.count import Goal, is_fraction
from linalg_pca.fitting.job import Shape
from linalg_pca.fitting.routes import costs
from linalg_pca.tables.passes.scatter import gains_from_float32

#: The names that `fit.route` reports.
COVARIANCE = "covariance"
GRAM = "gram"
PRODUCTS = "products"

#: On a matrix, Lanczos beats a whole solve for up to this share of the pairs, from this order up.
LANCZOS_SHARE = 1 / 12
LANCZOS_ORDER = 300
#: How many components a fraction of the variance needs is not known ahead. It is costed as these.
COUNT_FOR_FRACTION = 100
#: Where products should win, they are given up only after this many times their expected cost.
BUDGET_FACTOR = 20
#: Where they win only on a falling spectrum, they may spend this share of the matrix's cost.
TRIAL_SHARE = 1 / 2

#: float32 is tried for up to this share of the components. Later ones are too small to resolve.
FLOAT32_SHARE = 1 / 3
#: A correction may fail, so it is tried only where it should gain this factor.
FLOAT32_GAIN = 1.2

#: A matrix is worth forming if this many of its size fit in memory. A whole solve needs more.
MATRIX_COPIES = 2
WHOLE_SOLVE_COPIES = 8
#: The covariance of this many columns takes only seconds to solve.
MAX_COLUMNS_TO_FALL_BACK = 1000

_MAY_ITERATE = (Solver.AUTO, Solver.LANCZOS)


class Route(NamedTuple):
    """What is solved, and by which solver. A Lanczos route fails if it reaches its limit.

    `max_products` limits one run of Lanczos on products, and `max_pairs` Lanczos on a matrix.
    A route that `is_low_precision` forms its matrix in float32.
    """

    name: str
    solver: str
    max_products: int | None = None
    max_pairs: int = 0
    is_low_precision: bool = False


_PRODUCTS_WITHOUT_LIMIT = Route(PRODUCTS, Solver.LANCZOS)


def plan_routes(shape: Shape, goal: Goal, solver: str) -> list[Route]:
    """Return the routes to try in turn. `solver` is a `Solver`, or "custom"."""
    matrix = COVARIANCE if shape.is_tall else GRAM
    if solver == Solver.JACOBI:
        return _whole_solves(shape)
    if solver not in _MAY_ITERATE:
        return [Route(matrix, solver)]
    routes = []

    # 1. Lanczos on products. If no matrix fits in memory, nothing can follow it.
    first_budget = budget_before_matrix(shape, goal)
    if first_budget:
        if not _matrix_fits(shape):
            return [_PRODUCTS_WITHOUT_LIMIT]
        routes.append(Route(PRODUCTS, Solver.LANCZOS, max_products=first_budget))

    if _is_worth_trying_float32(shape, goal):
        routes.append(_float32_route(shape, int(goal), solver))

    # 2. Lanczos on the matrix. A fraction may be reached by a single pair.
    max_pairs = _max_pairs_by_lanczos(shape, solver)
    min_pairs = 1 if is_fraction(goal) else goal
    if min_pairs <= max_pairs:
        routes.append(Route(matrix, Solver.LANCZOS, max_pairs=max_pairs))

        # 3. Lanczos on products, for what the second route could not resolve.
        if must_iterate(shape, solver):
            return [*routes, _PRODUCTS_WITHOUT_LIMIT]
        second_budget = _budget_before_whole_solve(shape, goal)
        if second_budget:
            routes.append(Route(PRODUCTS, Solver.LANCZOS, max_products=second_budget))

    # 4. A whole solve. If it does not fit in memory, it is refused when its turn comes.
    return routes + _whole_solves(shape)


def _whole_solves(shape: Shape) -> list[Route]:
    """Return Jacobi on the smaller matrix and, if that is ZZᵀ and d is small, on ZᵀZ after it.

    ZᵀZ resolves collinear columns over a wider range of scales than ZZᵀ does.
    """
    routes = [] if shape.is_tall else [Route(GRAM, Solver.JACOBI)]
    if shape.is_tall or shape.d <= MAX_COLUMNS_TO_FALL_BACK:
        routes.append(Route(COVARIANCE, Solver.JACOBI))
    return routes


def _is_worth_trying_float32(shape: Shape, goal: Goal) -> bool:
    """Float32 products suit the leading components of a tall table of floats."""
    if is_fraction(goal) or shape.float_bytes is None or not shape.is_tall:
        return False
    if not (gains_from_float32(shape.n, shape.d) and fits(WHOLE_SOLVE_COPIES * shape.d**2)):
        return False
    if shape.float_bytes == 4:  # Such a table usually needs no correction.
        return goal <= FLOAT32_SHARE * shape.d
    exact = costs.forming_matrix(shape) + costs.solving_matrix(shape, int(goal))
    return exact >= FLOAT32_GAIN * costs.corrected_matrix(shape, int(goal))


def _float32_route(shape: Shape, k: int, solver: str) -> Route:
    by_lanczos = k <= _max_pairs_by_lanczos(shape, solver)
    return Route(COVARIANCE, Solver.LANCZOS if by_lanczos else Solver.JACOBI, is_low_precision=True)


def _matrix_fits(shape: Shape) -> bool:
    return fits(MATRIX_COPIES * shape.order**2)


def must_iterate(shape: Shape, solver: str) -> bool:
    """Return whether a whole solve is ruled out, by the caller or for lack of memory."""
    return solver == Solver.LANCZOS or not fits(WHOLE_SOLVE_COPIES * shape.order**2)


def budget_before_matrix(shape: Shape, goal: Goal) -> int:
    """Return how many products to spend before forming a matrix: 0 if they are not worth a try."""
    k = COUNT_FOR_FRACTION if is_fraction(goal) else int(goal)
    if k >= shape.order / 2:  # The Lanczos basis would be as large as the matrix.
        return 0
    by_matrix = costs.forming_matrix(shape) + costs.solving_matrix(shape, k)
    break_even = by_matrix / costs.lanczos_step(shape, k)
    usual = costs.usual_products(k)
    if break_even > usual or not _matrix_fits(shape):
        return int(BUDGET_FACTOR * max(break_even, usual))
    if TRIAL_SHARE * break_even > costs.min_products(k):
        return int(TRIAL_SHARE * break_even)
    return 0


def _max_pairs_by_lanczos(shape: Shape, solver: str) -> int:
    if solver == Solver.LANCZOS:
        return shape.order
    if shape.order < LANCZOS_ORDER:
        return 0
    return int(LANCZOS_SHARE * shape.order)


def _budget_before_whole_solve(shape: Shape, goal: Goal) -> int:
    """Return how many products cost as much as a whole solve: 0 if those could not be enough."""
    if is_fraction(goal):  # A fraction that the matrix did not reach needs many pairs.
        return 0
    break_even = int(costs.solving_hard_matrix(shape) / costs.table_product(shape))
    return break_even if break_even > costs.min_products(int(goal)) else 0
