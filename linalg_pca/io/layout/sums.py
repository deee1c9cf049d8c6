"""Whether a row's values are the sums, or other statistics, of other rows."""

from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array

# Printed figures are rounded: by about this share of themselves, or of their column's deviation.
ROUNDING = 0.01
ROUNDING_OF_DEVIATION = 0.05
# Where only some columns add up, they must be closer, or a row of data would match by chance.
ROUNDING_OF_SUMS = 0.001
# With fewer parts, or a smaller sum, a row of data often equals the sum by chance.
MIN_PARTS = 4
SMALLEST_SUM = 10


class Groups(NamedTuple):
    """For each of m rows, three groups that it could summarise. Both arrays are (3, m, d)."""

    sums: Array
    counts: Array

    def summed_by(self, rows: Array) -> Array:
        sums_of_several = np.where(self.counts > 1, self.sums, np.nan)
        return _match_throughout(rows, sums_of_several, ROUNDING)

    def averaged_by(self, rows: Array) -> Array:
        return _match_throughout(rows, self.sums / np.maximum(self.counts, 1), ROUNDING)

    def perhaps_summed_by(self, rows: Array) -> Array:
        """Return which rows hold a sum beside other figures, such as rates, or copy a lone row."""
        equal = np.isclose(rows, self.sums, rtol=ROUNDING_OF_SUMS, atol=0)
        beyond_chance = equal & (self.counts > 1) & (abs(rows) >= SMALLEST_SUM)
        return beyond_chance.any(axis=(0, 2)) | _match_throughout(rows, self.sums, tolerance=0)


def groups_around(values: Array, summaries: list[int]) -> Groups:
    """Return the rows above each summary, those below it up to the next, and all the rows."""
    parts = np.nan_to_num(values)
    parts[summaries] = 0
    known = ~np.isnan(values)
    known[summaries] = False

    def added(table: Array) -> Array:
        runs = np.add.reduceat(table, [0, *summaries], dtype=float)
        return np.array(np.broadcast_arrays(runs[:-1], runs[1:], runs.sum(axis=0)))

    return Groups(sums=added(parts), counts=added(known))


def _match_throughout(rows: Array, expected: Array, tolerance: float) -> Array:
    """Return which rows equal what one group leads us to expect. One value alone proves nothing."""
    equal = np.isclose(rows, expected, rtol=tolerance, atol=0) | np.isnan(rows)
    several_values = np.count_nonzero(np.nan_to_num(rows), axis=1) > 1
    return equal.all(axis=2).any(axis=0) & several_values


def sum_of_the_rest(values: Array, hinted: set[int], named: list[int], whole: bool) -> list[int]:
    """Return the row, if there is just one, that sums the rest in half of its columns.

    The `named` rows are no parts. Small sums count only in rows that a label has `hinted` at.
    """
    data = np.nan_to_num(values)
    data[named] = 0
    rest = data.sum(axis=0) - data
    if whole:
        equal = np.isclose(data, rest, rtol=ROUNDING_OF_SUMS, atol=0) & (data != 0)
    else:  # Part of a table can only show that a row outweighs it.
        equal = (data > rest) & (data >= 0).all(axis=0)
    enough_parts = np.count_nonzero(data, axis=0) > MIN_PARTS
    beyond_chance = equal & enough_parts & (abs(data) >= SMALLEST_SUM)
    needed = np.maximum(2, np.count_nonzero(data, axis=1) / 2)
    found = [
        i
        for i in np.flatnonzero(equal.sum(axis=1) >= needed).tolist()
        if i in hinted or beyond_chance[i].sum() >= needed[i]
    ]
    return found if len(found) == 1 else []  # Two equal outliers each equal the rest.


def is_total(row: Array, data: Array) -> bool:
    """Totals may cover rows that are not shown, and have rates beside them, so little is asked."""
    adds_up = np.isclose(row, np.nansum(data, axis=0), rtol=ROUNDING, atol=0) & (row != 0)
    exceeds = abs(row) > np.fmax.reduce(abs(data))
    n_values = np.isfinite(row).sum()
    return bool(adds_up.any() or 2 * exceeds.sum() > n_values or n_values == 0)


def is_statistic(row: Array, data: Array) -> bool:
    """Return whether half of the row's values are some usual statistic of their column."""
    matches = []
    for value, column in zip(row, data.T, strict=True):
        x = column[~np.isnan(column)]
        if len(x) > 1 and not np.isnan(value):
            sd = x.std(ddof=1)
            spreads = [sd, x.std(), sd**2, sd / len(x) ** 0.5]
            usual = [x.mean(), np.median(x), x.min(), x.max(), len(x), *spreads]
            close = np.isclose(value, usual, rtol=ROUNDING, atol=ROUNDING_OF_DEVIATION * sd)
            matches.append(close.any())
    return 2 * matches.count(True) >= len(matches)
