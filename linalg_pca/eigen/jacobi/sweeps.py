"""Two-sided Jacobi sweeps, for one matrix or for a group of them side by side.

Rounds alternate between the pairs (0, 1), (2, 3), ... and (1, 2), (3, 4), ..., and each rotation
also swaps its pair. After n rounds, a sweep, every index has met every other. The pairs of a
round are disjoint and adjacent, so they fill vector lanes, and the upper triangle stays upper.

A row of A holds its even columns and then its odd ones, and each column is `group` numbers wide:
one for each matrix. With a group of 1, a vector spans W pairs of one matrix; with W, 2W, 4W, ...,
one pair of W matrices. The arithmetic is the same, so a matrix gets the same bits either way.
"""

from typing import Any

from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.jacobi.rotation import cosine_and_sine, needs_rotation, tangent
from linalg_pca.runtime.access import entry, load, store
from linalg_pca.runtime.jit import inline, step
from linalg_pca.runtime.parallel import allow_interrupt
from linalg_pca.runtime.simd import W, any_lane, fma, mask_first, splat, where

# V takes the rotations of this many rounds at once, so that A and V need not share the cache.
_BATCH, _STRETCH = 8, 8 * W
# The rows of `work`: A's diagonal; the pivots; each round's cosines, then its sines; the n rows of
# A above its diagonal; and the n eigenvectors, whose entries are in their plain order.
DIAGONAL, PIVOT, ANGLES, MATRIX = 0, 1, 2, 2 + 2 * _BATCH


@inline
def column(work: Array, j: int, group: int) -> int:
    """Return where column j starts in a row of A."""
    return (j & 1) * (work.shape[1] >> 1) + (j >> 1) * group


@inline
def per_matrix(work: Array, row: int, start: int, beside: int, group: int) -> Any:
    """Return each matrix's entry at `start`, lined up with the vector at offset `beside`."""
    if group == 1:
        return splat(entry(work, (row, start)))
    return load(work, (row, start + (beside & (group - 1))))


@step
def diagonalise(work: Array, n: int, group: int, vectors: bool, most_sweeps: int) -> int:
    """Sweep until Jacobi's test is met. Return the number of sweeps, or `most_sweeps` + 1."""
    for sweep in range(most_sweeps + 1):
        if _is_diagonal(work, n, group):
            return sweep
        for start in range(sweep * n, sweep * n + n, _BATCH):
            stop = min(start + _BATCH, sweep * n + n)
            for turn in range(start, stop):
                _choose_rotations(work, n, group, turn & 1, ANGLES + 2 * (turn - start))
                _rotate_matrix(work, n, group, turn & 1, ANGLES + 2 * (turn - start))
            if vectors:
                _rotate_vectors(work, n, group, start, stop)
            allow_interrupt(8 * _BATCH * n * n)
    return most_sweeps + 1


@inline
def _is_diagonal(work: Array, n: int, group: int) -> bool:
    for p in range(n - 1):
        for side in range(2):
            start = column(work, side, group)
            for j in range((p >> 1) * group & -W, ((n + 1 - side) >> 1) * group, W):
                app = per_matrix(work, DIAGONAL, column(work, p, group), j, group)
                aqq, apq = load(work, (DIAGONAL, start + j)), load(work, (MATRIX + p, start + j))
                if any_lane(needs_rotation(app, aqq, apq, EPS)):
                    return False
    return True


@inline
def _choose_rotations(work: Array, n: int, group: int, first: int, angles: int) -> None:
    """Find the rotation of each pair from (first, first + 1) on, and apply it to its own block."""
    left, right = column(work, first, group), column(work, first + 1, group)
    pairs = (n - first) >> 1
    for k in range(pairs):
        _take_pivot(work, MATRIX + first + 2 * k, right + k * group, k * group, group)
    for j in range(0, ((n - first + 1) >> 1) * group, W):
        c, s = splat(0.0), splat(1.0)  # This leaves an unpaired last index where it is.
        if j < pairs * group:
            paired = mask_first(pairs * group - j)
            app, aqq = load(work, (DIAGONAL, left + j)), load(work, (DIAGONAL, right + j))
            apq = load(work, (PIVOT, j))
            t = tangent(app, aqq, apq, needs_rotation(app, aqq, apq, EPS))
            store(work, (DIAGONAL, left + j), where(paired, fma(t, apq, aqq), app))
            store(work, (DIAGONAL, right + j), where(paired, fma(-t, apq, app), aqq))
            cosine, sine = cosine_and_sine(t)
            c, s = where(paired, cosine, c), where(paired, sine, s)
        store(work, (angles, j), c)
        store(work, (angles + 1, j), s)


@inline
def _take_pivot(work: Array, row: int, start: int, to: int, group: int) -> None:
    if group == 1:
        work[PIVOT, to], work[row, start] = entry(work, (row, start)), 0.0
    else:
        for lane in range(0, group, W):
            store(work, (PIVOT, to + lane), load(work, (row, start + lane)))
            store(work, (row, start + lane), splat(0.0))


@inline
def _turn(x: Any, y: Any, c: Any, s: Any) -> tuple[Any, Any]:
    """Rotate and swap."""
    return fma(s, x, c * y), fma(-s, y, c * x)


@inline
def _store_pair(work: Array, row: int, left: int, right: int, x: Any, y: Any) -> None:
    store(work, (row, left), x)
    store(work, (row, right), y)


@inline
def _rotate_matrix(work: Array, n: int, group: int, first: int, angles: int) -> None:
    """A ← JᵀAJ, one 2 x 2 block at a time. What lies on and below the diagonal stays zero."""
    for j in range(0, ((n - first + 1) >> 1) * group, W):
        left, right = column(work, first, group) + j, column(work, first + 1, group) + j
        c, s = load(work, (angles, j)), load(work, (angles + 1, j))
        if first:
            x, y = _turn(load(work, (MATRIX, left)), load(work, (MATRIX, right)), c, s)
            _store_pair(work, MATRIX, left, right, x, y)
        p, k = MATRIX + first, 0
        while k + group < j + W and p + 2 < MATRIX + n:
            ck, sk = (
                per_matrix(work, angles, k, j, group),
                per_matrix(work, angles + 1, k, j, group),
            )
            w, x = _turn(load(work, (p, left)), load(work, (p, right)), c, s)
            y, z = _turn(load(work, (p + 1, left)), load(work, (p + 1, right)), c, s)
            (w, y), (x, z) = _turn(w, y, ck, sk), _turn(x, z, ck, sk)
            _store_pair(work, p, left, right, w, x)
            _store_pair(work, p + 1, left, right, y, z)
            p, k = p + 2, k + group


@inline
def _rotate_vectors(work: Array, n: int, group: int, start: int, stop: int) -> None:
    """V ← VJ, for each of these rounds."""
    for left in range(0, n * group, _STRETCH):
        for turn in range(start, stop):
            angles = ANGLES + 2 * (turn - start)
            for k in range((n - (turn & 1)) >> 1):
                p = MATRIX + n + (turn & 1) + 2 * k
                for j in range(left, min(left + _STRETCH, n * group), W):
                    c = per_matrix(work, angles, k * group, j, group)
                    s = per_matrix(work, angles + 1, k * group, j, group)
                    x, y = _turn(load(work, (p, j)), load(work, (p + 1, j)), c, s)
                    store(work, (p, j), x)
                    store(work, (p + 1, j), y)
