"""Passes over a dense table that centre one tile at a time in the cache, and multiply it there.

A `frame` says how each column is read: z = (x·unit − origin − remainder)·scale. Each row is then
multiplied by the root of its weight, if `roots` is not empty.
"""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.dense import ADD, UPPER, multiply
from linalg_pca.products.vectors import ceil_div, copy
from linalg_pca.runtime.access import (
    as_matrix,
    entry,
    load,
    load_part,
    on_stack,
    prefetch,
    store,
    store_part,
)
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, fma, maximum, zeros

UNIT, ORIGIN, REMAINDER, SCALE = range(4)
# What a pass notes of each column: Σ√w·z, Σz² and max |z|.
SUM, SQUARES, REACH = range(3)
#: Columns in a tile. A table no wider is shared out by rows, each part with its own scatter.
WIDTH = 256
_HEIGHT = 96
_ROOM = _HEIGHT * (WIDTH + 8)
_TALL_ROOM = 2 * _ROOM


@step
def _centre(z: Array, x: Array, frame: Array, roots: Array, notes: Array, across: bool) -> None:
    """Read the tile x into z, whose rows are whole vectors, and add to `notes` unless empty.

    The next tile, which lies `across` from this one or below it, is fetched meanwhile.
    """
    by_rows = x.strides[1] == x.itemsize
    down, right = (0, x.shape[1]) if across else (len(x), 0)
    if not by_rows:
        copy(z, x)
    for j in range(0, x.shape[1], W):
        unit, origin = load_part(frame, (UNIT, j)), load_part(frame, (ORIGIN, j))
        remainder, scale = load_part(frame, (REMAINDER, j)), load_part(frame, (SCALE, j))
        sums = squares = reach = zeros(W)
        for i in range(len(x)):
            root = entry(roots, i) if len(roots) else 1.0
            cells = load_part(x, (i, j)) if by_rows else load(z, (i, j))
            prefetch(x, (down + i, right + j + (0 if by_rows else i % W)))
            value = (fma(cells, unit, -origin) - remainder) * (scale * root)
            store(z, (i, j), value)
            sums, squares = sums + value * root, squares + value * value
            reach = maximum(abs(value), reach)
        if len(notes):
            store_part(notes, (SUM, j), load_part(notes, (SUM, j)) + sums)
            store_part(notes, (SQUARES, j), load_part(notes, (SQUARES, j)) + squares)
            store_part(notes, (REACH, j), maximum(load_part(notes, (REACH, j)), reach))


@inline
def _stride(width: int) -> int:
    """Return the length of a tile's rows: whole cache lines, and an odd number if they are long."""
    return (ceil_div(min(width, WIDTH), 8) | (width > 32)) * 8


