"""A stack of matrices through Jacobi's sweeps: check and scale, sweep, then sort and orient."""

import math

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.signs import SIGN_TOLERANCE
from linalg_pca.eigen.check_symmetric import LOWER_ONLY, survey
from linalg_pca.eigen.jacobi.sweeps import (
    ANGLES,
    DIAGONAL,
    MATRIX,
    PIVOT,
    column,
    diagonalise,
    per_matrix,
)
from linalg_pca.products.vectors import ceil_div, fill
from linalg_pca.runtime.access import as_matrix, entry, load, on_stack, padded, store
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, fma, inverse_binade, maximum, splat, total, where, zeros

MOST_SWEEPS = 60
#: How a stack fared. A later outcome overrides an earlier one.
SOLVED, UNCONVERGED, DOUBTFUL_INPUT = range(3)
# Up to this size, a group's work fits on the stack and in the level-2 cache.
SMALL = 32
_ROOM = (MATRIX + 2 * SMALL) * (SMALL + 6) * W
_MOST_LANES = 8 * W
# When the sweeps are done, their rows serve again.
_RANK, _FACTOR, _INDEX = PIVOT, ANGLES, ANGLES + 1
_NO_ROOM = np.empty(0)


def rotate_stack(stack: Array, values: Array, vectors: Array, limit: float) -> int:
    """Solve each matrix into `values`, and into the rows of `vectors` if it has any.

    Returns the outcome. Every result is written, unless `survey`, with this `limit`, doubts a
    matrix.
    """
    count, n = values.shape
    room = _NO_ROOM if n <= SMALL else padded((MATRIX + 2 * n) * (n + 4 * W + 2))
    parts = 1 if n > SMALL else min(256, -(-count // _MOST_LANES))
    outcomes = np.empty(parts, np.intp)
    return _solve_stack(stack, values, vectors, limit, MOST_SWEEPS, room, outcomes)


@kernel
def _solve_stack(
    stack: Array,
    values: Array,
    vectors: Array,
    limit: float,
    most_sweeps: int,
    room: Array,
    outcomes: Array,
) -> int:
    arguments = (stack, values, vectors, limit, most_sweeps, room, outcomes)
    parallel_for(_solve_part, arguments, len(outcomes), 40 * stack.size * stack.shape[1])
    outcome = SOLVED
    for part in range(len(outcomes)):
        outcome = max(outcome, outcomes[part])
    return outcome


@step
def _solve_part(
    part: int,
    stack: Array,
    values: Array,
    vectors: Array,
    limit: float,
    most_sweeps: int,
    room: Array,
    outcomes: Array,
) -> None:
    count, n = values.shape
    each = ceil_div(count, len(outcomes) * W) * W
    start, stop = part * each, min(part * each + each, count)
    # Tiny matrices have few pairs to a round, so more of them must hide each other's delays.
    lanes = W * (8 if n < 4 else 4 if n < 7 else 2 if n < 11 else 1)
    group = 1 if n > SMALL or stop - start < 3 else W if stop - start < lanes else lanes
    half = ceil_div((n // 2 + 1) * group, W) * W + W
    work = as_matrix(room if n > SMALL else on_stack(1, _ROOM)[0], MATRIX + 2 * n, 2 * half)
    units = on_stack(1, _MOST_LANES)[0]
    outcomes[part] = SOLVED
    for first in range(start, stop, group):
        last = min(first + group, stop)
        if not _read(work, units, stack[first:last], group, limit):
            outcomes[part] = DOUBTFUL_INPUT
            return
        sweeps = diagonalise(work, n, group, vectors.shape[1] > 0, most_sweeps)
        if sweeps > most_sweeps:
            outcomes[part] = UNCONVERGED
        _rank(work, n, group, sweeps)
        if vectors.shape[1]:
            _orient(work, n, group)
        _write(work, units, values[first:last], vectors[first:last], group)


@step
def _read(work: Array, units: Array, stack: Array, group: int, limit: float) -> bool:
    """Lay the matrices' symmetric parts side by side, with V = I. Return False at a doubt."""
    n = stack.shape[1]
    for i in range(len(work)):
        if not ANGLES <= i < MATRIX:
            fill(work[i], 0.0)
    for m in range(len(stack)):
        largest, asymmetry = survey(stack[m], (0, n), (0, n), limit)
        if math.isnan(asymmetry):
            return False
        # Near the top of the range, nothing overflows and the small entries have the most room.
        units[m] = 2.0**1000 * total(inverse_binade(zeros(1) + max(min(largest, 2.0**1022), 1.0)))
    for j in range(n):
        at = column(work, j, group)
        fill(work[MATRIX + n + j, j * group : j * group + group], 1.0)
        for i in range(j + 1):
            row = work[DIAGONAL if i == j else MATRIX + i, at:]
            for m in range(len(stack)):
                lower = np.float64(entry(stack, (m, j, i)))
                upper = lower if limit == LOWER_ONLY else entry(stack, (m, i, j))
                # Rounded as in `symmetric_part`, so that a doubtful neighbour changes no bits.
                row[m] = (lower + (upper - lower) / 2) * entry(units, m)
    return True


@inline
def _rank(work: Array, n: int, group: int, sweeps: int) -> None:
    """Count the eigenvalues below each. Ties go by the first order, which each sweep reverses."""
    for j in range(n):
        at = column(work, j, group)
        fill(work[_INDEX, at : at + group], float(-j if sweeps & 1 else j))
    for side in range(2):
        for beside in range(0, ((n + 1 - side) >> 1) * group, W):
            at = column(work, side, group) + beside
            value, index, rank = load(work, (DIAGONAL, at)), load(work, (_INDEX, at)), zeros(W)
            for j in range(n):
                other = per_matrix(work, DIAGONAL, column(work, j, group), beside, group)
                earlier = index > float(-j if sweeps & 1 else j)
                rank += where((other < value) | ((other == value) & earlier), 1.0, zeros(W))
            store(work, (_RANK, at), rank)


@inline
def _orient(work: Array, n: int, group: int) -> None:
    """Find the factor that gives each vector unit length and the conventional sign."""
    for j in range(n):
        for lane in range(0, group, W):
            length = largest = leader = zeros(W)
            for i in range(n):
                v = per_matrix(work, MATRIX + n + j, i * group, lane, group)
                length, largest = fma(v, v, length), maximum(abs(v), largest)
            for i in range(n - 1, -1, -1):
                v = per_matrix(work, MATRIX + n + j, i * group, lane, group)
                leader = where(abs(v) >= (1 - SIGN_TOLERANCE) * largest, v, leader)
            factor = math.copysign(splat(1.0), leader) / math.sqrt(length)
            store(work, (_FACTOR, j * group + lane), factor)


@inline
def _write(work: Array, units: Array, values: Array, vectors: Array, group: int) -> None:
    n = values.shape[1]
    for m in range(len(values)):
        shrink = 1 / entry(units, m)
        for j in range(n):
            at = column(work, j, group) + m
            rank, factor = np.uintp(entry(work, (_RANK, at))), entry(work, (_FACTOR, j * group + m))
            # Adding zero turns −0 into 0. Which it was can depend on the neighbours' extra sweeps.
            values[m, rank] = entry(work, (DIAGONAL, at)) * shrink + 0.0
            for i in range(vectors.shape[1]):
                vectors[m, rank, i] = entry(work, (MATRIX + n + j, i * group + m)) * factor + 0.0
