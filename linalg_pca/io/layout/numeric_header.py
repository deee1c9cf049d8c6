"""Whether a first row of numbers holds names, such as years or wavelengths, or data."""

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io.layout.rows import Row, values_of

# Whole numbers in this range are taken for years, which need not be evenly spaced.
FIRST_YEAR = 1800
LAST_YEAR = 2100
# Wavelengths are printed rounded, so their steps may differ by this share.
STEP_TOLERANCE = 0.1
# Even steps are no accident in a row this long. Whole numbers fall into them more readily.
LONG_SERIES_OF_FRACTIONS = 5
LONG_SERIES_OF_INTEGERS = 10
# A row stands apart if this share of it lies over a column's range beyond that column.
SHARE_APART = 0.8
# The range of a few rows understates the spread, so they get a wider margin. Two say nothing.
FEWEST_ROWS = 3
FEW_ROWS = 10
MARGIN_OF_FEW_ROWS = 20


def numbers_are_names(rows: list[Row], numeric: list[int]) -> bool:
    """Weigh three signs of names in the first row. Two decide, and one alone raises an error.

    The signs are that it forms a series, stands apart from the rest, or has a cell with no
    number. The last is common in data, so alone it counts for nothing.
    """
    table = values_of(rows, numeric)
    known = ~np.isnan(table[0])
    first = table[0, known]
    rest = table[1:, known]
    if len(first) < 2 or not len(rest):
        return False

    has_fractions = bool((rest % 1 > 0).any())
    series = _is_series(first, has_fractions) and not _is_series(rest[0], has_fractions)
    apart = _stands_apart(first, rest)
    incomplete = not known.all() or not rows[0].cells[0]
    if [series, apart, incomplete].count(True) >= 2:
        return True
    long_series = LONG_SERIES_OF_FRACTIONS if has_fractions else LONG_SERIES_OF_INTEGERS
    if series and (len(first) >= long_series or _are_years(first)):
        return True
    if series or apart:
        raise InputError(
            f"Row {rows[0].number} holds numbers, but looks unlike the rows below. Pass "
            f"--header {rows[0].number} if they are column names, or --header 0 if they are data."
        )
    return False


def _are_years(values: Array) -> bool:
    return all(FIRST_YEAR <= year <= LAST_YEAR and year % 1 == 0 for year in values)


def _is_series(values: Array, data_have_fractions: bool) -> bool:
    steps = np.diff(values)
    if _are_years(values):
        return bool((steps > 0).all() or (steps < 0).all())
    if len(values) == 2:  # The names that pandas gives, unless the data are counts too.
        return values.tolist() == [0, 1] and data_have_fractions
    return bool((abs(steps - steps[0]) < STEP_TOLERANCE * abs(steps[0])).all())


def _stands_apart(first: Array, rest: Array) -> bool:
    """Return whether nearly every value lies far outside its column."""
    if len(rest) < FEWEST_ROWS:
        return False
    low = np.fmin.reduce(rest)
    high = np.fmax.reduce(rest)
    margin = high - low
    if len(rest) < FEW_ROWS:
        margin *= MARGIN_OF_FEW_ROWS
    outside = (first < low - margin) | (first > high + margin)
    return bool(outside.mean() > SHARE_APART)
