"""Kernels for the passes over a sparse table X. It comes as SciPy's three compressed arrays."""

from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.sparse import Rows, gather, scatter_add
from linalg_pca.products.sums import inlined_two_sum
from linalg_pca.products.vectors import WIDE, ceil_div, fill
from linalg_pca.runtime.access import entry, load, on_stack, store
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import even_share, fixed_share, parallel_for
from linalg_pca.runtime.scratch import scratch
from linalg_pca.runtime.simd import W, zeros
from linalg_pca.tables.passes.transform import MAX_ABS, N_STATS, REMAINDER, SCALE, SQUARES, SUM

#: `add_scatter` makes a panel of this shape dense. One of its rows fits in registers, and the
#: whole of it in the level-2 cache.
PANEL_WIDTH = WIDE
PANEL_HEIGHT = 1024
#: After a column's statistics, `add_stats` keeps what rounding took from its two sums.
SUM_ERROR, SQUARES_ERROR = N_STATS, N_STATS + 1
#: `transposed_product` adds at most this many entries of a column in turn. Its sums are of scores,
#: in which the columns have cancelled already, so they can afford a long run.
MAX_COLUMN_RUN = 4096

# Estimated costs in dense multiply-adds, which only decide when threads are worth it. The first two
# are for each entry of X, and the others for each entry and each column of the result.
_STATS_WORK = 50
_SORT_WORK = 200
_SCATTER_WORK = 4
_PRODUCT_WORK = 20
# And this is for each number of the parts' sums.
_SUM_WORK = 16
# A task adds those up for this many columns, in some microseconds.
_COLUMNS_PER_TASK = 256


@kernel
def add_stats(part_stats: Array, rows: Rows, sqrt_weights: Array) -> None:
    """Cut the rows into equal parts, and add column j's statistics to part_stats[part, j]."""
    _, _, values = rows
    work = _STATS_WORK * len(values)
    parallel_for(_add_part_stats, (part_stats, rows, sqrt_weights), len(part_stats), work)


@step
def _add_part_stats(part: int, part_stats: Array, rows: Rows, sqrt_weights: Array) -> None:
    starts, indices, values = rows
    stats = part_stats[part]
    for i in even_share(part, len(part_stats), len(starts) - 1):
        sqrt_weight = sqrt_weights[i] if len(sqrt_weights) else 1.0
        for at in range(starts[i], starts[i + 1]):
            j = np.uintp(entry(indices, at))  # Unsigned, to spare the test for a negative index.
            value = sqrt_weight * entry(values, at)
            stats[j, SUM], error = inlined_two_sum(stats[j, SUM], sqrt_weight * value)
            stats[j, SUM_ERROR] += error
            stats[j, SQUARES], error = inlined_two_sum(stats[j, SQUARES], value * value)
            stats[j, SQUARES_ERROR] += error
            stats[j, MAX_ABS] = max(stats[j, MAX_ABS], abs(value))


@kernel
def sort_by_columns(blocks: Rows, rows: Rows, sqrt_weights: Array) -> None:
    """Weight each block of PANEL_HEIGHT rows, and compress it by columns.

    The blocks share their arrays of indices and values. Each has a row of column starts.
    """
    block_starts, _, values = blocks
    work = _SORT_WORK * len(values)
    parallel_for(_sort_block, (blocks, rows, sqrt_weights), len(block_starts), work)


@step
def _sort_block(block: int, blocks: Rows, rows: Rows, sqrt_weights: Array) -> None:
    """A counting sort. It finds where each column ends, and fills it from there to its start."""
    starts, indices, values = rows
    block_starts, sorted_rows, sorted_values = blocks
    own_rows = fixed_share(block, PANEL_HEIGHT, len(starts) - 1)
    top, bottom = own_rows.start, own_rows.stop

    places = block_starts[block]
    for j in range(len(places)):
        places[j] = 0
    for at in range(starts[top], starts[bottom]):
        places[np.uintp(entry(indices, at))] += 1
    places[0] += starts[top] - starts[0]
    for j in range(1, len(places)):
        places[j] += places[j - 1]

    for i in range(bottom - 1, top - 1, -1):
        sqrt_weight = sqrt_weights[i] if len(sqrt_weights) else 1.0
        for at in range(starts[i], starts[i + 1]):
            column = np.uintp(entry(indices, at))
            places[column] -= 1
            place = np.uintp(places[column])
            sorted_rows[place] = i - top
            sorted_values[place] = sqrt_weight * entry(values, at)


