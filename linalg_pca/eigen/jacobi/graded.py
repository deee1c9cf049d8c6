"""The tests of whether a matrix is so graded that an error of ε‖A‖ would cost it digits.

With m for the largest |a_ij|, and r = max(n, 200):

    a small row        has |a_ii| < m/r, and its other entries below m/√r, but is not all zero
    an even diagonal   has max|a_ii| ≤ 16·min|a_ii|

An indefinite matrix with a small row may need `preconditioned.implicit`, at several times the cost.
"""

import math

from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.check_symmetric import LOWER_ONLY
from linalg_pca.eigen.jacobi.group import Group, column
from linalg_pca.runtime.access import entry
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.procedures import procedure

#: An error of ε‖A‖ is under 1e-13 of a number that is at most this many times below the norm.
HARMLESS_RATIO = 200
#: In a definite matrix, ‖A‖/λ_min is at most κ times the ratio of the greatest diagonal entry to
#: the least. So with a ratio up to this, an error of ε‖A‖ is at most 16·ε·κ·λ: one digit at worst,
#: and within n·ε·κ·λ from order 16. It admits the covariances of like sensors.
EVEN_RATIO = 16
# Where rotations have lost nothing, an eigenvalue and its Rayleigh quotient agree to within this
# many roundings of the quotient's terms.
_QUOTIENT_ROUNDINGS = 32


@procedure
def is_even_diagonal(least: float, greatest: float) -> bool:
    """Return whether a diagonal with this least and greatest |a_ii| counts as even."""
    return greatest <= EVEN_RATIO * least


@kernel
def has_small_row(a: Array, largest: float) -> bool:
    """Return whether A has a small row, given its `largest` entry.

    A is the lower triangle of a real or complex matrix. Row i contributes a_ii to an eigenvalue,
    and terms of at least |a_ij|²/largest. A row of zeros has no digits to lose.
    """
    n = len(a)
    # Losing a factor of n is still within the relative accuracy of n·ε·κ.
    ratio = max(n, HARMLESS_RATIO)
    for i in range(n):
        size = abs(a[i, i].real)
        if size >= largest / ratio:
            continue
        limit = largest / math.sqrt(ratio)
        for j in range(n):
            if j != i:
                size = max(size, abs(a[max(i, j), min(i, j)]))
            if size >= limit:
                break
        if 0 < size < limit:
            return True
    return False


@inline
def is_graded_indefinite(a: Array, values: Array) -> bool:
    """Return whether A has both signs, a small eigenvalue and a small row. `values` ascend."""
    least = entry(values, 0)
    greatest = entry(values, len(values) - 1)
    if not least < 0 < greatest:
        return False
    norm = max(-least, greatest)
    smallest = norm
    for k in range(len(values)):
        smallest = min(smallest, abs(entry(values, k)))
    return smallest < norm / HARMLESS_RATIO and has_small_row(a, float(norm))


@step
def has_lost_digits(group: Group, member: int, a: Array, limit: float, scale: float) -> bool:
    """Return whether an eigenvalue of a solved group's member differs from its vᵀAv/vᵀv.

    That difference is the error that the rotations made in the eigenvalue, to first order.
    """
    n, size = group.n, group.size
    for k in range(n):
        v = group.v[k, member::size]
        quotient = term_sizes = squared_length = 0.0
        for i in range(n):
            squared_length += v[i] * v[i]
            for j in range(n):
                a_ij = a[max(i, j), min(i, j)] if limit == LOWER_ONLY else a[i, j]
                term = v[i] * (scale * a_ij) * v[j]
                quotient += term
                term_sizes += abs(term)
        value = group.diagonal[column(group.diagonal, k, size) + member]
        if abs(quotient - value * squared_length) > _QUOTIENT_ROUNDINGS * EPS * term_sizes:
            return True
    return False
