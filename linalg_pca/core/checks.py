"""Checks on a caller's numbers, and the errors that say what is wrong with them."""

import operator
import sys
from collections.abc import Mapping, Sequence
from itertools import islice
from numbers import Number
from typing import Any

import numpy as np

from linalg_pca.core import symmetry
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
# Where an AnnData, the gallery's cases, `read_table` and scikit-learn's data sets keep numbers.
_HOLDERS = ("X", "matrix", "table", "frame", "data")
_MOST_DIMENSIONS = 64  # NumPy's own limit.
# `float` would take these, and misread them.
_NOT_REAL = (str, bytes, complex, np.complexfloating, np.datetime64, np.timedelta64)
# In an array of text, no more cells than this are searched for one to show.
_MOST_SEARCHED = 100_000


def real_array(data: Any, what: str) -> Array:
    """Return `data` as an array of real numbers, with NaN in any masked or missing cell."""
    if isinstance(data, np.ma.MaskedArray):
        values = real_array(data.data, what)
        return np.where(data.mask, np.nan, values) if np.ma.is_masked(data) else values
    array = data if type(data) is np.ndarray else _as_array(data, what)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "O":
        return _objects_as_floats(array, what)
    if array.dtype.kind == "c":
        raise _complex_input(what)
    raise _not_numbers(array, what)


def _as_array(data: Any, what: str) -> Array:
    _require_array_like(data, what)
    if not isinstance(data, list | tuple):
        try:
            return np.asarray(data)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"The {what}, of type {type(data).__name__}, gave no array: {error} "
                "Convert it to a NumPy array."
            ) from error
    if any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, data))):
        data = [real_array(row, what) for row in data]  # NumPy would drop the rows' masks.
    try:
        return np.asarray(data)
    except ValueError as error:
        raise InputError(f"The {what}'s rows differ in length. Make them all equal.") from error


def _require_array_like(data: Any, what: str, depth: int = 0) -> None:
    """Refuse an unknown object. NumPy would index it cell by cell, which can take minutes."""
    if data is None or isinstance(data, Number | str | range) or _offers_array(data):
        return
    if holder := _holder(data):
        raise _unknown_object(data, what, depth, f"Pass its `.{holder}`.")
    if isinstance(data, Sequence):
        if depth == _MOST_DIMENSIONS:
            raise InputError(f"The {what} is nested too deeply. Pass rows of numbers.")
        one_of_each_type = dict(zip(map(type, data), data, strict=True))
        for item in one_of_each_type.values():
            if hasattr(item, "__getitem__") and not isinstance(item, Mapping):
                _require_array_like(item, what, depth + 1)
    elif hasattr(data, "toarray"):
        raise _unknown_object(data, what, depth, "Pass its `.toarray()`.")
    else:
        raise _unknown_object(data, what, depth, "Pass a NumPy array, or a list of numbers.")


def _offers_array(data: Any) -> bool:
    if any(hasattr(data, name) for name in _ARRAY_PROTOCOLS):
        return True
    try:
        memoryview(data)
    except TypeError:
        return False
    return True


def _holder(data: Any) -> str | None:
    """Return the name of the attribute that holds an object's table or matrix, if one does."""
    for name in _HOLDERS:
        if len(getattr(getattr(data, name, None), "shape", ())) == 2:
            return name
    return None


def _unknown_object(data: Any, what: str, depth: int, remedy: str) -> InputError:
    verb = "holds" if depth else "is"
    name = type(data).__name__
    return InputError(f"The {what} {verb} an object of type {name}, not an array. {remedy}")


def _objects_as_floats(array: Array, what: str) -> Array:
    kinds = set(map(type, array.flat))
    if any(issubclass(kind, _NOT_REAL) for kind in kinds):
        raise _not_numbers(array, what)
    pandas = sys.modules.get("pandas")  # Not loaded means no NA, and saves the import.
    if pandas is not None and type(pandas.NA) in kinds:
        is_missing = np.reshape([cell is pandas.NA for cell in array.flat], array.shape)
        array = np.where(is_missing, np.nan, array)
    try:
        return array.astype(np.float64)  # None becomes NaN.
    except OverflowError as error:
        raise InputError(f"The {what} holds a number beyond 1.8e308. Scale it down.") from error
    except (TypeError, ValueError) as error:
        raise _not_numbers(array, what) from error


