"""What every solver does before and after its algorithm.

Before: check the options, and scale the matrix by a power of two, which rounds nothing.
After: undo the scaling, order the pairs, and fix their signs.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.matrices import symmetric_matrix
from linalg_pca.core.results import EPS, Array, EighResult
from linalg_pca.core.scaling import exponent_of
from linalg_pca.core.signs import signs

Choice = TypeVar("Choice")


def chosen(value: Any, name: str, choices: Mapping[str, Choice]) -> Choice:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} is {value!r}. Choose one of {', '.join(map(repr, choices))}.")
    return choices[value]


def step_limit(value: Any, name: str, minimum: int = 1) -> int:
    return whole_number(value, name, minimum, 10**9)


def tolerance(tol: Any) -> float:
    if not (isinstance(tol, float | np.floating) and 0 < tol < 1):
        raise InputError(f"tol is {tol!r}. Choose a number between 0 and 1, such as 1e-12.")
    return float(tol)


def scaled(data: Any, top: int) -> tuple[Array, int]:
    """Return B and e with A = B·2ᵉ, where the largest entry of B is just under 2**top."""
    a = symmetric_matrix(data)
    exponent = exponent_of(np.abs(a).max(initial=0)) - top
    return np.ldexp(a, -exponent), exponent


def scaled_shift(shift: Any, exponent: int) -> float:
    """Return a caller's shift on the scale of a matrix whose largest entry is just under 1."""
    number = real_array(shift, "shift")
    if number.ndim or not np.isfinite(number):
        raise InputError(f"shift is {shift!r:.60}. Choose a finite number.")
    limit = 1 / EPS**2  # For a larger |σ|, A − σI rounds to −σI, so only the sign matters.
    with np.errstate(over="ignore"):
        return float(np.clip(np.ldexp(float(number), -exponent), -limit, limit))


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


def ascending(values: Array, vectors: Array) -> EighResult:
    return in_order(values, vectors, values.argsort(kind="stable"))
