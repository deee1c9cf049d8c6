"""Reading a pack's tables a *tile* of rows at a time, and summing the products of its columns.

Only `open_pack` and `load_tile` see the caller's cells. All that follows is in float64.
"""

import math
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fitting.stack.inputs import Strided, difference, locate, split, strided
from linalg_pca.fitting.stack.pack import (
    BASE,
    BLOCK,
    BLOCK_LANES,
    IS_PENDING,
    SHIFT,
    TOTAL_WEIGHT,
    Options,
    Pack,
    get,
    get_block,
    put,
    row_length,
)
from linalg_pca.products.sums import inlined_two_sum
from linalg_pca.products.vectors import fill
from linalg_pca.runtime.access import as_matrix, entry, load, on_stack, prefetch, store
from linalg_pca.runtime.jit import inline, step
from linalg_pca.runtime.simd import W, fma, mask_lane, where, zeros
from linalg_pca.tables.adapters.integers import LARGE
from linalg_pca.tables.description import MIN_WEIGHT, SHARES_MARGIN

# A matrix of this many entries stays in the level-1 cache. Each tile is summed separately,
# which also keeps each sum short, and its rounding error small.
_TILE_ENTRIES = 512
# Wide tiles get more entries, since on fewer rows than this the loops cost more than their work.
_MIN_HEIGHT = 32
# Up to this many tiles are simply added in turn. More are added with Kahan's compensation.
_MAX_PLAIN_TILES = 16
#: Rounding the products, and adding up the tiles, costs up to this many ε more than one tile's sum.
ROUNDINGS_BEYOND_TILE = 3

_NO_WEIGHTS = strided(np.ones((1, 1)))


class Source(NamedTuple):
    """The caller's tables, and their weights as tables of one column."""

    tables: Strided
    weights: Strided
    n_tables: int
    n_rows: int


def source_of(tables: Array, weights: Array | None) -> Source:
    return Source(
        tables=strided(tables),
        weights=_NO_WEIGHTS if weights is None else strided(weights[..., None]),
        n_tables=math.prod(tables.shape[:-2]),
        n_rows=tables.shape[-2],
    )


class Tile(NamedTuple):
    """Some rows of the W tables of a pack, interleaved."""

    #: x − base, with the row's weight w in column d.
    cells: Array
    #: The same rows as a pass has transformed them, times √w, with √w in column d.
    transformed: Array
    #: The rounding errors of adding the last tile to the scatter. Empty for a short table.
    errors: Array