def _complex_input(what: str) -> InputError:
    if what == "table":
        remedy = "Give the real and the imaginary parts columns of their own."
    elif what == "matrix":
        remedy = (
            "For a Hermitian A + iB, solve [[A, -B], [B, A]], which has each of its eigenvalues "
            "twice."
        )
    else:
        remedy = "Use real numbers throughout."
    return InputError(f"The {what} is complex, which is not supported. {remedy}")


def _not_numbers(array: Array, what: str) -> InputError:
    found = f"text or dates (dtype {array.dtype}), not numbers"
    searched = array.size if array.dtype.kind == "O" else _MOST_SEARCHED
    for place, cell in islice(np.ndenumerate(array), searched):
        if isinstance(cell, complex | np.complexfloating):
            return _complex_input(what)
        if not _reads_as_number(cell):
            shown = str(cell) if isinstance(cell, str) else cell
            found = f"{shown!r:.60} at {list(place)}, which is not a number"
            break
    return InputError(f"The {what} holds {found}. Convert it, or leave it out.")


def _reads_as_number(cell: Any) -> bool:
    if cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    try:
        float(cell)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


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
    with np.errstate(over="ignore"):  # A long double can be finite, and too large to work with.
        a = a.astype(float_type(a.dtype), copy=False)
    if not np.isfinite(a).all():
        at = np.argwhere(~np.isfinite(a))[0].tolist()
        raise not_finite_entry([*place, *at], a[tuple(at)])


def require_symmetric(a: Array, place: tuple[int, ...] = ()) -> None:
    """Raise unless a matrix, or each of a stack, is finite and symmetric but for rounding.

    `place` is the index of `a` in a larger stack. The tuned solvers make a quicker and stricter
    test while they read a matrix, and call this if that leaves a doubt.
    """
    require_finite(a, place)
    if not a.size:
        return
    n = a.shape[-1]
    stack = a.reshape(-1, n, n).astype(np.float64, copy=False)
    m, i, j = symmetry.disagree(stack, stack.mT, symmetry.asymmetry_limit(a.dtype)).nonzero()
    if not len(m):
        return
    pairs = symmetry.MirrorPairs(m * n + i, m * n + j, stack[m, i, j], stack[m, j, i])
    sizes = np.abs(stack)
    row_sizes = np.maximum(sizes.max(axis=1), sizes.max(axis=2))
    worst = symmetry.worst_pair(pairs, stack.diagonal(axis1=1, axis2=2), row_sizes, a.dtype)
    if worst is not None:
        matrix = np.unravel_index(m[worst], a.shape[:-2])
        row, column = sorted((i[worst], j[worst]))
        at = [int(index) for index in (*place, *matrix, row, column)]
        raise asymmetric_entry(at, a[*matrix, row, column], a[*matrix, column, row])


def not_finite_entry(place: list[int], value: float) -> InputError:
    return InputError(f"The matrix holds {value} at {place}. Replace it with a finite number.")


def asymmetric_entry(place: list[int], value: float, mirror: float) -> InputError:
    return InputError(
        f"The matrix is not symmetric: entry {place} is {value}, and its mirror is {mirror}. "
        "Correct it, or use (a + a.T) / 2. From Python, eigh(a, UPLO='L') reads one triangle."
    )


def symmetric_matrix(data: Any) -> Array:
    """Return one checked matrix as a float64 copy that is exactly symmetric."""
    a = square_matrices(data)
    if a.ndim != 2:
        raise InputError(f"This solver takes one matrix, not a stack of shape {a.shape}. Use eigh.")
    require_symmetric(a)
    mean = symmetry.symmetric_part(a)
    return np.tril(mean) + np.tril(mean, -1).T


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


def weights_or_ones(weights: Any, n: int) -> Array:
    return np.ones(n) if weights is None else row_weights(weights, n)
