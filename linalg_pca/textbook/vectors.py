"""Lengths, Gram–Schmidt, and the vectors from which an iteration starts."""

import math
from typing import Any

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array

# An unusual seed: a matrix built from the same draws could have a start as an eigenvector.
SEED = 1929_0101


def length(v: Array) -> float:
    """Return ‖v‖, even where the squares of its entries would leave the range of a float."""
    return math.hypot(*v.tolist())


def unit(v: Array) -> Array:
    v = v / np.abs(v).max()  # The length of a subnormal vector has too few digits to divide by.
    return v / length(v)


def next_direction(v: Array, basis: Array, rng: np.random.Generator) -> Array:
    """Return the unit vector along the part of v that is orthogonal to the columns of `basis`.

    If v has no such part, return a random direction. The basis must not fill the space.
    """
    while True:
        v = v - basis @ (basis.T @ v)
        if v.any():
            v = unit(v)
            v = v - basis @ (basis.T @ v)  # This removes the rounding errors of the first pass.
            if length(v) > 1 / 2:  # If it removed more, the first pass had left only errors.
                return unit(v)
        v = rng.standard_normal(len(v))


def orthonormalized(block: Array, rng: np.random.Generator) -> Array:
    """Return the Q of block = QR, by Gram–Schmidt."""
    q = np.empty_like(block)
    for j, column in enumerate(block.T):
        q[:, j] = next_direction(column, q[:, :j], rng)
    return q


def first_vector(n: int, start: Any, rng: np.random.Generator) -> Array:
    """Return the caller's `start` as a unit vector, or else a random one."""
    if n == 0:
        raise InputError("The matrix is empty, so it has no eigenpair. Pass at least one row.")
    drawn = rng.standard_normal(n)
    if start is None:
        return unit(drawn)
    v = real_array(start, "start").astype(np.float64)
    if v.shape != (n,) or not np.isfinite(v).all() or not v.any():
        raise InputError(f"start must be {n} finite numbers, not all zero. Or leave it out.")
    return unit(v)
