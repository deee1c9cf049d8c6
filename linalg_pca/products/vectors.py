"""Operations on rows and copies of matrices, for kernels: our counterpart of the level-1 BLAS.

A row is contiguous, and of any length.
"""

from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import entry, load, load_part, store_part, transpose_tile
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.simd import W, fma, largest, mask_first, maximum, total, where, zeros

# Four vectors at a time hide the delay of each multiply-add.
WIDE = 4 * W
# Knuth's constants for a linear congruential generator modulo 2⁶⁴.
_MULTIPLIER = np.uint64(6364136223846793005)
_INCREMENT = np.uint64(1442695040888963407)


@inline
def ceil_div(x: int, y: int) -> int:
    return (x + y - 1) // y


@step
def dot(x: Array, y: Array) -> float:
    wide_end = len(x) // WIDE * WIDE
    wide_sums = zeros(WIDE)
    for j in range(0, wide_end, WIDE):
        wide_sums = fma(load(x, j, wide_sums), load(y, j, wide_sums), wide_sums)
    tail_sums = zeros(W)
    for j in range(wide_end, len(x), W):
        tail_sums = fma(load_part(x, j), load_part(y, j), tail_sums)
    return total(wide_sums) + total(tail_sums)


@step
def max_abs(x: Array) -> float:
    sizes = zeros(W)
    for j in range(0, len(x), W):
        sizes = maximum(abs(load_part(x, j)), sizes)
    return largest(sizes)


@step
def fill(x: Array, value: float) -> None:
    for j in range(0, len(x), W):
        store_part(x, j, zeros(W) + value)


@inline
def fill_at_random(x: Array, state: Any) -> Any:
    """Draw from −1 to 1, and return the next uint64 state. Kernels cannot use NumPy's generator."""
    for j in range(len(x)):
        state = state * _MULTIPLIER + _INCREMENT
        x[j] = state / 2.0**63 - 1
    return state


@inline
def copy_row(out: Array, x: Array) -> None:
    scale(out, 1.0, x)  # One compiled loop serves both, and the product costs no time.


@step
def scale(out: Array, factor: float, x: Array) -> None:
    """out = factor·x"""
    for j in range(0, len(x), W):
        store_part(out, j, factor * load_part(x, j))


@step
def subtract_rows(y: Array, weights: Array, rows: Array) -> None:
    """y −= Σ weights[i]·rows[i]. The weights may have any stride."""
    for j in range(0, len(y), WIDE):
        combined = zeros(WIDE)
        for i in range(len(weights)):
            combined = fma(entry(weights, i), load_part(rows, (i, j), combined), combined)
        store_part(y, j, load_part(y, j, combined) - combined)


@step
def sort_order(x: Array, order: Array) -> None:
    """Fill `order` with the indices that sort x, ascending. Ties keep their order.

    An entry's rank is the number of entries that belong before it. Counting those takes n² steps,
    but in vectors and without a sort's branches.
    """
    for i in range(len(x)):
        value = entry(x, i)
        counts = zeros(W)
        for j in range(0, len(x), W):
            others = load_part(x, j)
            is_smaller = (others < value) & mask_first(len(x) - j)
            is_earlier_tie = (others == value) & mask_first(i - j)
            counts += where(is_smaller | is_earlier_tie, 1.0, zeros(W))
        rank = int(total(counts))
        order[rank] = i


@step
def rotate(x: Array, y: Array, c: float, s: float) -> None:
    """x, y = c·x − s·y, s·x + c·y"""
    # Rutishauser's form, as a correction, keeps the lengths even where c rounds to 1.
    tau = s / (1 + c)
    for j in range(0, len(x), W):
        u = load_part(x, j)
        v = load_part(y, j)
        store_part(x, j, fma(-s, fma(tau, u, v), u))  # u − s(v + τu)
        store_part(y, j, fma(s, fma(-tau, v, u), v))  # v + s(u − τv)


@kernel  # Many kernels call it, and as a step it would be compiled into each.
def copy(out: Array, a: Array) -> None:
    """Copy a matrix of any strides and real type into one with contiguous rows.

    Columns of `out` beyond those of A may be overwritten, up to a whole vector.
    """
    m, n = a.shape
    if a.strides[1] == a.itemsize:
        for i in range(m):
            for j in range(0, n, W):
                store_part(out, (i, j), load_part(a, (i, j)))
        return
    # Contiguous columns are transposed in registers, W x W at a time. The rest goes entry by entry.
    has_contiguous_columns = a.strides[0] == a.itemsize
    tiled_rows = m // W * W if has_contiguous_columns else 0
    for j in range(0, n, W):
        for i in range(0, tiled_rows, W):
            transpose_tile(out, (i, j), a.T, (j, i))
    for i in range(tiled_rows, m):
        for j in range(n):
            out[i, j] = entry(a, (i, j))


@kernel
def mirror(a: Array) -> None:
    """Copy the upper triangle of a square matrix to the lower one."""
    for start in range(0, len(a), W):  # W columns at a time, so that a cache line is written whole.
        for i in range(start + 1, len(a)):
            for j in range(start, min(start + W, i)):
                a[i, j] = entry(a, (j, i))
