"""A stack of small matrices through one-sided Jacobi, with a matrix in each vector lane.

A *pack* is W matrices, interleaved: each entry is W numbers side by side. Its row p holds row p of
X, and then row p of Q, which starts as the identity and records the rotations.

A rotation's rounding errors are small relative to each of its two rows, and to each column. So
scaling rows or columns costs no digits (Demmel and Veselić). A lane that needs no rotation gets
the identity, so a matrix has the same bits whatever its neighbours are.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.scaling import WIDEST_EXPONENT
from linalg_pca.eigen.jacobi.rotation import cosine_and_sine, tangent
from linalg_pca.eigen.jacobi.stacks import LARGEST_INVERTIBLE, normaliser_of
from linalg_pca.eigen.preconditioned.pairs import tolerances_for
from linalg_pca.eigen.svd.triplets import NEGLIGIBLE_SQUARE, WORKING_EXPONENT, SVDResult, transposed
from linalg_pca.products.vectors import ceil_div, fill
from linalg_pca.runtime.access import as_matrix, entry, load, on_stack, store
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import even_share, parallel_for
from linalg_pca.runtime.scratch import CAPACITY, scratch
from linalg_pca.runtime.simd import W, any_lane, fma, inverse_binade, maximum, splat, where, zeros

#: Under ten sweeps are usual. A row that lies in the span of the others takes about twenty more,
#: since each sweep leaves ε of it until it is negligible. Only a fault could use up this many.
MAX_SWEEPS = 120

# X and Q may hold this many entries, as at 32 x 32. Beyond that, large.py is quicker for a single
# matrix. A stack follows the same rule, so that a matrix has the same bits alone as in a stack.
_MAX_ENTRIES = 2048
# Enough parts to keep 64 threads busy to the end.
_MAX_PARTS = 1024
# The work of a solve, for each row and each entry of X and Q, in the units of `parallel_for`.
_SOLVE_WORK = 40

_WORKING_SIZE = 2.0 ** (WORKING_EXPONENT - 1)
# A smaller matrix is scaled as one of this size, so that its scale is a float.
_MIN_SIZE = 2.0 ** (WORKING_EXPONENT - WIDEST_EXPONENT)


class _Pack(NamedTuple):
    rows: Array
    #: The entries in a row of X. The row of Q follows them.
    width: int


def suits_lanes(m: int, n: int) -> bool:
    return min(m, n) * (m + n) <= _MAX_ENTRIES


def solve_on_lanes(stack: Array, out: SVDResult) -> bool:
    """Decompose each matrix of a float64 stack. Return whether they all converged.

    One that is not finite gets NaN. If `out` has no room for vectors, none are written.
    """
    is_tall = stack.shape[1] > stack.shape[2]
    if is_tall:
        stack = stack.mT
        out = transposed(out)
    count, height, width = stack.shape
    tolerance = tolerances_for(height, width, slack=1.0, lengths_only=False).cosine
    converged = np.ones(min(_MAX_PARTS, -(-count // W)), bool)
    _solve_parts(stack, out.U.mT, out.S, out.Vh, is_tall, tolerance, MAX_SWEEPS, converged)
    return bool(converged.all())


@kernel
def _solve_parts(
    stack: Array,
    q: Array,
    values: Array,
    y: Array,
    q_is_vh: bool,
    tolerance: float,
    max_sweeps: int,
    converged: Array,
) -> None:
    count, height, width = stack.shape
    work = _SOLVE_WORK * count * height * height * (width + height)
    arguments = (stack, q, values, y, q_is_vh, tolerance, max_sweeps, converged)
    parallel_for(_solve_part, arguments, len(converged), work)


@step
def _solve_part(
    part: int,
    stack: Array,
    q: Array,
    values: Array,
    y: Array,
    q_is_vh: bool,
    tolerance: float,
    max_sweeps: int,
    converged: Array,
) -> None:
    count, height, width = stack.shape
    pack = _Pack(as_matrix(scratch(1, CAPACITY)[0], height, (width + height) * W), width)
    lengths = on_stack(1, W)[0]
    for index in even_share(part, len(converged), ceil_div(count, W)):
        first = index * W
        lanes = min(W, count - first)
        _load(pack, stack, first, lanes)
        scale = _scale(pack)

        sweeps = 0
        while sweeps < max_sweeps and _sweep(pack, tolerance):
            sweeps += 1
        if sweeps == max_sweeps:
            converged[part] = False

        for p in range(height):
            square = _dot(pack, p, p)
            is_zero = square <= NEGLIGIBLE_SQUARE
            store(lengths, 0, where(is_zero, 0.0, math.sqrt(square)) / scale)
            for lane in range(lanes):
                values[first + lane, p] = entry(lengths, lane)
            if q.size:
                if any_lane(is_zero):
                    _complete_basis(pack, p, is_zero)
                _normalise(pack, p, q_is_vh)
                _write_row(y, first, lanes, p, pack.rows[p])
                _write_row(q, first, lanes, p, pack.rows[p, width * W :])


@inline
def _load(pack: _Pack, stack: Array, first: int, lanes: int) -> None:
    """Interleave the matrices from number `first`, and set Q to I. Spare lanes get X = 0."""
    for p in range(len(pack.rows)):
        row = pack.rows[p]
        fill(row, 0.0)
        store(row, (pack.width + p) * W, splat(1.0))
        for j in range(pack.width):
            for lane in range(lanes):
                row[np.uintp(j * W + lane)] = entry(stack, (first + lane, p, j))


@inline
def _scale(pack: _Pack) -> Any:
    """Multiply each X by a power of two, and return it.

    It is NaN for a matrix that is not finite. Every comparison in that lane is then false.
    """
    size = splat(_MIN_SIZE)
    nan_if_not_finite = zeros(W)
    for p in range(len(pack.rows)):
        for at in range(0, pack.width * W, W):
            x = load(pack.rows, (p, at))
            size = maximum(abs(x), size)
            nan_if_not_finite = fma(0.0, x, nan_if_not_finite)
    size = where(size > LARGEST_INVERTIBLE, LARGEST_INVERTIBLE, size)
    scale = _WORKING_SIZE * inverse_binade(size) + nan_if_not_finite
    for p in range(len(pack.rows)):
        _multiply(pack.rows[p, : pack.width * W], scale)
    return scale


@inline
def _sweep(pack: _Pack, tolerance: float) -> bool:
    """Make each pair of rows orthogonal, with the longer first. Return whether anything changed.

    Sorting as it goes speeds up convergence (de Rijk), and leaves the singular values in order.
    """
    rows = pack.rows
    has_changed = False
    for p in range(len(rows)):
        for q in range(p + 1, len(rows)):
            g_pp = g_qq = g_pq = zeros(W)
            for at in range(0, pack.width * W, W):
                x = load(rows, (p, at))
                y = load(rows, (q, at))
                g_pp = fma(x, x, g_pp)
                g_qq = fma(y, y, g_qq)
                g_pq = fma(x, y, g_pq)
            # Jacobi's test, on the lengths: the product of their squares could overflow.
            fails = abs(g_pq) > tolerance * math.sqrt(g_pp) * math.sqrt(g_qq)
            fails = fails & (g_pp > NEGLIGIBLE_SQUARE) & (g_qq > NEGLIGIBLE_SQUARE)
            swaps = g_qq > g_pp
            if not any_lane(fails | swaps):
                continue

            has_changed = True
            c, s = cosine_and_sine(tangent(g_pp, g_qq, g_pq, fails))
            # A further quarter turn swaps the rows.
            c, s = where(swaps, -s, c), where(swaps, c, s)
            for at in range(0, rows.shape[1], W):
                x = load(rows, (p, at))
                y = load(rows, (q, at))
                store(rows, (p, at), fma(-s, y, c * x))
                store(rows, (q, at), fma(s, x, c * y))
    return has_changed


@step
def _complete_basis(pack: _Pack, p: int, is_zero: Any) -> None:
    """Replace a zero row p of X by one that is orthogonal to the unit rows before it.

    It starts as the coordinate axis on which they have the least weight. That weight is at most
    p/width, so the axis is well outside their span, and two passes of Gram–Schmidt are enough.
    This is the form of `complete_basis` for kernels, with a different matrix in each lane.
    """
    rows = pack.rows
    least_weight = splat(math.inf)
    chosen = zeros(W)
    for at in range(0, pack.width * W, W):
        weight = zeros(W)
        for earlier in range(p):
            x = load(rows, (earlier, at))
            weight = fma(x, x, weight)
        chosen = where(weight < least_weight, float(at), chosen)
        least_weight = where(weight < least_weight, weight, least_weight)
    for at in range(0, pack.width * W, W):
        axis = where(chosen == float(at), 1.0, 0.0)
        store(rows, (p, at), where(is_zero, axis, load(rows, (p, at))))

    for _ in range(2):
        for earlier in range(p):
            overlap = where(is_zero, _dot(pack, p, earlier), 0.0)
            for at in range(0, pack.width * W, W):
                store(rows, (p, at), fma(-overlap, load(rows, (earlier, at)), load(rows, (p, at))))


@inline
def _normalise(pack: _Pack, p: int, q_is_vh: bool) -> None:
    """Give row p of X and of Q unit length, and the sign that `core.signs` gives the row of Vh."""
    x = pack.rows[p, : pack.width * W]
    q = pack.rows[p, pack.width * W :]
    x_factor = normaliser_of(x, pack.width, 0, W)
    q_factor = normaliser_of(q, len(pack.rows), 0, W)
    sign = q_factor if q_is_vh else x_factor
    nan_if_not_finite = 0.0 * x_factor
    _multiply(x, math.copysign(x_factor, sign))
    _multiply(q, math.copysign(q_factor, sign) + nan_if_not_finite)


@inline
def _write_row(out: Array, first: int, lanes: int, p: int, row: Array) -> None:
    for lane in range(lanes):
        for j in range(out.shape[2]):
            # Adding zero turns −0 into 0. Which it was can depend on the neighbours' rotations.
            out[np.uintp(first + lane), np.uintp(p), np.uintp(j)] = entry(row, j * W + lane) + 0.0


@inline
def _dot(pack: _Pack, p: int, q: int) -> Any:
    total = zeros(W)
    for at in range(0, pack.width * W, W):
        total = fma(load(pack.rows, (p, at)), load(pack.rows, (q, at)), total)
    return total


@inline
def _multiply(row: Array, factor: Any) -> None:
    for at in range(0, len(row), W):
        store(row, at, factor * load(row, at))
