"""Where the table lies among rows of text: below comments, titles and headers, above footnotes.

Delimited text and workbooks declare none of this. Whatever is skipped is added to `notes`.

    comments          comments above the table, and footnotes below it
    header            the row of names, among titles, units and groups
    numeric_header    names that are numbers, such as years
    totals            rows that summarise the others, by their `row_labels` and their `sums`
    doubts            rows on which only the user can decide
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from linalg_pca.core.errors import InputError
from linalg_pca.io.layout.comments import without_footnotes
from linalg_pca.io.layout.header import Header, find_header, header_names
from linalg_pca.io.layout.rows import TOP_ROWS, Row, columns_of, non_empty, span, usual_width
from linalg_pca.io.layout.totals import (
    LEADING_ROWS,
    late_total_labels,
    without_late_totals,
    without_totals,
)
from linalg_pca.io.options import Options


class Layout(NamedTuple):
    """What the first block of a file showed."""

    names: list[str] | None  # None if there is no header.
    width: int  # The number of cells in a row.
    first_data_row: int
    top: list[Row]  # The block's rows of data.
    total_labels: re.Pattern[str] | None  # The labels that may mark a total in later blocks.
    further_headers: dict[int, list[str]]  # Kept for a transposed table, whose labels they are.

    def sample(self) -> list[Sequence[str]]:
        """Return the first block's cells, column by column."""
        return columns_of(non_empty(self.top), self.width)


def find_layout(rows: Sequence[Row], options: Options, notes: list[str], last: bool) -> Layout:
    """Find the table in a file's first block, below its comments. It may be the `last` too."""
    filled = non_empty(rows)
    if options.header and not (filled and filled[0].number == options.header):
        raise InputError(f"Row {options.header} is empty. Give --header the row of names.")
    if not filled:
        raise InputError("The file is empty. Save or export it again.")
    width = usual_width(filled[1:] or filled)

    header = _given_or_found_header(filled, width, options, notes)
    above = [row for row in filled if row.number < header.first_data_row]
    further = _further_headers(above, header, width) if options.transpose else {}
    titles = [row.number for row in above if row is not header.row and row.number not in further]
    if titles:
        skipped = span(titles[0], titles[-1])
        notes.append(f"Skipped {skipped} above the data: titles or further headers.")

    if header.row is None:
        names = None
        notes.append(f"There is no header, so the columns are named V1 to V{width}.")
    else:
        names = header_names(header.row, filled[len(above) :], width)

    body = _body(rows, header.first_data_row, width, options, notes, last)
    if last:
        top = without_totals(body, options.totals, notes, last)
        return Layout(names, width, header.first_data_row, top, None, further)
    leading = without_totals(body[:LEADING_ROWS], options.totals, notes, last)
    total_labels = late_total_labels(leading, options.totals)
    rest = without_late_totals(body[LEADING_ROWS:], total_labels, options.totals, notes)
    return Layout(names, width, header.first_data_row, leading + rest, total_labels, further)


def later_rows(
    rows: Sequence[Row], layout: Layout, options: Options, notes: list[str], last: bool
) -> list[Row]:
    """Return the rows of data in a block after the first."""
    body = _body(rows, layout.first_data_row, layout.width, options, notes, last)
    if last:
        body = without_totals(body, options.totals, notes, last, layout.top[:LEADING_ROWS])
    return without_late_totals(body, layout.total_labels, options.totals, notes)


def _given_or_found_header(
    rows: list[Row], width: int, options: Options, notes: list[str]
) -> Header:
    if options.header is None:
        return find_header(rows[:TOP_ROWS], width, options, notes)
    if options.header == 0:
        return Header(None, first_data_row=1)
    return Header(rows[0], options.header + 1)


def _further_headers(above: list[Row], header: Header, width: int) -> dict[int, list[str]]:
    """Return the other rows above the data that have a cell for each column, and are no titles."""
    full = [row for row in above if row is not header.row and len(row.cells) == width]
    return {row.number: row.cells for row in full if any(row.cells[1:])}


def _body(
    rows: Sequence[Row],
    first_data_row: int,
    width: int,
    options: Options,
    notes: list[str],
    last: bool,
) -> list[Row]:
    """Return the rows between the header and the footnotes, without blank lines."""
    body = [row for row in rows if row.number >= first_data_row]
    if last:
        body = without_footnotes(body, width, options.totals, notes)
    return [row for row in body if row.cells not in ([], [""])]
