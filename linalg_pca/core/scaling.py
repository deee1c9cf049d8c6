"""Scaling by powers of two, which rounds nothing and keeps squares within the range of a float.

Each function takes one size, or an array of sizes.
"""

import math
from typing import Any

import numpy as np

#: A scale stays within 2^±this, so that it and its reciprocal are both normal floats.
WIDEST_EXPONENT = 1000


def exponent_of(size: Any) -> Any:
    """Return the e with 2^(e − 1) ≤ size < 2^e, or 0 for a size of zero."""
    # NumPy takes ten times as long on one number, which a call on a small matrix would feel.
    return np.frexp(size)[1] if isinstance(size, np.ndarray) else math.frexp(size)[1]


def power_of_two_near(size: Any) -> Any:
    """Return the power of two that divides `size` into the range from 1 to 2."""
    return 2.0 ** (exponent_of(size) - 1)


def scale_to(size: Any, exponent: int = 0) -> Any:
    """Return the power of two that brings `size` just under 2^exponent, or as near as it can."""
    wanted = exponent - exponent_of(size)
    # `np.clip` takes several times as long on a few numbers.
    return 2.0 ** np.minimum(np.maximum(wanted, -WIDEST_EXPONENT), WIDEST_EXPONENT)


def square_scale_to(size: float, exponent: int = 0) -> float:
    """Return such a scale whose square root is a power of two too, for a matrix XᵀX."""
    root_exponent = (exponent - math.frexp(size)[1]) // 2  # Kernels compile this function too.
    return float(4.0 ** min(root_exponent, WIDEST_EXPONENT // 2))
