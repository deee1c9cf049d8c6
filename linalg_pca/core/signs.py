"""The sign convention, which makes an eigenvector unique.

A vector's leader is the first entry that ties with its largest. The leader is made positive.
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
    is_tied = ties_with_largest(vectors, np.abs(vectors).max(axis=0))
    leaders = is_tied.argmax(axis=0)
    return np.copysign(1, vectors[leaders, np.arange(len(leaders))])
