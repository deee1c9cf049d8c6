"""Jacobi's rotation and his stopping test, on vector lanes."""

import math
from typing import Any

from linalg_pca.runtime.jit import inline
from linalg_pca.runtime.simd import fma, inverse_binade, maximum, where


@inline
def needs_rotation(app: Any, aqq: Any, apq: Any, tolerance: float) -> Any:
    """|a_pq| > tolerance·√|a_pp·a_qq|.

    Each entry is compared with its own diagonal, not with the norm. That is what keeps the
    digits of tiny eigenvalues.
    """
    unit = inverse_binade(apq)  # So that the squares neither overflow nor underflow.
    off = apq * unit
    return off * off > tolerance * tolerance * abs((app * unit) * (aqq * unit))


@inline
def tangent(app: Any, aqq: Any, apq: Any, active: Any) -> Any:
    """Return the tangent of the smaller angle that zeroes a_pq, and 0 in the lanes not active."""
    half_gap = 0.5 * (aqq - app)
    unit = inverse_binade(maximum(abs(half_gap), abs(apq)))
    h, off = half_gap * unit, apq * unit
    return where(active, off / (h + math.copysign(math.sqrt(fma(h, h, off * off)), h)), 0.0)


@inline
def cosine_and_sine(t: Any) -> tuple[Any, Any]:
    c = 1.0 / math.sqrt(fma(t, t, 1.0))
    return c, c * t
