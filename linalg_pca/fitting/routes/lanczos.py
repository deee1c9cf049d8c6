"""Leading pairs by Lanczos iteration until a goal is met, and the limits of what it can resolve.

Lanczos errs beside the largest eigenvalue, where Jacobi's method errs beside each one's own spread.
So a route that uses it raises `ConvergenceError` for a variance that it cannot promise, and the
plan moves on to the next route.
"""

import numpy as np

from linalg_pca.accuracy.resolution import PROMISED_ERROR, zero_deviation_share
from linalg_pca.accuracy.spectrum import Spectrum
from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.lanczos.operators import Operator, dense_operator
from linalg_pca.eigen.top import largest_pairs
from linalg_pca.fitting.count import Goal, count_for, is_fraction

#: One solve finds vectors good enough for a second pass down to this share of its largest value.
TRUSTED_SHARE = 1e-6
# Down to this share they are good enough too, if there is a gap below the last of them.
_GAP_TEST_SHARE = 1e-10
# An eigenvalue errs by no more than its residual, so residuals are held to the promise itself.
_TOLERANCE = PROMISED_ERROR
# The next eigenvalue only bounds that gap, and needs few digits.
_GAP_TOLERANCE = 1e-4
# The relative error that the gap test allows. It leaves most of the promise for other errors.
_ALLOWED_ERROR = 0.3 * PROMISED_ERROR
# Each restart adds a rounding at the size of the largest eigenvalue. This many are allowed for.
_ROUNDINGS = 10
# A fraction of the variance is approached in runs, starting with this many pairs. Each later run
# asks for this many times the fewest that could be enough, and at least half of those found so far.
_FIRST_RUN = 16
_OVERSHOOT = 1.5
# An eigenvalue under this share of the total is taken as that much where it divides.
_MIN_SHARE = 1e-300


def leading_of_matrix(matrix: Array, goal: Goal, most_pairs: int) -> Spectrum:
    """Return the leading eigenpairs of a covariance or Gram matrix, if `most_pairs` will do."""
    total = float(matrix.trace())
    operator = dense_operator(matrix).scaled(total)
    found = leading_pairs(operator, goal, total, most_pairs, in_stages=False)
    if total == 0 or not _last_vector_is_accurate(operator, found):
        raise too_small_error(found)
    return found


def _last_vector_is_accurate(operator: Operator, found: Spectrum) -> bool:
    """Return whether a second pass can resolve the last variance from the vectors found.

    A Rayleigh quotient errs by its vector's residual squared, over the gap to the eigenvalues that
    were left out (the Kato–Temple bound). All sizes here are shares of the largest eigenvalue.
    """
    largest = found.variances[0]
    last = found.variances[-1] / largest
    if last >= TRUSTED_SHARE:
        return True
    if last <= _GAP_TEST_SHARE or len(found.axes) == operator.n:
        return False
    following = largest_pairs(operator, 1, _GAP_TOLERANCE, deflated=found.axes)
    next_at_most = (following.eigenvalues[0] + following.residuals[0]) / largest
    gap = last - next_at_most
    residual = _ROUNDINGS * EPS
    return bool(residual**2 < _ALLOWED_ERROR * last * gap)


def lanczos_error_scales(found: Spectrum) -> Array:
    """Return what ε is multiplied by to give the error of each variance: the same for all."""
    return np.full(len(found.variances), _ROUNDINGS * found.variances[0])


def leading_pairs(
    operator: Operator,
    goal: Goal,
    total: float,
    most_pairs: int,
    in_stages: bool,
    max_products: int | None = None,
) -> Spectrum:
    """Find pairs until they meet the goal, each run on the operator deflated by those before.

    `in_stages` is for an operator that applies Z and Zᵀ. Deflating that takes the large variances
    out of its rounding errors too, so what one run cannot resolve is left to the next. A formed
    matrix holds its rounding errors already, and gains nothing from stages.
    """
    values = np.empty(0)
    axes = np.empty((0, operator.n))
    run_size = min(_FIRST_RUN, most_pairs) if is_fraction(goal) else int(goal)
    while run_size > 0:
        undeflated_norm = values[0] if in_stages and len(values) else 0.0
        run = largest_pairs(
            operator,
            run_size,
            _TOLERANCE,
            max_products=max_products,
            deflated=axes,
            undeflated_norm=undeflated_norm,
        )
        kept = _count_trusted(run.eigenvalues, total, operator.n) if in_stages else run_size
        values = np.concatenate([values, run.eigenvalues[:kept]])
        new_axes = run.eigenvectors.T[:kept]
        axes = np.vstack([axes, new_axes]) if len(axes) else new_axes

        needed = count_for(goal, values, total)
        if len(values) >= min(needed, operator.n):
            break
        pairs_left = most_pairs - len(values)
        if is_fraction(goal):
            fewest = _fewest_to_reach(goal, values, total)
            if fewest > pairs_left and not in_stages:
                partial = Spectrum(values, axes)
                raise ConvergenceError("The fraction needs too many components.", partial)
            run_size = min(int(max(_OVERSHOOT * fewest, len(values) / 2, 1)), pairs_left)
        else:
            run_size = min(needed - len(values), pairs_left)
    k = count_for(goal, values, total)
    return Spectrum(values[:k], axes[:k])


def _count_trusted(values: Array, total: float, d: int) -> int:
    """Return how many of a run's pairs to keep. If even the first is zero, all of them are."""
    if values[0] <= zero_deviation_share(d) ** 2 * total:
        return len(values)
    return int((values >= TRUSTED_SHARE * values[0]).sum())


def _fewest_to_reach(fraction: float, values: Array, total: float) -> float:
    """Return a lower bound on the further pairs needed. None of them exceeds the last one found."""
    shortfall = fraction * total - values.sum()
    return shortfall / max(values[-1], _MIN_SHARE * total)


def too_small_error(found: Spectrum) -> ConvergenceError:
    return ConvergenceError(
        "Lanczos iteration (solver='power') cannot resolve variances this far below the largest. "
        "Use solver='auto' or 'jacobi', standardise, or ask for fewer components.",
        found,
    )
