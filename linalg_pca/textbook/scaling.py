"""Scaling by a power of two, which rounds nothing, and the way back to a tidy result."""

import math
from numbers import Real
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.matrices import symmetric_matrix
from linalg_pca.core.results import EPS, Array, EighResult
from linalg_pca.core.scaling import exponent_of
from linalg_pca.core.signs import signs


def scaled(data: Any, top: int) -> tuple[Array, int]:
    """Return B and e with A = B·2ᵉ, where the largest entry of B is just under 2**top."""
    a = symmetric_matrix(data)
    exponent = exponent_of(np.abs(a).max(initial=0)) - top
    return np.ldexp(a, -exponent), exponent


def scaled_shift(shift: Any, exponent: int) -> float:
    """Return a caller's shift on the scale of a matrix whose largest entry is just under 1."""
    if not (isinstance(shift, Real) and math.isfinite(shift)):
        raise InputError(f"shift is {shift!r}. Choose a finite number.")
    limit = 1 / EPS**2  # Rounding has long since lost A from A − σI, so only the sign matters.
    with np.errstate(over="ignore"):
        return float(np.clip(np.ldexp(float(shift), -exponent), -limit, limit))


def unscaled(x: Any, exponent: int) -> Any:
    with np.errstate(over="ignore"):
        x = np.ldexp(x, exponent)
    if np.isinf(x).any():
        raise InputError(
            "An eigenvalue is beyond 1.8e308, the largest float. Scale the matrix down."
        )
    return x


def in_order(values: Array, vectors: Array, order: Array) -> EighResult:
    """Return the pairs that `order` lists, under the sign convention."""
    vectors = vectors[:, order]
    return EighResult(values[order], vectors * signs(vectors) if vectors.size else vectors)
