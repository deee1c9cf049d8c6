"""Checks on a caller's numbers, and the errors that say what is wrong with them."""

import operator
from typing import Any

import numpy as np

from linalg_pca.foundations.errors import InputError
from linalg_pca.foundations.results import Array

# Mirror entries may differ by this many ε of the largest entry, which rounding can explain.
ASYMMETRY = 256


def real_array(data: Any, what: str) -> Array:
    """Return `data` as an array of real numbers, with NaN in any masked cell."""
    if isinstance(data, np.ma.MaskedArray):
        values = real_array(data.data, what)
        return np.where(data.mask, np.nan, values) if np.ma.is_masked(data) else values
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"The {what}'s rows differ in length. Make them all equal.") from error
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "c":
        raise InputError(f"The {what} is complex. Pass real numbers, such as its `.real` part.")
    if array.dtype.kind == "O" and not any(isinstance(cell, str | bytes) for cell in array.flat):
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError):
            pass
    raise InputError(f"The {what} holds {_first_non_number(array)}. Convert it, or leave it out.")


def _first_non_number(array: Array) -> str:
    for place, cell in np.ndenumerate(array):
        try:
            float(cell)
        except (TypeError, ValueError):
            shown = str(cell) if isinstance(cell, str) else cell
            return f"{shown!r:.60} at {list(place)}, which is not a number"
    return f"text or dates (dtype {array.dtype}), not numbers"


def float_type(dtype: Any) -> type[np.floating[Any]]:
    """Return the type of the results for input of this type. The work is always in float64."""
    return np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64


def square_matrices(data: Any) -> Array:
    """Return `data` as one square matrix or a stack of them."""
    if hasattr(data, "toarray"):
        raise InputError("The matrix is sparse. Use top_eigenpairs, or pass `a.toarray()`.")
    a = real_array(data, "matrix")
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise InputError(
            f"The matrix has shape {a.shape}, but must be square: (n, n). "
            "For a table of observations, use pca."
        )
    return a


def require_finite(a: Array, place: tuple[int, ...] = ()) -> None:
    if not np.isfinite(a).all():
        i, j = np.argwhere(~np.isfinite(a))[0].tolist()
        raise not_finite_entry([*place, i, j], a[i, j])


def require_symmetric(a: Array, place: tuple[int, ...] = ()) -> None:
    """Raise unless the matrix is finite, and symmetric but for rounding.

    `place` is its index in a stack. The tuned solvers test while they read a matrix, and call
    this to name the fault.
    """
    require_finite(a, place)
    half, limit = a.astype(np.float64) / 2, asymmetry_limit(a.dtype)
    gap, root = np.abs(half - half.T), np.sqrt(half.diagonal().clip(0))
    # Small entries of a positive definite matrix count, so they must agree on their own scale.
    size = np.outer(root, root)
    wrong = (size > 0) & (gap > limit**0.5 * np.maximum(size, np.abs(half)))
    wrong |= gap > limit * np.abs(half).max(initial=0)
    if wrong.any():
        i, j = divmod(int((gap * wrong).argmax()), len(a))
        raise asymmetric_entry([*place, i, j], a[i, j], a[j, i])


def asymmetry_limit(dtype: Any) -> float:
    """Return how far mirror entries may differ, relative to the largest entry."""
    return ASYMMETRY * (2.0**-23 if float_type(dtype) is np.float32 else 2.0**-52)


def not_finite_entry(place: list[int], value: float) -> InputError:
    return InputError(f"The matrix holds {value} at {place}. Replace it with a finite number.")


def asymmetric_entry(place: list[int], value: float, mirror: float) -> InputError:
    return InputError(
        f"The matrix is not symmetric: entry {place} is {value}, and its mirror is {mirror}. "
        "Correct it, or use (a + a.T) / 2. From Python, eigh(a, UPLO='L') reads one triangle."
    )


def symmetric_matrix(data: Any) -> Array:
    """Return a checked float64 copy of one symmetric matrix."""
    a = square_matrices(data)
    if a.ndim != 2:
        raise InputError(f"This solver takes one matrix, not a stack of shape {a.shape}. Use eigh.")
    require_symmetric(a)
    return np.tril(a).astype(np.float64) + np.tril(a, -1).T


def whole_number(value: Any, name: str, least: int, most: int, why: str = "") -> int:
    """Return `value` if it is an integer from `least` to `most`."""
    whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not (whole and least <= value <= most):
        raise InputError(f"{name} is {value!r}. Choose a whole number from {least} to {most}{why}.")
    return operator.index(value)


def flag(value: Any, name: str) -> bool:
    """Return `value` if it is True, False, 1 or 0. Python would take "False" as true."""
    if not (isinstance(value, int | np.integer | np.bool_) and value in (0, 1)):
        raise InputError(f"{name} is {value!r:.60}. Choose True or False.")
    return bool(value)


def row_weights(weights: Any, n: int, first_row: int = 0) -> Array:
    w = real_array(weights, "list of weights").astype(np.float64, copy=False)
    if w.shape != (n,):
        raise InputError(f"The weights have shape {w.shape}. Pass one for each of the {n} rows.")
    good = (w >= 0) & (w < 1e30)
    if not good.all():
        i = int(good.argmin())
        raise InputError(
            f"The weight of row {first_row + i} is {w[i]}. Use weights from 0 to 1e30."
        )
    return w
