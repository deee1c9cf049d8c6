"""The scatter of a dense table about its origin, in one pass and with no copy of it.

That is ZᵀZ during the first pass, while the transform's remainder is 0 and its scale is 1.

A narrow table is shared among the threads by rows, and each part has a scatter of its own. For a
wide one those would take too much memory, so the threads share each product instead.
"""

from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.dense import ADD, UPPER, multiply
from linalg_pca.runtime.access import as_matrix, padded
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.scratch import scratch
from linalg_pca.runtime.singles import as_type_of
from linalg_pca.tables.passes.tiles import (
    LINE,
    NEXT_BELOW,
    READ_WORK,
    TILE_HEIGHT,
    TILE_NUMBERS,
    TILE_WIDTH,
    read_block,
    read_tile_as,
    stride_in_type,
    tile_stride,
)
from linalg_pca.tables.passes.transform import MAX_ABS, N_STATS

# Sums are taken by tiles, then parts, then slabs, so that rounding hardly grows with the rows.
_SLAB_ROWS = 2**20
# A part needs about this many rows to repay clearing and adding up its own scatter.
_PART_ROWS = 1024
# The number of parts follows the shape and never the threads, so that the bits do too. It is
# halved above `_MANY_PARTS_WIDTH` columns, where the scatters grow large.
_MOST_PARTS = 32
_MANY_PARTS_WIDTH = 128
# A tile of twice the usual height halves the updates of the scatter. Between these widths the
# usual height is kept, with which a tile is small enough for the level-1 cache.
_TALL_TILE_NUMBERS = 2 * TILE_NUMBERS
_SHORT_TILE_ABOVE = 16
_SHORT_TILE_UP_TO = 32
# A wide table is read this many rows at a time. More would save updates, but take more memory.
_WIDE_BLOCK_ROWS = 512
# Reading a narrower table takes longer than multiplying it. Less work takes only milliseconds.
_LEAST_FLOAT32_WIDTH = 48
_LEAST_FLOAT32_WORK = 2**28

_FLOAT64 = np.empty((0, 0))


def gains_from_float32(n: int, d: int) -> bool:
    return d >= _LEAST_FLOAT32_WIDTH and n >= _PART_ROWS and n * d * d >= _LEAST_FLOAT32_WORK


def upper_scatter(
    x: Array, transform: Array, sqrt_weights: Array, dtype: Any = np.float64
) -> tuple[Array, Array]:
    """Return the column statistics of Z, and the upper triangle of ZᵀZ.

    Z is multiplied in `dtype`. The statistics are taken before it is rounded to that.
    """
    n, d = x.shape
    if d > TILE_WIDTH:
        return _by_blocks(x, transform, sqrt_weights, dtype)
    if n < _PART_ROWS:
        return _in_one_part(x, transform, sqrt_weights)
    return _in_parts(x, transform, sqrt_weights, dtype)


def _by_blocks(x: Array, transform: Array, sqrt_weights: Array, dtype: Any) -> tuple[Array, Array]:
    n, d = x.shape
    stats = np.zeros((N_STATS, d))
    scatter = np.zeros((d, d))
    workspace = padded(min(n, _WIDE_BLOCK_ROWS), d, dtype=dtype)
    for top in range(0, n, len(workspace)):
        z = workspace[: n - top]
        read_block(z, x[top : top + len(z)], transform, sqrt_weights[top:], stats)
        multiply(scatter, z[:, :d].T, z, 1.0, ADD | UPPER)
    return stats, scatter


def _in_one_part(x: Array, transform: Array, sqrt_weights: Array) -> tuple[Array, Array]:
    d = x.shape[1]
    stats = np.zeros((1, N_STATS, d))
    scatters = np.zeros((1, d, d))
    _add_parts(scatters, stats, x, transform, sqrt_weights, _FLOAT64)
    return stats[0], scatters[0]


def _in_parts(x: Array, transform: Array, sqrt_weights: Array, dtype: Any) -> tuple[Array, Array]:
    n, d = x.shape
    most_parts = _MOST_PARTS if d <= _MANY_PARTS_WIDTH else _MOST_PARTS // 2
    parts = min(1 + n // _PART_ROWS, most_parts)
    slab_tops = range(0, n, _SLAB_ROWS)
    # Spare room after each part keeps the threads off each other's cache lines.
    part_stats = np.zeros((len(slab_tops), parts, N_STATS, d + LINE))[..., :d]
    part_scatters = padded(parts, d + 1, d)[:, :d, :d]

    kind = np.empty((0, 0), dtype)
    scatter = np.zeros((d, d))
    with np.errstate(all="ignore"):  # The caller looks for overflow in the statistics.
        for slab, top in enumerate(slab_tops):
            part_scatters[:] = 0
            rows = x[top : top + _SLAB_ROWS]
            _add_parts(part_scatters, part_stats[slab], rows, transform, sqrt_weights[top:], kind)
            scatter += part_scatters.sum(axis=0)
        stats = part_stats.sum(axis=1).sum(axis=0)
    stats[MAX_ABS] = part_stats[:, :, MAX_ABS].max(axis=(0, 1))
    return stats, scatter


@kernel
def _add_parts(
    scatters: Array, stats: Array, x: Array, transform: Array, sqrt_weights: Array, kind: Array
) -> None:
    """Cut the rows into equal parts, and add each to its own scatter and statistics.

    `kind` is an empty array of the type to multiply in.
    """
    work = x.size * (x.shape[1] // 2 + READ_WORK)
    parallel_for(
        _add_part, (scatters, stats, x, transform, sqrt_weights, kind), len(scatters), work
    )


@step
def _add_part(
    part: int,
    scatters: Array,
    stats: Array,
    x: Array,
    transform: Array,
    sqrt_weights: Array,
    kind: Array,
) -> None:
    n, d = x.shape
    height = TILE_HEIGHT if _SHORT_TILE_ABOVE < d <= _SHORT_TILE_UP_TO else 2 * TILE_HEIGHT
    exact = as_matrix(scratch(1, _TALL_TILE_NUMBERS)[0], height, tile_stride(d))
    memory = scratch(1, _TALL_TILE_NUMBERS)[0]
    buffer = as_type_of(as_matrix(memory, height, stride_in_type(d, kind)), kind)
    start = n * part // len(scatters)
    stop = n * (part + 1) // len(scatters)
    for top in range(start, stop, height):
        tile = x[top : min(top + height, stop)]
        z = buffer[: len(tile)]
        read_tile_as(z, exact, tile, transform, sqrt_weights[top:], stats[part], NEXT_BELOW)
        multiply(scatters[part], z[:, :d].T, z, 1.0, ADD | UPPER)
