"""A stack with any leading axes and any strides, as a kernel reads it: in place.

Reshaping to one leading axis would copy many views, such as the sliding windows of several series.
So a kernel gets a view with a table at *every* place in memory where one could start, and works out
from a table's number which of those places is its own.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from linalg_pca.core.results import Array
from linalg_pca.runtime.jit import inline
from linalg_pca.tables.adapters.integers import SPARE_BITS

_LOW_BITS = 2**SPARE_BITS - 1


class Strided(NamedTuple):
    """The tables of a stack, which are numbered in C order. `locate` finds one."""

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
