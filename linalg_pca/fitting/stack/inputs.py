"""A caller's stack and weights: checking them, and describing them for kernels to read in place."""

import math
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array
from linalg_pca.eigen.request import Place
from linalg_pca.runtime.jit import inline
from linalg_pca.tables.adapters.arrays import readable
from linalg_pca.tables.adapters.integers import SPARE_BITS
from linalg_pca.tables.adapters.labelled import is_labelled_array
from linalg_pca.tables.adapters.row_order import labels_of, require_same_order

_LOW_BITS = 2**SPARE_BITS - 1


def as_stack(data: Any, what: str = "stack") -> Array:
    """Return an array of shape (..., N, d), in the type that it is stored in."""
    if isinstance(data, np.ndarray) and data.dtype == object and data.ndim == 1:
        data = list(data)  # It is how NumPy holds groups that may differ in size.
    if isinstance(data, list | tuple):
        _require_tables_alike(data)
        cells = len(data) * math.prod(getattr(data[0], "shape", ())) if data else 0
        require_room(cells, f"The {what}, as one array,", "Pass a part of the list at a time.")
    stack = real_array(data, what)
    if stack.ndim < 2:
        raise InputError(
            f"The {what} has shape {stack.shape}. Pass an array of shape (..., rows, columns)."
        )
    return stack


def for_kernels(array: Array) -> Array:
    """Return the array in a type that kernels read. Only a rare type is copied."""
    probe = np.zeros(1, array.dtype)
    if not np.shares_memory(readable(probe), probe):
        remedy = "Convert the data to float32 or float64 before taking views of it."
        require_room(array.size, f"A copy of the stack of type {array.dtype}", remedy)
    return readable(array)


def _require_tables_alike(tables: list[Any] | tuple[Any, ...]) -> None:
    """Refuse a list of tables that differ in length, or of frames that differ in their columns."""
    if not tables or not _is_table(tables[0]):
        return
    first = tables[0]
    names = _names(first)
    for number, table in enumerate(tables):
        if hasattr(table, "__len__") and len(table) != len(first):
            raise InputError(
                f"Table {number} has {len(table)} rows, and table 0 has {len(first)}. Pad them to "
                "one length, and fit with weights of 0 for the padding and 1 for the other rows."
            )
        if names and _names(table) not in ([], names):
            raise InputError(
                f"Table {number} has other columns than table 0, or another order of them. "
                "Select the same columns from each."
            )


