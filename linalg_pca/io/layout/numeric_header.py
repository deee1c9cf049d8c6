"""Whether the first rows of numbers hold names, such as years or wavelengths, or data."""

from itertools import takewhile

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io.layout.row_labels import label_of, summary_word
from linalg_pca.io.layout.rows import Row, user_skips, values_of

# Whole numbers in this range are taken for years, which need not be evenly spaced.
FIRST_YEAR = 1800
LAST_YEAR = 2100
# Wavelengths are printed rounded, so their steps may differ by this share.
STEP_TOLERANCE = 0.1
# Even steps are no accident in a row this long. Whole numbers fall into them more readily.
LONG_SERIES_OF_FRACTIONS = 5
LONG_SERIES_OF_INTEGERS = 10
# A row is outlying if this share of its values lie outside [min − range, max + range] of the data.
MIN_OUTLYING_SHARE = 0.8
# That needs MIN_ROWS of data. Under FEW_ROWS, the range is too small, so it is multiplied.
MIN_ROWS = 3
FEW_ROWS = 10
MARGIN_OF_FEW_ROWS = 20
# Spectra are headed by at most this many further axes, such as cm⁻¹ and eV below nm.
MAX_FURTHER_AXES = 3
# A shorter row would always be monotonic.
MIN_AXIS_LENGTH = 3
# The factor between two units is constant within this share, since both axes are rounded.
FACTOR_TOLERANCE = 0.01


def numbers_are_names(rows: list[Row], numeric: list[int]) -> bool:
    """Return whether the first row holds names.

    There are four signs of names: the row is a series, it is outlying, another axis lies below it,
    or one of its cells has no number. Any two signs, or a long series, mean names. One of the first
    three alone is ambiguous, and raises an error. The fourth alone is common in data.
    """
    n_axes = count_axes_below(rows, numeric, choice="skip")
    table = values_of(rows, numeric)
    known = ~np.isnan(table[0])
    first = table[0, known]
    rest = table[1 + n_axes :, known]
    if len(first) < 2 or not len(rest):
        return False

    has_fractions = bool((rest % 1 > 0).any())
    series = _is_series_unlike(first, rest[0], has_fractions)
    outlying = _is_outlying(first, rest)
    incomplete = not known.all() or not rows[0].cells[0]
    if [series, outlying, n_axes > 0, incomplete].count(True) >= 2:
        return True
    if series and _is_long_series(first, has_fractions):
        return True
    if series or outlying or n_axes:
        raise InputError(
            f"Row {rows[0].number} holds numbers, but looks unlike the rows below. Pass "
            f"--header {rows[0].number} if they are column names. If they are data, give "
            "--header the row of names, or pass --header 0 if there is none."
        )
    return False


def is_series_above_data(row: Row, below: Row) -> bool:
    """Return whether a row's numbers are plainly years or wavelengths, and the next row's not."""
    table = values_of([row, below])
    first, second = table[:, ~np.isnan(table).any(axis=0)]
    if len(first) < 2 or not _is_series_unlike(first, second):
        return False
    return _is_long_series(first, bool((second % 1 > 0).any()))


def count_axes_below(rows: list[Row], numeric: list[int], choice: str | None) -> int:
    """Count the rows below the header, `rows[0]`, that give the columns' places in other units."""
    table = values_of(rows, numeric)
    candidates = range(1, min(len(rows) - 1, MAX_FURTHER_AXES + 1))
    return len(list(takewhile(lambda i: _is_axis(rows[i], table, i, choice), candidates)))


def _is_axis(row: Row, table: Array, i: int, choice: str | None) -> bool:
    """Return whether row `i` of the table is an axis, such as wavenumbers below wavelengths.

    An axis is monotonic. It is certain if it converts a row above to other units. If it only
    differs from the data, by even steps or by its size, the `choice` of --totals decides.
    """
    table = table[:, ~np.isnan(table[i])]
    axis = table[i]
    if len(axis) < MIN_AXIS_LENGTH or not is_monotonic(axis) or summary_word(label_of(row)):
        return False
    first_sure_data = max(i + 1, min(len(table) // 2, MAX_FURTHER_AXES + 1))
    data = table[first_sure_data:]
    below_an_axis = is_monotonic(table[0]) and not _are_years(table[0])
    if below_an_axis and _is_converted(axis, table[:i]) and not _is_converted(data[-1], table[:i]):
        return True

    if len(axis) < LONG_SERIES_OF_FRACTIONS:
        return False
    is_even = below_an_axis and _is_series_unlike(axis, data[-1])
    is_outlying = _is_outlying(axis, data) and float(is_monotonic(data).mean()) < 0.5
    return (is_even or is_outlying) and user_skips(
        row, "a further header, but holds numbers", choice
    )


def is_monotonic(values: Array) -> Array:
    steps = np.diff(values)
    return np.asarray((steps > 0).all(axis=-1) | (steps < 0).all(axis=-1))


def _is_converted(axis: Array, above: Array) -> bool:
    """Return whether the axis is proportional to a row above, or reciprocal as cm⁻¹ is to nm."""
    with np.errstate(all="ignore"):
        factors = np.vstack([axis / above, axis * above])
        # A row that hardly varies is nearly proportional to any narrow axis.
        tolerance = min(FACTOR_TOLERANCE, STEP_TOLERANCE * np.ptp(axis) / abs(axis).max())
        is_constant = np.ptp(factors, axis=1) < tolerance * abs(factors).max(axis=1)
    return bool((is_constant & (factors[:, 0] != 1)).any())


def _is_long_series(series: Array, data_have_fractions: bool) -> bool:
    length = LONG_SERIES_OF_FRACTIONS if data_have_fractions else LONG_SERIES_OF_INTEGERS
    return len(series) >= length or _are_years(series)


def _are_years(values: Array) -> bool:
    return all(FIRST_YEAR <= year <= LAST_YEAR and year % 1 == 0 for year in values)


def _is_series_unlike(row: Array, data_row: Array, data_have_fractions: bool = True) -> bool:
    return _is_series(row, data_have_fractions) and not _is_series(data_row, data_have_fractions)


def _is_series(values: Array, data_have_fractions: bool) -> bool:
    """Return whether the values are years in order, or advance in even steps."""
    steps = np.diff(values)
    if _are_years(values):
        return bool(is_monotonic(values))
    if len(values) == 2:  # The names that pandas gives, unless the data are counts too.
        return values.tolist() == [0, 1] and data_have_fractions
    return bool((abs(steps - steps[0]) < STEP_TOLERANCE * abs(steps[0])).all())


def _is_outlying(first: Array, rest: Array) -> bool:
    """Return whether nearly every value lies far outside its column."""
    if len(rest) < MIN_ROWS:
        return False
    low = np.fmin.reduce(rest)
    high = np.fmax.reduce(rest)
    margin = high - low
    if len(rest) < FEW_ROWS:
        margin *= MARGIN_OF_FEW_ROWS
    outside = (first < low - margin) | (first > high + margin)
    return bool(outside.mean() > MIN_OUTLYING_SHARE)
