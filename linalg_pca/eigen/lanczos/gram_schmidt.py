"""Classical Gram-Schmidt with reorthogonalisation, for a block of a few long rows against many.

One projection leaves errors of about ε times a row's former length. If much of the row has
cancelled, they are large beside what is left, and the projection is repeated. That is the test of
Daniel, Gragg, Kaufman and Stewart (1976).
"""

import math

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import Array
from linalg_pca.products.vectors import ceil_div, dot, fill, fill_at_random, scale, subtract_rows
from linalg_pca.runtime.access import load_part
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import fixed_share, parallel_for
from linalg_pca.runtime.simd import W, fma, total, zeros

# A projection need not be repeated if it leaves more than this share of the length it removes.
_ENOUGH_LEFT = 0.5
# Two projections suffice for a row outside the span. A row that still cancels is replaced.
_PASSES_BEFORE_REPLACING = 3
# This only bounds the loops: a random row is all but sure to hold a new direction.
_MAX_PASSES = 12
_NO_NEW_DIRECTION = "No new direction was found. Please report this matrix."
# Removing an overlap this small changes lengths and angles by its square, which is below rounding.
_HARMLESS_OVERLAP = 1e-9
# What is left of a unit row after a projection is only rounding, if it is shorter than this.
_ONLY_ROUNDING = 1e-14
# In a shorter row, squares that matter to its length can underflow. It counts as zero.
_MIN_LENGTH = 1e-145


# The kernels go through this many columns at a time, 4 kB of each row. That part of a few basis
# rows then stays in the level-1 cache for all the rows of the block.
_CHUNK = 512
_ROWS_SUBTRACTED_AT_ONCE = 8
# The columns are divided among tasks. More tasks suit more threads, but leave more sums to add up.
_COLUMNS_PER_TASK = 2 * _CHUNK
_MAX_TASKS = 64
# A pass waits on memory, so an entry of the basis costs as much as this many multiply-adds.
_WORK_PER_ENTRY = 16


def project_out(block: Array, basis: Array) -> Array:
    """Replace X by X − CQ, for the block X and the orthonormal basis Q. Return C = XQᵀ."""
    partial_sums = allocate_sums(block, len(basis))
    project_out_rows(block, basis, partial_sums)
    return partial_sums[0, :, : len(basis)]


def orthonormalise(block: Array, basis: Array, random: np.random.Generator) -> Array:
    """Make the rows of `block` orthonormal, and orthogonal to `basis`, which they nearly are.

    Returns a lower triangular L with LLᵀ = XXᵀ, where X is the block as it came. A linearly
    dependent row is replaced by a random one, which is how Lanczos goes on after a breakdown.
    """
    factors = np.empty((2, len(block), len(block)))
    partial_sums = allocate_sums(block, len(basis))
    orthonormalise_rows(block, basis, factors, partial_sums, random_state(random))
    return factors[0]


def allocate_sums(block: Array, basis_rows: int) -> Array:
    """Return the kernels' `partial_sums`, for such a block and a basis of up to this many rows."""
    width, n = block.shape
    tasks = 2 * math.ceil(n / (2 * _COLUMNS_PER_TASK))  # Even, so that two threads share them.
    return np.empty((min(tasks, _MAX_TASKS), width, max(basis_rows, width)))


def random_state(random: np.random.Generator) -> Array:
    """Return the `state` from which the kernels draw random rows."""
    return random.bit_generator.random_raw(1)


@kernel
def orthonormalise_rows(
    block: Array, basis: Array, factors: Array, partial_sums: Array, state: Array
) -> None:
    """`orthonormalise` for kernels. It writes L to factors[0], and uses factors[1] as workspace."""
    _lq_factorise(block, factors[0], 0.0, partial_sums, state)
    for _ in range(_MAX_PASSES):
        project_out_rows(block, basis, partial_sums)
        if _largest_row_sum(partial_sums[0, : len(block), : len(basis)]) < _HARMLESS_OVERLAP:
            return
        shortest = _lq_factorise(block, factors[1], _ONLY_ROUNDING, partial_sums, state)
        if shortest > _ENOUGH_LEFT:  # The rows had unit length, so little has cancelled.
            return
    raise ConvergenceError(_NO_NEW_DIRECTION)


@step
def _lq_factorise(
    block: Array, factor: Array, negligible: float, partial_sums: Array, state: Array
) -> float:
    """Factor the block as LQ, with L in `factor` and Q in place. Return L's least diagonal entry.

    A row with less than `negligible` left of it is replaced at once, and gets a zero on L's
    diagonal. Replacing it afterwards would lose the parts that later rows have along it.
    """
    shortest = math.inf
    for j in range(len(block)):
        fill(factor[j], 0.0)
        factor[j, j] = 1.0
        for _ in range(_MAX_PASSES):
            if _factorise_row(block, j, factor[j], negligible, partial_sums):
                break
            factor[j, j] = 0.0
            state[0] = fill_at_random(block[j], state[0])
        else:
            raise ConvergenceError(_NO_NEW_DIRECTION)
        shortest = np.minimum(shortest, factor[j, j])  # Unlike `min`, it keeps a NaN.
    return shortest


