"""Jacobi's method: turn the axes in one plane at a time until the matrix is diagonal.

A rotation J by θ in the plane (p, q) makes entry (p, q) of JᵀAJ zero when

    tan 2θ = 2·a_pq / (a_qq − a_pp),    |θ| ≤ π/4.

That takes 2·a_pq² from the sum of squares off the diagonal, which therefore falls to zero.
The diagonal is then the eigenvalues, and the product V = J₁J₂… holds the eigenvectors.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import Array, EighResult
from linalg_pca.textbook.options import chosen, step_limit
from linalg_pca.textbook.pivots import ORDERS, STOPS, Pivot
from linalg_pca.textbook.scaling import in_order, scaled, unscaled

# No entry is ever squared, so work near the top of the range, where small ones cannot underflow.
TOP_EXPONENT = 1000


def jacobi_angle(app: float, aqq: float, apq: float) -> float:
    sign = 1 if aqq >= app else -1  # It moves to the numerator, which keeps |θ| ≤ π/4.
    return math.atan2(sign * 2 * apq, abs(aqq - app)) / 2


def rotate_columns(m: Array, p: int, q: int, theta: float) -> None:
    """Replace M by MJ."""
    c, s = math.cos(theta), math.sin(theta)
    m[:, p], m[:, q] = c * m[:, p] - s * m[:, q], s * m[:, p] + c * m[:, q]


def rotate(a: Array, v: Array, p: int, q: int) -> float:
    """Replace A by JᵀAJ and V by VJ, and return the angle."""
    app, aqq, apq = a[p, p], a[q, q], a[p, q]
    theta = jacobi_angle(app, aqq, apq)
    rotate_columns(a, p, q, theta)
    rotate_columns(v, p, q, theta)
    tangent = math.sin(theta) / math.cos(theta)
    a[p, p] = app - tangent * apq
    a[q, q] = aqq + tangent * apq
    a[p, q] = a[q, p] = 0
    a[p], a[q] = a[:, p], a[:, q]  # JᵀAJ is symmetric, so its rows are its columns.
    return theta


def sweeps(
    a: Array, v: Array, order: str, stop: str, max_sweeps: int
) -> Iterator[tuple[int, Pivot, float]]:
    """Rotate A and V in place, and yield the sweep, pivot and angle after each rotation."""
    pivots = chosen(order, "order", ORDERS)
    needs_rotation = chosen(stop, "stop", STOPS)
    for sweep in range(1, step_limit(max_sweeps, "max_sweeps", 0) + 1):
        if is_diagonal(a, stop):
            return
        for p, q in pivots(a):
            if needs_rotation(a, p, q):
                yield sweep, (p, q), rotate(a, v, p, q)


def is_diagonal(a: Array, stop: str) -> bool:
    return not STOPS[stop](a, *np.triu_indices(len(a), 1)).any()


def jacobi(
    a: Any, *, order: str = "cyclic", stop: str = "diagonal", max_sweeps: int = 60
) -> EighResult:
    """Return every eigenpair of a symmetric matrix, in ascending order.

    Parameters
    ----------
    a : (n, n) array
    order : {"cyclic", "largest", "round-robin"}
        How a sweep chooses its n(n−1)/2 pivots.
    stop : {"diagonal", "norm"}
        An entry is left alone once it is under ε√|a_pp·a_qq|, or under ε‖A‖. The second saves
        a few rotations, and loses the digits of eigenvalues that are tiny beside ‖A‖.
    max_sweeps : int

    Raises
    ------
    ConvergenceError
        If the sweeps run out. Its ``partial`` holds the pairs as they then stood.

    Examples
    --------
    >>> jacobi([[2, 1], [1, 2]]).eigenvalues.round(12)
    array([1., 3.])
    """
    a, exponent = scaled(a, TOP_EXPONENT)
    v = np.eye(len(a))
    for _ in sweeps(a, v, order, stop, max_sweeps):
        pass
    values = unscaled(a.diagonal(), exponent)
    pairs = in_order(values, v, values.argsort(kind="stable"))
    if not is_diagonal(a, stop):
        message = f"The matrix is not diagonal after {max_sweeps} sweeps. Raise max_sweeps."
        raise ConvergenceError(message, pairs)
    return pairs


class Rotation(NamedTuple):
    """One rotation, with the matrix VᵀAV and the vectors V after it. Sweeps count from 1."""

    sweep: int
    pivot: Pivot
    angle: float
    matrix: Array
    vectors: Array

    @property
    def off_norm(self) -> float:
        return off_norm(self.matrix)


def off_norm(a: Array) -> float:
    """Return the root of the sum of squares off the diagonal."""
    return math.hypot(*a[~np.eye(len(a), dtype=bool)])


def jacobi_steps(
    a: Any, *, order: str = "cyclic", stop: str = "diagonal", max_sweeps: int = 60
) -> Iterator[Rotation]:
    """Yield each `Rotation` that `jacobi` makes. If the sweeps run out, the steps simply end.

    Examples
    --------
    >>> for step in jacobi_steps([[2, 1], [1, 2]]):
    ...     print(step.pivot, math.degrees(step.angle), step.off_norm)
    (0, 1) 45.0 0.0
    """
    a, exponent = scaled(a, TOP_EXPONENT)
    v = np.eye(len(a))
    for sweep, pivot, angle in sweeps(a, v, order, stop, max_sweeps):
        yield Rotation(sweep, pivot, angle, unscaled(a, exponent), v.copy())
