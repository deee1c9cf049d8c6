"""A few eigenvectors of a symmetric tridiagonal matrix T, whose eigenvalues are known.

Solving (T − λI)x = b magnifies the part of b along λ's eigenvector by about 1/ε. So a random b
gives that vector in a step or two. Where eigenvalues nearly coincide, the vectors would too, and so
each is kept orthogonal to all the earlier ones. This is the method of LAPACK's dstein.

It can fail in a large cluster of eigenvalues that differ by a few roundings. The residuals are
measured, so that the caller can turn to divide and conquer.
"""

import math
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import EPS, Array
from linalg_pca.products.vectors import dot, max_abs, scale, subtract_rows
from linalg_pca.runtime.jit import inline, kernel
from linalg_pca.runtime.parallel import allow_interrupt

# One step finds the vector, and a second removes its components along its neighbours.
_MIN_STEPS = 2
_MAX_STEPS = 5
# A residual may be this many times ε‖T‖. The eigenvalues themselves err by a few.
_RESIDUAL_ROUNDINGS = 16
# The work of one entry in Gram–Schmidt, in the units of `parallel_for`.
_ENTRY_WORK = 20


class _Factors(NamedTuple):
    """Gaussian elimination of T − λI with row swaps. U has three diagonals."""

    reciprocal_pivots: Array
    first_above: Array
    second_above: Array
    multipliers: Array
    #: 1 where the rows i and i + 1 were swapped.
    swaps: Array


def eigenvectors_at(d: Array, e: Array, values: Array, z: Array) -> bool:
    """Write the unit eigenvector of each value into a row of Z. Return whether all converged.

    d is the diagonal, and e the off-diagonal with a zero after it.
    """
    z[:] = np.random.default_rng(0).uniform(-1, 1, z.shape)
    # In units of the norm, no product or quotient can leave the range.
    norm = abs(d).max() + 2 * abs(e).max()
    if not norm:
        return False
    workspace = np.empty((len(_Factors._fields) + 1, len(d)))
    return _iterate(d / norm, e / norm, values / norm, z, workspace)


@kernel
def _iterate(d: Array, e: Array, values: Array, z: Array, workspace: Array) -> bool:
    factors = _Factors(workspace[0], workspace[1], workspace[2], workspace[3], workspace[4])
    overlaps = workspace[5]
    for j in range(len(values)):
        _eliminate(d, e, values[j], factors)
        x = z[j]
        converged = False
        for steps in range(1, _MAX_STEPS + 1):
            _solve(factors, x)
            is_orthogonal = _orthonormalise(x, z[:j], overlaps)
            residual = _residual(d, e, values[j], x)
            converged = is_orthogonal and residual <= _RESIDUAL_ROUNDINGS * EPS
            if converged and steps >= _MIN_STEPS:
                break
        if not converged:
            return False
        allow_interrupt(_ENTRY_WORK * j * len(x))
    return True


@inline
def _eliminate(d: Array, e: Array, shift: float, factors: _Factors) -> None:
    # The current row has two entries: `pivot` on the diagonal, and `superdiagonal` after it.
    pivot = d[0] - shift
    superdiagonal = e[0]
    for i in range(len(d) - 1):
        below = e[i]
        diagonal = d[i + 1] - shift
        is_swapped = abs(below) > abs(pivot)
        reciprocal = _reciprocal(below if is_swapped else pivot)
        multiplier = (pivot if is_swapped else below) * reciprocal
        factors.swaps[i] = is_swapped
        factors.reciprocal_pivots[i] = reciprocal
        factors.multipliers[i] = multiplier
        if is_swapped:
            factors.first_above[i] = diagonal
            factors.second_above[i] = e[i + 1]
            pivot = superdiagonal - multiplier * diagonal
            superdiagonal = -multiplier * e[i + 1]
        else:
            factors.first_above[i] = superdiagonal
            factors.second_above[i] = 0.0
            pivot = diagonal - multiplier * superdiagonal
            superdiagonal = e[i + 1]
    factors.reciprocal_pivots[-1] = _reciprocal(pivot)
    factors.first_above[-1] = 0.0
    factors.second_above[-1] = 0.0


@inline
def _reciprocal(pivot: float) -> float:
    """A pivot is raised to ε, which changes T by no more than its own rounding."""
    return 1 / math.copysign(max(abs(pivot), EPS), pivot)


@inline
def _solve(factors: _Factors, x: Array) -> None:
    """x ← (T − λI)⁻¹x"""
    current = x[0]
    for i in range(len(x) - 1):
        is_swapped = factors.swaps[i] != 0
        upper = x[i + 1] if is_swapped else current
        lower = current if is_swapped else x[i + 1]
        x[i] = upper
        current = lower - factors.multipliers[i] * upper
    x[-1] = current

    next_entry = entry_after = 0.0
    for i in range(len(x) - 1, -1, -1):
        rest = x[i] - factors.second_above[i] * entry_after - factors.first_above[i] * next_entry
        entry_after = next_entry
        next_entry = rest * factors.reciprocal_pivots[i]
        x[i] = next_entry


@inline
def _orthonormalise(x: Array, earlier: Array, overlaps: Array) -> bool:
    """Classical Gram–Schmidt, repeated if it cancels. Return whether x is now orthogonal.

    Twice is enough (Kahan and Parlett): if it cancels again, x lay in the span of the others.
    """
    scale(x, 1 / max_abs(x), x)
    is_orthogonal = False
    for _ in range(2):
        before = dot(x, x)
        for i in range(len(earlier)):
            overlaps[i] = dot(earlier[i], x)
        subtract_rows(x, overlaps[: len(earlier)], earlier)
        is_orthogonal = dot(x, x) > before / 2
        if is_orthogonal:
            break
    scale(x, 1 / math.sqrt(dot(x, x)), x)
    return is_orthogonal


@inline
def _residual(d: Array, e: Array, value: float, x: Array) -> float:
    """Return ‖Tx − λx‖, which is NaN if x has overflowed."""
    squares = from_above = 0.0
    for i in range(len(x)):
        from_below = e[i] * x[i + 1] if i + 1 < len(x) else 0.0
        squares += (from_above + (d[i] - value) * x[i] + from_below) ** 2
        from_above = e[i] * x[i]
    return math.sqrt(squares)
