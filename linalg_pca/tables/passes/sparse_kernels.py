"""Kernels for the passes over a sparse table X. It comes as SciPy's three compressed arrays."""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.sparse import Rows, gather, scatter_add
from linalg_pca.products.vectors import WIDE, fill
from linalg_pca.runtime.access import entry, load, store
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.scratch import scratch
from linalg_pca.runtime.simd import W, zeros
from linalg_pca.tables.passes.transform import MAX_ABS, SQUARES, SUM

#: `add_scatter` makes a panel of this shape dense. One of its rows fits in registers, and the
#: whole of it in the level-2 cache.
PANEL_WIDTH = WIDE
PANEL_HEIGHT = 1024

# Rough costs in dense multiply-adds, which only decide when threads are worth it. The first is for
# each entry of X, and the others for each entry and each column of the result.
_STATS_WORK = 50
_SCATTER_WORK = 4
_PRODUCT_WORK = 20


@kernel
def add_stats(part_stats: Array, rows: Rows, sqrt_weights: Array) -> None:
    """Cut the rows into equal parts, and add column j's statistics to part_stats[part, j]."""
    _, _, values = rows
    work = _STATS_WORK * len(values)
    parallel_for(_add_part_stats, (part_stats, rows, sqrt_weights), len(part_stats), work)


@step
def _add_part_stats(part: int, part_stats: Array, rows: Rows, sqrt_weights: Array) -> None:
    starts, indices, values = rows
    n = len(starts) - 1
    parts = len(part_stats)
    stats = part_stats[part]
    for i in range(n * part // parts, n * (part + 1) // parts):
        sqrt_weight = sqrt_weights[i] if len(sqrt_weights) else 1.0
        for at in range(starts[i], starts[i + 1]):
            j = np.uintp(entry(indices, at))  # Unsigned, to spare the test for a negative index.
            value = sqrt_weight * entry(values, at)
            stats[j, SUM] += sqrt_weight * value
            stats[j, SQUARES] += value * value
            stats[j, MAX_ABS] = max(stats[j, MAX_ABS], abs(value))


@kernel
def add_scatter(scatter: Array, columns: Rows, height: int) -> None:
    """Add XᵀX to an upper triangle that is padded to whole panels.

    X has `height` rows, at most PANEL_HEIGHT, and is compressed by columns. One panel of columns
    at a time is made dense, so that each entry of X is multiplied by whole vectors.
    """
    _, _, values = columns
    work = _SCATTER_WORK * len(values) * len(scatter)
    parallel_for(_add_panel, (scatter, columns, height), scatter.shape[1] // PANEL_WIDTH, work)


@step
def _add_panel(task: int, scatter: Array, columns: Rows, height: int) -> None:
    starts, indices, values = columns
    # The last columns come first: of an upper triangle they are the most work.
    left = scatter.shape[1] - (task + 1) * PANEL_WIDTH
    right = min(left + PANEL_WIDTH, len(scatter))

    panel = scratch(PANEL_HEIGHT, PANEL_WIDTH)
    for i in range(height):
        fill(panel[i], 0.0)
    for j in range(left, right):
        for at in range(starts[j], starts[j + 1]):
            panel[indices[at], j - left] = values[at]

    for j in range(right):
        products = gather(zeros(PANEL_WIDTH), columns, j, panel, 0)  # (Column j of X)ᵀ·panel
        store(scatter, (j, left), load(scatter, (j, left), products) + products)


@kernel
def transposed_product(part_sums: Array, rows: Rows, lanes: Array) -> None:
    """Cut the rows into equal parts, and set part_sums[part] to that part's share of Xᵀ·lanes."""
    _, _, values = rows
    work = _PRODUCT_WORK * len(values) * lanes.shape[1]
    parallel_for(_multiply_part, (part_sums, rows, lanes), len(part_sums), work)


@step
def _multiply_part(part: int, part_sums: Array, rows: Rows, lanes: Array) -> None:
    n = len(lanes)
    parts = len(part_sums)
    sums = part_sums[part]
    for j in range(len(sums)):
        fill(sums[j], 0.0)
    for i in range(n * part // parts, n * (part + 1) // parts):
        for first_lane in range(0, lanes.shape[1], W):
            scatter_add(sums, rows, i, first_lane, load(lanes, (i, first_lane)))
