"""The second pass, which reads the table again for variances that its covariance did not resolve.

Where columns are collinear, the rounding of ZᵀZ can exceed a small variance (see resolution.py).
The axes W that were found still span nearly the right space, though. So the second pass is a
Rayleigh–Ritz step on the doubtful axes, with the small matrix made from the table itself:

    Y = ZWᵀ         the scores, in which the collinear columns cancel before anything is squared
    YᵀY = VᵀΛV      by Jacobi's method
    W ← VW          the better axes, whose variances are Λ

The scores are nearly uncorrelated, so each variance of YᵀY is near its own spread, and is resolved.
If one is not yet, the step is repeated. `rayleigh_ritz` does that. Two things are built around it:

- A component so small that it feels the rounding of its scores is done again, with scores in twice
  the precision: `_refine_subspace`.
- Components that may be zero are settled before the others, one scale at a time: `_settle_zeros`.
"""

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import EPS, Array
from linalg_pca.products.dense import product
from linalg_pca.tables.diagonalise import diagonalise
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.score_covariance import score_covariance
from linalg_pca.tables.resolution import (
    ERROR_BOUND,
    is_resolved,
    may_be_zero,
    needs_exact_scores,
    zero_variances,
)
from linalg_pca.tables.spectrum import Spectrum, largest_first

# One or two steps nearly always do. This limit turns a failure into an error.
_MOST_STEPS = 12
# Possible zeros are settled together if their error scales are at least this share of the largest.
_SAME_SCALE_SHARE = 1e-11
# A zero's scores are rounding, with ε² of its error scale for a variance. That is 5e-14 of a
# variance at this share of the scale, and would spoil a much smaller one if they were rotated.
_SAFE_COMPANION_SHARE = 1e-18
# A leak of this share of a variance is well within the promised 1e-11.
_NEGLIGIBLE_LEAK = 1e-14


def second_pass(table: Centred, found: Spectrum, error_scales: Array) -> Spectrum:
    """Return the components with each variance resolved, or exactly zero.

    The variances in `found` err by about ε·`error_scales`. If that resolves them all, the table is
    not read.
    """
    resolved = is_resolved(found.variances, error_scales)
    if resolved.all():
        return found

    components = _Components(table, found)
    doubtful = ~resolved
    possible_zeros = may_be_zero(found.variances, error_scales)
    if possible_zeros.any():
        doubtful = _settle_zeros(components, possible_zeros, error_scales)
    if doubtful.any():
        components.refine(doubtful)
    return largest_first(Spectrum(components.variances, components.axes, refined=True))


class _Components:
    """A copy of the components, which is refined in place, one group at a time."""

    def __init__(self, table: Centred, found: Spectrum) -> None:
        self.table = table
        self.variances = found.variances.copy()
        self.axes = found.axes.copy()
        self.exact_scores_only = False

    def refine(self, group: Array) -> None:
        """Replace the components that this mask selects by the best ones within their span."""
        if self.exact_scores_only:
            refined = rayleigh_ritz(self.table, self.axes[group], exactly=True)
        else:
            refined = _refine_subspace(self.table, self.axes[group])
            # Once a tiny component has proved real, it is in later groups too. There its rounded
            # scores would drown the components below it.
            self.exact_scores_only = bool(needs_exact_scores(self.table, refined).any())
        self.variances[group] = refined.variances
        self.axes[group] = refined.axes


def _settle_zeros(components: _Components, possible_zeros: Array, error_scales: Array) -> Array:
    """Refine the possible zeros, from the largest scale down. Return what is still doubtful.

    A zero's axis holds a little of larger components, and shows as zero only once it has been
    rotated against them. But the rounding of its scores would drown far smaller components. So
    each group holds the zeros of one scale, and every component that is large enough to be safe.
    """
    waiting = possible_zeros.copy()
    is_live = np.full(len(waiting), True)  # Whatever has not proved to be zero.
    while waiting.any():
        scale = error_scales[waiting].max()
        zeros_of_scale = waiting & (error_scales >= _SAME_SCALE_SHARE * scale)
        companions = is_live & (components.variances >= _SAFE_COMPANION_SHARE * scale)
        group = zeros_of_scale | companions
        components.refine(group)
        waiting[group] = False
        is_live[group] &= components.variances[group] > 0

    # A possible zero that proved real may be correlated with a component outside the last group.
    # If there is any such, but for constant columns, all the live ones must meet once more.
    left_out = is_live & ~group & (error_scales > 0)
    if left_out.any():
        return is_live
    return np.full(len(is_live), False)


def _refine_subspace(table: Centred, axes: Array) -> Spectrum:
    """Return the components within the span of these axes, with exact scores for tiny ones."""
    found = rayleigh_ritz(table, axes, exactly=False)
    is_tiny = needs_exact_scores(table, found)
    if not is_tiny.any():
        return found

    # A rounded axis holds ε of every other, and so ε² of its variance. Where a tiny component
    # would feel that leak, the other is redone with it, so that a rotation can take the leak out.
    smallest = found.variances[is_tiny].min()
    leaks = EPS**2 * found.variances > _NEGLIGIBLE_LEAK * smallest
    redone = is_tiny | leaks
    exact = rayleigh_ritz(table, found.axes[redone], exactly=True)
    found.variances[redone] = exact.variances
    found.axes[redone] = exact.axes
    return found


def rayleigh_ritz(table: Centred, axes: Array, exactly: bool) -> Spectrum:
    """Rotate the axes within their span until the variance on each is resolved or zero."""
    # A constant column has no scale by which to judge what strays onto its axis. It is given that
    # of the smallest column that varies.
    smallest_variance = table.variances[table.variances > 0].min()
    column_variances = np.maximum(table.variances, smallest_variance)

    for _ in range(_MOST_STEPS):
        ritz, ritz_spreads = diagonalise(score_covariance(table, axes, exactly))
        axes = product(ritz.axes, axes)
        upper_bounds = ritz.variances + ERROR_BOUND * ritz_spreads
        is_zero = upper_bounds <= zero_variances(axes, column_variances)
        found = Spectrum(np.where(is_zero, 0, ritz.variances), axes)
        if (is_zero | is_resolved(ritz.variances, ritz_spreads)).all():
            return found
    raise ConvergenceError(
        "The smallest variances did not settle. Standardise, or ask for fewer components.", found
    )