@kernel
def add_scatter(scatters: Array, blocks: Rows, n: int) -> None:
    """Add XᵀX, block by block in turn, to some upper triangles that are padded to whole panels.

    X has n rows, and comes from `sort_by_columns`. One panel of a block's columns at a time is made
    dense, so that each entry of X is multiplied by whole vectors.
    """
    block_starts, _, _ = blocks
    parts, d, padded_d = scatters.shape
    for first in range(0, len(block_starts), parts):
        last = min(first + parts, len(block_starts))
        entries = block_starts[last - 1, d] - block_starts[first, 0]
        tasks = (last - first) * (padded_d // PANEL_WIDTH)
        parallel_for(_add_panel, (scatters, blocks, first, n), tasks, _SCATTER_WORK * entries * d)


@step
def _add_panel(task: int, scatters: Array, blocks: Rows, first_block: int, n: int) -> None:
    panels = scatters.shape[2] // PANEL_WIDTH
    part = task // panels
    scatter = scatters[part]
    block = first_block + part
    height = min(PANEL_HEIGHT, n - block * PANEL_HEIGHT)
    block_starts, indices, values = blocks
    starts = block_starts[block]
    columns = (starts, indices, values)
    # The last columns come first: of an upper triangle they are the most work.
    left = (panels - 1 - task % panels) * PANEL_WIDTH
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
def transposed_product(
    part_sums: Array, rows: Rows, lanes: Array, factors: Array, long_columns: Array
) -> None:
    """Cut the rows into equal parts, and set part_sums[part] to that part's share of [X 1]ᵀ·lanes.

    Each row of `lanes` is multiplied by its factor, unless there are none. The column of ones gives
    their sum, with which the caller takes out the mean.

    The `long_columns` are summed in runs. Each part ends in a row of workspace for each of them.
    """
    _, _, values = rows
    work = _PRODUCT_WORK * len(values) * lanes.shape[1]
    arguments = (part_sums, rows, lanes, factors, long_columns)
    parallel_for(_multiply_part, arguments, len(part_sums), work)


@step
def _multiply_part(
    part: int, part_sums: Array, rows: Rows, lanes: Array, factors: Array, long_columns: Array
) -> None:
    sums = part_sums[part]
    d = len(sums) - len(long_columns) - 1
    totals = sums[d + 1 :]
    for j in range(len(sums)):
        for first_lane in range(0, lanes.shape[1], W):
            store(sums, (j, first_lane), zeros(W))

    own_rows = even_share(part, len(part_sums), len(lanes))
    stop = own_rows.stop
    for top in range(own_rows.start, stop, MAX_COLUMN_RUN):
        for i in range(top, min(top + MAX_COLUMN_RUN, stop)):
            factor = entry(factors, i) if len(factors) else 1.0
            for first_lane in range(0, lanes.shape[1], W):
                row = factor * load(lanes, (i, first_lane))
                scatter_add(sums, rows, i, first_lane, row)
                store(sums, (d, first_lane), load(sums, (d, first_lane)) + row)
        _end_run(totals, sums, long_columns, top + MAX_COLUMN_RUN >= stop)


@step
def _end_run(totals: Array, sums: Array, long_columns: Array, is_last: bool) -> None:
    """Add the long columns' sums to their totals. The next run starts from the rounding error."""
    for place in range(len(long_columns)):
        j = long_columns[place]
        for first_lane in range(0, sums.shape[1], W):
            total, error = inlined_two_sum(
                load(totals, (place, first_lane)), load(sums, (j, first_lane))
            )
            store(totals, (place, first_lane), total)
            store(sums, (j, first_lane), total if is_last else error)


@kernel
def centre_products(out: Array, part_sums: Array, transform: Array) -> None:
    """Add up the parts of a `transposed_product`, and centre and scale it, into the rows of out."""
    tasks = ceil_div(out.shape[1], _COLUMNS_PER_TASK)
    parallel_for(_centre_columns, (out, part_sums, transform), tasks, _SUM_WORK * part_sums.size)


@step
def _centre_columns(task: int, out: Array, part_sums: Array, transform: Array) -> None:
    k, d = out.shape
    lanes = on_stack(1, W)[0]
    for first_lane in range(0, k, W):
        lane_sums = _sum_over_parts(part_sums, d, first_lane)
        for j in fixed_share(task, _COLUMNS_PER_TASK, d):
            uncentred = _sum_over_parts(part_sums, j, first_lane)
            centred = uncentred - lane_sums * entry(transform, (REMAINDER, j))
            store(lanes, 0, centred * entry(transform, (SCALE, j)))
            for lane in range(min(W, k - first_lane)):
                out[first_lane + lane, j] = entry(lanes, lane)


@inline
def _sum_over_parts(part_sums: Array, j: int, first_lane: int) -> Any:
    sums = zeros(W)
    for part in range(len(part_sums)):
        sums += load(part_sums[part], (j, first_lane))
    return sums
