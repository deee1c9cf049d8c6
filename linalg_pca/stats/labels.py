"""What travels beside a table, one value to a row: names, groups and weights."""

from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array


def row_names(index: Any) -> Any:
    """Return a pandas frame's index, unless it only numbers the rows."""
    return None if index is None or index.dtype.kind in "iu" else index


def per_row(values: Any, n_rows: int, name: str) -> Array | None:
    """Return one value for each row, with dates as text. `name` is the argument's, for an error."""
    if values is None:
        return None
    array = np.asarray(values)
    if array.shape != (n_rows,):
        raise InputError(
            f"{name} has shape {array.shape}, and the table has {n_rows} rows. Give one per row."
        )
    return np.datetime_as_string(array, unit="auto") if array.dtype.kind == "M" else array
