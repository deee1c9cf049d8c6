"""The scatter of a dense table about its origin, in one pass and with no copy of it.

That is ZᵀZ during the first pass, while the transform's remainder is 0 and its scale is 1.

A narrow table is shared among the threads by rows, and each part has a scatter of its own. For a
wide one those would take too much memory, so the threads read a block of rows together, and then
share its product.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.dense import ADD, UPPER, multiply
from linalg_pca.products.gram import STRIP_WIDTH, add_strip_products, empty_strips, parts_for
from linalg_pca.products.sums import MAX_RUN, pairwise_sum, sum_of_parts
from linalg_pca.products.vectors import ceil_div, fill
from linalg_pca.runtime.access import as_matrix, padded
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import even_share, fixed_share, parallel_for
from linalg_pca.runtime.precision import as_type_of
from linalg_pca.runtime.scratch import scratch
from linalg_pca.tables.passes.rounded_scatter import RoundedScatter
from linalg_pca.tables.passes.tiles import (
    BLOCK_WORK,
    READ_WORK,
    TALLEST_TILE,
    TILE_HEIGHT,
    TILE_NUMBERS,
    TILE_WIDTH,
    below,
    in_whole_vectors,
    next_in_rows,
    read_tile,
    stride_in_type,
)
from linalg_pca.tables.passes.transform import (
    N_STATS,
    NO_WEIGHTS,
    identity_transform,
    merged_stats,
    stats_for_parts,
)

# Sums are taken by tiles, then parts, then slabs. At this many rows, each has only a short run.
_SLAB_ROWS = 2**20
# A rounded scatter's statistics are added up a block at a time, so this many rows make a short run.
_ROUNDED_SLAB_ROWS = 2**18
# A part needs about this many rows to repay clearing and adding up its own scatter.
_PART_ROWS = 1024
# Beyond this many, parts come in multiples of it, which the usual numbers of cores divide.
_FEW_PARTS = 16
_MAX_PARTS = 128
# Each part then needs this many more rows for each column, so that the scatters take little memory.
_PART_ROWS_PER_COLUMN = 16
# A tile of twice the usual height halves the updates of the scatter. Between these widths the
# usual height is kept, with which a tile is small enough for the level-1 cache.
_TALL_TILE_NUMBERS = 2 * TILE_NUMBERS
_SHORT_TILE_ABOVE = 16
_SHORT_TILE_UP_TO = 32
# A wide table is read this many rows at a time for each part. More would leave the cache.
_WIDE_BLOCK_ROWS = 512
# A product of strips adds this many rows to the scatter at a time, or more.
_STRIP_PRODUCT_ROWS = 128
# A task reads this many of a block's rows, in this many strips, into statistics of their own.
_READ_ROWS = 32
_READ_STRIPS = 4
# Low precision gains nothing on a narrower table, where reading takes longer than multiplying, or
# on fewer multiply-adds, which take only milliseconds.
_MIN_LOW_PRECISION_WIDTH = 48
_MIN_LOW_PRECISION_WORK = 2**28

_FLOAT64 = np.empty((0, 0))


def gains_from_low_precision(n: int, d: int) -> bool:
    return (
        d >= _MIN_LOW_PRECISION_WIDTH and n >= _PART_ROWS and n * d * d >= _MIN_LOW_PRECISION_WORK
    )


def upper_scatter(
    x: Array, transform: Array, sqrt_weights: Array, dtype: Any = np.float64
) -> tuple[Array, Array]:
    """Return the column statistics of Z, and the upper triangle of ZᵀZ.

    Z is multiplied in `dtype`. The statistics are taken before it is rounded to that.
    """
    n, d = x.shape
    if d > TILE_WIDTH or dtype is np.int16:
        method = _by_blocks
        slab_rows = _rows_in_slab_of_blocks(n, d, dtype)
    elif n >= _PART_ROWS:
        method = _in_parts
        slab_rows = _SLAB_ROWS
    else:
        return _in_one_part(x, transform, sqrt_weights)

    def of_slab(rows: slice) -> tuple[Array, Array]:
        return method(x[rows], transform, sqrt_weights[rows], dtype)

    return pairwise_sum(of_slab, n, slab_rows, _merged)


def _merged(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    """Return the statistics and the scatter of two slabs together."""
    stats, scatter = first
    other_stats, other_scatter = second
    scatter += other_scatter
    return merged_stats(np.array([stats, other_stats])), scatter


def scatter_of_blocks(
    blocks_of: Callable[[slice], Iterable[Array]], n: int, height: int, d: int, dtype: Any
) -> Array:
    """Return the upper triangle of XᵀX for an n x d X, whose rows come in blocks of this height."""
    transform = identity_transform(d).packed

    def of_slab(rows: slice) -> Array:
        scatter = _running_scatter(height, d, dtype)
        for block in blocks_of(rows):
            scatter.add(block, transform, NO_WEIGHTS)
        return scatter.sums()[1]

    return pairwise_sum(of_slab, n, _rows_in_slab_of_blocks(height, d, dtype))


def _by_blocks(x: Array, transform: Array, sqrt_weights: Array, dtype: Any) -> tuple[Array, Array]:
    scatter = _running_scatter(len(x), x.shape[1], dtype)
    scatter.add(x, transform, sqrt_weights)
    return scatter.sums()


def _running_scatter(n: int, d: int, dtype: Any) -> "RoundedScatter | _FloatScatter":
    return RoundedScatter(n, d) if dtype is np.int16 else _FloatScatter(n, d, dtype)


def _rows_in_slab_of_blocks(n: int, d: int, dtype: Any) -> int:
    if dtype is np.int16:  # Only the statistics need short runs: the products have few digits.
        return _ROUNDED_SLAB_ROWS
    return _parts_of_blocks(n, d) * MAX_RUN * _STRIP_PRODUCT_ROWS


def _parts_of_blocks(n: int, d: int) -> int:
    return min(parts_for(d), math.ceil(n / _WIDE_BLOCK_ROWS))


class _FloatScatter:
    """A running sum of ZᵀZ, as `RoundedScatter` is, but in float32 or float64."""

    def __init__(self, n: int, d: int, dtype: Any) -> None:
        parts = _parts_of_blocks(n, d)
        block_rows = min(n, parts * _WIDE_BLOCK_ROWS)
        self._scatters = np.zeros((parts, d, d))
        self._stats = stats_for_parts(math.ceil(block_rows / _READ_ROWS), d)
        self._strips = empty_strips(block_rows, d, dtype)

    def add(self, x: Array, transform: Array, sqrt_weights: Array) -> None:
        _add_blocks(self._scatters, self._stats, self._strips, x, transform, sqrt_weights)

    def sums(self) -> tuple[Array, Array]:
        return merged_stats(self._stats), sum_of_parts(self._scatters)


@kernel
def _add_blocks(
    scatters: Array, stats: Array, strips: Array, x: Array, transform: Array, sqrt_weights: Array
) -> None:
    """Read as many rows as the strips hold, multiply them, and go on to the next."""
    block_rows = strips.shape[1]
    for top in range(0, len(x), block_rows):
        block = x[top : top + block_rows]
        arguments = (strips, stats, block, transform, sqrt_weights[top:])
        tasks = ceil_div(len(block), _READ_ROWS) * ceil_div(len(strips), _READ_STRIPS)
        parallel_for(_read_rows, arguments, tasks, BLOCK_WORK * block.size)
        add_strip_products(scatters, strips[:, : len(block)])


@step
def _read_rows(
    task: int, strips: Array, stats: Array, x: Array, transform: Array, sqrt_weights: Array
) -> None:
    across = ceil_div(len(strips), _READ_STRIPS)
    run = task // across
    top = run * _READ_ROWS
    for strip in fixed_share(task % across, _READ_STRIPS, len(strips)):
        left = strip * STRIP_WIDTH
        tile = x[top : top + _READ_ROWS, left : left + STRIP_WIDTH]
        z = strips[strip, top:]
        own_stats = stats[run, :, left:]
        following = next_in_rows(tile, left, x.shape[1])
        read_tile(z, tile, transform[:, left:], sqrt_weights[top:], own_stats, following)


def _in_one_part(x: Array, transform: Array, sqrt_weights: Array) -> tuple[Array, Array]:
    d = x.shape[1]
    stats = np.zeros((1, N_STATS, d))
    scatters = np.empty((1, d, d))
    _add_parts(scatters, stats, x, transform, sqrt_weights, _FLOAT64)
    return stats[0], scatters[0]


def _in_parts(x: Array, transform: Array, sqrt_weights: Array, dtype: Any) -> tuple[Array, Array]:
    n, d = x.shape
    parts = _number_of_parts(n, d)
    scatters = padded(parts, d, d)
    stats = stats_for_parts(parts, d)
    _add_parts(scatters, stats, x, transform, sqrt_weights, np.empty((0, 0), dtype))
    return merged_stats(stats), np.ascontiguousarray(sum_of_parts(scatters[..., :d]))


def _number_of_parts(n: int, d: int) -> int:
    affordable = min(n // (_PART_ROWS + _PART_ROWS_PER_COLUMN * d), _MAX_PARTS)
    if affordable > _FEW_PARTS:
        return affordable // _FEW_PARTS * _FEW_PARTS
    return min(1 + n // _PART_ROWS, _FEW_PARTS)


@kernel
def _add_parts(
    scatters: Array, stats: Array, x: Array, transform: Array, sqrt_weights: Array, kind: Array
) -> None:
    """Cut the rows into equal parts, set the scatter of each, and add to its statistics.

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
    height = TILE_HEIGHT if _SHORT_TILE_ABOVE < d <= _SHORT_TILE_UP_TO else TALLEST_TILE
    memory = scratch(1, _TALL_TILE_NUMBERS)[0]
    buffer = as_type_of(as_matrix(memory, height, stride_in_type(d, kind)), kind)
    rows = even_share(part, len(scatters), n)
    scatter = scatters[part, :, : in_whole_vectors(d, kind)]
    for i in range(d):
        fill(scatter[i], 0.0)
    for top in range(rows.start, rows.stop, height):
        tile = x[top : min(top + height, rows.stop)]
        z = buffer[: len(tile)]
        read_tile(z, tile, transform, sqrt_weights[top:], stats[part], below(tile))
        multiply(scatter, z[:, :d].T, z, 1.0, ADD | UPPER)
