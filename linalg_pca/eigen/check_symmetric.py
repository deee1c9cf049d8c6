"""The screen: a quick test that a matrix is finite and symmetric, made in one reading.

The rule for what counts as symmetric is in `core.symmetry`. The screen is stricter, and refuses
nothing. A matrix passes if all its entries are finite, and each has

    |a_ij − a_ji| ≤ limit·max(|a_ij|, √|a_ii·a_jj|).

Any other needs the full check of `core.matrices.require_symmetric`, which the caller makes.

Each screen returns the largest |a_ij| in the lower triangle, and the asymmetry: the largest
|a_ij − a_ji|. An asymmetry of NaN means that the matrix needs the full check.
"""

import math
from typing import Any

import numpy as np

from linalg_pca.core.matrices import quietly_as
from linalg_pca.core.results import Array
from linalg_pca.core.symmetry import asymmetry_limit
from linalg_pca.products.vectors import ceil_div
from linalg_pca.runtime.access import entry, load, on_stack, prefetch, transpose_tile
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, fma, largest, maximum, total, where, zeros

#: In place of a limit of asymmetry, this leaves the upper triangle unread.
LOWER_ONLY = 1.0
# A large matrix is read in square tiles of this order, so that a tile's mirror is read by rows too.
_TILE = 64
# Entries are prefetched this many columns ahead, and their mirrors as many rows.
_PREFETCH_DISTANCE = 16
# The work of screening one entry, in the units of `parallel_for`.
_ENTRY_WORK = 20

#: The start and stop of a range of indices.
Span = tuple[int, int]


def screen_input(a: Array, triangle: str | None, dtype: Any) -> tuple[Array, float]:
    """Return A in this type, with the chosen triangle below, and the limit of its asymmetry."""
    floats = quietly_as(a, dtype)  # What overflows then fails the screen.
    if triangle is None:
        return floats, asymmetry_limit(a.dtype)
    return (floats.mT.conj() if triangle == "U" else floats), LOWER_ONLY


def screen_matrix(a: Array, limit: float) -> tuple[float, float]:
    """Screen the whole of a float matrix, in bands of rows that the threads share."""
    return screen_bands(a, limit, np.empty((2, len(a))))


@inline
def screen_block(a: Array, rows: Span, columns: Span, limit: float) -> tuple[float, float]:
    """Screen the part of the lower triangle in these rows and columns, an entry at a time."""
    size = asymmetry = nan_if_needs_check = 0.0
    for j in range(columns[0], columns[1]):
        for i in range(max(j, rows[0]), rows[1]):
            x = np.float64(entry(a, (i, j)))
            mirror = x if limit == LOWER_ONLY else entry(a, (j, i))
            gap = abs(x - mirror)
            size = max(size, abs(x))
            asymmetry = max(asymmetry, gap)
            nan_if_needs_check += 0 * gap  # Finds an entry that is not finite, without a branch.
            if gap > limit * abs(x):
                own_scale = math.sqrt(abs(entry(a, (i, i)))) * math.sqrt(abs(entry(a, (j, j))))
                if gap > limit * own_scale:
                    nan_if_needs_check = math.nan
    return size, asymmetry + nan_if_needs_check


@kernel
def screen_bands(a: Array, limit: float, per_band: Array) -> tuple[float, float]:
    """`screen_matrix` for kernels. `per_band` is a workspace of two rows, as long as A's."""
    sizes, asymmetries = per_band[0, : ceil_div(len(a), _TILE)], per_band[1]
    parallel_for(_screen_band, (a, limit, sizes, asymmetries), len(sizes), _ENTRY_WORK * a.size)
    size = asymmetry = 0.0
    for band in range(len(sizes)):
        size = max(size, sizes[band])
        asymmetry = np.maximum(asymmetry, asymmetries[band])  # Unlike `max`, it keeps a NaN.
    return size, asymmetry


@step
def _screen_band(task: int, a: Array, limit: float, sizes: Array, asymmetries: Array) -> None:
    """Screen one band of the lower triangle. The longest bands come first."""
    top = (len(sizes) - 1 - task) * _TILE
    bottom = min(top + _TILE, len(a))
    # Vectors need contiguous rows or columns, and take W rows at a time.
    vectors_end = bottom // W * W if a.itemsize in a.strides else top
    size, asymmetry = screen_block(a, (vectors_end, bottom), (0, bottom), limit)
    rows = (top, vectors_end)
    for left in range(0, top + 1, _TILE):
        tile_size = tile_asymmetry = math.nan
        if left < top:
            tile_size, tile_asymmetry = _screen_tile(a, rows, left, limit)
        if math.isnan(tile_asymmetry):  # The tile is on the diagonal, or needs a closer look.
            tile_size, tile_asymmetry = screen_block(a, rows, (left, left + _TILE), limit)
        size = max(size, tile_size)
        asymmetry = np.maximum(asymmetry, tile_asymmetry)
    sizes[task] = size
    asymmetries[task] = asymmetry


@inline
def _screen_tile(a: Array, rows: Span, left: int, limit: float) -> tuple[float, float]:
    """Screen a tile below the diagonal in vectors, with each gap compared to |a_ij| alone.

    It is read in blocks of W x W. The block that lies above the diagonal in memory is transposed.
    """
    is_by_rows = a.strides[1] == a.itemsize
    stored = a if is_by_rows else a.T
    reads_below = limit != LOWER_ONLY or is_by_rows
    reads_above = limit != LOWER_ONLY or not is_by_rows
    transposed = on_stack(W, W)

    size = asymmetry = nan_if_needs_check = zeros(W)
    for j in range(left, left + _TILE, W):
        for i in range(rows[0], rows[1], W):
            if reads_above:
                transpose_tile(transposed, (0, 0), stored, (j, i))
            for row in range(W):
                below = above = zeros(W)
                if reads_below:
                    prefetch(stored, (i + row, j + _PREFETCH_DISTANCE))
                    below = load(stored, (i + row, j))
                if reads_above:
                    prefetch(stored, (j + row + _PREFETCH_DISTANCE, i))
                    above = load(transposed, (row, 0))
                x = below if is_by_rows else above
                gap = zeros(W) if limit == LOWER_ONLY else abs(below - above)
                size = maximum(abs(x), size)
                asymmetry = maximum(gap, asymmetry)
                # Adding 0·x makes the gap NaN for an infinite x, which would otherwise pass.
                is_clear = fma(0.0, x, gap) <= limit * abs(x)
                nan_if_needs_check = where(is_clear, nan_if_needs_check, math.nan)
    return largest(size), largest(asymmetry) + total(nan_if_needs_check)