@inline
def _factorise_row(
    block: Array, j: int, weights: Array, negligible: float, partial_sums: Array
) -> bool:
    """Orthonormalise row j against the rows before it. Return False if it must be replaced.

    Throughout, row j as it came is weights[: j + 1] @ block[: j + 1].
    """
    row = block[j : j + 1]
    for _ in range(_PASSES_BEFORE_REPLACING):
        project_out_rows(row, block[:j], partial_sums)
        overlaps = partial_sums[0, 0, :j]
        for i in range(j):
            weights[i] += weights[j] * overlaps[i]
        removed = math.sqrt(dot(overlaps, overlaps))
        left = _normalise(row, partial_sums)
        weights[j] *= left
        if left == 0 or 0 < weights[j] < negligible:
            return False
        if left > _ENOUGH_LEFT * removed:
            return True
    return False


@inline
def _normalise(row: Array, partial_sums: Array) -> float:
    """Divide a block of one row by its length, and return that, or 0 if it counts as zero."""
    _sum_overlaps(row, row, partial_sums)
    length = math.sqrt(partial_sums[0, 0, 0])
    if length < _MIN_LENGTH:
        return 0.0
    tasks = len(partial_sums)
    parallel_for(_scale_columns, (tasks, row[0], 1 / length), tasks, _WORK_PER_ENTRY * row.size)
    return length


@step
def _scale_columns(task: int, tasks: int, row: Array, factor: float) -> None:
    start, stop = _columns_of_task(task, tasks, len(row))
    scale(row[start:stop], factor, row[start:stop])


@inline
def _largest_row_sum(overlaps: Array) -> float:
    """Return the ∞-norm."""
    norm = 0.0
    for v in range(len(overlaps)):
        row_sum = 0.0
        for i in range(overlaps.shape[1]):
            row_sum += abs(overlaps[v, i])
        norm = np.maximum(norm, row_sum)  # Unlike `max`, it keeps a NaN.
    return norm


@kernel
def project_out_rows(block: Array, basis: Array, partial_sums: Array) -> None:
    """`project_out` for kernels. It puts C at the start of the rows of partial_sums[0]."""
    _sum_overlaps(block, basis, partial_sums)
    tasks = len(partial_sums)
    arguments = (tasks, block, basis, partial_sums[0, :, : len(basis)])
    parallel_for(_subtract_overlaps, arguments, tasks, _WORK_PER_ENTRY * basis.size)


@kernel
def _sum_overlaps(block: Array, basis: Array, partial_sums: Array) -> None:
    """Sum XQᵀ over the tasks into partial_sums[0]."""
    tasks = len(partial_sums)
    work = _WORK_PER_ENTRY * basis.size
    parallel_for(_partial_overlaps, (block, basis, partial_sums), tasks, work)
    for task in range(1, tasks):
        for v in range(len(block)):
            for i in range(len(basis)):
                partial_sums[0, v, i] += partial_sums[task, v, i]


@inline
def _columns_of_task(task: int, tasks: int, n: int) -> tuple[int, int]:
    """Return the start and end of a task's columns, which are cut between whole vectors."""
    columns = fixed_share(task, ceil_div(n, tasks * W) * W, n)
    return columns.start, columns.stop


@step
def _partial_overlaps(task: int, block: Array, basis: Array, partial_sums: Array) -> None:
    """Form XQᵀ over one task's columns. Four rows of Q share each load from X."""
    start, stop = _columns_of_task(task, len(partial_sums), block.shape[1])
    sums = partial_sums[task]
    for v in range(len(block)):
        fill(sums[v, : len(basis)], 0.0)
    last = len(basis) - 1
    for i in range(0, len(basis), 4):
        # A short group repeats its last row, and drops the extra sums.
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for left in range(start, stop, _CHUNK):
            right = min(left + _CHUNK, stop)
            for v in range(len(block)):
                s0 = s1 = s2 = s3 = zeros(W)
                for j in range(left, right, W):
                    x = load_part(block, (v, j))
                    s0 = fma(load_part(basis, (i, j)), x, s0)
                    s1 = fma(load_part(basis, (i1, j)), x, s1)
                    s2 = fma(load_part(basis, (i2, j)), x, s2)
                    s3 = fma(load_part(basis, (i3, j)), x, s3)
                for row in range(i, i3 + 1):
                    sums[v, row] += total(s0)
                    s0, s1, s2 = s1, s2, s3  # Registers cannot be indexed, so they move up.


@step
def _subtract_overlaps(task: int, tasks: int, block: Array, basis: Array, overlaps: Array) -> None:
    """Subtract CQ from X in one task's columns."""
    start, stop = _columns_of_task(task, tasks, block.shape[1])
    for i in range(0, len(basis), _ROWS_SUBTRACTED_AT_ONCE):
        for left in range(start, stop, _CHUNK):
            right = min(left + _CHUNK, stop)
            for v in range(len(block)):
                weights = overlaps[v, i : i + _ROWS_SUBTRACTED_AT_ONCE]
                subtract_rows(block[v, left:right], weights, basis[i:, left:])
