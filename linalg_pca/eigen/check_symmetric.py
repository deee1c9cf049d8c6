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
from linalg_pca.products.vectors import ceil_div, copy
from linalg_pca.runtime.access import entry, load_part, on_stack, prefetch
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, fma, largest, maximum, total, where, zeros

#: In place of a limit of asymmetry, this leaves the upper triangle unread.
LOWER_ONLY = 1.0
# A large matrix is read in square tiles of this order, so that a tile's mirror is read by rows too.
_TILE = 64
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
    sizes[task] = 0.0
    asymmetries[task] = 0.0
    for left in range(0, top + 1, _TILE):
        size = asymmetry = math.nan
        if left < top:
            size, asymmetry = _screen_tile(a, top, bottom, left, limit)
        if math.isnan(asymmetry):  # The tile is on the diagonal, or needs a closer look.
            size, asymmetry = screen_block(a, (top, bottom), (left, left + _TILE), limit)
        sizes[task] = max(sizes[task], size)
        asymmetries[task] = np.maximum(asymmetries[task], asymmetry)


@inline
def _screen_tile(a: Array, top: int, bottom: int, left: int, limit: float) -> tuple[float, float]:
    """Screen a tile below the diagonal in vectors, with each gap compared to |a_ij| alone."""
    reads_mirror = limit != LOWER_ONLY
    tile = on_stack(_TILE, _TILE)
    mirror_tile = on_stack(_TILE, _TILE)
    copy(tile, a[top:bottom, left : left + _TILE])
    if reads_mirror:
        copy(mirror_tile, a[left : left + _TILE, top:bottom].T)

    size = asymmetry = nan_if_needs_check = zeros(W)
    for i in range(bottom - top):
        for j in range(0, _TILE, W):
            # The next tile, and its mirror.
            prefetch(a, (top + i, left + _TILE + j))
            prefetch(a, (left + _TILE + i, top + j))
            x = load_part(tile, (i, j))
            mirror = load_part(mirror_tile, (i, j)) if reads_mirror else x
            gap = abs(x - mirror)
            size = maximum(abs(x), size)
            asymmetry = maximum(gap, asymmetry)
            # Adding 0·x makes the gap NaN for an infinite x, which would otherwise pass.
            is_clear = fma(0.0, x, gap) <= limit * abs(x)
            nan_if_needs_check = where(is_clear, nan_if_needs_check, math.nan)
    return largest(size), largest(asymmetry) + total(nan_if_needs_check)
