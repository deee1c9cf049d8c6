"""Jacobi's test and rotations on the pairs of rows of X, by way of the Gram matrix G = XXᵀ.

For rows p and q,

    cosine = |g_pq| / √(g_pp·g_qq)      says whether the pair passes, and
    angle ≈ g_pq / (g_qq − g_pp)        says how far a rotation must turn it.

The kernels take row p against W rows at a time, from a multiple of W on.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.jacobi.rotation import cosine_and_sine, tangent
from linalg_pca.products.vectors import dot, fill, max_abs, rotate
from linalg_pca.runtime.access import load_part, store_part
from linalg_pca.runtime.jit import inline, kernel
from linalg_pca.runtime.parallel import allow_interrupt
from linalg_pca.runtime.procedures import procedure
from linalg_pca.runtime.simd import W, any_lane, largest, mask_lane, maximum, splat, total, where

# A computed cosine errs by about √n/2 times ε, and the test never asks for less than this many.
_MIN_COSINE_ROUNDINGS = 4
# A row's cosines may add up to this many times nε. LAPACK's ratio ‖I − VᵀV‖₁/(nε) is that sum.
_ORTHOGONALITY_RATIO = 1.3
# In a row that exceeds that sum, pairs fail from here on. Much lower, rounding would fail them.
_STRICT_COSINE = 1.5 * EPS
# The work of rotating one pair, for each entry of a row, in the units of `parallel_for`.
_ROTATION_WORK = 50


class Tolerances(NamedTuple):
    #: The largest angle that counts as small.
    small_angle: float
    #: The largest cosine that passes, for a pair with a large angle and for one with a small angle.
    cosine: float
    cosine_at_small_angle: float
    #: The largest sum of one row's cosines that passes.
    cosine_sum: float


class RowStats(NamedTuple):
    """One number for each row p of X. The counts are floats, as vector lanes are."""

    squared_length: Array
    #: Zero for a row of zeros, which then passes with every other.
    inverse_length: Array
    cosine_sum: Array
    worst_cosine: Array
    #: How many later rows fail with row p at a large angle, and one past the last of them.
    large_angles: Array
    linked_until: Array


@procedure
def name_stats(table: Array) -> RowStats:
    """Kernels are passed the statistics as one table, since six arrays would be slow to pass."""
    return RowStats(table[0], table[1], table[2], table[3], table[4], table[5])


class Failures(NamedTuple):
    """What one test of all the pairs found."""

    #: The strict upper triangle of G.
    gram: Array
    stats_table: Array
    tolerances: Tolerances
    #: The columns of X that were tested.
    width: int
    #: No row before this one is in a failing pair.
    first_row: int
    #: How many pairs fail, and how many of those have large angles.
    total: int
    large_angles: int
    worst_cosine: float


@procedure
def small_angle_limit(m: int) -> float:
    """Return the angle up to which rotations of m rows can be added, rather than multiplied.

    If the antisymmetric K holds the angles, (I + K)(I + K)ᵀ = I − K². With this limit, no entry of
    K² exceeds ε/4, so that I + K is orthogonal but for rounding.
    """
    return math.sqrt(EPS / 4) / math.sqrt(m)


@lru_cache
@procedure
def tolerances_for(m: int, n: int, slack: float, lengths_only: bool) -> Tolerances:
    """Return the test for m rows of n entries, loosened by the factor `slack`."""
    small_angle = small_angle_limit(m)
    cosine = slack * max(_MIN_COSINE_ROUNDINGS, math.sqrt(n) / 2) * EPS
    if lengths_only:
        # A rotation changes a squared length by angle·g_pq. If the angle and the cosine are both
        # this small, that is lost in rounding.
        return Tolerances(small_angle, cosine, small_angle, math.inf)
    return Tolerances(small_angle, cosine, cosine, slack * _ORTHOGONALITY_RATIO * n * EPS)


@procedure
def failing_pairs(gram: Array, table: Array, tolerances: Tolerances, width: int) -> Failures:
    """Put every pair of rows to Jacobi's test, given G. Their statistics go into `table`."""
    first_row, failing, large_angles, worst = _test_pairs(gram, table, tolerances)
    return Failures(gram, table, tolerances, width, first_row, failing, large_angles, worst)


@procedure
def rotate_one_by_one(x: Array, failures: Failures, large_only: bool) -> None:
    """Rotate each pair that failed, or each that failed at a large angle."""
    _rotate_failing_pairs(
        x, failures.gram, failures.stats_table, failures.tolerances, large_only, failures.width
    )


