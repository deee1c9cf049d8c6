"""A stack of matrices through Jacobi's sweeps. One matrix is a stack of one.

The stack is cut into parts, for the threads, and each part into groups, for the vector lanes. A
group is validated, scaled, solved and unscaled while it is in the cache: see `_solve_part`.
"""

import math
from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.scaling import WIDEST_EXPONENT
from linalg_pca.eigen.check_symmetric import LOWER_ONLY, screen_block
from linalg_pca.eigen.jacobi.graded import has_lost_digits, is_graded_indefinite
from linalg_pca.eigen.jacobi.group import Group, clear, column, lay_out, per_matrix, storage_needed
from linalg_pca.eigen.jacobi.sweeps import diagonalise
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.unit_rows import ties_with_largest
from linalg_pca.products.vectors import ceil_div, fill
from linalg_pca.runtime.access import entry, load, on_stack, padded, store
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import fixed_share, parallel_for
from linalg_pca.runtime.scratch import scratch
from linalg_pca.runtime.simd import W, fma, inverse_binade, maximum, splat, total, where, zeros

#: Up to this order, a group of W matrices fits in a scratch buffer and in the level-2 cache.
SMALL = 32
# About ten sweeps are usual, so only a fault could use up this many.
MAX_SWEEPS = 60
#: The outcomes of a solve. A stack reports the greatest. GRADED_INDEFINITE means that a matrix
#: needs implicit Jacobi, and INPUT_NEEDS_CHECK that one failed the screen of `check_symmetric`.
SOLVED, GRADED_INDEFINITE, UNCONVERGED, INPUT_NEEDS_CHECK = range(4)
#: The columns of a part's tally: its outcome, the most sweeps of any group, and all its rotations.
TALLY_COLUMNS = 3
OUTCOME, SWEEPS, ROTATIONS = range(TALLY_COLUMNS)

# A round of a tiny matrix has too few pairs to hide the delays of its roots and divisions. So a
# group holds 8, 4 or 2 vectors of matrices below these orders, and one vector above them.
_EIGHT_VECTORS_BELOW, _FOUR_VECTORS_BELOW, _TWO_VECTORS_BELOW = 4, 7, 11
_LARGEST_GROUP = 8 * W
# Fewer matrices than this would leave most lanes empty, and are solved one at a time.
_MIN_TO_INTERLEAVE = 3
# Enough parts to keep every thread busy to the end.
_MAX_PARTS = 256
# The work of solving a matrix, in multiples of n³ and the units of `parallel_for`.
_SOLVE_WORK = 40
# A matrix is scaled to about this size. Nothing overflows, and small entries have the most room.
_WORKING_SIZE = 2.0**WIDEST_EXPONENT
#: The largest power of two whose reciprocal is a normal float.
LARGEST_INVERTIBLE = 2.0**1022

_SCRATCH_NUMBERS = storage_needed(SMALL, W)
_NO_STORAGE = np.empty(0)
_NO_MARKS = np.empty(0, np.intp)


