"""The sign convention, which makes an eigenvector unique."""

import numpy as np

from linalg_pca.core.results import Array

# A loading this close to the largest counts as tied with it, so that rounding cannot flip a sign.
SIGN_TOLERANCE = 1e-6


def signs(vectors: Array) -> Array:
    """Return the ±1 for each column that makes the first of its largest entries positive."""
    size = np.abs(vectors)
    first = (size >= (1 - SIGN_TOLERANCE) * size.max(axis=0)).argmax(axis=0)
    return np.copysign(1, vectors[first, np.arange(len(first))])
