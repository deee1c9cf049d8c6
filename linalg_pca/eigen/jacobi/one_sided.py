"""One-sided Jacobi: rotate the rows of X until they are orthogonal.

Rotating rows p and q of X is Jacobi's rotation of G = XXᵀ, so the test is the same:
|g_pq| ≤ tolerance·√(g_pp·g_qq). Rounding stays small beside each column of X, whatever its scale.
When the test is met, the rows are the eigenvectors of XᵀX, times the roots of its eigenvalues.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.jacobi.pairs import (
    NOTES,
    REACH,
    WIDE,
    WORST,
    examine,
    narrow_angles,
    rotate_singly,
)
from linalg_pca.eigen.jacobi.precondition import near_eigenvectors, squares, unit_for
from linalg_pca.products.dense import UPPER, multiply, squared_lengths

MOST_ROUNDS = 100
# When more than this share of all pairs have narrow angles, one product beats single rotations.
MANY = 1 / 50
# When a run of this many rows, or more, is thick with wide angles, preconditioning it again does.
CROWD = 33


def orthogonalise(
    x: Array,
    room: Array | None = None,
    drop: Callable[[Array], None] | None = None,
    lengths_only: bool = False,
) -> None:
    """Rotate the rows of X in place. They should come roughly in order, longest first.

    `room` is four squares. Before each round, `drop` may zero rows that it knows to be noise.
    With `lengths_only`, rotations too small to change a length are left out.
    """
    room = squares(4, len(x)) if room is None else room
    (m, n), slack, tried = x.shape, 1.0, set[tuple[int, int]]()
    g, notes, narrow = room[3, :m, :m], np.empty((len(NOTES), m)), _narrow(m)
    for turn in range(MOST_ROUNDS):
        if drop:
            drop(x)
        tolerance = slack * max(4, math.sqrt(n) / 2) * EPS
        if_narrow, row_limit = (
            (narrow, math.inf) if lengths_only else (tolerance, slack * 1.3 * n * EPS)
        )
        limits = (tolerance, if_narrow, row_limit, narrow)
        multiply(g, x, x.T, 1.0, UPPER)
        first, failing, wide, worst = examine(g, notes, limits)
        if not failing:
            return
        if crowds := set(_crowds(notes)) - tried if wide > CROWD**2 / 4 else None:
            tried |= crowds
            for start, stop in crowds:
                _precondition(x[start:stop], room)
            continue
        at_once = failing - wide > MANY * (m - first) ** 2 + 100
        if at_once:
            _rotate_at_once(x[first:], g[first:, first:], notes[:, first:], narrow, room)
        if wide or not at_once:
            rotate_singly(x, g, notes, limits, not at_once)
        if worst * m < 1e-3:  # Nothing cancelled, so the rows that passed the test still do.
            (failed,) = (notes[WORST] > tolerance).nonzero()
            if len(failed) < 0.7 * m:
                return _again(x, failed, room, lengths_only)
        if turn and worst < max(n, 32) * EPS:  # The test may be seeing its own rounding errors.
            slack *= 2
    raise ConvergenceError("Jacobi's rounds reached their limit. Please report this input.")


def polish(x: Array, room: Array) -> None:
    """Make every narrow rotation, though Jacobi's test may not ask for it.

    A short row that passes can still hold ε of a long one. Each polish shrinks that by 1e16.
    """
    m = len(x)
    g, notes = room[3, :m, :m], np.empty((len(NOTES), m))
    multiply(g, x, x.T, 1.0, UPPER)
    examine(g, notes, (1.0, 1.0, math.inf, 0.0))
    _rotate_at_once(x, g, notes, _narrow(m), room)


def _narrow(m: int) -> float:
    return 2.0**-27 / math.sqrt(m)


def _again(x: Array, which: Array, room: Array, lengths_only: bool) -> None:
    if len(which):
        rows = x[which]
        orthogonalise(rows, room, None, lengths_only)
        x[which] = rows


def _crowds(notes: Array) -> Iterator[tuple[int, int]]:
    """Yield the runs of rows that wide angles link together, where those are many."""
    ends = np.arange(1, notes.shape[1] + 1)
    stops = ends[np.maximum.accumulate(notes[REACH]) <= ends]
    sizes = np.diff(stops, prepend=0)
    for stop, size in zip(stops[sizes >= CROWD], sizes[sizes >= CROWD], strict=True):
        if notes[WIDE, stop - size : stop].sum() > size**3 / (40 * len(ends)):
            yield stop - size, stop


def _rotate_at_once(x: Array, g: Array, notes: Array, narrow: float, room: Array) -> None:
    """X ← (I + K)X. For angles so narrow that K² is lost in rounding, I + K is orthogonal."""
    k = room[2, : len(x), : len(x)]
    narrow_angles(k, g, notes, narrow)
    for block, change in _products(k, x, room[1]):
        block += change


def _precondition(x: Array, room: Array) -> None:
    g = room[3, : len(x), : len(x)]
    multiply(g, x, x.T, unit_for(squared_lengths(x).max()), UPPER)
    for block, rotated in _products(near_eigenvectors(g, room), x, room[1]):
        block[...] = rotated


def _products(a: Array, x: Array, room: Array) -> Iterator[tuple[Array, Array]]:
    """Yield blocks of the columns of X, each with A times it."""
    room = room if room.shape[1] >= min(x.shape[1], 1024) else np.empty((len(x), 1024))
    for j in range(0, x.shape[1], room.shape[1]):
        block = x[:, j : j + room.shape[1]]
        out = room[: len(x), : block.shape[1]]
        multiply(out, a, block, 1.0, 0)
        yield block, out