@kernel
def _test_pairs(gram: Array, table: Array, tolerances: Tolerances) -> tuple[int, int, int, float]:
    """Fill the table of `RowStats`, and return the last four fields of `Failures`."""
    rows = name_stats(table)
    _measure_rows(gram, rows)
    m = len(gram)
    first_row = m
    failing = splat(0.0)
    large_angles = 0
    for p in range(m):
        rows.large_angles[p] = 0
        rows.linked_until[p] = 0
        if rows.worst_cosine[p] <= EPS:  # That passes every tolerance.
            continue
        for q in range(p // W * W, m, W):
            fails, is_large = _failing_and_large(gram, rows, p, q, tolerances)
            if not any_lane(fails):
                continue
            first_row = min(first_row, p)
            failing += where(fails, 1.0, 0.0)
            if any_lane(fails & is_large):
                for lane in range(W):
                    if any_lane(mask_lane(lane) & fails & is_large):
                        rows.large_angles[p] += 1
                        rows.linked_until[p] = q + lane + 1
        large_angles += int(rows.large_angles[p])
    return first_row, int(total(failing)), large_angles, max_abs(rows.worst_cosine)


@inline
def _measure_rows(gram: Array, rows: RowStats) -> None:
    """Find each row's length, and the sum and the worst of its cosines with all the others."""
    m = len(gram)
    for p in range(m):
        square = gram[p, p]
        rows.squared_length[p] = square
        rows.inverse_length[p] = 1 / math.sqrt(square) if square > 0 else 0.0
        rows.cosine_sum[p] = 0.0
        rows.worst_cosine[p] = 0.0
        # A vector that straddles the diagonal must see only the pairs with q > p.
        fill(gram[p, max(p - W, 0) : p + 1], 0.0)

    for p in range(m):
        sums = worst = splat(0.0)
        for q in range(p // W * W, m, W):
            # Each cosine counts for row q, and for row p.
            cosine = _cosines(gram, rows.inverse_length, p, q)
            store_part(rows.cosine_sum, q, load_part(rows.cosine_sum, q) + cosine)
            store_part(rows.worst_cosine, q, maximum(load_part(rows.worst_cosine, q), cosine))
            sums += cosine
            worst = maximum(cosine, worst)
        rows.cosine_sum[p] += total(sums)
        rows.worst_cosine[p] = max(rows.worst_cosine[p], largest(worst))


@inline
def _cosines(gram: Array, inverse_length: Array, p: int, q: int) -> Any:
    return abs(load_part(gram, (p, q))) * inverse_length[p] * load_part(inverse_length, q)


@procedure
def is_large_angle(g_pq: Any, gap: Any, small_angle: float) -> Any:
    return abs(g_pq) > small_angle * abs(gap)


@inline
def _failing_and_large(
    gram: Array, rows: RowStats, p: int, q: int, tolerances: Tolerances
) -> tuple[Any, Any]:
    """Return the masks of the pairs that fail, and of those whose angles are large."""
    gap = load_part(rows.squared_length, q) - rows.squared_length[p]
    is_large = is_large_angle(load_part(gram, (p, q)), gap, tolerances.small_angle)
    # Cosines that pass one by one can still add up to a visible loss of orthogonality.
    adds_up = maximum(load_part(rows.cosine_sum, q), rows.cosine_sum[p]) > tolerances.cosine_sum
    limit_if_small = where(adds_up, _STRICT_COSINE, tolerances.cosine_at_small_angle)
    limit = where(is_large, tolerances.cosine, limit_if_small)
    return _cosines(gram, rows.inverse_length, p, q) > limit, is_large


@kernel
def _rotate_failing_pairs(
    x: Array, gram: Array, table: Array, tolerances: Tolerances, large_only: bool, width: int
) -> None:
    rows = name_stats(table)
    for p in range(len(x)):
        for q in range(p // W * W, len(x), W):
            chosen, is_large = _failing_and_large(gram, rows, p, q, tolerances)
            if large_only:
                chosen = chosen & is_large
            if any_lane(chosen):
                for lane in range(W):
                    if any_lane(mask_lane(lane) & chosen):
                        _rotate_pair(x[p], x[q + lane], width)


@inline
def _rotate_pair(u: Array, v: Array, width: int) -> None:
    """Make two rows orthogonal. Earlier rotations have outdated G, so they are measured afresh."""
    # The rotation is written for vector lanes. Here every lane holds the same pair.
    uu = splat(dot(u[:width], u[:width]))
    vv = splat(dot(v[:width], v[:width]))
    uv = splat(dot(u[:width], v[:width]))
    t = tangent(uu, vv, uv, abs(uv) > 0.0)
    c, s = cosine_and_sine(t)
    rotate(u, v, largest(c), largest(s))
    allow_interrupt(_ROTATION_WORK * len(u))


@kernel
def fill_small_angles(k: Array, gram: Array, diagonal: Array, small_angle: float) -> None:
    """Fill the antisymmetric K with k_pq = −g_pq/(g_qq − g_pp), or 0 where that angle is large."""
    m = len(gram)
    for p in range(m):
        for q in range(p // W * W, m, W):
            g_pq = load_part(gram, (p, q))
            gap = load_part(diagonal, q) - diagonal[p]
            is_left_out = is_large_angle(g_pq, gap, small_angle) | (gap == 0.0)
            store_part(k, (p, q), where(is_left_out, 0.0, -g_pq / gap))

    # The lower triangle is filled in strips of W columns, whose mirror rows stay in the cache.
    for left in range(0, m, W):
        for q in range(left + 1, m):
            for p in range(left, min(left + W, q)):
                k[q, p] = -k[p, q]
