"""Arrays, nested lists and sparse matrices as a `Table`."""

from typing import Any

import numpy as np

from linalg_pca.core.arrays import float_type, real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.rounding import storage_epsilon
from linalg_pca.core.sparse import compressed_rows
from linalg_pca.tables.adapters.integers import keep_large_integers
from linalg_pca.tables.table import Table


def from_array(data: Any) -> Table:
    """Return the table of anything that NumPy takes for an array. It copies only if needed."""
    values = real_array(data, "table")
    require_rows_by_columns(values.shape)
    table = Table(readable(values), storage_epsilon(_stored_type(data, values)))
    if values is data and values.dtype.kind == "f":  # There are no integers, nor were there.
        return table
    if isinstance(data, np.ndarray):  # Such as a masked array, which had to be filled with NaN.
        table.is_own_copy = not np.may_share_memory(data, table.values)
    return keep_large_integers(table, lambda j: _stored_column(data, values, j))


def from_sparse(matrix: Any) -> Table:
    return Table(compressed_rows(matrix, "table"), storage_epsilon(matrix.dtype))


def require_rows_by_columns(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(
            f"The table has shape {shape}, but must be rows by columns. "
            "Use reshape(-1, 1) for one column, or reshape(1, -1) for one row."
        )


def readable(values: Array) -> Array:
    """Return the values in a type that kernels can read."""
    if values.dtype == np.bool_:
        return values.view(np.uint8)
    if values.dtype.type in (np.float16, np.longdouble):
        return values.astype(float_type(values.dtype))
    if not values.dtype.isnative:
        return values.astype(values.dtype.newbyteorder("="))
    return values


def _stored_type(data: Any, values: Array) -> Any:
    """Return the type of the caller's cells. Masked integers have become floats, to hold NaN."""
    if data is not values and isinstance(data, np.ma.MaskedArray) and data.dtype != object:
        return data.dtype
    return values.dtype


def _stored_column(data: Any, values: Array, j: int) -> Array:
    """Return the known cells of a column in their own type, which `values` may have lost."""
    if values.dtype.kind != "f":
        return values[:, j]
    known = np.flatnonzero(~np.isnan(values[:, j]))
    if isinstance(data, list | tuple):
        return np.array([data[i][j] for i in known])
    cells = np.asarray(data)[known, j]
    if cells.dtype == object:
        return np.array(cells.tolist())  # From a list, NumPy finds the type that they share.
    return cells
