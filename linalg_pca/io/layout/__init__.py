"""Where the table lies among rows of text: below comments, titles and headers, above footnotes.

Delimited text and workbooks declare none of this. Whatever is skipped is added to `notes`.

    comments          comments above the table, and footnotes below it
    header            the row of names, among titles, units and groups
    numeric_header    names that are numbers, such as years
    totals            rows that summarise the others, by their `row_labels` and their values
    second_table      another header below the data
"""

import re
from collections.abc import Sequence
from typing import Any

from linalg_pca.core.errors import InputError
from linalg_pca.io.layout.comments import without_footnotes
from linalg_pca.io.layout.header import Header, find_header, given_header, header_names
from linalg_pca.io.layout.rows import (
    Row,
    columns_of,
    full_rows,
    non_empty,
    span,
    usual_width,
    with_triangle_padded,
)
from linalg_pca.io.layout.second_table import (
    TRIED_ROWS,
    TableHeader,
    headers_of_tables,
    second_table_error,
)
from linalg_pca.io.layout.totals import (
    LEADING_ROWS,
    late_total_labels,
    without_late_totals,
    without_totals,
)
from linalg_pca.io.opened import OpenFile
from linalg_pca.io.options import Options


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


class Layout:
    """Where the table lies, as found from the `rows` of a file's first block, below its comments.

    The `earlier` rows are those of `rows_above`. `last` says that the file has no further block.
    """

    names: list[str] | None  # None if there is no header.
    width: int  # The number of cells in a row.
    top: list[Row]  # The first block's rows of data.
    total_labels: re.Pattern[str] | None = None  # The labels that may mark a total in later blocks.

    def __init__(
        self,
        earlier: Sequence[Row],
        rows: Sequence[Row],
        options: Options,
        notes: list[str],
        last: bool,
    ) -> None:
        self._options = options
        self._notes = notes
        rows = with_triangle_padded(rows)
        filled = non_empty(rows)
        _require_rows(earlier, filled, options)
        headers = headers_of_tables(rows, options)
        # This comes first, since the header would otherwise be sought above the larger table.
        if len(headers) > 1 and headers[0].has_rows:
            raise second_table_error(headers[1].row, options)
        self.width = usual_width(filled[1:] or filled)
        self._read_header(*self._given_or_found_header(earlier, filled))

        body = self._body(rows, headers, last)
        self.top = without_totals(
            body if last else body[:LEADING_ROWS], options.totals, notes, last
        )
        if not last:
            self.total_labels = late_total_labels(self.top, options.totals)
            rest = body[LEADING_ROWS:]
            self.top += without_late_totals(rest, self.total_labels, options.totals, notes)

    def later_rows(self, rows: Sequence[Row], last: bool) -> list[Row]:
        """Return the rows of data in a block after the first."""
        choice = self._options.totals
        # A header may be the block's last row, so the first rows stand in for those below it.
        below = [] if last else self.top[:TRIED_ROWS]
        headers = headers_of_tables([*rows, *below], self._options, is_top=False)
        body = self._body(rows, headers, last)
        if last:
            body = without_totals(body, choice, self._notes, last, self.top[:LEADING_ROWS])
        return without_late_totals(body, self.total_labels, choice, self._notes)

    def open_file(self, **fields: Any) -> OpenFile:
        """Return the file, given the `fields` that depend on its format."""
        return OpenFile(
            names=self.names,
            sample=columns_of(non_empty(self.top), self.width),
            extra_headers=self._extra_headers,
            notes=self._notes,
            **fields,
        )

    def _given_or_found_header(
        self, earlier: Sequence[Row], rows: list[Row]
    ) -> tuple[Header, list[Row]]:
        """Return the header, and the rows with any `earlier` ones that belong to it."""
        options = self._options
        if options.header == 0:
            return Header(None, first_data_row=1), rows
        if options.header and earlier:  # The user has also said where the data begin.
            return Header(earlier[0], rows[0].number), [earlier[0], *rows]
        if options.header:
            return given_header(rows, self.width, options), rows

        header = find_header(rows, self.width, options, self._notes)
        if header.row or not non_empty(earlier):
            return header, rows

        # The chosen rows begin within a table, whose header is the nearest one above them.
        headers = headers_of_tables([*earlier, *rows[:1]], options)
        start = headers[-1].row.number if headers else 1
        nearest = [row for row in non_empty(earlier) if row.number >= start]
        above = find_header([*nearest, *rows], self.width, options, self._notes)
        if above.row is None:
            return header, rows
        self._notes.append(f"Took the names from row {above.row.number}.")
        return above, [row for row in nearest if row.number < above.first_data_row] + rows

    def _read_header(self, header: Header, rows: list[Row]) -> None:
        """Take the names, and note the other rows above the data."""
        self._first_data_row = header.first_data_row
        above = [row for row in rows if row.number < header.first_data_row]
        others = [row for row in above if row is not header.row]
        # In a transposed table, a full row above the data labels the samples.
        full = full_rows(others, self.width) if self._options.transpose else []
        self._extra_headers = {row.number: row.cells for row in full if any(row.cells[1:])}
        titles = [row.number for row in others if row.number not in self._extra_headers]
        if titles:
            skipped = span(titles[0], titles[-1])
            self._notes.append(f"Skipped {skipped} above the data: titles or further headers.")

        if header.row is None:
            self.names = None
            self._notes.append(f"There is no header, so the columns are named V1 to V{self.width}.")
        else:
            self.names = header_names(header.row, rows[len(above) :], self.width)

    def _body(self, rows: Sequence[Row], headers: list[TableHeader], last: bool) -> list[Row]:
        """Return the rows between the header and the footnotes. Refuse `headers` among them."""
        for header in headers:
            if header.row.number > self._first_data_row:
                raise second_table_error(header.row, self._options)
        body = [row for row in rows if row.number >= self._first_data_row]
        if last:
            body = without_footnotes(body, self.width, self._options.totals, self._notes)
        return [row for row in body if row.cells not in ([], [""])]


def _require_rows(earlier: Sequence[Row], filled: list[Row], options: Options) -> None:
    if not filled and options.rows is not None:
        raise InputError("The chosen rows are empty. Check --rows and --header.")
    if options.header and all(row.number != options.header for row in non_empty(earlier) + filled):
        raise InputError(f"Row {options.header} is empty. Give --header the row of names.")
    if not filled:
        raise InputError("The file is empty. Save or export it again.")
