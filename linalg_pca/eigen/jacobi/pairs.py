"""Jacobi's test and rotations on the pairs of rows of X, given the upper triangle of G = XXᵀ."""

import math
from typing import Any

from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.jacobi.rotation import cosine_and_sine, tangent
from linalg_pca.products.vectors import dot, fill, max_abs, rotate
from linalg_pca.runtime.access import load_part, store_part
from linalg_pca.runtime.jit import inline, kernel
from linalg_pca.runtime.parallel import allow_interrupt
from linalg_pca.runtime.simd import (
    W,
    any_lane,
    largest,
    mask_first,
    mask_lane,
    maximum,
    splat,
    total,
    where,
)

# The rows of `notes`, which `examine` fills for each row of X. SUM and WORST are of its cosines.
# WIDE counts its failing pairs with wide angles, and REACH is one past the last row in those.
SQUARE, INVERSE_LENGTH, SUM, WORST, WIDE, REACH = NOTES = range(6)
#: For the cosine of a pair with a wide angle, and with a narrow one; for the sum of a row's
#: cosines; and the angle up to which it is narrow.
Limits = tuple[float, float, float, float]


@kernel
def examine(g: Array, notes: Array, limits: Limits) -> tuple[int, int, int, float]:
    """Return the first row of any failing pair, how many fail, how many are wide, and max cos."""
    m = len(g)
    for p in range(m):
        notes[SQUARE, p], notes[SUM, p], notes[WORST, p] = g[p, p], 0.0, 0.0
        notes[INVERSE_LENGTH, p] = 1 / math.sqrt(g[p, p]) if g[p, p] > 0 else 0.0
        fill(g[p, max(p - W, 0) : p + 1], 0.0)
    for p in range(m):
        across = worst = splat(0.0)
        for q in range(p // W * W, m, W):
            cosine = _cosines(g, notes, p, q)
            store_part(notes, (SUM, q), load_part(notes, (SUM, q)) + cosine)
            store_part(notes, (WORST, q), maximum(load_part(notes, (WORST, q)), cosine))
            across, worst = across + cosine, maximum(cosine, worst)
        notes[SUM, p] += total(across)
        notes[WORST, p] = max(notes[WORST, p], largest(worst))
    first, failing, all_wide = m, splat(0.0), 0
    for p in range(m):
        wide, reach = splat(0.0), 0
        for q in range(p // W * W, m if notes[WORST, p] > EPS else 0, W):
            narrow_ones, wide_ones = _failures(g, notes, p, q, limits)
            if any_lane(narrow_ones + wide_ones > 0.0):
                first, failing, wide = (
                    min(first, p),
                    failing + narrow_ones + wide_ones,
                    wide + wide_ones,
                )
                while any_lane(where(mask_first(reach - q), 0.0, wide_ones) > 0.0):
                    reach = max(reach, q) + 1
        notes[WIDE, p], notes[REACH, p] = total(wide), reach
        all_wide += int(total(wide))
    return first, int(total(failing)), all_wide, max_abs(notes[WORST])


@inline
def _cosines(g: Array, notes: Array, p: int, q: int) -> Any:
    scaled = abs(load_part(g, (p, q))) * notes[INVERSE_LENGTH, p]
    return scaled * load_part(notes, (INVERSE_LENGTH, q))


@inline
def _is_wide(g: Array, notes: Array, p: int, q: int, narrow: float) -> Any:
    gap = abs(load_part(notes, (SQUARE, q)) - notes[SQUARE, p])
    return abs(load_part(g, (p, q))) > narrow * gap


@inline
def _failures(g: Array, notes: Array, p: int, q: int, limits: Limits) -> tuple[Any, Any]:
    """Return 1 in the lanes of pairs that fail: those with narrow angles, and those with wide."""
    if_wide, if_narrow, row_limit, narrow = limits
    cosine, wide = _cosines(g, notes, p, q), _is_wide(g, notes, p, q, narrow)
    # Cosines that pass one by one can still add up to a visible loss of orthogonality.
    adds_up = maximum(load_part(notes, (SUM, q)), notes[SUM, p]) > row_limit
    bar = where(wide, if_wide, where(adds_up, 1.5 * EPS, splat(if_narrow)))
    fails = where(cosine > bar, 1.0, splat(0.0))
    return where(wide, 0.0, fails), where(wide, fails, 0.0)


@kernel
def rotate_singly(x: Array, g: Array, notes: Array, limits: Limits, narrow_too: bool) -> None:
    """Rotate each pair that failed, by its angle as it now stands."""
    for p in range(len(x)):
        for start in range(p // W * W, len(x), W):
            narrow_ones, chosen = _failures(g, notes, p, start, limits)
            chosen += narrow_ones if narrow_too else splat(0.0)
            for lane in range(W if any_lane(chosen > 0.0) else 0):
                if any_lane(mask_lane(lane) & (chosen > 0.0)):
                    _rotate_pair(x[p], x[start + lane])


@inline
def _rotate_pair(u: Array, v: Array) -> None:
    uv = splat(dot(u, v))
    c, s = cosine_and_sine(tangent(splat(dot(u, u)), splat(dot(v, v)), uv, abs(uv) > 0.0))
    rotate(u, v, largest(c), largest(s))
    allow_interrupt(50 * len(u))


@kernel
def narrow_angles(k: Array, g: Array, notes: Array, narrow: float) -> None:
    """Fill the antisymmetric K, so that I + K makes every rotation whose angle is narrow."""
    m = len(g)
    for p in range(m):
        for q in range(p // W * W, m, W):
            gap = load_part(notes, (SQUARE, q)) - notes[SQUARE, p]
            skip = _is_wide(g, notes, p, q, narrow) | (gap == 0.0)
            store_part(k, (p, q), where(skip, 0.0, -load_part(g, (p, q)) / gap))
    for start in range(0, m, W):
        for q in range(start + 1, m):
            for p in range(start, min(start + W, q)):
                k[q, p] = -k[p, q]
