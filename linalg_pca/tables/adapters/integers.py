"""Integers that a float would round, such as times in nanoseconds.

A round number near their median is subtracted while they are still integers. PCA centres the
columns anyway, so only the mean has to remember it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.tables.table import Table

#: From here up, a float64 has no fraction left to hold a mean in.
LARGE = 2.0**52
#: No narrower type holds such integers.
INT64_BYTES = 8
#: A float64 holds a 64-bit integer exactly if this many of its low bits are zero.
SPARE_BITS = 11
#: Differences beyond this would wrap round. Rounding is nothing beside such a range.
WIDEST_RANGE = 9e18
#: The rows that are looked at to find large columns. Their rounding matters only if most are.
SAMPLE_ROWS = 16


def keep_large_integers(table: Table, stored_column: Callable[[int], Array]) -> Table:
    """Return the table with its columns of large integers made exact.

    `stored_column(j)` gives the cells of column j that are not missing, in their own type.
    """
    if table.values.itemsize < INT64_BYTES or not table.values.size:
        return table
    integer_columns = {}
    for j in _large_columns(table.values):
        cells = stored_column(int(j))
        if cells.dtype.kind in "iu" and int(cells.max()) - int(cells.min()) < WIDEST_RANGE:
            integer_columns[j] = cells
    if not integer_columns:
        return table

    values = table.values.astype(np.float64)
    base = np.zeros(table.n_columns)
    epsilon = np.full(table.n_columns, table.epsilon)
    for j, cells in integer_columns.items():
        median = _round_median(cells)
        is_known = ~np.isnan(values[:, j])
        values[is_known, j] = _signed_differences(cells, median)
        base[j] = median
        epsilon[j] = 0
    return replace(table, values=values, base=base, epsilon=epsilon)


def _round_median(cells: Array) -> np.integer[Any]:
    """Return an integer of the cells' type, near their median, that a float64 holds exactly."""
    sample = np.sort(_sample(cells))
    median = sample[len(sample) // 2]
    return (median >> SPARE_BITS) << SPARE_BITS


def _signed_differences(cells: Array, median: np.integer[Any]) -> Array:
    """Return cells − median, for signed or unsigned 64-bit integers.

    An unsigned difference that should be negative wraps round by 2⁶⁴. Its bits are then just those
    of the negative number, so reading them as signed puts it right.
    """
    return (cells - median).view(np.int64)


def _large_columns(values: Array) -> Array:
    """Return the columns with a large cell in the sample, or anywhere if the sample is all gaps."""
    sizes = np.abs(_sample(values).astype(np.float64))
    is_large = np.asarray((sizes > LARGE).any(axis=0))
    for j in np.flatnonzero(np.isnan(sizes).all(axis=0)):
        is_large[j] = (np.abs(values[:, j]) > LARGE).any()
    return np.flatnonzero(is_large)


def _sample(values: Array) -> Array:
    return values[:: len(values) // SAMPLE_ROWS + 1]
