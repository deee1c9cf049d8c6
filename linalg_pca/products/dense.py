"""The matrix product that every dense step is built on.

It stands here, rather than a call to BLAS, so that it runs on our threads, skips the zeros of a
triangular factor, and stays quick on thin blocks.
"""

from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.vectors import ceil_div, copy
from linalg_pca.runtime.access import entry, load, load_part, on_stack, store_part
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import follow_thread_limit, parallel_for
from linalg_pca.runtime.simd import W, fma, zeros

# Flags for `multiply`. With UPPER, only the upper triangle of C is wanted, and its diagonal blocks
# of W x W come out whole. B_UPPER and B_LOWER say that B is triangular, with its zeros stored.
ADD, UPPER, B_UPPER, B_LOWER = 1, 2, 4, 8

# A tile of C fills the registers, and a block of B, in panels one tile wide, the level-2 cache.
TILE_ROWS, PANEL = 6, 32 if W == 8 else 8
_DEPTH, _BLOCK, _SHORT = 256, 256, 136
_PACKED_ROWS = _DEPTH * _BLOCK // PANEL
_W2, _W3 = 2 * W, 3 * W


def product(a: Array, b: Array) -> Array:
    """Return a @ b, for float64 matrices of any strides."""
    c = np.empty((len(a), b.shape[1]))
    follow_thread_limit(a.size + b.size)
    multiply(c, a, b, 1.0, 0)
    return c


def squared_lengths(rows: Array) -> Array:
    """Return each row's product with itself, without a temporary and without waking the BLAS."""
    return np.einsum("ij,ij->i", rows, rows)


@kernel
def multiply(c: Array, a: Array, b: Array, alpha: float, flags: int) -> None:
    """C = alpha·A·B, or with ADD, C += alpha·A·B. The rows of C are contiguous."""
    (m, n), depth = c.shape, len(b)
    if m == 0 or n == 0:
        return
    work = max(m, 16) * max(n, 16) * depth
    # A tall task repays the packing of its block of B, but there must be tasks to go round.
    across = ceil_div(n, _BLOCK)
    width = ceil_div(n, across * PANEL) * PANEL
    down = max(ceil_div(m, 1536), min(ceil_div(m, 96), ceil_div(8, across)))
    down = 1 if work < 2**19 else down + (down * across & 1)
    height = ceil_div(m, down * TILE_ROWS) * TILE_ROWS
    count = ceil_div(m, height) * ceil_div(n, width)
    parallel_for(_block, (c, a, b, alpha, flags, height, width), count, work)


@step
def _block(
    task: int, c: Array, a: Array, b: Array, alpha: float, flags: int, height: int, width: int
) -> None:
    (m, n), down = c.shape, ceil_div(len(c), height)
    # The last columns come first: of an upper triangle they are the most work.
    top, left = task % down * height, (ceil_div(n, width) - 1 - task // down) * width
    right = min(left + width, n)
    bottom = min(top + height, m, ceil_div(right, W) * W if flags & UPPER else m)
    if top >= bottom:
        return
    first = left if flags & B_LOWER else 0
    last = min(right, len(b)) if flags & B_UPPER else len(b)
    packed = on_stack(_PACKED_ROWS, PANEL)
    # Packing does not pay for a few rows of A, or for a B whose rows are short already.
    is_short = n <= PANEL or b.size < 4500 or 0 < b.strides[0] <= 8 * _SHORT
    in_place = b.strides[1] == 8 and (bottom - top <= 2 * TILE_ROWS or is_short)
    for k in range(first, max(last, first + 1), _DEPTH):
        depth = min(_DEPTH, last - k)
        if not in_place:
            for j in range(left, right, PANEL):
                copy(packed[(j - left) // PANEL * depth :], b[k : k + depth, j : j + PANEL])
        add = flags & ADD != 0 or k > first
        for i in range(top, bottom, TILE_ROWS):
            start = max(left, i // W * W) if flags & UPPER else left
            for j in range(start // PANEL * PANEL, right, PANEL):
                column, end = max(j, start), min(j + PANEL, right)
                low = min(max(j - k, 0), depth) if flags & B_LOWER else 0
                high = max(min(end - k, depth), 0) if flags & B_UPPER else depth
                row, shift = (k, column) if in_place else ((j - left) // PANEL * depth, column - j)
                panel = (b if in_place else packed)[row + low : row + high, shift:]
                strip = a[i : i + TILE_ROWS, k + low :]
                tile(c[i : min(i + TILE_ROWS, bottom), column:end], strip, panel, alpha, add)


@inline
def tile(c: Array, a: Array, b: Array, alpha: float, add: bool) -> None:
    """Multiply into at most TILE_ROWS x PANEL of C, with no more vectors than that takes."""
    width = c.shape[1]
    if width <= W:
        _tile(zeros(W), c, a, b, alpha, add)
    elif width <= _W2 or PANEL == _W2:
        _tile(zeros(_W2), c, a, b, alpha, add)
    elif width <= _W3:
        _tile(zeros(_W3), c, a, b, alpha, add)
    else:
        _tile(zeros(PANEL), c, a, b, alpha, add)


@inline
def _tile(zero: Any, c: Array, a: Array, b: Array, alpha: float, add: bool) -> None:
    c0 = c1 = c2 = c3 = c4 = c5 = zero
    last = len(c) - 1  # A short tile repeats its last row.
    i1, i2, i3, i4, i5 = min(1, last), min(2, last), min(3, last), min(4, last), min(5, last)
    whole = b.shape[1] >= ceil_div(c.shape[1], W) * W
    for k in range(len(b)):
        row = load(b, (k, 0), zero) if whole else load_part(b, (k, 0), zero)
        c0 = fma(entry(a, (0, k)), row, c0)
        c1 = fma(entry(a, (i1, k)), row, c1)
        c2 = fma(entry(a, (i2, k)), row, c2)
        c3 = fma(entry(a, (i3, k)), row, c3)
        c4 = fma(entry(a, (i4, k)), row, c4)
        c5 = fma(entry(a, (i5, k)), row, c5)
    for i in range(len(c)):
        store_part(c, (i, 0), fma(alpha, c0, load_part(c, (i, 0), zero) if add else zero))
        c0, c1, c2, c3, c4 = c1, c2, c3, c4, c5
