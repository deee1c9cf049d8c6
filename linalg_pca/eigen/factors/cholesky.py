"""Cholesky's factorisation with threshold pivoting on the diagonal: PAPᵀ = RᵀR.

Each pivot is at least a quarter of the largest that is left. So the rows of R tend to fall in
size, but are not strictly sorted.

Rows are found a panel at a time. Within a panel, only the pivot's row and the diagonal are brought
up to date. The rest of the matrix then takes the whole panel in one product.
"""

import math

from linalg_pca.core.results import EPS, Array
from linalg_pca.products.dense import ADD, UPPER, multiply
from linalg_pca.products.vectors import fill, scale, subtract_rows
from linalg_pca.runtime.access import load_part, store_part
from linalg_pca.runtime.jit import inline, kernel
from linalg_pca.runtime.simd import W, any_lane, fma, where

# A taller panel makes the product more efficient, and each row within the panel dearer.
PANEL = 32
# The next diagonal entry is the pivot unless another is this many times larger. Swaps are slow,
# and well-scaled matrices then need none.
_WORTH_A_SWAP = 4.0
# What remains of a_jj after up to n subtractions errs by about this many times √n·ε·a_jj.
_NOISE_ROUNDINGS = 2


@kernel
def factor_in_place(
    a: Array, pivots: Array, diagonal: Array, noise: Array, panel: int, in_twos: bool
) -> int:
    """Overwrite the upper triangle of A with R, fill in `pivots`, and return the rank.

    It stops when no diagonal entry exceeds its own rounding error. The Schur complement,
    which is what it could not factor, is left in the upper triangle of a[rank:, rank:].

    `diagonal` follows the Schur complement's, and `noise` holds its rounding errors.
    With `in_twos`, the indices 2j and 2j + 1 stay together, as the parts of a complex index must.
    """
    n = len(a)
    for j in range(n):
        pivots[j] = j
        diagonal[j] = a[j, j]
        noise[j] = _NOISE_ROUNDINGS * math.sqrt(n) * EPS * abs(a[j, j])

    k = p = 0
    for top in range(0, n, panel):
        while k < min(top + panel, n):
            if in_twos and k % 2 == 1:
                p += 1  # The partner of the last pivot.
            else:
                p = k + _choose_pivot(diagonal[k:], noise[k:])
                p -= p % 2 if in_twos else 0
            if p == n:
                break
            if p > k:
                swap_indices(a, pivots, k, p)
                diagonal[k], diagonal[p] = diagonal[p], diagonal[k]
                noise[k], noise[p] = noise[p], noise[k]
            _eliminate(a, top, k, diagonal)
            k += 1
        new_rows = a[top:k, k:]
        multiply(a[k:, k:], new_rows.T, new_rows, -1.0, ADD | UPPER)
        if k < top + panel:  # The pivots ran out, or the matrix did.
            break
    return k


@inline
def _choose_pivot(diagonal: Array, noise: Array) -> int:
    """Return the index of a large diagonal entry, or len(diagonal) if all are noise."""
    best = len(diagonal)
    to_beat = 0.0
    if diagonal[0] > noise[0]:
        best = 0
        to_beat = _WORTH_A_SWAP * diagonal[0]
    for start in range(0, len(diagonal), W):
        entries = load_part(diagonal, start)
        candidates = where(entries > load_part(noise, start), entries, 0.0)
        if any_lane(candidates > to_beat):
            for j in range(start, min(start + W, len(diagonal))):
                if diagonal[j] > max(to_beat, noise[j]):
                    best = j
                    to_beat = diagonal[j]
    return best


@inline
def swap_indices(a: Array, pivots: Array, k: int, p: int) -> None:
    """Exchange the indices k ≤ p of a symmetric matrix held in its upper triangle."""
    pivots[k], pivots[p] = pivots[p], pivots[k]
    a[k, k], a[p, p] = a[p, p], a[k, k]
    for i in range(k):
        a[i, k], a[i, p] = a[i, p], a[i, k]
    for i in range(k + 1, p):
        a[k, i], a[i, p] = a[i, p], a[k, i]
    for j in range(p + 1, len(a)):
        a[k, j], a[p, j] = a[p, j], a[k, j]


@inline
def _eliminate(a: Array, top: int, k: int, diagonal: Array) -> None:
    """Finish row k of R. The rows above `top` have been subtracted from it already."""
    r_kk = math.sqrt(diagonal[k])
    row = a[k, k + 1 :]
    subtract_rows(row, a[top:k, k], a[top:k, k + 1 :])
    scale(row, 1 / r_kk, row)
    fill(a[k, :k], 0.0)
    a[k, k] = r_kk

    later_diagonal = diagonal[k + 1 :]
    for j in range(0, len(row), W):
        r = load_part(row, j)
        store_part(later_diagonal, j, fma(-r, r, load_part(later_diagonal, j)))
