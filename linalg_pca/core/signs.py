"""The sign convention, which makes an eigenvector unique.

A vector's leader is its first entry whose size is within 1e-6 of the largest, in relative terms.
The leader is made positive.
A complex vector is free in its phase, and is rotated until its leader is real and positive.
"""

from typing import Any

import numpy as np

from linalg_pca.core.results import Array

# An entry this close to the largest counts as tied with it, so that rounding cannot flip a sign.
SIGN_TOLERANCE = 1e-6


def ties_with_largest(entry: Any, largest: Any) -> Any:
    """Return whether an entry may lead a vector whose largest |entry| is `largest`.

    Jacobi's kernels compile this very function, so it must suit numbers, arrays and vector lanes.
    """
    return abs(entry) >= (1 - SIGN_TOLERANCE) * largest


def signs(vectors: Array) -> Array:
    """Return the ±1 for each column that makes its leader positive."""
    leaders = _leaders(np.abs(vectors))
    return np.copysign(1, vectors[leaders, np.arange(len(leaders))])


def fix_phases(vectors: Array) -> None:
    """Make each column's leader real and positive, in place, in a complex matrix or stack."""
    if not vectors.size:
        return
    places = _leaders(np.abs(vectors))[..., None, :]
    leaders = np.take_along_axis(vectors, places, axis=-2)
    moduli = np.abs(leaders)
    with np.errstate(invalid="ignore"):  # A column of NaN stays so.
        vectors *= leaders.conj() / moduli
    # The product may leave a leader a rounding error for its imaginary part.
    np.put_along_axis(vectors, places, moduli, axis=-2)


def _leaders(sizes: Array) -> Array:
    """Return the row of each column's leader, given the sizes of the entries."""
    return ties_with_largest(sizes, sizes.max(axis=-2, keepdims=True)).argmax(axis=-2)
