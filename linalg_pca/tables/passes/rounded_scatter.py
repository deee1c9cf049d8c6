"""The scatter of a dense table in int16, at twice the speed of float32 and four times float64's.

x86 has an instruction that multiplies two pairs of int16 and adds the products, in each 32-bit
lane. So two rows are stored together as pairs, and the product is exact while no sum overflows.

The table is taken in *runs* of 128 rows. In each run, every column z is rounded to whole multiples
of a *step* of its own, which is about ‖z‖/46,000. By the Cauchy–Schwarz inequality, no sum over the
run then exceeds 46,000² < 2³¹. The sums are multiplied by the steps, and added up in float64.

Rounding changes a cell by about 7e-5 of its column's deviation, which the caller must correct for.
But small whole numbers can take the step 1, and are then not changed at all.
"""

import math
from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.gram import (
    RUN_PAIRS,
    STRIP_WIDTH,
    add_rounded_strip_products,
    empty_strips,
    parts_for,
)
from linalg_pca.products.sums import sum_of_parts
from linalg_pca.products.vectors import ceil_div, fill
from linalg_pca.runtime.access import load, on_stack, store
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import fixed_share, parallel_for
from linalg_pca.runtime.precision import as_pairs
from linalg_pca.runtime.scratch import scratch
from linalg_pca.runtime.simd import W, largest, maximum, nearest_whole, zeros
from linalg_pca.tables.passes.tiles import BLOCK_WORK, LINE, add_stats, next_in_rows, read_tile
from linalg_pca.tables.passes.transform import (
    MAX_ABS,
    N_STATS,
    SQUARES,
    SUM,
    merged_stats,
    stats_for_parts,
)

#: A longer run would need coarser steps. A shorter one adds to the scatter too often.
RUN_ROWS = 2 * RUN_PAIRS
# The rows are cut into parts, each with a scatter of its own, and this many rows of each are
# rounded at a time. More rows, or more parts, would leave the cache.
_BLOCK_ROWS = 8 * RUN_ROWS
_MAX_PARTS = 16

# In steps: the longest that a run's column may be, and its largest cell. Rounding adds half a step
# to each cell, and so at most √128/2 to the length, which stays under √(2³¹) = 46,341.
_MAX_LENGTH = 46_300.0
_MAX_CELL = 32_767.0
#: Whole numbers up to this size are sure to fit, with the step 1.
MAX_EXACT_CELL = int(_MAX_LENGTH / math.sqrt(RUN_ROWS))
# The square of a smaller cell could underflow, and so be missing from the length.
_MIN_STEP = 1e-150
# A value that recurs would be rounded the same way in every run. So the steps are enlarged by up to
# this share, which differs from run to run. Multiples of the golden ratio spread it most evenly.
_STEP_VARIATION = 0.03
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
# A task reads a run in this many strips, so that it can prefetch all but the first.
_READ_STRIPS = 8
_TILE_STRIDE = STRIP_WIDTH + LINE


class RoundedScatter:
    """A running sum of ZᵀZ, in int16, for a Z of d columns and at most n rows at a time."""

    def __init__(self, n: int, d: int, are_whole: bool = False) -> None:
        parts = min(parts_for(d), _MAX_PARTS, math.ceil(n / _BLOCK_ROWS))
        runs = math.ceil(min(n, parts * _BLOCK_ROWS) / RUN_ROWS)
        self._scatters = np.zeros((parts, d, d))
        self._stats = stats_for_parts(runs, d)
        self._strips = empty_strips(runs * RUN_PAIRS, d, np.int32)
        self._steps = np.zeros((runs, len(self._strips) * STRIP_WIDTH))
        self._are_whole = are_whole

    def add(self, x: Array, transform: Array, sqrt_weights: Array) -> bool:
        """Add some rows. If they were said to be whole, stop and return False if one is changed."""
        arrays = (self._scatters, self._stats, self._strips, self._steps)
        return _add_blocks(*arrays, x, transform, sqrt_weights, self._are_whole)

    def sums(self) -> tuple[Array, Array]:
        """Return the column statistics, and the upper triangle with its diagonal from those."""
        stats = merged_stats(self._stats)
        scatter = sum_of_parts(self._scatters)
        np.fill_diagonal(scatter, stats[SQUARES])
        return stats, scatter


