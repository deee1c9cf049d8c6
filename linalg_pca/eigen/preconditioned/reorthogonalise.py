"""Gram–Schmidt on the axes of a PCA whose columns differ widely in scale."""

import math

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.dense import product

# Across this many powers of ten, ε of a large component adds under 1e-15 to a small one's variance.
_HARMLESS_DECADES = 8
# A pass of Gram–Schmidt shrinks an overlap by ε, or 15.7 powers of ten. That is rounded down to be
# safe, since any overlap that remains would spoil a variance.
_DECADES_PER_PASS = 15


def reorthogonalise(axes: Array, column_variances: Array) -> None:
    """Remove from each axis, in place, its components along the earlier axes.

    An axis that passes Jacobi's test can still have a component of ε along an axis of far larger
    variance. The more the columns' scales differ, the more passes it takes to make that harmless.

    The refinement steps inside `eigh` correct the same loss of orthogonality, but not always: they
    come before the null space is added, and are left out if rounding has made the covariance
    indefinite. And the axes of the Gram route do not come from `eigh` at all.
    """
    decades = decades_spanned(column_variances)
    if decades <= _HARMLESS_DECADES:
        return
    for _ in range(math.ceil(decades / _DECADES_PER_PASS)):
        overlaps = np.tril(product(axes, axes.T), -1)
        axes -= product(overlaps, axes)


def decades_spanned(column_variances: Array) -> float:
    """Return how many powers of ten the nonzero standard deviations span."""
    varying = column_variances[column_variances > 0]
    if not len(varying):
        return 0.0
    return float(np.ptp(np.log10(varying))) / 2
