"""Z·A and C·Z for a dense table. Each tile of Z is multiplied while it is still in the cache."""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.dense import ADD, multiply
from linalg_pca.products.vectors import ceil_div
from linalg_pca.runtime.access import as_matrix, entry, load, load_part, on_stack, store_part
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.scratch import scratch
from linalg_pca.runtime.simd import W, zeros
from linalg_pca.runtime.singles import as_type_of
from linalg_pca.tables.passes.tiles import (
    NEXT_BELOW,
    READ_WORK,
    TILE_HEIGHT,
    TILE_NUMBERS,
    TILE_WIDTH,
    read_tile,
    read_tile_as,
    stride_in_type,
    tile_stride,
)

# The flags of `multiply` for the first term of a sum.
_OVERWRITE = 0
# A task of `write_scores` has one tile's rows. Short rows are little work, so it gets as many
# times that as a row and its scores go into this many numbers.
_TASK_WIDTH = 512
# A table of few rows is cut finer, or there would be too few tasks to go round.
_FEW_ROWS = 500
_FEW_ROWS_PER_TASK = 24


@kernel
def write_scores(
    y: Array, x: Array, transform: Array, sqrt_weights: Array, axes: Array, offset: Array
) -> bool:
    """Y = Z·axes, plus `offset` unless it is empty, in Y's own type. Say whether Y is finite.

    Z is multiplied in the type of the axes.
    """
    n, d = x.shape
    k = y.shape[1]
    if n > _FEW_ROWS:
        task_rows = TILE_HEIGHT * max(1, _TASK_WIDTH // (d + k))
    else:
        task_rows = _FEW_ROWS_PER_TASK
    all_finite = on_stack(1, 1)[0]  # A flag that any task may clear.
    all_finite[0] = 1.0
    arguments = (task_rows, y, x, transform, sqrt_weights, axes, offset, all_finite)
    work = x.size * k + READ_WORK * (x.size + y.size)
    parallel_for(_score_rows, arguments, ceil_div(n, task_rows), work)
    return all_finite[0] != 0


@step
def _score_rows(
    task: int,
    task_rows: int,
    y: Array,
    x: Array,
    transform: Array,
    sqrt_weights: Array,
    axes: Array,
    offset: Array,
    all_finite: Array,
) -> None:
    n, d = x.shape
    k = y.shape[1]
    exact = as_matrix(scratch(1, TILE_NUMBERS)[0], TILE_HEIGHT, tile_stride(d))
    memory = scratch(2, TILE_NUMBERS)
    z = as_type_of(as_matrix(memory[0], TILE_HEIGHT, stride_in_type(d, axes)), axes)
    # Scores are summed here in float64, and rounded to the type of Y only once.
    sums = as_matrix(memory[1], TILE_HEIGHT, tile_stride(k))
    no_stats = transform[:0]
    start = task * task_rows
    stop = min(start + task_rows, n)

    for top in range(start, stop, TILE_HEIGHT):
        height = min(TILE_HEIGHT, stop - top)
        for first_axis in range(0, k, TILE_WIDTH):
            scores = sums[:height, : min(k - first_axis, TILE_WIDTH)]
            # If one tile holds whole rows, it is still in z from the axes before these.
            must_read = first_axis == 0 or d > TILE_WIDTH
            for left in range(0, d, TILE_WIDTH):
                right = left + TILE_WIDTH
                if must_read:
                    tile = x[top : top + height, left:right]
                    read_tile_as(
                        z, exact, tile, transform[:, left:], sqrt_weights[top:], no_stats, right < d
                    )
                flags = ADD if left else _OVERWRITE
                multiply(scores, z, axes[left:right, first_axis:], 1.0, flags)

            for i in range(height):
                # A NaN or an infinity in a row spoils all its scores, so one is enough to test.
                if not abs(entry(scores, (i, 0))) < np.inf:
                    all_finite[0] = 0.0
                for j in range(0, scores.shape[1], W):
                    shift = load_part(offset, first_axis + j) if len(offset) else zeros(W)
                    store_part(y, (top + i, first_axis + j), load(sums, (i, j)) + shift)


@kernel
def combine_rows(
    out: Array, coefficients: Array, x: Array, transform: Array, sqrt_weights: Array, stats: Array
) -> None:
    """out = coefficients·Z. The column statistics are added to `stats`, unless it is empty."""
    arguments = (out, coefficients, x, transform, sqrt_weights, stats)
    work = x.size * (len(out) + READ_WORK)
    parallel_for(_combine_columns, arguments, ceil_div(x.shape[1], TILE_WIDTH), work)


@step
def _combine_columns(
    task: int,
    out: Array,
    coefficients: Array,
    x: Array,
    transform: Array,
    sqrt_weights: Array,
    stats: Array,
) -> None:
    z = as_matrix(scratch(1, TILE_NUMBERS)[0], TILE_HEIGHT, tile_stride(TILE_WIDTH))
    left = task * TILE_WIDTH
    right = min(left + TILE_WIDTH, x.shape[1])
    own_stats = stats[:, left:right]
    for top in range(0, len(x), TILE_HEIGHT):
        bottom = min(top + TILE_HEIGHT, len(x))
        tile = x[top:bottom, left:right]
        read_tile(z, tile, transform[:, left:], sqrt_weights[top:], own_stats, NEXT_BELOW)
        flags = ADD if top else _OVERWRITE
        multiply(out[:, left:right], coefficients[:, top:bottom], z[: len(tile)], 1.0, flags)
