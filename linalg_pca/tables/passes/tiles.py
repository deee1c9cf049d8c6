"""Reading a tile of a dense table: a block that is transformed into the cache, and used there.

Every dense pass goes through `read_tile`. It is the one place where cells of any type and strides
become rows of Z. They are transformed in float64, and rounded only if the tile is float32.
"""

from typing import Any

from linalg_pca.core.results import Array
from linalg_pca.products.vectors import ceil_div, copy
from linalg_pca.runtime.access import entry, load, load_part, on_stack, prefetch, store, store_part
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.precision import lanes_for
from linalg_pca.runtime.simd import W, fma, maximum, where, zeros
from linalg_pca.tables.passes.transform import (
    FILL,
    FILL_REMAINDER,
    MAX_ABS,
    ORIGIN,
    PRESCALE,
    REMAINDER,
    SCALE,
    SQUARES,
    SUM,
)

#: float64 numbers in a cache line.
LINE = 8
#: A tile of this shape takes 200 KB, and stays in the level-2 cache while it is multiplied.
TILE_HEIGHT = 96
TILE_WIDTH = 256
#: The scatter of a narrow table takes taller tiles.
TALLEST_TILE = 2 * TILE_HEIGHT
#: The numbers in a tile's buffer. `tile_stride` pads each row by up to a line.
TILE_NUMBERS = TILE_HEIGHT * (TILE_WIDTH + LINE)
#: Reading a cell costs about this many multiply-adds. It only decides when threads are worth it.
READ_WORK = 16
#: A block is written to memory too, which about doubles that.
BLOCK_WORK = 30
#: How many rows below a tile, and how many columns to its right, another starts.
Offset = tuple[int, int]

# Rows of up to this many numbers lie too close together to evict each other from the cache.
_SHORT_ROW = 32
# `read_block` multiplies nothing, so it takes small tiles, which give it more tasks.
_BLOCK_TILE_HEIGHT = 32


@kernel  # Every pass calls it, and as a step it would be compiled into each.
def read_tile(
    z: Array, x: Array, transform: Array, sqrt_weights: Array, stats: Array, next_tile: Offset
) -> None:
    """Transform the tile x into z, whose rows hold whole vectors. Add to `stats` unless empty.

    `transform`, `sqrt_weights` and `stats` start at the tile's first column or row. The tile has
    at most TALLEST_TILE rows. The one at `next_tile` is prefetched meanwhile.
    """
    has_contiguous_rows = x.strides[1] == x.itemsize
    has_fill = len(transform) > FILL
    if has_contiguous_rows and not len(sqrt_weights) and not has_fill:
        # The usual cases get loops of their own, in which the compiler knows what is absent.
        if len(stats):
            _transform(z, x, transform, sqrt_weights[:0], stats, next_tile, True, False)
        else:
            _transform(z, x, transform, sqrt_weights[:0], stats[:0], next_tile, True, False)
        return
    _transform(z, x, transform, sqrt_weights, stats, next_tile, has_contiguous_rows, has_fill)


@inline
def _transform(
    z: Array,
    x: Array,
    transform: Array,
    sqrt_weights: Array,
    stats: Array,
    next_tile: Offset,
    has_contiguous_rows: bool,
    has_fill: bool,
) -> None:
    """Go down W columns at a time, and meanwhile fetch the tile that starts at `next_tile`."""
    next_top, next_left = next_tile
    columns = on_stack(TALLEST_TILE, W)
    for j in range(0, x.shape[1], W):
        if not has_contiguous_rows:
            copy(columns, x[:, j : j + W])  # Vectors are loaded along rows.
        prescale = load_part(transform, (PRESCALE, j))
        origin = load_part(transform, (ORIGIN, j))
        remainder = load_part(transform, (REMAINDER, j))
        scale = load_part(transform, (SCALE, j))
        in_gaps = zeros(W)
        if has_fill:
            in_gaps = fma(load_part(transform, (FILL, j)), prescale, -origin) - remainder
            in_gaps += load_part(transform, (FILL_REMAINDER, j)) * prescale
        sums = squares = max_abs = zeros(W)
        for i in range(len(x)):
            sqrt_weight = entry(sqrt_weights, i) if len(sqrt_weights) else 1.0
            cells = load_part(x, (i, j)) if has_contiguous_rows else load(columns, (i, 0))
            # Where each column has cache lines of its own, the W columns are fetched in turn.
            lane = 0 if has_contiguous_rows else i % W
            prefetch(x, (next_top + i, next_left + j + lane))

            centred = fma(cells, prescale, -origin) - remainder
            if has_fill:
                centred = where(cells == cells, centred, in_gaps)  # Only NaN differs from itself.
            value = centred * (scale * sqrt_weight)
            store(z, (i, j), value)
            sums = sums + value * sqrt_weight
            squares = squares + value * value
            max_abs = maximum(abs(value), max_abs)
        if len(stats):
            add_stats(stats, j, sums, squares, max_abs)


@inline
def add_stats(stats: Array, j: int, sums: Any, squares: Any, max_abs: Any) -> None:
    """Add the statistics of some more rows to those of the W columns from j."""
    store_part(stats, (SUM, j), load_part(stats, (SUM, j)) + sums)
    store_part(stats, (SQUARES, j), load_part(stats, (SQUARES, j)) + squares)
    store_part(stats, (MAX_ABS, j), maximum(load_part(stats, (MAX_ABS, j)), max_abs))


@inline
def below(tile: Array) -> Offset:
    return len(tile), 0


@inline
def next_in_rows(tile: Array, left: int, d: int) -> Offset:
    """Return the tile to the right or, at the end of d columns, the first in the next rows."""
    height, width = tile.shape
    return (0, width) if left + width < d else (height, -left)


@inline
def in_whole_vectors(width: int, kind: Array) -> int:
    """Round a product's width up. Without AVX-512, storing part of a vector is very slow."""
    return ceil_div(width, lanes_for(kind)) * lanes_for(kind)


@inline
def stride_in_type(width: int, kind: Array) -> int:
    """Return `tile_stride` for a tile of `kind`'s type, still counted in float64 numbers."""
    return tile_stride(ceil_div(min(width, TILE_WIDTH) * kind.itemsize, 8))


@inline
def tile_stride(width: int) -> int:
    """Return how far apart to put the rows of a tile, for a table of this width."""
    lines = ceil_div(min(width, TILE_WIDTH), LINE)
    if width > _SHORT_ROW:
        lines |= 1  # An odd number: rows that are a power of two apart would evict each other.
    return lines * LINE


@kernel
def read_block(z: Array, x: Array, transform: Array, sqrt_weights: Array) -> None:
    """Do as `read_tile` does, for a block of any size and without statistics."""
    tasks = ceil_div(len(x), _BLOCK_TILE_HEIGHT) * ceil_div(x.shape[1], TILE_WIDTH)
    parallel_for(_read_tile_of_block, (z, x, transform, sqrt_weights), tasks, BLOCK_WORK * x.size)


@step
def _read_tile_of_block(
    task: int, z: Array, x: Array, transform: Array, sqrt_weights: Array
) -> None:
    down = ceil_div(len(x), _BLOCK_TILE_HEIGHT)
    top = task % down * _BLOCK_TILE_HEIGHT
    left = task // down * TILE_WIDTH
    tile = x[top : top + _BLOCK_TILE_HEIGHT, left : left + TILE_WIDTH]
    no_stats = transform[:0]
    read_tile(z[top:, left:], tile, transform[:, left:], sqrt_weights[top:], no_stats, below(tile))
