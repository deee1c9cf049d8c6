"""The two passes over a batch of tables that are too wide for the lanes, with one table to a task.

They use the transform of `pca`, and its steps: see tables/passes/. A table that would need
prescaling, or has a fault, is only marked, and is left to `pca`.
"""

import math
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fitting.stack.inputs import locate
from linalg_pca.fitting.stack.pack import Options
from linalg_pca.fitting.stack.tiles import Source, examine_weights
from linalg_pca.products.dense import ADD, UPPER, multiply
from linalg_pca.products.vectors import copy, copy_row, fill, mirror
from linalg_pca.runtime.access import as_matrix, entry, on_stack
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import follow_thread_limit, parallel_for
from linalg_pca.runtime.scratch import scratch
from linalg_pca.tables.passes.measure import GOOD, centre_and_scale, centre_stats
from linalg_pca.tables.passes.tiles import (
    READ_WORK,
    TILE_HEIGHT,
    TILE_NUMBERS,
    read_tile,
    tile_stride,
)
from linalg_pca.tables.passes.transform import (
    FILL,
    N_STATS,
    ORIGIN,
    PRESCALE,
    SCALE,
    SQUARES,
    SUM,
)


class Batch(NamedTuple):
    """What is known of some tables. Each field has an entry for each table."""

    #: The tables' numbers in the stack.
    numbers: Array
    #: ZᵀZ after the first pass, and YᵀY of the scores Y after the second.
    matrices: Array
    #: As in tables/passes/transform.py: the packed transform, and the columns' statistics.
    transforms: Array
    stats: Array
    #: What standardising divides each column by.
    deviations: Array
    #: The most components that can have variance, for the number of rows with weight.
    highest_ranks: Array
    is_usable: Array

    def only(self, is_chosen: Array) -> "Batch":
        return self if is_chosen.all() else Batch(*(field[is_chosen] for field in self))


def first_pass(source: Source, numbers: Array, options: Options) -> Batch:
    """Return the transform and the covariance of each of these tables that is usable."""
    count, d = len(numbers), source.tables.candidates.shape[2]
    batch = Batch(
        numbers=numbers,
        matrices=np.empty((count, d, d)),
        transforms=np.zeros((count, FILL, d)),
        stats=np.zeros((count, N_STATS, d)),
        deviations=np.ones((count, d)),
        highest_ranks=np.zeros(count, np.intp),
        is_usable=np.zeros(count, bool),
    )
    batch.transforms[:, [PRESCALE, SCALE]] = 1
    follow_thread_limit(count * source.n_rows * d)
    _pass_over_batch(batch, source, np.empty((count, 0, 0)), options)
    return batch.only(batch.is_usable)


def second_pass(batch: Batch, source: Source, axes: Array, options: Options) -> None:
    """Set each matrix to the covariance of the scores on that table's axes, which are rows."""
    _pass_over_batch(batch, source, np.ascontiguousarray(axes.mT), options)


@kernel
def _pass_over_batch(batch: Batch, source: Source, axes: Array, options: Options) -> None:
    count, d, _ = batch.matrices.shape
    work = count * source.n_rows * d * (d // 2 + READ_WORK)
    parallel_for(_pass_over_table, (batch, source, axes, options), count, work)


@step
def _pass_over_table(m: int, batch: Batch, source: Source, axes: Array, options: Options) -> None:
    """Make the second pass if there are axes, and otherwise the first."""
    table = source.tables.candidates[locate(source.tables, batch.numbers[m])]
    weights = source.weights.candidates[0, :0]
    if options.is_weighted:
        weights = source.weights.candidates[locate(source.weights, batch.numbers[m])]
    if axes.size:
        _read(table, weights, batch.transforms[m], batch.stats[m, :0], batch.matrices[m], axes[m])
        mirror(batch.matrices[m])
    else:
        batch.is_usable[m] = _measure(m, batch, table, weights, options)


@inline
def _measure(m: int, batch: Batch, table: Array, weights: Array, options: Options) -> bool:
    """Make the first pass, by the corrected two-pass algorithm. Say whether the table is usable."""
    transform, stats, matrix = batch.transforms[m], batch.stats[m], batch.matrices[m]
    heaviest_row, total_weight, is_usable = 0, float(len(table)), True
    if options.is_weighted:
        heaviest_row, total_weight, is_usable = examine_weights(weights, options.ddof)
    batch.highest_ranks[m] = options.highest_rank
    for i in range(len(weights)):
        batch.highest_ranks[m] -= entry(weights, (i, 0)) == 0

    nothing = matrix[:0]
    if options.center:  # Averaging the differences from one row makes a constant column zero.
        copy(transform[ORIGIN : ORIGIN + 1], table[heaviest_row : heaviest_row + 1])
        _read(table, weights, transform, stats, nothing, nothing)
        for j in range(len(matrix)):
            transform[ORIGIN, j] += stats[SUM, j] / total_weight
    _read(table, weights, transform, stats, matrix, nothing)
    if not is_usable or centre_stats(stats, transform, total_weight, not options.center) != GOOD:
        return False
    _set_scale(transform, batch.deviations[m], stats, total_weight - options.ddof, options)
    centre_and_scale(matrix, transform, total_weight)
    return True


@inline
def _set_scale(
    transform: Array, deviations: Array, stats: Array, divisor: float, options: Options
) -> None:
    """Standardising leaves at zero a column that varies only by the rounding of its values."""
    fill(transform[SCALE], 1 / math.sqrt(divisor))
    if not options.standardize:
        return
    for j in range(len(deviations)):
        deviation = math.sqrt(stats[SQUARES, j] / divisor)
        varies = deviation > options.rounding_share * abs(transform[ORIGIN, j])
        deviations[j] = deviation if varies else 1.0
        transform[SCALE, j] = 1 / math.sqrt(stats[SQUARES, j]) if varies else 0.0


@step
def _read(
    table: Array, weights: Array, transform: Array, stats: Array, scatter: Array, axes: Array
) -> None:
    """Set the statistics of Z, and the upper triangle of its scatter, or of that of Z·axes.

    An array that is not wanted is empty.
    """
    d = table.shape[1]
    memory = scratch(2, TILE_NUMBERS)
    tile = as_matrix(memory[0], TILE_HEIGHT, tile_stride(d))
    scores = as_matrix(memory[1], TILE_HEIGHT, tile_stride(d))
    sqrt_weights = on_stack(1, TILE_HEIGHT)[0, : len(weights)]
    for row in range(len(stats)):
        fill(stats[row], 0.0)
    for top in range(0, len(table), TILE_HEIGHT):
        z = tile[: len(table) - top]
        copy(z, table[top : top + TILE_HEIGHT])
        for i in range(len(z) if len(weights) else 0):
            sqrt_weights[i] = math.sqrt(entry(weights, (top + i, 0)))
            if sqrt_weights[i] == 0:  # The row may hold anything, even NaN.
                copy_row(z[i], transform[ORIGIN])
        read_tile(z, z[:, :d], transform, sqrt_weights, stats, (0, 0))
        if len(axes):
            multiply(scores[: len(z), :d], z[:, :d], axes, 1.0, 0)
            z = scores[: len(z)]
        multiply(scatter, z[:, :d].T, z, 1.0, UPPER | ADD if top else UPPER)
