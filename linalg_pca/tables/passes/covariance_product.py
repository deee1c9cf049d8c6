"""ZᵀZV for a dense table, in one reading: each run of rows is used twice while it is in the cache.

    Y = Z[run]·V       the scores of those rows
    S += Z[run]ᵀ·Y     their term of the product

Z, V and Y are multiplied in the type of V, and S is added up in float64.
"""

from typing import NamedTuple

from linalg_pca.core.results import Array
from linalg_pca.products.dense import ADD, OVERWRITE, multiply
from linalg_pca.products.sums import MAX_RUN, pairwise_sum, sum_of_parts
from linalg_pca.products.vectors import copy
from linalg_pca.runtime.access import as_matrix, padded
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import even_share, parallel_for
from linalg_pca.runtime.precision import as_type_of
from linalg_pca.runtime.scratch import scratch
from linalg_pca.tables.passes.tiles import (
    READ_WORK,
    TILE_HEIGHT,
    TILE_NUMBERS,
    TILE_WIDTH,
    next_in_rows,
    read_tile,
    stride_in_type,
)

# The rows are cut into an even number of parts, one to a task, and each has an S of its own.
_MAX_PARTS = 64
# With this many rows for each vector, that S is small beside the part's rows of Z.
_PART_ROWS_PER_VECTOR = 64


class _Parts(NamedTuple):
    """Each array has a matrix for each part of the rows."""

    sums: Array  # S
    scores: Array  # One run's Y, as it is summed.
    factors: Array  # The same, in the type of V.


def covariance_product(x: Array, transform: Array, sqrt_weights: Array, vectors: Array) -> Array:
    """Return ZᵀZV. The rows of V hold whole registers."""
    n, d = x.shape
    k = vectors.shape[1]
    count = min(2 + n // (2 * _PART_ROWS_PER_VECTOR * k) * 2, _MAX_PARTS, n)
    parts = _Parts(
        sums=padded(count, d * k)[:, : d * k].reshape(count, d, k),
        scores=padded(count, TILE_HEIGHT, k)[..., :k],
        factors=padded(count, TILE_HEIGHT, k, dtype=vectors.dtype.type)[..., :k],
    )

    def of_slab(rows: slice) -> Array:
        _multiply_parts(parts, x[rows], transform, sqrt_weights[rows], vectors)
        return sum_of_parts(parts.sums)  # A new array: only a table of one row has one part.

    return pairwise_sum(of_slab, n, count * MAX_RUN * TILE_HEIGHT)


@kernel
def _multiply_parts(
    parts: _Parts, x: Array, transform: Array, sqrt_weights: Array, vectors: Array
) -> None:
    work = 2 * x.size * (vectors.shape[1] + READ_WORK)
    parallel_for(
        _multiply_part, (parts, x, transform, sqrt_weights, vectors), len(parts.sums), work
    )


@step
def _multiply_part(
    part: int, parts: _Parts, x: Array, transform: Array, sqrt_weights: Array, vectors: Array
) -> None:
    n, d = x.shape
    sums = parts.sums[part]
    memory = scratch(1, TILE_NUMBERS)[0]
    z = as_type_of(as_matrix(memory, TILE_HEIGHT, stride_in_type(d, vectors)), vectors)
    no_stats = transform[:0]
    rows = even_share(part, len(parts.sums), n)

    for top in range(rows.start, rows.stop, TILE_HEIGHT):
        run = x[top : min(top + TILE_HEIGHT, rows.stop)]
        scores = parts.scores[part, : len(run)]
        y = parts.factors[part, : len(run)]
        for left in range(0, d, TILE_WIDTH):
            tile = run[:, left : left + TILE_WIDTH]
            following = next_in_rows(tile, left, d)
            read_tile(z, tile, transform[:, left:], sqrt_weights[top:], no_stats, following)
            multiply(scores, z, vectors[left : left + TILE_WIDTH], 1.0, ADD if left else OVERWRITE)
        copy(y, scores)

        # Going back from the last tile, which is still in z, meets the others in the nearest cache.
        last = (d - 1) // TILE_WIDTH * TILE_WIDTH
        for left in range(last, -1, -TILE_WIDTH):
            tile = run[:, left : left + TILE_WIDTH]
            if left < last:
                following = (0, -TILE_WIDTH) if left else (len(run), 0)
                read_tile(z, tile, transform[:, left:], sqrt_weights[top:], no_stats, following)
            flags = ADD if top > rows.start else OVERWRITE
            multiply(sums[left : left + TILE_WIDTH], z.T, y, 1.0, flags)
