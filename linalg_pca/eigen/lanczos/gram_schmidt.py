"""Gram-Schmidt for a few long rows against many."""

import math

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import Array
from linalg_pca.products.vectors import ceil_div, dot, fill, scale, subtract_rows
from linalg_pca.runtime.access import load_part
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, fma, total, zeros

_STRETCH = 512
_MOST_TRIES = 12
# Removing an overlap this small changes lengths and angles by its square, which is below rounding.
_HARMLESS_OVERLAP = 1e-9
# What is left of a unit row after a projection is only rounding, if it is shorter than this.
_LOST = 1e-14


def project_out(block: Array, basis: Array) -> Array:
    """Remove from the rows of `block` their parts along the orthonormal `basis`. Return those."""
    sums = np.empty((min(16, -(-block.shape[1] // (2 * _STRETCH))), len(block), len(basis)))
    _project_out(block, basis, sums)
    return sums[0]


def orthonormalise(block: Array, basis: Array, random: np.random.Generator) -> Array:
    """Make the rows of `block` orthonormal, and orthogonal to `basis`, which they nearly are.

    Returns a triangular L whose rows have the lengths and angles of those that came. A row that
    holds nothing new is replaced by a random one.
    """
    factor = _among_themselves(block, random, shortest=0.0)
    for _ in range(_MOST_TRIES):
        overlaps = project_out(block, basis)
        if np.abs(overlaps).sum(axis=1).max() < _HARMLESS_OVERLAP:
            return factor
        lengths = _among_themselves(block, random, shortest=_LOST).diagonal()
        if lengths.min() > 0.5:  # Little has cancelled, so the rows are still orthogonal to it.
            return factor
    raise ConvergenceError("No new direction was found. Please report this matrix.")


def _among_themselves(block: Array, random: np.random.Generator, shortest: float) -> Array:
    """Make the rows orthonormal by repeated Gram-Schmidt, and return L, where block was L·block.

    A row with no more than `shortest` left of it is replaced at once. Replacing it afterwards
    would lose the parts that later rows have along it, and the block would no longer span them.
    """
    factor = np.zeros((len(block), len(block)))
    for j, row in enumerate(block):
        length = 1.0
        for attempt in range(_MOST_TRIES):
            along = project_out(row[None], block[:j])[0] if j else factor[0, :0]
            factor[j, :j] += length * along
            left = _normalise(row)
            is_lost = not left or 0 < length * left < shortest
            length *= left
            little_has_cancelled = 4 * left * left > sum(x * x for x in along.tolist())
            if little_has_cancelled and not is_lost:
                break
            if is_lost or attempt > 1:
                row[:] = random.uniform(-1, 1, len(row))
                length = 0.0
        factor[j, j] = length
    return factor


@kernel
def _normalise(row: Array) -> float:
    length = math.sqrt(dot(row, row))
    if length < 1e-145:
        return 0.0
    scale(row, 1 / length, row)
    return length


@kernel
def _project_out(block: Array, basis: Array, sums: Array) -> None:
    parallel_for(_overlaps, (block, basis, sums), len(sums), 16 * basis.size)
    for part in range(1, len(sums)):
        for v in range(len(block)):
            for i in range(len(basis)):
                sums[0, v, i] += sums[part, v, i]
    parallel_for(_subtract, (block, basis, sums), len(sums), 16 * basis.size)


@inline
def _columns(part: int, parts: int, n: int) -> tuple[int, int]:
    each = ceil_div(n, parts * W) * W
    return part * each, min(part * each + each, n)


@step
def _subtract(part: int, block: Array, basis: Array, sums: Array) -> None:
    start, stop = _columns(part, len(sums), block.shape[1])
    for i in range(0, len(basis), 8):
        for left in range(start, stop, _STRETCH):
            right = min(left + _STRETCH, stop)
            for v in range(len(block)):
                subtract_rows(block[v, left:right], sums[0, v, i : i + 8], basis[i:, left:])


@step
def _overlaps(part: int, block: Array, basis: Array, sums: Array) -> None:
    (start, stop), last, mine = (
        _columns(part, len(sums), block.shape[1]),
        len(basis) - 1,
        sums[part],
    )
    for v in range(len(block)):
        fill(mine[v], 0.0)
    for i in range(0, len(basis), 4):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for left in range(start, stop, _STRETCH):
            for v in range(len(block)):
                s0 = s1 = s2 = s3 = zeros(W)
                for j in range(left, min(left + _STRETCH, stop), W):
                    x = load_part(block, (v, j))
                    s0, s1 = (
                        fma(load_part(basis, (i, j)), x, s0),
                        fma(load_part(basis, (i1, j)), x, s1),
                    )
                    s2, s3 = (
                        fma(load_part(basis, (i2, j)), x, s2),
                        fma(load_part(basis, (i3, j)), x, s3),
                    )
                for r in range(i, i3 + 1):
                    mine[v, r] += total(s0)
                    s0, s1, s2 = s1, s2, s3