@kernel
def _add_blocks(
    scatters: Array,
    stats: Array,
    strips: Array,
    steps: Array,
    x: Array,
    transform: Array,
    sqrt_weights: Array,
    are_whole: bool,
) -> bool:
    """Round as many rows as the strips hold, multiply them, and go on to the next.

    If the cells are said to be whole, stop and return False as soon as one has been changed.
    """
    is_exact = on_stack(1, 1)[0]  # A flag that any task may clear.
    is_exact[0] = 1.0
    block_rows = len(steps) * RUN_ROWS
    for top in range(0, len(x), block_rows):
        block = x[top : top + block_rows]
        runs = ceil_div(len(block), RUN_ROWS)
        arguments = (strips, steps, stats, x, transform, sqrt_weights, top, are_whole, is_exact)
        tasks = runs * ceil_div(len(strips), _READ_STRIPS)
        parallel_for(_round_run, arguments, tasks, BLOCK_WORK * block.size)
        if are_whole and not is_exact[0]:
            return False
        add_rounded_strip_products(scatters, strips, steps[:runs])
    return True


@step
def _round_run(
    task: int,
    strips: Array,
    steps: Array,
    stats: Array,
    x: Array,
    transform: Array,
    sqrt_weights: Array,
    block_top: int,
    are_whole: bool,
    is_exact: Array,
) -> None:
    across = ceil_div(len(strips), _READ_STRIPS)
    run = task // across
    top = block_top + run * RUN_ROWS
    variation = 1 + _STEP_VARIATION * (top // RUN_ROWS * _GOLDEN_RATIO % 1)
    min_step = 1.0 if are_whole else _MIN_STEP
    z = scratch(RUN_ROWS, _TILE_STRIDE)
    tile_stats = on_stack(N_STATS, STRIP_WIDTH)

    for strip in fixed_share(task % across, _READ_STRIPS, len(strips)):
        left = strip * STRIP_WIDTH
        tile = x[top : top + RUN_ROWS, left : left + STRIP_WIDTH]
        for i in range(N_STATS):
            fill(tile_stats[i], 0.0)
        for i in range(len(tile), RUN_ROWS):  # The last run is made up with zeros.
            fill(z[i], 0.0)
        following = next_in_rows(tile, left, x.shape[1])
        read_tile(z, tile, transform[:, left:], sqrt_weights[top:], tile_stats, following)

        pairs = strips[strip, run * RUN_PAIRS :]
        own_stats = stats[run, :, left:]
        for j in range(0, tile.shape[1], W):
            sums = load(tile_stats, (SUM, j))
            squares = load(tile_stats, (SQUARES, j))
            max_abs = load(tile_stats, (MAX_ABS, j))
            add_stats(own_stats, j, sums, squares, max_abs)
            finest = maximum(math.sqrt(squares) / _MAX_LENGTH, max_abs / _MAX_CELL)
            column_steps = maximum(variation * finest, min_step)
            store(steps, (run, left + j), column_steps)
            if _round_columns(pairs, z, j, column_steps) > 0:
                is_exact[0] = 0.0


@inline
def _round_columns(pairs: Array, z: Array, j: int, steps: Any) -> float:
    """Write W columns of a run as whole numbers of their steps. Return the largest change."""
    reciprocals = 1.0 / steps
    changes = zeros(W)
    for i in range(RUN_PAIRS):
        first = load(z, (2 * i, j)) * reciprocals
        second = load(z, (2 * i + 1, j)) * reciprocals
        whole_first = nearest_whole(first)
        whole_second = nearest_whole(second)
        store(pairs, (i, j), as_pairs(whole_first, whole_second))
        changes = maximum(abs(first - whole_first) + abs(second - whole_second), changes)
    return largest(changes)
