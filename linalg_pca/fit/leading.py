"""The leading components by power iteration, and the limits of what it can resolve."""

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.lanczos.operators import Operator, dense_operator
from linalg_pca.eigen.top import largest_pairs
from linalg_pca.fit.count import count_for
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.second_pass import Spectrum, resolve, zero_level

#: One run finds axes good enough for a second pass down to this share of its largest variance.
REACH = 1e-6
_TOLERANCE = 1e-11


class Unresolved(ConvergenceError):
    """This route cannot promise a requested variance. Another may."""


def leading_of_matrix(matrix: Array, goal: int | float, most: int) -> Spectrum:
    """Return the leading eigenpairs of a covariance or Gram matrix, if at most `most` will do."""
    total = float(matrix.trace())
    operator = dense_operator(matrix).scaled(total)
    found = _leading(operator, goal, total, most, in_stages=False)
    if not (total and _is_within_reach(operator, found)):
        raise _too_small(found)
    return found


def _is_within_reach(a: Operator, found: Spectrum) -> bool:
    """After a second pass, the last variance errs by its axis's residual squared, over its gap."""
    last = found.variances[-1] / found.variances[0]
    if not 1e-10 < last < REACH or len(found.axes) == a.n:
        return bool(last >= REACH)
    following = largest_pairs(a, 1, 1e-4, deflated=found.axes)
    gap = last - (following.eigenvalues + following.residuals)[0] / found.variances[0]
    return bool(3e-12 * last * gap > (10 * EPS) ** 2)


def leading_of_table(
    table: Centred, goal: int | float, work: float, budget: int | None
) -> Spectrum:
    """Return the leading components from products with Z, at most `budget` of them in a run."""
    total = float(table.variances.sum())
    operator = Operator(table.d, table.times_covariance, work, block=8).scaled(total)
    found = _leading(operator, goal, total, min(table.n, table.d), in_stages=True, budget=budget)
    found = resolve(table, found, noise_of(found))
    # Products with Z err by ε times the largest deviation, which can hide a column in small units.
    is_zero = found.variances == 0
    if (found.variances[~is_zero] < 1e-18 * total).any() or (
        is_zero.any() and has_faint_columns(table, 1e-9)
    ):
        raise _too_small(found)
    return found


def has_faint_columns(table: Centred, share: float) -> bool:
    variances = table.variances
    return bool(((variances > 0) & (variances < share * variances.max())).any())


def noise_of(found: Spectrum) -> Array:
    """Each restart adds a rounding at the size of the largest variance."""
    return np.full(len(found.variances), 10 * found.variances[0])


def _leading(
    a: Operator,
    goal: int | float,
    total: float,
    most: int,
    in_stages: bool,
    budget: int | None = None,
) -> Spectrum:
    """Find pairs until they meet the goal, each run on the operator deflated by those before.

    Deflating ZᵀZ before it is applied takes the large variances out of its rounding errors, so
    `in_stages`, what one run cannot resolve is left to the next.
    """
    values, axes = np.empty(0), np.empty((0, a.n))
    more = goal if isinstance(goal, int) else min(16, most)
    while more > 0:
        norm = values[0] if len(values) and in_stages else 0.0
        new = largest_pairs(
            a, more, _TOLERANCE, most_products=budget, deflated=axes, deflated_norm=norm
        )
        top, kept = new.eigenvalues[0], more
        if in_stages and top > zero_level(a.n) ** 2 * total:
            kept = int((new.eigenvalues >= REACH * top).sum())
        values = np.concatenate([values, new.eigenvalues[:kept]])
        rows = new.eigenvectors.T[:kept]
        axes = np.vstack([axes, rows]) if len(axes) else rows
        more = min(count_for(goal, values, total), most) - len(values)
        if isinstance(goal, float) and count_for(goal, values, total) > len(values) < a.n:
            # No later variance exceeds the last, which bounds how many are still needed.
            least = (goal * total - values.sum()) / max(values[-1], 1e-300 * total)
            if len(values) + least > most and not in_stages:
                raise Unresolved("The fraction needs too many components.", Spectrum(values, axes))
            more = min(int(max(1.5 * least, len(values) / 2, 1)), most - len(values))
    k = min(count_for(goal, values, total), len(values))
    return Spectrum(values[:k], axes[:k])


def _too_small(found: Spectrum) -> Unresolved:
    return Unresolved(
        "Power iteration cannot resolve variances this far below the largest. Use solver='auto' "
        "or 'jacobi', standardise, or ask for fewer components.",
        found,
    )
