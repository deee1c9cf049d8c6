"""Where the table lies among rows of text: below comments, titles and headers, above footnotes.

Delimited text and workbooks declare none of this. Whatever is skipped is added to `notes`.

    comments          comments above the table, and footnotes below it
    header            the row of names, among titles, units and groups
    numeric_header    names that are numbers, such as years
    totals            rows that summarise the others, by their `row_labels` and their `sums`
    second_table      another header below the data
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from linalg_pca.core.errors import InputError
from linalg_pca.io.layout.comments import without_footnotes
from linalg_pca.io.layout.header import Header, find_header, given_header, header_names
from linalg_pca.io.layout.rows import (
    TOP_ROWS,
    Row,
    columns_of,
    non_empty,
    span,
    usual_width,
    with_triangle_padded,
)
from linalg_pca.io.layout.second_table import TableHeader, headers_of_tables, second_table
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


def rows_to_search(options: Options) -> range:
    """Return the numbers of the rows that may hold the table."""
    chosen = options.row_numbers
    return range(max(chosen.start, options.header or 1), chosen.stop)


def rows_above(options: Options) -> range:
    """Return the numbers of the rows that --rows leaves out, but that may hold the header."""
    first = options.row_numbers.start
    if options.header is None:
        return range(1, first)
    return range(options.header, options.header + 1) if 0 < options.header < first else range(0)


def find_layout(
    earlier: Sequence[Row], rows: Sequence[Row], options: Options, notes: list[str], last: bool
) -> Layout:
    """Find the table in a file's first block, below its comments. It may be the `last` too.

    The `earlier` rows are those of `rows_above`.
    """
    rows = with_triangle_padded(rows)
    filled = non_empty(rows)
    if not filled and options.rows is not None:
        raise InputError("The chosen rows are empty. Check --rows and --header.")
    if options.header and all(row.number != options.header for row in non_empty(earlier) + filled):
        raise InputError(f"Row {options.header} is empty. Give --header the row of names.")
    if not filled:
        raise InputError("The file is empty. Save or export it again.")
    headers = headers_of_tables(rows, options)
    # This comes first, since the header would otherwise be sought above the larger table.
    if len(headers) > 1 and headers[0].has_rows:
        raise second_table(headers[1].row, options)
    width = usual_width(filled[1:] or filled)

    header, filled = _given_or_found_header(earlier, filled, width, options, notes)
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

    _require_no_header_from(header.first_data_row, headers, options)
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
    headers = headers_of_tables(rows, options, is_top=False)
    _require_no_header_from(layout.first_data_row, headers, options)
    body = _body(rows, layout.first_data_row, layout.width, options, notes, last)
    if last:
        body = without_totals(body, options.totals, notes, last, layout.top[:LEADING_ROWS])
    return without_late_totals(body, layout.total_labels, options.totals, notes)


def _require_no_header_from(
    first_data_row: int, headers: list[TableHeader], options: Options
) -> None:
    for header in headers:
        if header.row.number > first_data_row:
            raise second_table(header.row, options)


def _given_or_found_header(
    earlier: Sequence[Row], rows: list[Row], width: int, options: Options, notes: list[str]
) -> tuple[Header, list[Row]]:
    """Return the header, and the rows with any `earlier` ones that belong to it."""
    if options.header == 0:
        return Header(None, first_data_row=1), rows
    if options.header and earlier:  # The user has also said where the data begin.
        return Header(earlier[0], rows[0].number), [earlier[0], *rows]
    if options.header:
        return given_header(rows[:TOP_ROWS], width, options), rows

    header = find_header(rows[:TOP_ROWS], width, options, notes)
    if header.row or not non_empty(earlier):
        return header, rows

    # The chosen rows begin within a table, whose header is the nearest one above them.
    headers = headers_of_tables([*earlier, *rows[:1]], options)
    start = headers[-1].row.number if headers else 1
    nearest = [row for row in non_empty(earlier) if row.number >= start]
    above = find_header([*nearest, *rows][:TOP_ROWS], width, options, notes)
    if above.row is None:
        return header, rows
    notes.append(f"Took the names from row {above.row.number}.")
    return above, [row for row in nearest if row.number < above.first_data_row] + rows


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
