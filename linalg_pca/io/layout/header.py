"""Which row holds the column names. It is the one with words above the numbers."""

import re
from itertools import filterfalse, takewhile
from typing import NamedTuple

from linalg_pca.core.errors import InputError
from linalg_pca.io.cells import is_amount, is_gap, is_number
from linalg_pca.io.layout.numeric_header import count_axes_below, numbers_are_names
from linalg_pca.io.layout.rows import (
    JUDGED_COLUMNS,
    TOP_ROWS,
    Row,
    full_rows,
    lower_half,
    user_skips,
)
from linalg_pca.io.options import Options

SUBHEADER_LABEL = re.compile(r"(?i)\W*(units?|label|class|group|batch)\W*")
# At least this share of a header's names are distinct.
NEARLY_ALL = 0.9


class Header(NamedTuple):
    """The row of names, if there is one, and the number of the row at which the data begin."""

    row: Row | None
    first_data_row: int


def find_header(rows: list[Row], width: int, options: Options, notes: list[str]) -> Header:
    """Find the header near the top of a table's rows, none of which is empty."""
    top = _TopRows(rows, width, options)
    if not top.numeric:
        return Header(top.full[0], top.full[0].number + 1)

    above_data = list(takewhile(lambda row: not top.is_data(row), top.rows))
    headers = _header_rows(above_data, top)
    if headers:
        return Header(_best_names(headers), top.first_data_row(headers[-1]))

    numbers = [row for row in top.full if row not in above_data or is_labelled_subheader(row)]
    if numbers and numbers_are_names(numbers, top.numeric):
        first = numbers[0]
        notes.append(f"Took the numbers in row {first.number} as names (--header 0 does not).")
        return Header(first, top.first_data_row(first))

    # Rows with many gaps may come before the first one that is plainly data.
    first = next(filterfalse(top.is_title, top.full), top.full[0])
    return Header(None, first.number)


def given_header(rows: list[Row], width: int, options: Options) -> Header:
    """Take the first row as the header."""
    return Header(rows[0], _TopRows(rows, width, options).first_data_row(rows[0]))


def _numeric_columns(rows: list[Row], gaps: frozenset[str]) -> list[int]:
    """Return the positions of the first columns in which at least half the values are numbers."""
    numeric = []
    for j, column in enumerate(zip(*(row.cells for row in rows), strict=True)):
        cells = [cell for cell in column if not is_gap(cell, gaps)]
        if cells and 2 * sum(map(is_number, cells)) >= len(cells):
            numeric.append(j)
        if len(numeric) == JUDGED_COLUMNS:
            break
    return numeric


