"""What travels beside a table, one value to a row: names, groups and weights."""

from typing import Any

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array

# How NumPy and pandas spell a missing value. "None" is not here, since it may name a group.
_MISSING = ("", "nan", "<NA>", "NaT")


def row_names(index: Any) -> Any:
    """Return a pandas frame's index, unless it only numbers the rows."""
    return None if index is None or index.dtype.kind in "iu" else index


def per_row(values: Any, n_rows: int, name: str) -> Array | None:
    """Return one value for each row, with dates as text. `name` is the argument's, for an error."""
    if values is None:
        return None
    array = real_array(values, name) if isinstance(values, range) else np.asarray(values)
    if array.shape != (n_rows,):
        raise InputError(
            f"{name} has shape {array.shape}, and the table has {n_rows} rows. Give one per row."
        )
    return np.datetime_as_string(array, unit="auto") if array.dtype.kind == "M" else array


def title_of(values: Any) -> str | None:
    """Return the name of a pandas or Polars series, if it has one."""
    name = getattr(values, "name", None)
    return None if name is None or name == "" else str(name)


def group_name(value: Any) -> str:
    """Return the group that a value stands for, or "" for a gap. 2 and 2.0 are one group."""
    text = str(value)
    if value is None or text in _MISSING:
        return ""
    return text.removesuffix(".0") if isinstance(value, float | np.floating) else text


def group_order(name: str) -> tuple[int, str]:
    """Put words first, and then whole numbers by size: 9 before 10."""
    return len(name) if name.isdigit() else 0, name
