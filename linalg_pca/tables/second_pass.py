"""Which variances a covariance matrix resolves, and the second pass that recovers the others.

Rounding moves entry (i, j) of a covariance by about ε·s_i·s_j, for column deviations s. So it
moves a component's variance by about ε times its *spread*, Σ w_j²s_j²: the variance of the columns
that it loads on. Where columns are collinear, that can be more than the variance itself. The
scores on the axes found are nearly uncorrelated, though, so their own covariance loses nothing.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.full import eigh
from linalg_pca.eigen.jacobi.stacks import SMALL
from linalg_pca.products.dense import product
from linalg_pca.tables.passes.centred import Centred

#: A variance within this factor of its spread has a relative error well under 1e-11.
RESOLVED = 1000.0
#: The error of a variance is under this many times its spread.
ROUNDING = 64 * EPS
# A variance under this share of its spread may be nothing but the covariance's rounding.
_NEAR_ZERO = 1e-12
# Such variances are settled together if their spreads are within this factor,
_SAME_SCALE = 1e-11
# and along with every component above this share of the largest of those spreads.
_FAR_SMALLER = 1e-18
# The axis of a zero can mix with a column whose variance is under this share of the largest spread.
_TINY_COLUMN = 1e-6
_MOST_PASSES = 12
# Across this many powers of ten, ε of a large component adds under 1e-15 to a small one's variance.
_HARMLESS_DECADES = 8
_DECADES_PER_PASS = 15
# A leak of this share of a variance is well within the promised 1e-11.
_NEGLIGIBLE_LEAK = 1e-14


@dataclass
class Spectrum:
    """Variances of Z, descending, with their axes in rows. `rest` sums any others, if known."""

    variances: Array
    axes: Array
    refined: bool = False
    rest: float | None = None


def zero_level(d: int) -> float:
    """Return the deviation, as a share of the root of its spread, below which a component is 0."""
    return (16 + math.sqrt(d)) * EPS


def spreads(axes: Array, variances: Array) -> Array:
    return np.einsum("ij,ij,j->i", axes, axes, variances)


def descending(symmetric: Array) -> Spectrum:
    values, vectors = eigh(symmetric, "L")
    return Spectrum(values[::-1], vectors.T[::-1])


def in_order(found: Spectrum) -> Spectrum:
    """Return the components with the largest first. Nothing is copied if they are so already."""
    if (np.diff(found.variances) <= 0).all():
        return found
    order = np.argsort(-found.variances, kind="stable")
    return replace(found, variances=found.variances[order], axes=found.axes[order])


def decades_spanned(column_variances: Array) -> float:
    """Return how many powers of ten the deviations of the varying columns span."""
    varying = column_variances[column_variances > 0]
    return float(np.ptp(np.log10(varying))) / 2 if len(varying) else 0.0


def reorthogonalise(axes: Array, column_variances: Array) -> None:
    """Take out of each axis, in place, what it holds of those before it.

    An axis that passes Jacobi's test can still hold ε of a far larger component, which then swamps
    its scores. Each pass of Gram–Schmidt shrinks that by about ε again.
    """
    decades = decades_spanned(column_variances)
    if decades <= _HARMLESS_DECADES:
        return
    for _ in range(math.ceil(decades / _DECADES_PER_PASS)):
        overlaps = np.tril(product(axes, axes.T), -1)
        axes -= product(overlaps, axes)


def diagonalised(covariance: Array) -> tuple[Spectrum, Array]:
    """Return the eigenpairs of a covariance, and their spreads."""
    diagonal = covariance.diagonal()
    found, sizes = _with_spreads(covariance, diagonal)
    has_zeros = (_NEAR_ZERO * sizes > found.variances).any()
    if not (has_zeros and (diagonal < _TINY_COLUMN * sizes.max()).any()):
        return found, sizes

    # A variance that rounds to nothing lets its axis mix with those of any tiny columns. A slight
    # ridge holds them apart, and moves each eigenvalue by that share of its spread.
    found, sizes = _with_spreads(covariance + np.diag(ROUNDING * diagonal), diagonal)
    variances = found.variances - ROUNDING * sizes
    order = np.argsort(-variances, kind="stable")
    return Spectrum(variances[order], found.axes[order]), sizes[order]


def _with_spreads(covariance: Array, column_variances: Array) -> tuple[Spectrum, Array]:
    found = descending(covariance)
    if len(covariance) > SMALL:  # Up to that order, rotations alone leave the axes pure.
        reorthogonalise(found.axes, column_variances)
    return found, spreads(found.axes, column_variances)


def resolve(table: Centred, found: Spectrum, noise: Array) -> Spectrum:
    """Return `found` with each variance resolved or exactly 0. Its errors are about ε·`noise`."""
    pending = noise > RESOLVED * found.variances
    if not pending.any():
        return found
    variances = found.variances.copy()
    axes = found.axes.copy()
    has_remnant = False

    def settle(chosen: Array) -> None:
        nonlocal has_remnant
        # Once a near-zero has proved real, its rounded scores would drown the components below it.
        part = _resolved(table, axes[chosen], exactly=has_remnant)
        has_remnant |= bool(needs_exact_scores(table, part).any())
        variances[chosen] = part.variances
        axes[chosen] = part.axes

    # The zeros come first, from the largest scale down. Each must shed the little that it holds of
    # larger components, but its rounding errors would drown far smaller ones.
    maybe_zero = pending & (_NEAR_ZERO * noise > variances)
    is_open = np.full(len(noise), True)
    while maybe_zero.any():
        top = noise[maybe_zero].max()
        tier = maybe_zero & (noise >= _SAME_SCALE * top)
        chosen = tier | (is_open & (variances >= _FAR_SMALLER * top))
        settle(chosen)
        maybe_zero &= ~chosen
        is_open &= ~chosen | (variances > 0)
        # What proved not to be zero may bear on any component that was left out.
        pending = is_open & (is_open & ~chosen & (noise > 0)).any()
    if pending.any():
        settle(pending)
    return in_order(Spectrum(variances, axes, refined=True))


def _resolved(table: Centred, axes: Array, exactly: bool) -> Spectrum:
    """Return the components within these axes, with exact scores for any that need them."""
    found = _rotate_until_resolved(table, axes, exactly)
    tiny = needs_exact_scores(table, found)
    if tiny.any() and not exactly:
        # A rounded axis holds ε of every other. Rotating the two together takes that out.
        leaks = EPS**2 * found.variances > _NEGLIGIBLE_LEAK * found.variances[tiny].min()
        redone = tiny | leaks
        again = _rotate_until_resolved(table, found.axes[redone], exactly=True)
        found.variances[redone] = again.variances
        found.axes[redone] = again.axes
    return found


def needs_exact_scores(table: Centred, found: Spectrum) -> Array:
    """Scores are rounded at ε times the root of the spread, which a tiny component can feel."""
    is_tiny = found.variances < 1e-9 * spreads(found.axes, table.variances)
    is_affordable = table.n * table.d <= 1000 * table.x.size  # They treat a sparse table as dense.
    return is_tiny & (found.variances > 0) & is_affordable


def _rotate_until_resolved(table: Centred, axes: Array, exactly: bool) -> Spectrum:
    # A constant column has no scale of its own, by which to judge what strays onto its axis.
    scales = np.maximum(table.variances, table.variances[table.variances > 0].min())
    for _ in range(_MOST_PASSES):
        inner, noise = diagonalised(table.covariance_of_scores(axes, exactly))
        axes = product(inner.axes, axes)
        floor = zero_level(table.d) ** 2 * spreads(axes, scales)
        is_zero = inner.variances + ROUNDING * noise <= floor
        found = Spectrum(np.where(is_zero, 0, inner.variances), axes)
        if (is_zero | (noise <= RESOLVED * inner.variances)).all():
            return found
    raise ConvergenceError(
        "The smallest variances did not settle. Standardise, or ask for fewer components.", found
    )
