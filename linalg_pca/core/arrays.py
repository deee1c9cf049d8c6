"""A caller's numbers as an array, or an error that says what is wrong with them."""

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice
from numbers import Number
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
# Where an AnnData, the gallery's cases, `read_table` and scikit-learn's data sets keep numbers.
# The `frame` of such a data set holds its target too, so `data` comes first.
_DATA_ATTRIBUTES = ("X", "matrix", "table", "data", "frame")
_MAX_DIMENSIONS = 64  # NumPy's own limit.
# `float` would take these, and misread them.
_NOT_NUMBERS = (str, bytes, np.datetime64, np.timedelta64)
_COMPLEX = (complex, np.complexfloating)
# In an array of text, no more cells than this are searched for one to show.
_MAX_SEARCHED = 100_000


def real_array(data: Any, what: str) -> Array:
    """Return `data` as an array of real numbers, with NaN in any masked or missing cell.

    `what` is its name in an error, such as "table" or "matrix".
    """
    array = number_array(data, what)
    if array.dtype.kind == "c":
        raise _complex_input(what)
    return array


def stated_type(a: Any, what: str) -> Any:
    """Return the type of a matrix's entries, which must be real. With none stated, float64."""
    no_entries = np.empty(0, getattr(a, "dtype", None))
    return real_array(no_entries, what).dtype


def number_array(data: Any, what: str) -> Array:
    """Return what `real_array` does, but let complex numbers through."""
    if isinstance(data, np.ma.MaskedArray):
        values = number_array(data.data, what)
        if data.mask is not np.ma.nomask:
            _require_room_for_copy(values.size, what)
        return np.where(data.mask, np.nan, values) if np.ma.is_masked(data) else values
    array = data if type(data) is np.ndarray else _as_array(data, what)
    if array.dtype.kind in "fciub":  # Real and complex floats, integers of both kinds, booleans.
        return array
    if array.dtype.kind == "O":
        _require_room_for_copy(array.size, what)
        return _objects_as_floats(array, what)
    raise _not_numbers(array, what)


def _require_room_for_copy(size: int, what: str) -> None:
    require_room(max(0, min(size, sys.maxsize)), f"The {what}, as an array,", "Pass a smaller one.")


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
        data = [number_array(row, what) for row in data]  # NumPy would drop the rows' masks.
    try:
        return np.asarray(data)
    except ValueError as error:
        raise InputError(f"The {what}'s rows differ in length. Make them all equal.") from error


def _require_array_like(data: Any, what: str, depth: int = 0) -> None:
    """Refuse an unknown object. NumPy would index it cell by cell, which can take minutes."""
    if isinstance(data, range):  # Its `len` can overflow.
        _require_room_for_copy((data.stop - data.start) // data.step, what)
    if data is None or isinstance(data, Number | str | range) or _offers_array(data):
        return
    attribute = _data_attribute(data)
    if attribute:
        raise _unknown_object(data, what, depth, f"Pass its `.{attribute}`.")
    if isinstance(data, Sequence):
        if depth == _MAX_DIMENSIONS:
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


def _data_attribute(data: Any) -> str | None:
    """Return the name of the attribute that holds an object's table or matrix, if one does."""
    for name in _DATA_ATTRIBUTES:
        if len(getattr(getattr(data, name, None), "shape", ())) == 2:
            return name
    return None


def _unknown_object(data: Any, what: str, depth: int, remedy: str) -> InputError:
    verb = "holds" if depth else "is"
    name = type(data).__name__
    return InputError(f"The {what} {verb} an object of type {name}, not an array. {remedy}")


def _objects_as_floats(array: Array, what: str) -> Array:
    kinds = set(map(type, array.flat))
    if any(issubclass(kind, _NOT_NUMBERS) for kind in kinds):
        raise _not_numbers(array, what)
    is_complex = any(issubclass(kind, _COMPLEX) for kind in kinds)
    pandas = sys.modules.get("pandas")  # Not loaded means no NA, and saves the import.
    if pandas is not None and type(pandas.NA) in kinds:
        is_missing = np.reshape([cell is pandas.NA for cell in array.flat], array.shape)
        array = np.where(is_missing, np.nan, array)
    try:
        return array.astype(np.complex128 if is_complex else np.float64)  # None becomes NaN.
    except OverflowError as error:
        raise InputError(f"The {what} holds a number beyond 1.8e308. Scale it down.") from error
    except (TypeError, ValueError) as error:
        raise _not_numbers(array, what) from error


def _complex_input(what: str) -> InputError:
    if what == "table":
        remedy = "Give the real and the imaginary parts columns of their own."
    elif what == "matrix":
        remedy = "For the eigenpairs of a dense Hermitian matrix, use eigh."
    else:
        remedy = "Use real numbers throughout."
    return InputError(f"The {what} is complex, which is not supported here. {remedy}")


def _not_numbers(array: Array, what: str) -> InputError:
    """Return an error that shows the first cell that is no number."""
    found = f"text or dates (dtype {array.dtype}), not numbers"
    searched = array.size if array.dtype.kind == "O" else _MAX_SEARCHED
    for place, cell in islice(np.ndenumerate(array), searched):
        if not _reads_as_number(cell):
            shown = str(cell) if isinstance(cell, str) else cell
            found = f"{shown!r:.60} at {list(place)}, which is not a number"
            break
    return InputError(f"The {what} holds {found}. Convert it, or leave it out.")


def _reads_as_number(cell: Any) -> bool:
    if isinstance(cell, _COMPLEX):
        return True
    if cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    try:
        float(cell)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


@cache
def float_type(dtype: Any) -> type[np.floating[Any]]:
    """Return the type of real results for input of this type. The work is always in float64."""
    return np.float32 if dtype.kind in "fc" and np.finfo(dtype).bits <= 32 else np.float64


def complex_type(dtype: Any) -> type[np.complexfloating[Any, Any]]:
    """Return the type of complex results for input of this type."""
    return np.complex64 if float_type(dtype) is np.float32 else np.complex128
