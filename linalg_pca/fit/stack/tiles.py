"""Reading a pack's tables a *tile* of rows at a time, and summing the products of its columns.

Only `open_pack` and `load_tile` see the caller's cells, and they are compiled for each type of cell.
"""

import math
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.stack.pack import (
    BASE,
    BLOCK,
    BLOCK_LANES,
    IS_PENDING,
    PIVOT,
    TOTAL_WEIGHT,
    Options,
    Pack,
    get,
    get_block,
    get_lane,
    put,
    row_length,
)
from linalg_pca.fit.stack.strided import Strided, difference, locate
from linalg_pca.products.vectors import fill
from linalg_pca.runtime.access import as_matrix, entry
from linalg_pca.runtime.jit import inline, step
from linalg_pca.runtime.simd import W, fma, where, zeros
from linalg_pca.tables.adapters.integers import LARGE
from linalg_pca.tables.description import LEAST_WEIGHT, SHARES_MARGIN

# A tile's sums are added up apart. So no run of additions is longer than this, nor is its rounding.
_MOST_ROWS = 256
# At this many entries each, the two matrices of a tile fill a scratch buffer when W is 8.
_MOST_ENTRIES = 4096


class Source(NamedTuple):
    """The caller's tables, and their weights as tables of one column."""

    tables: Strided
    weights: Strided
    count: int
    n_rows: int


class Tile(NamedTuple):
    """Some rows of the W tables of a pack, interleaved."""

    #: x − base, with the row's weight w in column d.
    cells: Array
    #: The same rows as a pass has transformed them, times √w, with √w in column d.
    transformed: Array


@inline
def lay_out_tile(memory: Array, n_rows: int, d: int) -> Tile:
    """Return a tile at the start of a contiguous vector. Its rows have weights of 1."""
    width = row_length(d)
    height = min(n_rows, _MOST_ROWS, _MOST_ENTRIES * W // width)
    fill(memory[: 2 * height * width], 1.0)
    rows = as_matrix(memory, 2 * height, width)
    return Tile(cells=rows[:height], transformed=rows[height:])


@step
def open_pack(pack: Pack, source: Source, first: int, options: Options) -> None:
    """Start on the tables from number `first`. Set their total weights, bases and pivots.

    Spare lanes repeat the stack's last table. They are not pending, and nor is a table whose
    weights `pca` might refuse.
    """
    stats = pack.stats
    for lane in range(W):
        number = min(first + lane, source.count - 1)
        heaviest_row = 0
        total_weight = float(source.n_rows)
        is_usable = True
        if options.is_weighted:
            weights = source.weights.candidates[locate(source.weights, number)]
            heaviest_row, total_weight, is_usable = _examine_weights(weights, options.ddof)
        stats[TOTAL_WEIGHT, lane] = total_weight
        stats[IS_PENDING, lane] = is_usable and first + lane < source.count

        table = source.tables.candidates[locate(source.tables, number)]
        for j in range(pack.d):
            cell = entry(table, (heaviest_row, j))
            base = _base_for(cell) if options.center else 0.0
            stats[BASE, np.uintp(j * W + lane)] = base
            stats[PIVOT, np.uintp(j * W + lane)] = difference(cell, base)


@inline
def _base_for(cell: float) -> float:
    """Return a float near a cell that is too large an integer for one, and otherwise 0."""
    if isinstance(cell, (np.int64, np.uint64)):
        rounded = np.float64(cell)
        return rounded if abs(rounded) > LARGE else 0.0
    return 0.0


@inline
def _examine_weights(weights: Array, ddof: float) -> tuple[int, float, bool]:
    """Return the heaviest row, the total weight, and whether `pca` would surely take them."""
    heaviest_row = 0
    heaviest = 0.0
    total = 0.0
    are_positive = True
    are_counts = True
    for i in range(len(weights)):
        weight = np.float64(entry(weights, (i, 0)))
        total += weight
        are_positive &= weight >= 0
        are_counts &= weight == np.floor(weight)
        if weight > heaviest:
            heaviest_row = i
            heaviest = weight
    least = max(ddof if are_counts else SHARES_MARGIN * ddof, LEAST_WEIGHT)
    return heaviest_row, total, are_positive and least < total < 1 / LEAST_WEIGHT


@step
def load_tile(
    tile: Tile, pack: Pack, source: Source, first: int, top: int, options: Options
) -> None:
    """Read the rows from `top` on, of the tables from number `first`."""
    cells = tile.cells
    n_rows = min(len(cells), source.n_rows - top)
    for lane in range(W):
        number = min(first + lane, source.count - 1)
        table = source.tables.candidates[locate(source.tables, number)]
        for j in range(pack.d):
            base = get_lane(pack.stats, BASE, j, lane)
            at = np.uintp(j * W + lane)  # Unsigned, which spares a test for a negative index.
            for i in range(n_rows):
                cells[np.uintp(i), at] = difference(entry(table, (top + i, j)), base)
        if options.is_weighted:
            weights = source.weights.candidates[locate(source.weights, number)]
            at = np.uintp(pack.d * W + lane)
            for i in range(n_rows):
                cells[np.uintp(i), at] = entry(weights, (top + i, 0))
    if options.is_weighted:
        _apply_weights(tile, pack, n_rows)


@inline
def _apply_weights(tile: Tile, pack: Pack, n_rows: int) -> None:
    """Set √w. Put the pivot in place of a row of weight zero, which may hold anything."""
    for i in range(n_rows):
        weight = get(tile.cells, i, pack.d)
        put(tile.transformed, i, pack.d, math.sqrt(weight))
        for j in range(pack.d):
            cell = where(weight > 0.0, get(tile.cells, i, j), get(pack.stats, PIVOT, j))
            put(tile.cells, i, j, cell)


@inline
def clear_scatter(pack: Pack) -> None:
    for p in range(pack.d):
        for q in range(0, pack.d + 1, BLOCK):
            put(pack.scatter, p, q, zeros(BLOCK_LANES))


@step
def add_to_scatter(pack: Pack, rows: Array) -> None:
    """Add the products of the columns of these transformed rows. The last of them is √w."""
    for p in range(pack.d):
        for q in range(p - p % BLOCK, pack.d + 1, BLOCK):
            sums = zeros(BLOCK_LANES)
            for i in range(len(rows)):
                sums = fma(get(rows, i, p), get_block(rows, i, q), sums)
            put(pack.scatter, p, q, get_block(pack.scatter, p, q) + sums)


@inline
def centre_scatter(pack: Pack) -> None:
    """Turn a scatter about a point near the mean into the scatter about the mean."""
    scatter = pack.scatter
    share = 1.0 / get(pack.stats, TOTAL_WEIGHT, 0)
    for p in range(pack.d):
        mean = get(scatter, p, pack.d) * share
        for q in range(p, pack.d):
            put(scatter, p, q, fma(-mean, get(scatter, q, pack.d), get(scatter, p, q)))
