"""How a *pack* of W tables lies in memory, with one table in each vector lane.

Every matrix here is interleaved: entry (i, j) is W numbers side by side, one for each table. So
arithmetic on entries is done for all the tables at once, and no table's result depends on another.

A *block* is four neighbouring entries of a row. Sums are taken a block at a time, which hides the
latency of each multiply-add. Rows are padded to whole blocks, and the padding is never used.
"""

from typing import Any, NamedTuple

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import as_matrix, entry, load, store
from linalg_pca.runtime.jit import inline
from linalg_pca.runtime.simd import W, zeros

#: Up to this many columns, each part of the workspace fits in a scratch buffer.
MAX_COLUMNS = 48
#: A stack is cut into at most this many tasks, which keeps 64 threads busy to the end.
MAX_PARTS = 1024
BLOCK = 4
BLOCK_LANES = BLOCK * W

# The rows of `Pack.stats`. These have an entry for each column. As in tables/passes/transform.py,
# but with the remainder taken after the prescale,
#
#     z = ((x − base − origin)·prescale − remainder)·scale
BASE = 0  # Zero, except for integers that a float would round.
ORIGIN = 1
PRESCALE = 2
REMAINDER = 3
SCALE = 4
SHIFT = 5  # The cell of the row with the largest weight.
SHIFTED_SUM = 6  # Σw(x − shift)
MAX_ABS = 7  # max |x − shift|, or max |x| if the table is not centred.
MIN_ABS = 8  # min |x|, of the cells that are not zero.
SQUARES = 9  # Σwz²
DEVIATION = 10  # In the column's own units. Set only when standardising.
# This has an entry for each component: Σwy² of its scores, which is its variance times the divisor.
COMPONENT_SQUARES = 11
# These have one entry, for the whole table. The last three are flags: 1 or 0.
TOTAL_WEIGHT = 12
IS_PENDING = 13  # The table needs another solve.
IS_CONVERGED = 14  # The last solve resolved all its variances.
NEEDS_EXACT_SCORES = 15
_N_STATS = 16


class Options(NamedTuple):
    """What the caller asked for, and what follows from the stack's shape and type."""

    k: int
    ddof: float
    center: bool
    standardize: bool
    is_weighted: bool
    #: The most components that can have variance, for the number of rows.
    highest_rank: int
    #: A column whose deviation is at most this share of its mean holds only rounding.
    rounding_share: float
    #: Cells further than this from the shift could be rounded as they are read.
    exact_range: float
    #: Error scales are multiplied by this, since the roundings of repeated values do not cancel.
    error_margin: float


class Pack(NamedTuple):
    """What is known of W tables with d columns."""

    d: int
    stats: Array
    #: The upper triangle of the matrix to solve next: ZᵀZ at first, and then YᵀY of the scores.
    #: While it is being summed, column d holds the weighted sum of each column of Z or Y.
    scatter: Array
    #: The axes so far, in rows, with the largest variance first.
    axes: Array


@inline
def row_length(d: int) -> int:
    """Return the numbers in a row of whole blocks, with room for d entries and one more."""
    return (d // BLOCK + 1) * BLOCK_LANES


@inline
def pack_numbers(d: int) -> int:
    return (_N_STATS + 2 * d) * row_length(d)


@inline
def pack_at(memory: Array, index: int, d: int) -> Pack:
    """Return one of the packs that lie end to end in a contiguous vector."""
    rows = as_matrix(memory[index * pack_numbers(d) :], _N_STATS + 2 * d, row_length(d))
    return Pack(
        d=d,
        stats=rows[:_N_STATS],
        scatter=rows[_N_STATS : _N_STATS + d],
        axes=rows[_N_STATS + d :],
    )


@inline
def get(matrix: Array, i: int, j: int) -> Any:
    """Return entry (i, j) of every table."""
    return load(matrix, (i, j * W))


@inline
def get_block(matrix: Array, i: int, j: int) -> Any:
    """Return the block that starts at entry (i, j)."""
    return load(matrix, (i, j * W), zeros(BLOCK_LANES))


@inline
def get_lane(matrix: Array, i: int, j: int, lane: int) -> float:
    """Return entry (i, j) of one table."""
    return entry(matrix, (i, j * W + lane))


@inline
def put(matrix: Array, i: int, j: int, value: Any) -> None:
    """Set entry (i, j) of every table, or the block that starts there."""
    store(matrix, (i, j * W), value)


@inline
def is_set(pack: Pack, flag: int) -> Any:
    """Return the mask of the tables that have this flag."""
    return get(pack.stats, flag, 0) > 0.0
