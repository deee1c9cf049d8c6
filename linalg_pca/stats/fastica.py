"""Hyvärinen's FastICA (1999): the rotation of white rows z that makes them least Gaussian.

Each row w of the rotation W is a fixed point of an approximate Newton step, with g = tanh:

    w ← E[z·g(wᵀz)] − E[g′(wᵀz)]·w,    and then the rows are made orthonormal again.

The symmetric method moves all the rows at once. Deflation finds one after another.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.full import eigh

# A block of this many numbers and its tanh stay in the cache together.
BLOCK_NUMBERS = 2**15
# But a block has at least this many observations, since products are slow on fewer.
MIN_BLOCK_WIDTH = 512
# A run this long is often oscillating about a fixed point. Half steps then make it converge.
FULL_STEPS = 30


class Run(NamedTuple):
    """The last iterate, how many there were, and 1 − |cos| of the worst row's last full step."""

    w: Array
    iterations: int
    change: float


def in_blocks(white: Array) -> list[Array]:
    """Return the N x k white scores in blocks of observations, with a component in each row.

    They are float32, for a faster tanh. Its rounding is far below the sampling error, 1/√N.
    """
    n, k = white.shape
    width = max(BLOCK_NUMBERS // k, MIN_BLOCK_WIDTH)
    blocks = (white[start : start + width].T for start in range(0, n, width))
    return [block.astype(np.float32, order="C") for block in blocks]


def symmetric(blocks: list[Array], start: Array, tol: float, max_iterations: int) -> Run:
    return _fixed_point(blocks, decorrelated, start, tol, max_iterations)


def deflation(blocks: list[Array], start: Array, tol: float, max_iterations: int) -> Run:
    """Return all the rows, with the iterations and the change of the worst."""
    found = np.empty((0, len(start)))
    runs = []
    for first in start:
        orthonormalise = partial(_deflated, found)
        run = _fixed_point(blocks, orthonormalise, first[None], tol, max_iterations)
        found = np.vstack([found, run.w])
        runs.append(run)
    iterations = max(run.iterations for run in runs)
    change = float(np.max([run.change for run in runs]))  # Python's `max` could hide a NaN.
    return Run(found, iterations, change)


METHODS = {"symmetric": symmetric, "deflation": deflation}


def _fixed_point(
    blocks: list[Array],
    orthonormalise: Callable[[Array], Array],
    start: Array,
    tol: float,
    max_iterations: int,
) -> Run:
    """Take Newton steps until no row changes direction. A row may flip its sign at each step."""
    w = orthonormalise(start)
    for iteration in range(1, max_iterations + 1):
        new = orthonormalise(_newton_step(blocks, w))
        cosines = np.vecdot(new, w)
        change = float(1 - np.abs(cosines).min())
        if change <= tol:
            return Run(new, iteration, change)
        if iteration < FULL_STEPS:
            w = new
        else:
            unflipped = np.sign(cosines)[:, None] * new
            w = orthonormalise(w + unflipped)
    return Run(w, max_iterations, change)


def _newton_step(blocks: list[Array], w: Array) -> Array:
    """Return E[z·g(wᵀz)] − E[g′(wᵀz)]·w for each row w, where g′ = 1 − g²."""
    w_in_float32 = w.astype(np.float32)
    sums_of_zg = np.zeros(w.shape)
    sums_of_g_squared = np.zeros(len(w))
    for z in blocks:
        g = w_in_float32 @ z
        np.tanh(g, out=g)
        sums_of_zg += g @ z.T
        sums_of_g_squared += np.vecdot(g, g)
    n = sum(z.shape[1] for z in blocks)
    mean_slopes = 1 - sums_of_g_squared / n
    return sums_of_zg / n - mean_slopes[:, None] * w


def decorrelated(w: Array) -> Array:
    """Return (WWᵀ)^(−1/2)·W, the orthonormal rows nearest to those of W."""
    values, vectors = eigh(w @ w.T)
    positive_values = np.maximum(values, EPS * values[-1])  # Two rows may be nearly parallel.
    return (vectors / np.sqrt(positive_values)) @ (vectors.T @ w)


def _deflated(found: Array, w: Array) -> Array:
    """Return the one row w, made orthogonal to the rows `found` and of unit length."""
    w = w - (w @ found.T) @ found
    return w / np.sqrt(np.sum(w * w))
