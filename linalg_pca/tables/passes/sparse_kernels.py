"""Kernels for the passes over a sparse table."""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.sparse import Rows, gather, spread
from linalg_pca.products.vectors import WIDE, fill
from linalg_pca.runtime.access import entry, load, on_stack, store
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, zeros
from linalg_pca.tables.passes.tiles import REACH, SQUARES, SUM

PANEL = WIDE
#: The most rows that `add_scatter` takes. Their dense panel stays in the level-2 cache.
HEIGHT = 1024


@kernel
def take_notes(parts: Array, rows: Rows, roots: Array) -> None:
    """Add each part's notes of column j to parts[part, j]."""
    parallel_for(_note_rows, (parts, rows, roots), len(parts), 50 * len(rows[2]))


@step
def _note_rows(part: int, parts: Array, rows: Rows, roots: Array) -> None:
    (starts, indices, values), notes = rows, parts[part]
    n = len(starts) - 1
    for i in range(n * part // len(parts), n * (part + 1) // len(parts)):
        root = roots[i] if len(roots) else 1.0
        for at in range(starts[i], starts[i + 1]):
            j, value = np.uintp(entry(indices, at)), root * entry(values, at)
            notes[j, SUM] += root * value
            notes[j, SQUARES] += value * value
            notes[j, REACH] = max(notes[j, REACH], abs(value))


@kernel
def add_scatter(scatter: Array, columns: Rows, height: int) -> None:
    """Add XᵀX to an upper triangle padded to whole panels, given a few rows of X by columns.

    One panel of columns at a time is made dense, so that each entry of X feeds whole vectors.
    """
    work = 4 * len(columns[2]) * len(scatter)
    parallel_for(_scatter_panel, (scatter, columns, height), scatter.shape[1] // PANEL, work)


@step
def _scatter_panel(task: int, scatter: Array, columns: Rows, height: int) -> None:
    (starts, indices, values), dense = columns, on_stack(HEIGHT, PANEL)
    left = scatter.shape[1] - (task + 1) * PANEL  # The longest first.
    right = min(left + PANEL, len(scatter))
    for i in range(height):
        fill(dense[i], 0.0)
    for j in range(left, right):
        for at in range(starts[j], starts[j + 1]):
            dense[indices[at], j - left] = values[at]
    for i in range(right):
        sums = gather(zeros(PANEL), columns, i, dense, 0)
        store(scatter, (i, left), load(scatter, (i, left), sums) + sums)


@kernel
def spread_rows(sums: Array, rows: Rows, lanes: Array) -> None:
    """Set sums[part] to Xᵀ·lanes over that part of the rows."""
    parallel_for(_spread_part, (sums, rows, lanes), len(sums), 20 * len(rows[2]) * lanes.shape[1])


@step
def _spread_part(part: int, sums: Array, rows: Rows, lanes: Array) -> None:
    mine = sums[part]
    for j in range(len(mine)):
        fill(mine[j], 0.0)
    for i in range(len(lanes) * part // len(sums), len(lanes) * (part + 1) // len(sums)):
        for j in range(0, lanes.shape[1], W):
            spread(mine, rows, i, j, load(lanes, (i, j)))