def rotate_stack(
    stack: Array,
    values: Array,
    vectors: Array,
    limit: float,
    propagates: bool = False,
    marks: Array = _NO_MARKS,
) -> int:
    """Solve each matrix into `values`, ascending, and into the rows of `vectors` if it has any.

    Returns the outcome. Every result is written, unless a matrix fails `screen_block` with this
    `limit` of asymmetry. With `propagates`, a matrix that is not finite gets results of NaN.
    If there are `marks`, which start as zeros, a graded indefinite matrix gets a 1 there if the
    rotations have lost digits of its small eigenvalues.
    """
    count, n = values.shape
    if n <= SMALL:
        storage = _NO_STORAGE  # Each task borrows a scratch buffer.
        parts = min(_MAX_PARTS, -(-count // _LARGEST_GROUP))
    else:
        storage = padded(storage_needed(n, 1))
        parts = 1
    tallies = np.zeros((parts, TALLY_COLUMNS), np.intp)
    outcome = solve_parts(
        stack, values, vectors, limit, propagates, MAX_SWEEPS, storage, tallies, marks
    )
    note("swept", stack, outcome, tallies)
    return outcome


@kernel
def solve_parts(
    stack: Array,
    values: Array,
    vectors: Array,
    limit: float,
    propagates: bool,
    max_sweeps: int,
    storage: Array,
    tallies: Array,
    marks: Array,
) -> int:
    arguments = (stack, values, vectors, limit, propagates, max_sweeps, storage, tallies, marks)
    parallel_for(_solve_part, arguments, len(tallies), _SOLVE_WORK * stack.size * stack.shape[1])
    outcome = SOLVED
    for part in range(len(tallies)):
        outcome = max(outcome, tallies[part, OUTCOME])
    return outcome


@step
def _solve_part(
    part: int,
    stack: Array,
    values: Array,
    vectors: Array,
    limit: float,
    propagates: bool,
    max_sweeps: int,
    storage: Array,
    tallies: Array,
    marks: Array,
) -> None:
    count, n = values.shape
    with_vectors = vectors.shape[1] > 0
    per_part = ceil_div(count, len(tallies) * W) * W
    share = fixed_share(part, per_part, count)

    memory = scratch(1, _SCRATCH_NUMBERS)[0] if n <= SMALL else storage
    group = lay_out(memory, n, group_size(n, share.stop - share.start))
    scales = on_stack(1, _LARGEST_GROUP)[0]
    # Once the sweeps have ended, two of their rows are reused.
    ranks = group.pivots
    normalisers = group.cosines[0]

    tally = tallies[part]
    tally[OUTCOME] = SOLVED
    for first in range(share.start, share.stop, group.size):
        last = min(first + group.size, share.stop)

        # Validate, and scale.
        if not _validate_and_choose_scales(stack[first:last], limit, propagates, scales):
            tally[OUTCOME] = INPUT_NEEDS_CHECK
            return
        _load_scaled(group, stack[first:last], limit, scales)

        # Solve.
        sweeps, rotations = diagonalise(group, with_vectors, max_sweeps)
        tally[SWEEPS] = max(tally[SWEEPS], sweeps)
        tally[ROTATIONS] += rotations
        if sweeps > max_sweeps:
            tally[OUTCOME] = UNCONVERGED

        # Sort, normalise, and unscale.
        rank_eigenvalues(group, sweeps, ranks)
        if with_vectors:
            find_normalisers(group, normalisers)
        _write_unscaled(group, scales, ranks, normalisers, values[first:last], vectors[first:last])

        # Check the matrices that rotations can get wrong. One rotation solves order 2.
        if len(marks) == 0 or n <= 2:
            continue
        has_vectors = with_vectors
        for m in range(first, last):
            if not is_graded_indefinite(stack[m], values[m]):
                continue
            if not has_vectors:
                _load_scaled(group, stack[first:last], limit, scales)
                diagonalise(group, True, max_sweeps)
                has_vectors = True
            if has_lost_digits(group, m - first, stack[m], limit, scales[m - first]):
                marks[m] = 1
                tally[OUTCOME] = max(tally[OUTCOME], GRADED_INDEFINITE)


@inline
def group_size(n: int, count: int) -> int:
    """Return how many of `count` matrices of order n to solve side by side."""
    if n > SMALL or count < _MIN_TO_INTERLEAVE:
        return 1
    if n < _EIGHT_VECTORS_BELOW:
        size = _LARGEST_GROUP
    elif n < _FOUR_VECTORS_BELOW:
        size = 4 * W
    elif n < _TWO_VECTORS_BELOW:
        size = 2 * W
    else:
        size = W
    return size if count >= size else W


@step
def _validate_and_choose_scales(
    stack: Array, limit: float, propagates: bool, scales: Array
) -> bool:
    """Find each matrix's power of two. Return False if one may not be finite and symmetric.

    A matrix that is allowed not to be finite gets a scale of NaN. Its lane is then all NaN,
    and fails no test, since every comparison with NaN is false.
    """
    whole = (0, stack.shape[1])
    for m in range(len(stack)):
        largest, asymmetry = screen_block(stack[m], whole, whole, limit)
        if math.isnan(asymmetry):
            if not propagates or _is_finite(stack[m], limit):
                return False
            scales[m] = math.nan
            continue
        clamped = max(min(largest, LARGEST_INVERTIBLE), 1.0)  # So that the scale is a float.
        scales[m] = _WORKING_SIZE * inverse_power_of_two(clamped)
    return True


@inline
def inverse_power_of_two(x: float) -> float:
    return total(inverse_binade(zeros(1) + x))  # `inverse_binade` takes lanes: here just one.


@inline
def _is_finite(a: Array, limit: float) -> bool:
    for i in range(len(a)):
        for j in range(i + 1 if limit == LOWER_ONLY else len(a)):
            if not math.isfinite(entry(a, (i, j))):
                return False
    return True


@step
def _load_scaled(group: Group, stack: Array, limit: float, scales: Array) -> None:
    """Set A to the scaled symmetric parts of the matrices, and V to I. Spare lanes get A = 0."""
    n, size = group.n, group.size
    clear(group)
    for j in range(n):
        at = column(group.diagonal, j, size)
        for i in range(j + 1):
            target = group.diagonal[at:] if i == j else group.a[i, at:]
            for m in range(len(stack)):
                lower = np.float64(entry(stack, (m, j, i)))
                upper = lower if limit == LOWER_ONLY else entry(stack, (m, i, j))
                # Rounded as in `symmetric_part`, which is used if any matrix fails the screen.
                target[m] = (lower + (upper - lower) / 2) * entry(scales, m)


@inline
def rank_eigenvalues(group: Group, sweeps: int, ranks: Array) -> None:
    """Find each diagonal entry's place in ascending order, by counting those that precede it.

    Equal ones keep the order that they had in the input, which each sweep has reversed.
    """
    n, size, diagonal = group.n, group.size, group.diagonal
    direction = -1 if sweeps & 1 else 1
    # Until its rank is known, each entry holds the key that breaks its ties.
    tie_breakers = ranks
    for j in range(n):
        at = column(diagonal, j, size)
        fill(tie_breakers[at : at + size], float(direction * j))

    for parity in range(2):
        columns = (n + 1 - parity) >> 1
        for offset in range(0, columns * size, W):
            at = column(diagonal, parity, size) + offset
            value = load(diagonal, at)
            tie_breaker = load(tie_breakers, at)
            rank = zeros(W)
            for j in range(n):
                other = per_matrix(diagonal, column(diagonal, j, size), offset, size)
                wins_tie = (other == value) & (tie_breaker > float(direction * j))
                rank += where((other < value) | wins_tie, 1.0, 0.0)
            store(ranks, at, rank)


@inline
def find_normalisers(group: Group, normalisers: Array) -> None:
    """Find the factor that gives each eigenvector unit length and the sign of `core.signs`."""
    n, size = group.n, group.size
    for j in range(n):
        for offset in range(0, size, W):
            store(normalisers, j * size + offset, normaliser_of(group.v[j], n, offset, size))


@inline
def normaliser_of(vector: Array, n: int, offset: int, size: int) -> Any:
    """Return that factor for the W vectors at `offset`, of `size` that are interleaved."""
    squared_length = largest = leader = zeros(W)
    for i in range(n):
        x = per_matrix(vector, i * size, offset, size)
        squared_length = fma(x, x, squared_length)
        largest = maximum(abs(x), largest)
    for i in range(n - 1, -1, -1):  # Backwards, so that the first of the ties remains.
        x = per_matrix(vector, i * size, offset, size)
        leader = where(ties_with_largest(x, largest), x, leader)
    sign = math.copysign(splat(1.0), leader)
    return sign / math.sqrt(squared_length)


@inline
def _write_unscaled(
    group: Group, scales: Array, ranks: Array, normalisers: Array, values: Array, vectors: Array
) -> None:
    n, size = group.n, group.size
    for m in range(len(values)):
        unscale = 1 / entry(scales, m)
        if math.isnan(unscale):
            for j in range(n):
                values[m, j] = math.nan
                for i in range(vectors.shape[1]):
                    vectors[m, j, i] = math.nan
            continue
        for j in range(n):
            at = column(group.diagonal, j, size) + m
            rank = np.uintp(entry(ranks, at))
            normaliser = entry(normalisers, j * size + m)
            # Adding zero turns −0 into 0. Which it was can depend on the neighbours' extra sweeps.
            values[m, rank] = entry(group.diagonal, at) * unscale + 0.0
            for i in range(vectors.shape[1]):
                vectors[m, rank, i] = entry(group.v, (j, i * size + m)) * normaliser + 0.0
