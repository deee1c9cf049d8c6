"""A second table below the first. It is recognised by its header, and the user must choose one."""

import re
from collections.abc import Sequence
from itertools import groupby, product
from typing import NamedTuple

from linalg_pca.core.errors import InputError
from linalg_pca.io.cells import is_amount, is_gap, is_number
from linalg_pca.io.layout.header import NEARLY_ALL, is_labelled_subheader
from linalg_pca.io.layout.numeric_header import is_series_above_data
from linalg_pca.io.layout.rows import Row
from linalg_pca.io.options import ALL_ROWS, Options

# A table has at least this many rows and columns of numbers. Less may be part of a title.
MIN_SIZE = 2
# A header is compared with this many rows, since the first may have gaps.
TRIED_ROWS = 3
# Quicker than `is_number`, which matters since every row is tested.
_FIGURES = re.compile(r"[-+−]?[.,]?\d[\d., ]*([eE][-+]?\d+)?")


class TableHeader(NamedTuple):
    """A row of names above numbers, and whether those are enough to be a table."""

    row: Row
    has_rows: bool


def headers_of_tables(
    rows: Sequence[Row], options: Options, is_top: bool = True
) -> list[TableHeader]:
    """Return the header, if it has one, of each run of rows that hold numbers.

    `is_top` says that nothing lies above the rows. A header of numbers is recognised only there,
    or below an empty row.
    """
    headers = []
    above: list[Row] = []
    for holds_numbers, adjoining in groupby(rows, _holds_numbers):
        run = list(adjoining)
        if not holds_numbers:
            above = run
            continue
        is_separate = is_top or not all(any(row.cells) for row in above)
        is_top = False
        # A transposed table may have a row of labels anywhere.
        if is_separate or not options.transpose:
            pairs = product(above, run[:TRIED_ROWS])
            names = [row for row, below in pairs if _names_numbers(row, below, options)]
            may_be_series = is_separate and options.totals != "keep" and len(run) > 1
            if may_be_series and is_series_above_data(run[0], run[1]):
                names.append(run[0])
            if names:
                headers.append(TableHeader(names[0], has_rows=len(run) >= MIN_SIZE))
    return headers


def _holds_numbers(row: Row) -> bool:
    return any(map(_FIGURES.fullmatch, row.cells)) and not is_labelled_subheader(row)


def _names_numbers(row: Row, below: Row, options: Options) -> bool:
    """Return whether the row has a different word above nearly every number of the row `below`."""
    cells = row.as_header(len(below.cells))
    if len(cells) != len(below.cells):
        return False
    names = [name for name, cell in zip(cells, below.cells, strict=True) if is_number(cell)]
    if names and not cells[0] and is_number(below.cells[0]):
        names = names[1:]  # Row numbers have no name.
    words = {name for name in names if not (is_gap(name, options.gaps) or is_amount(name))}
    return len(words) >= max(MIN_SIZE, NEARLY_ALL * len(names))


def second_table_error(header: Row, options: Options) -> InputError:
    chosen = options.row_numbers
    last = "" if chosen.stop == ALL_ROWS.stop else chosen[-1]
    new_header = f" --header {header.number}" if options.header is not None else ""
    may_be_data = " If the row is data, pass --totals keep." if _holds_numbers(header) else ""
    return InputError(
        f"Row {header} is the header of a second table. Pass --rows "
        f"{chosen.start}:{header.number - 1} to take the first, or "
        f"--rows {header.number}:{last}{new_header} to take the second.{may_be_data}"
    )
