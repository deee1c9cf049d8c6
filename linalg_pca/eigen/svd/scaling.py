"""The range in which one-sided Jacobi works. The squared length of every row must be a float."""

import numpy as np

from linalg_pca.core.results import Array

#: The largest entry is brought just under 2^this. Then 2³⁸ squares can be summed without overflow.
WORKING_EXPONENT = 492
#: A row whose squared length is no more than this counts as zero, since its cosines would be lost
#: to underflow. Its length is under 1e-300 of the largest entry.
NEGLIGIBLE_SQUARE = 2.0**-1012
#: An error of ε·σ₁ leaves 13 digits in a singular value of this share of σ₁.
RELATIVELY_ACCURATE_SHARE = 1e-3


def largest_entry(a: Array) -> float:
    """Return the largest |a_ij|, which is finite only if they all are. It copies nothing."""
    return float(np.maximum(float(a.max(initial=0)), -float(a.min(initial=0))))


def unscaled(values: Array, scale: float | Array) -> Array:
    with np.errstate(over="ignore"):  # Finite entries can have a norm that no float holds.
        return values / scale