class _TopRows:
    """A table's first rows, classed by what they hold in the columns that are numeric below."""

    def __init__(self, rows: list[Row], width: int, options: Options) -> None:
        self.rows = rows[:TOP_ROWS]
        self.width = width
        self.options = options
        self.full = full_rows(self.rows, width) or self.rows[-1:]
        self.numeric = _numeric_columns(lower_half(self.full), options.gaps)

    def first_data_row(self, header: Row) -> int:
        """Return the number of the row after the header, and after any axes in other units."""
        if self.options.transpose:  # A row of times or doses is then a variable like any other.
            return header.number + 1
        rows = [header, *(row for row in self.full if row.number > header.number)]
        return rows[count_axes_below(rows, self.numeric, self.options.totals)].number + 1

    def numbers_and_words(self, row: Row) -> tuple[list[str], list[str]]:
        cells = row.as_header(self.width)
        judged = [cells[j] for j in self.numeric if j < len(cells)]
        filled = [cell for cell in judged if not is_gap(cell, self.options.gaps)]
        return list(filter(is_number, filled)), list(filterfalse(is_number, filled))

    def is_data(self, row: Row) -> bool:
        numbers, _ = self.numbers_and_words(row)
        mostly_numbers = 2 * len(numbers) >= len(self.numeric)
        return len(row.cells) == self.width and mostly_numbers and not is_labelled_subheader(row)

    def is_names(self, row: Row) -> bool:
        numbers, words = self.numbers_and_words(row)
        mostly_words = 2 * len(words) >= len(self.numeric) and len(words) > len(numbers)
        return mostly_words and 2 * len(row.cells) >= self.width

    def is_title(self, row: Row) -> bool:
        """A title has no number, and after its first cell not even an "NA"."""
        numbers, _ = self.numbers_and_words(row)
        return not numbers and not any(row.cells[j] for j in self.numeric if j > 0)

    def is_subheader(self, row: Row, header: Row) -> bool:
        """Return whether a row below a header holds names, groups or units, and not faulty data."""
        numbers, words = self.numbers_and_words(row)
        if is_labelled_subheader(row):
            return not numbers or self._are_group_numbers(numbers, row)
        if self.is_names(row) and _distinct_cells(row) > _distinct_cells(header):
            return True
        if numbers or not words:
            return False
        if 0 not in self.numeric and not row.cells[0][:1].isalnum():  # Units have no label.
            return True
        words = list(filterfalse(is_amount, words))
        is_next = row.number == header.number + 1
        are_names = len(set(words)) >= NEARLY_ALL * len(self.numeric)
        return len(words) > 1 and (is_next or are_names)  # One word alone may be a typo.

    def _are_group_numbers(self, numbers: list[str], row: Row) -> bool:
        """Group numbers repeat. Unless they count from 0 or 1, the user must decide on the row."""
        groups = set(numbers)
        if len(groups) == len(numbers) or not all(map(str.isdecimal, groups)):
            return False
        if max(map(float, groups)) <= len(groups):
            return True
        return user_skips(row, "a row of groups, but holds numbers", self.options.totals)


def is_labelled_subheader(row: Row) -> bool:
    return bool(SUBHEADER_LABEL.fullmatch(row.cells[0]))


def _distinct_cells(row: Row) -> int:
    return len(set(row.cells) - {""})


def _header_rows(above_data: list[Row], top: _TopRows) -> list[Row]:
    """Return the first row of names, and the further names, groups and units below it."""
    headers: list[Row] = []
    for row in above_data:
        if headers and not top.is_subheader(row, headers[-1]):
            continue
        is_next = bool(headers) and row.number == headers[-1].number + 1
        if top.is_names(row) and not is_next:
            headers = [row]  # Any words that stand apart above it were a title.
        elif headers:
            headers.append(row)
    return headers


def _best_names(headers: list[Row]) -> Row:
    """Return the first row whose cells hardly repeat, if possible one without comments or codes."""
    candidates = [headers[0], *filterfalse(is_labelled_subheader, headers[1:])]
    most = max(map(_distinct_cells, candidates))
    varied = [row for row in candidates if _distinct_cells(row) >= NEARLY_ALL * most]
    return next(filterfalse(_is_comment_or_codes, varied), varied[0])


def _is_comment_or_codes(row: Row) -> bool:
    codes = [cell for cell in row.cells if re.search(r"\d", cell)]
    return row.cells[0].startswith("# ") or 2 * len(codes) > len(row.cells)


def header_names(header: Row, data: list[Row], width: int) -> list[str]:
    """Return one name for each of the `width` cells of a row of data."""
    names = header.cells
    # numpy.savetxt puts "# " before the names. Between spaces, the "#" is a cell of its own.
    if names[0] == "#" and len(names) > width and names[width]:
        names = names[1:]
    names = [names[0].removeprefix("# "), *names[1:]]

    full = [row.cells for row in full_rows(data, width)]
    surplus_names = any(names[width:])
    surplus_cells = any(any(cells[len(names) :]) for cells in full)
    if not surplus_names and not surplus_cells:  # They differ at most by separators at the end.
        return (names + [""] * width)[:width]
    first_cells_differ = len({cells[0] for cells in full}) == len(full)
    if len(names) == width - 1 and first_cells_differ:  # R writes no name above its row names.
        return ["", *names]
    raise InputError(
        f"Row {header.number} has {len(names)} names, but most rows have {width} cells. "
        "Put quotes around cells that hold the separator, or set --delimiter or --header."
    )