@kernel
def add_narrow_scatter(scatters: Array, notes: Array, x: Array, frame: Array, roots: Array) -> None:
    """Add ZᵀZ of each part of the rows to its upper triangle in `scatters`, and take its notes."""
    work = x.size * (x.shape[1] // 2 + 16)
    parallel_for(_narrow_part, (scatters, notes, x, frame, roots), len(scatters), work)


@step
def _narrow_part(
    part: int, scatters: Array, notes: Array, x: Array, frame: Array, roots: Array
) -> None:
    d = x.shape[1]
    z = as_matrix(on_stack(1, _TALL_ROOM)[0], _HEIGHT if 16 < d <= 32 else 2 * _HEIGHT, _stride(d))
    stop = len(x) * (part + 1) // len(scatters)
    for top in range(len(x) * part // len(scatters), stop, len(z)):
        rows = x[top : min(top + len(z), stop)]
        _centre(z, rows, frame, roots[top:], notes[part], False)
        multiply(scatters[part], z[: len(rows), :d].T, z[: len(rows)], 1.0, ADD | UPPER)


@kernel
def centre_block(z: Array, x: Array, frame: Array, roots: Array, notes: Array) -> None:
    """Read all of x into z, whose rows are padded to whole vectors."""
    parallel_for(
        _block_columns, (z, x, frame, roots, notes), ceil_div(x.shape[1], 128), 30 * x.size
    )


@step
def _block_columns(task: int, z: Array, x: Array, frame: Array, roots: Array, notes: Array) -> None:
    left = task * 128
    for top in range(0, len(x), 32):
        tile = x[top : top + 32, left : left + 128]
        _centre(
            z[top:, left:], tile, frame[:, left:], roots[top:], notes[:, left : left + 128], False
        )


@kernel
def take_scores(y: Array, x: Array, frame: Array, roots: Array, axes: Array, offset: Array) -> bool:
    """Y = Z·axes, plus `offset` unless it is empty, in Y's own type. Say whether Y is finite."""
    rows = _HEIGHT * max(1, 512 // (x.shape[1] + y.shape[1])) if len(x) > 500 else 24
    work, poison = x.size * y.shape[1] + 16 * (x.size + y.size), on_stack(1, 1)[0]
    poison[0] = 0.0
    arguments = (rows, y, x, frame, roots, axes, offset, poison)
    parallel_for(_score_rows, arguments, ceil_div(len(x), rows), work)
    return poison[0] == 0


@step
def _score_rows(
    task: int,
    rows: int,
    y: Array,
    x: Array,
    frame: Array,
    roots: Array,
    axes: Array,
    offset: Array,
    poison: Array,
) -> None:
    d, k, stop = x.shape[1], y.shape[1], min(task * rows + rows, len(x))
    z = as_matrix(on_stack(1, _ROOM)[0], _HEIGHT, _stride(d))
    sums = as_matrix(on_stack(1, _ROOM)[0], _HEIGHT, _stride(k))
    for top in range(task * rows, stop, len(z)):
        m = min(len(z), stop - top)
        for first in range(0, k, WIDTH):
            part = sums[:m, : min(k - first, WIDTH)]
            for left in range(0, d, WIDTH):
                if d > WIDTH or not first:
                    tile = x[top : top + m, left : left + WIDTH]
                    _centre(z, tile, frame[:, left:], roots[top:], frame[:0], left + WIDTH < d)
                multiply(part, z, axes[left : left + WIDTH, first:], 1.0, ADD if left else 0)
            for i in range(m):
                if not abs(entry(part, (i, 0))) < np.inf:  # Any bad cell spoils its whole row.
                    poison[0] = 1.0
                for j in range(0, part.shape[1], W):
                    shift = load_part(offset, first + j) if len(offset) else zeros(W)
                    store_part(y, (top + i, first + j), load(sums, (i, j)) + shift)


@kernel
def combine_rows(
    out: Array, weights: Array, x: Array, frame: Array, roots: Array, notes: Array
) -> None:
    """out = weights·Z. With no weights, this only takes notes."""
    work = x.size * (len(out) + 16)
    arguments = (out, weights, x, frame, roots, notes)
    parallel_for(_combine_columns, arguments, ceil_div(x.shape[1], WIDTH), work)


@step
def _combine_columns(
    task: int, out: Array, weights: Array, x: Array, frame: Array, roots: Array, notes: Array
) -> None:
    z, left = as_matrix(on_stack(1, _ROOM)[0], _HEIGHT, _stride(WIDTH)), task * WIDTH
    for top in range(0, len(x), len(z)):
        tile = x[top : top + len(z), left : left + WIDTH]
        (m, n), flags = tile.shape, ADD if top else 0
        _centre(z, tile, frame[:, left:], roots[top:], notes[:, left : left + n], False)
        multiply(out[:, left : left + n], weights[:, top : top + m], z[:m], 1.0, flags)


@kernel
def estimate_origin(x: Array, frame: Array, roots: Array, anchor: int) -> None:
    """Set the origin to the mean of about √N rows, which one outlier moves by under a deviation.

    It is reckoned from the row `anchor`, so that it is exact for a constant column.
    """
    count = min(len(x), max(32, int(np.sqrt(len(x)))))
    for j in range(x.shape[1]):
        frame[ORIGIN, j] = 0.0
    for sample in range(count):
        i = sample * len(x) // count
        row = x[anchor if len(roots) and roots[i] == 0 else i]
        for j in range(len(row)):
            unit = entry(frame, (UNIT, j))
            frame[ORIGIN, j] += entry(row, j) * unit - entry(x, (anchor, j)) * unit
    for j in range(x.shape[1]):
        frame[ORIGIN, j] = x[anchor, j] * frame[UNIT, j] + frame[ORIGIN, j] / count