def _is_table(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return not item or hasattr(item[0], "__len__")
    return len(getattr(item, "shape", ())) == 2


def _names(table: Any) -> list[Any]:
    """Return the names of the columns of a PyArrow, pandas or Polars frame, or none."""
    return list(getattr(table, "column_names", getattr(table, "columns", [])))


def as_weights(weights: Any, shape: tuple[int, ...]) -> Array:
    """Return a weight for each row of a stack of this shape. `pca` checks their values."""
    array = real_array(weights, "array of weights")
    rows_shape = shape[:-1]
    if array.shape[-1:] != rows_shape[-1:] or not broadcasts_to(array.shape, rows_shape):
        raise InputError(
            f"The weights have shape {array.shape}. Pass one for each row, in shape {rows_shape}, "
            f"or {rows_shape[-1]} for all the tables to share."
        )
    if array.dtype != np.float64:  # With one type of weight, a type of table needs one kernel.
        require_room(array.size, "A copy of the weights", "Make them float64 before taking views.")
    return np.broadcast_to(array.astype(np.float64, copy=False), rows_shape)


def require_weights_in_order(weights: Any, tables: Any, shape: tuple[int, ...]) -> None:
    """Refuse labelled weights whose rows, or tables, are in another order than the stack's."""
    if is_labelled_array(tables) and is_labelled_array(weights):
        for name, labels in weights.indexes.items():
            require_same_order({"weights": labels}, tables.indexes.get(name))
    elif is_labelled_array(tables) and np.ndim(weights) == 1:
        _require_rows_in_order(weights, tables.indexes.get(tables.dims[-2]))
    elif len(shape) == 2:
        _require_rows_in_order(weights, labels_of(tables))
    elif isinstance(tables, list | tuple):
        has_own = isinstance(weights, list | tuple) and np.ndim(weights[0]) > 0
        own_weights = cycle(weights if has_own else [weights])
        for table, table_weights in zip(tables, own_weights, strict=False):
            require_weights_in_order(table_weights, table, shape[1:])


def _require_rows_in_order(weights: Any, index: Any) -> None:
    labels = labels_of(weights) if getattr(weights, "ndim", 0) == 1 else None
    if labels is not None:
        require_same_order({"weights": labels}, index)


def broadcasts_to(shape: tuple[int, ...], target: tuple[int, ...]) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(length in (1, wanted) for length, wanted in pairs)


def place_of(number: int, leading_shape: tuple[int, ...]) -> Place:
    return tuple(map(int, np.unravel_index(number, leading_shape)))


def name_of(place: Place) -> str:
    """Return what a message calls this table, at the start of a sentence."""
    if not place:
        return "The table"
    return f"Table {place[0] if len(place) == 1 else place}"


def require_finite(table: Array, place: Place, remedy: str) -> None:
    """Raise an error that names the first NaN or infinity of this table, if it has one."""
    if np.isfinite([table.min(), table.max()]).all():  # A NaN makes both NaN.
        return
    i, j = np.argwhere(~np.isfinite(table))[0]
    found = "a missing value (NaN)" if np.isnan(table[i, j]) else table[i, j]
    raise InputError(f"{name_of(place)} has {found} at row {i}, column {j}. {remedy}")


class Strided(NamedTuple):
    """The tables of a stack with any leading axes and strides, numbered in C order.

    Reshaping to one leading axis would copy many views, such as sliding windows of several series.
    So a kernel gets a view with a table at every address where one could start, and `locate`
    computes a table's place in that view from its number.
    """

    #: (places, N, d): the table that would start at each place, from the lowest address up.
    candidates: Array
    #: The place of table 0.
    start: int
    #: A row for each leading axis, of which there is at least one: its length, and its step.
    leading: Array


def strided(stack: Array) -> Strided:
    """Describe an array of shape (..., N, d) that is not empty."""
    if stack.ndim == 2:
        stack = stack[None]
    if stack.ndim == 3:  # Its tables are evenly spaced already.
        return Strided(stack, 0, np.array([[len(stack), 1]], np.intp))

    strides = stack.strides[:-2]
    lengths = np.array(stack.shape[:-2], np.intp)
    bytes_per_step = math.gcd(*strides) or stack.itemsize  # They are all 0 in a broadcast table.
    steps = np.array(strides, np.intp) // bytes_per_step
    extents = (lengths - 1) * steps
    lowest_table = stack[tuple(-1 if stride < 0 else 0 for stride in strides)]
    candidates = as_strided(
        lowest_table,
        shape=(np.abs(extents).sum() + 1, *lowest_table.shape),
        strides=(bytes_per_step, *lowest_table.strides),
    )
    start = -int(extents[extents < 0].sum())
    return Strided(candidates, start, np.column_stack([lengths, steps]))


@inline
def locate(stack: Strided, number: int) -> int:
    """Return the place of this table among the candidates."""
    place = stack.start
    for axis in range(len(stack.leading) - 1, 0, -1):
        number, index = divmod(number, stack.leading[axis, 0])
        place += index * stack.leading[axis, 1]
    return place + number * stack.leading[0, 1]


@inline
def split(cell: Any) -> tuple[float, float]:
    """Return two floats whose sum is the cell. One alone would round a 64-bit integer."""
    if isinstance(cell, (np.int64, np.uint64)):
        low = type(cell)(np.int64(cell) & _LOW_BITS)
        return np.float64(cell - low), np.float64(low)
    return np.float64(cell), 0.0


@inline
def difference(cell: Any, base: float) -> float:
    """Return cell − base, without first rounding the cell."""
    high, low = split(cell)
    return (high - base) + low