def tile_height(n_rows: int, d: int) -> int:
    entries_in_row = (d // BLOCK + 1) * BLOCK
    return min(n_rows, max(_TILE_ENTRIES // entries_in_row, _MIN_HEIGHT))


_tile_height = inline(tile_height)


@inline
def lay_out_tile(memory: Array, n_rows: int, d: int) -> Tile:
    """Return a tile at the start of a contiguous vector. Its rows have weights of 1."""
    width = row_length(d)
    height = _tile_height(n_rows, d)
    error_rows = d if n_rows > _MAX_PLAIN_TILES * height else 0
    fill(memory[: 2 * height * width], 1.0)
    rows = as_matrix(memory, 2 * height + error_rows, width)
    return Tile(rows[:height], rows[height : 2 * height], rows[2 * height :])


@step
def open_pack(pack: Pack, source: Source, first: int, options: Options) -> None:
    """Start on the tables from number `first`. Set their total weights, bases and shifts.

    Spare lanes repeat the stack's last table. They are not pending, and nor is a table whose
    weights `pca` might refuse.
    """
    stats = pack.stats
    for lane in range(W):
        number = min(first + lane, source.n_tables - 1)
        heaviest_row = 0
        total_weight = float(source.n_rows)
        is_usable = True
        if options.is_weighted:
            weights = source.weights.candidates[locate(source.weights, number)]
            heaviest_row, total_weight, is_usable = examine_weights(weights, options.ddof)
        stats[TOTAL_WEIGHT, lane] = total_weight
        stats[IS_PENDING, lane] = is_usable and first + lane < source.n_tables

        table = source.tables.candidates[locate(source.tables, number)]
        for j in range(pack.d):
            cell = entry(table, (heaviest_row, j))
            base = _base_for(cell) if options.center else 0.0
            stats[BASE, np.uintp(j * W + lane)] = base
            stats[SHIFT, np.uintp(j * W + lane)] = difference(cell, base)


@inline
def _base_for(cell: float) -> float:
    """Return the nearest float to an integer that float64 might round, and 0 for other cells."""
    if isinstance(cell, (np.int64, np.uint64)):
        rounded = np.float64(cell)
        return rounded if abs(rounded) > LARGE else 0.0
    return 0.0


@inline
def examine_weights(weights: Array, ddof: float) -> tuple[int, float, bool]:
    """Return the heaviest row, the total weight, and whether `pca` would accept the weights."""
    heaviest_row = 0
    heaviest = 0.0
    total = 0.0
    total_error = 0.0
    none_negative = True
    are_counts = True
    for i in range(len(weights)):
        weight = float(entry(weights, (i, 0)))
        total, error = inlined_two_sum(total, weight)
        total_error += error
        none_negative &= weight >= 0
        are_counts &= weight == np.floor(weight)
        if weight > heaviest:
            heaviest_row = i
            heaviest = weight
    total += total_error
    min_total = max(ddof if are_counts else SHARES_MARGIN * ddof, MIN_WEIGHT)
    return heaviest_row, total, none_negative and min_total < total < 1 / MIN_WEIGHT


@step
def load_tile(
    tile: Tile, pack: Pack, source: Source, first: int, top: int, options: Options
) -> None:
    """Read the rows from `top` on, of the tables from number `first`."""
    rows = tile.cells[: source.n_rows - top]
    _gather(rows, source.tables, first, source.n_tables, top, pack.stats[BASE])
    if options.is_weighted:
        no_base = on_stack(1, W)[0]
        store(no_base, 0, zeros(W))
        _gather(rows[:, pack.d * W :], source.weights, first, source.n_tables, top, no_base)
        _apply_weights(tile, pack, len(rows))


@step
def _gather(rows: Array, stack: Strided, first: int, count: int, top: int, bases: Array) -> None:
    """Interleave the rows from `top` of W tables, less a base for each of their columns."""
    places = on_stack(1, W)[0]
    for lane in range(W):
        places[lane] = locate(stack, min(first + lane, count - 1))
    # The processor cannot predict reads that hop between W small tables, so prefetch the next W.
    to_next_pack = W * stack.leading[-1, 1]
    for i in range(len(rows)):
        for lane in range(W):
            prefetch(stack.candidates, (int(places[lane]) + to_next_pack, top + i, 0))
        for j in range(stack.candidates.shape[2]):
            highs = lows = zeros(W)
            for lane in range(W):
                high, low = split(entry(stack.candidates, (int(places[lane]), top + i, j)))
                highs = where(mask_lane(lane), high, highs)
                lows = where(mask_lane(lane), low, lows)
            put(rows, i, j, (highs - load(bases, j * W)) + lows)


@inline
def _apply_weights(tile: Tile, pack: Pack, n_rows: int) -> None:
    """Set √w. Put the shift in place of a row of weight zero, which may hold anything."""
    for i in range(n_rows):
        weight = get(tile.cells, i, pack.d)
        put(tile.transformed, i, pack.d, math.sqrt(weight))
        for j in range(pack.d):
            cell = where(weight > 0.0, get(tile.cells, i, j), get(pack.stats, SHIFT, j))
            put(tile.cells, i, j, cell)


@inline
def clear_scatter(pack: Pack, tile: Tile) -> None:
    for p in range(pack.d):
        for q in range(0, pack.d + 1, BLOCK):
            put(pack.scatter, p, q, zeros(BLOCK_LANES))
    for p in range(len(tile.errors)):
        fill(tile.errors[p], 0.0)


@step
def add_to_scatter(pack: Pack, rows: Array, errors: Array) -> None:
    """Add the products of the columns of these transformed rows. The last of them is √w."""
    for p in range(pack.d):
        for q in range(p - p % BLOCK, pack.d + 1, BLOCK):
            sums = zeros(BLOCK_LANES)
            for i in range(len(rows)):
                sums = fma(get(rows, i, p), get_block(rows, i, q), sums)
            before = get_block(pack.scatter, p, q)
            if len(errors):
                after, error = inlined_two_sum(before, sums + get_block(errors, p, q))
                put(errors, p, q, error)
            else:
                after = before + sums
            put(pack.scatter, p, q, after)


@inline
def centre_scatter(pack: Pack) -> None:
    """Turn a scatter about a point near the mean into the scatter about the mean."""
    scatter = pack.scatter
    share = 1.0 / get(pack.stats, TOTAL_WEIGHT, 0)
    for p in range(pack.d):
        mean = get(scatter, p, pack.d) * share
        for q in range(p, pack.d):
            put(scatter, p, q, fma(-mean, get(scatter, q, pack.d), get(scatter, p, q)))
