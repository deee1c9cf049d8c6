"""Pivoted Cholesky factorisation: PAPᵀ = RᵀR, with the rows of R falling in size."""

import math

from linalg_pca.core.results import EPS, Array
from linalg_pca.products.dense import ADD, UPPER, multiply
from linalg_pca.products.vectors import fill, scale, subtract_rows
from linalg_pca.runtime.access import load_part, store_part
from linalg_pca.runtime.jit import inline, kernel
from linalg_pca.runtime.simd import W, any_lane, fma, where

PANEL = 32
# A pivot need only be near the largest. Swaps are slow, and well-scaled matrices then need none.
_GOOD_ENOUGH = 4.0


@kernel
def factor(a: Array, order: Array, room: Array, panel: int) -> int:
    """Overwrite the upper triangle of A with R, permute `order` to match, and return the rank.

    It stops when no diagonal entry stands clear of its own rounding error, and leaves what is not
    factored in a[rank:, rank:]. `room` has two rows.
    """
    n = len(a)
    left, noise = room[0, :n], room[1, :n]
    for j in range(n):
        order[j], left[j], noise[j] = j, a[j, j], 2 * math.sqrt(n) * EPS * abs(a[j, j])
    k = 0
    for top in range(0, n, panel):
        while k < min(top + panel, n):
            p = k + _pivot(left[k:], noise[k:])
            if p == n:
                break
            if p > k:
                _swap(a, k, p)
                order[k], order[p] = order[p], order[k]
                left[k], left[p], noise[k], noise[p] = left[p], left[k], noise[p], noise[k]
            _eliminate(a, top, k, left)
            k += 1
        done = a[top:k, k:]
        multiply(a[k:, k:], done.T, done, -1.0, ADD | UPPER)
        if k < top + panel:
            break
    return k


@inline
def _pivot(left: Array, noise: Array) -> int:
    """Return the index of a large remaining diagonal entry, or len(left) if all are noise."""
    best, bar = (0, _GOOD_ENOUGH * left[0]) if left[0] > noise[0] else (len(left), 0.0)
    for start in range(0, len(left), W):
        size = load_part(left, start)
        if any_lane(where(size > load_part(noise, start), size, 0.0) > bar):
            for j in range(start, min(start + W, len(left))):
                if left[j] > max(bar, noise[j]):
                    best, bar = j, left[j]
    return best


@inline
def _swap(a: Array, k: int, p: int) -> None:
    """Exchange the indices k < p of a symmetric matrix held in its upper triangle."""
    a[k, k], a[p, p] = a[p, p], a[k, k]
    for i in range(k):
        a[i, k], a[i, p] = a[i, p], a[i, k]
    for i in range(k + 1, p):
        a[k, i], a[i, p] = a[i, p], a[k, i]
    for j in range(p + 1, len(a)):
        a[k, j], a[p, j] = a[p, j], a[k, j]


@inline
def _eliminate(a: Array, top: int, k: int, left: Array) -> None:
    """Finish row k of R. The rows above `top` have been subtracted from it already."""
    row, rest, pivot = a[k, k + 1 :], left[k + 1 :], math.sqrt(left[k])
    subtract_rows(row, a[top:k, k], a[top:k, k + 1 :])
    scale(row, 1 / pivot, row)
    for j in range(0, len(row), W):
        r = load_part(row, j)
        store_part(rest, j, fma(-r, r, load_part(rest, j)))
    fill(a[k, :k], 0.0)
    a[k, k] = pivot
