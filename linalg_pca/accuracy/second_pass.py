"""The second pass, which reads the table again for variances that its covariance did not resolve.

Where columns are collinear, the rounding of ZᵀZ can exceed a small variance (see resolution.py).
The axes W that were found still span nearly the right space, though. So the second pass is a
Rayleigh–Ritz step on a group of axes, with the small matrix made from the table itself:

    Y = ZWᵀ         the scores, in which the collinear columns cancel before anything is squared
    YᵀY = VᵀΛV      by Jacobi's method
    W ← VW          the better axes, whose variances are Λ

The scores are nearly uncorrelated, so each variance of YᵀY is near its own spread, and is resolved.
If one is not yet, the step is repeated. `rayleigh_ritz` does that. Two things are built around it:

- A component so small that it feels the rounding of its scores is done again, with scores in twice
  the precision: `_refine_subspace`.
- Usually the group is just the unresolved axes. But if some variance may be zero, the resolved axes
  are rotated too, in one group for each scale: `_refine_scale_by_scale`.
"""

import numpy as np

from linalg_pca.accuracy.eigenpairs import eigenpairs_and_loading_variances
from linalg_pca.accuracy.resolution import (
    PROMISED_ERROR,
    gets_exact_scores,
    is_resolved,
    may_be_zero,
    upper_bounds,
    worst_error_scales,
    zero_variances,
)
from linalg_pca.accuracy.score_covariance import score_covariance
from linalg_pca.accuracy.spectrum import Spectrum, largest_first
from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import EPS, Array
from linalg_pca.products.dense import product
from linalg_pca.tables.passes.centred import Centred

# One or two steps nearly always do. This limit turns a failure into an error.
_MAX_STEPS = 12
# Possible zeros are settled together if their error scales are at least this share of the largest.
# Each group reads the table, so a smaller share would save passes, but mix zeros of unlike scales.
# It does not follow from `PROMISED_ERROR`.
_SAME_SCALE_SHARE = 1e-11
# A zero's scores are rounding, with ε² of its error scale for a variance. That is 5e-14 of a
# variance at this share of the scale, and would spoil a much smaller one if they were rotated.
_SAFE_COMPANION_SHARE = 1e-18
# A leak of this share of a variance does not count.
_NEGLIGIBLE_LEAK = PROMISED_ERROR / 1000


def second_pass(centred: Centred, found: Spectrum, error_scales: Array) -> Spectrum:
    """Return the components with each variance resolved, or exactly zero.

    The variances in `found` err by about ε·`error_scales`, or more if the table's values recur. If
    that resolves them all, no pass is made.
    """
    worst_scales = worst_error_scales(centred, found, error_scales)
    if is_resolved(found.variances, worst_scales).all():
        return found
    if centred.values_recur():
        error_scales = worst_scales
    resolved = is_resolved(found.variances, error_scales)
    if resolved.all():
        return found

    components = _Components(centred, found)
    possible_zeros = may_be_zero(found.variances, error_scales)
    if possible_zeros.any():
        _refine_scale_by_scale(components, possible_zeros, error_scales)
    else:
        components.refine(~resolved)
    return largest_first(Spectrum(components.variances, components.axes, refined=True))


class _Components:
    """A copy of the components, which is refined in place, one group at a time."""

    def __init__(self, centred: Centred, found: Spectrum) -> None:
        self.centred = centred
        self.variances = found.variances.copy()
        self.axes = found.axes.copy()
        self.exact_scores_only = False

    def refine(self, group: Array) -> None:
        """Replace the components that this mask selects by the best ones within their span."""
        if self.exact_scores_only:
            refined = rayleigh_ritz(self.centred, self.axes[group], exactly=True)
        else:
            refined = _refine_subspace(self.centred, self.axes[group])
            # Once a tiny component has proved real, it is in later groups too. There its rounded
            # scores would drown the components below it.
            self.exact_scores_only = bool(gets_exact_scores(self.centred, refined).any())
        self.variances[group] = refined.variances
        self.axes[group] = refined.axes


def _refine_scale_by_scale(
    components: _Components, possible_zeros: Array, error_scales: Array
) -> None:
    """Settle the possible zeros, from the largest scale down, and then refine all the others.

    A zero's axis holds a little of larger components, and shows as zero only once it has been
    rotated against them. But the rounding of its scores would drown far smaller components. So
    each group holds the zeros of one scale, and every component that is large enough to be safe.

    A component is *live* until it proves to be zero, and is in no group after that. At the end, all
    the live ones have been in one group together, so they are resolved and uncorrelated.

    Take the columns a, 2a and 1e-30·b, where a and b have variance 1. The covariance gives about 5,
    a possible zero that errs by ε, and 1e-60. The first group holds the first two. The zero's
    scores have a variance near ε², which would drown the third, so that stays out. The zero is
    settled, and then the first and the third meet without it.
    """
    unsettled = possible_zeros.copy()
    is_live = np.full(len(unsettled), True)
    last_group = np.full(len(unsettled), False)
    while unsettled.any():
        scale = error_scales[unsettled].max()
        zeros_of_scale = unsettled & (error_scales >= _SAME_SCALE_SHARE * scale)
        companions = is_live & (components.variances >= _SAFE_COMPANION_SHARE * scale)
        group = zeros_of_scale | companions
        components.refine(group)
        unsettled[group] = False
        is_live[group] &= components.variances[group] > 0
        last_group = group

    # The axis of a constant column has no error, and need not meet the others.
    left_out = is_live & ~last_group & (error_scales > 0)
    if left_out.any():
        components.refine(is_live)


def _refine_subspace(centred: Centred, axes: Array) -> Spectrum:
    """Return the components within the span of these axes, with exact scores for tiny ones."""
    found = rayleigh_ritz(centred, axes, exactly=False)
    is_tiny = gets_exact_scores(centred, found)
    if not is_tiny.any():
        return found

    # A rounded axis holds ε of every other, and so ε² of its variance. Where a tiny component
    # would feel that leak, the other is redone with it, so that a rotation can take the leak out.
    smallest = found.variances[is_tiny].min()
    leaks = EPS**2 * found.variances > _NEGLIGIBLE_LEAK * smallest
    redone = is_tiny | leaks
    exact = rayleigh_ritz(centred, found.axes[redone], exactly=True)
    found.variances[redone] = exact.variances
    found.axes[redone] = exact.axes
    return found


def rayleigh_ritz(centred: Centred, axes: Array, exactly: bool) -> Spectrum:
    """Rotate the axes within their span until the variance on each is resolved or zero."""
    # A constant column has no scale by which to judge what strays onto its axis. It is given that
    # of the smallest column that varies.
    smallest_variance = centred.variances[centred.variances > 0].min()
    column_variances = np.maximum(centred.variances, smallest_variance)

    for _ in range(_MAX_STEPS):
        ritz, ritz_spreads = eigenpairs_and_loading_variances(
            score_covariance(centred, axes, exactly)
        )
        axes = product(ritz.axes, axes)
        is_zero = upper_bounds(ritz.variances, ritz_spreads) <= zero_variances(
            axes, column_variances
        )
        found = Spectrum(np.where(is_zero, 0, ritz.variances), axes)
        if (is_zero | is_resolved(ritz.variances, ritz_spreads)).all():
            return found
    raise ConvergenceError(
        "The smallest variances did not settle. Standardise, or ask for fewer components.", found
    )
