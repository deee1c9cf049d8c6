"""How lines of text divide into cells."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io.cells import is_amount, is_gap, is_number
from linalg_pca.io.layout.rows import (
    JUDGED_COLUMNS,
    TOP_ROWS,
    Row,
    full_rows,
    lower_half,
    non_empty,
    usual_width,
)

# The rarer a character is inside a cell, the earlier it is tried. A space means a run of them.
DELIMITERS = "\t;|, "
# A delimiter is tried on this many rows, which bounds the time spent on the wrong ones.
TRIED_ROWS = 20
_EMPTY_LINE = re.compile(r"\n\s*\n")
_DECIMAL_COMMA_BEFORE_SPACE = re.compile(r"\d,\d+ +-?\d")


@dataclass(frozen=True)
class Dialect:
    """A delimiter, or for aligned columns the positions at which each one ``starts``."""

    delimiter: str
    starts: tuple[int, ...] = ()

    def rows(self, text: str, first: int = 1, strict: bool = True) -> list[Row]:
        """Split text whose first line has the number `first`."""
        lines = list(io.StringIO(text, newline=None))
        if self.starts:
            return [Row(n, self.sliced(line)) for n, line in enumerate(lines, first)]
        if self.delimiter == " ":
            lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)
        rows = []
        number = first
        try:
            for cells in reader:
                rows.append(Row(number, list(map(str.strip, cells))))
                number = first + reader.line_num
        except csv.Error as error:
            if strict:
                raise InputError(
                    f"Row {number} has a quote that does not close at the end of its cell, or an "
                    f"overlong cell ({error}). Mend the row, and double any quote inside a cell."
                ) from error
        return rows

    def sliced(self, line: str) -> list[str]:
        """Return the cells of a line of aligned columns."""
        line = line.rstrip().expandtabs()
        if not line or any(line[start - 1 : start].strip() for start in self.starts[1:]):
            return [line.strip()]  # A title, or a row that is out of line and will be refused.
        ends = (*self.starts[1:], None)
        return [line[start:end].strip() for start, end in zip(self.starts, ends, strict=True)]


def given_dialect(delimiter: str) -> Dialect:
    """Return the dialect of --delimiter."""
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter, delimiter)
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
        raise InputError(f"{delimiter!r} cannot be a delimiter. Give one character, tab or space.")
    return Dialect(delimiter)


def find_dialect(text: str, text_above: str = "") -> Dialect:
    """Return the dialect that divides the first lines evenly, and into numbers.

    Aligned columns show best in the whole table, so any part of it in `text_above` counts too.
    """
    top = "".join(islice(io.StringIO(text, newline=None), TOP_ROWS))
    tried = {mark: Dialect(mark).rows(top, strict=False) for mark in DELIMITERS if mark in top}
    delimiter = _best_delimiter(tried, top)
    if delimiter == " ":
        same_table = list(io.StringIO(_EMPTY_LINE.split(text_above)[-1], newline=None))
        top = "".join(same_table[:TOP_ROWS]) + top
        widths = {len(row.cells) for row in Dialect(" ").rows(top, strict=False) if row.cells}
        if len(widths) > 1:
            return _aligned(top) or Dialect(delimiter)
    return Dialect(delimiter)


def _best_delimiter(tried: dict[str, list[Row]], top: str) -> str:
    """Return the first delimiter that gives only numbers, else some numbers, else most cells."""
    shares = {mark: _share_of_numbers(rows) for mark, rows in tried.items()}
    spaces_beat_commas = shares.get(" ", 0) > shares.get(",", 1)
    if spaces_beat_commas and _DECIMAL_COMMA_BEFORE_SPACE.search(top):
        del shares[","]
    only_numbers = [mark for mark, share in shares.items() if share == 1]
    some_numbers = [mark for mark, share in shares.items() if share > 0]
    if some_numbers:
        return (only_numbers or some_numbers)[0]
    # Spaces may divide labels, such as "Room 12", so any other delimiter comes first.
    return max(shares, key=lambda mark: (mark != " ", usual_width(tried[mark])), default=",")


def _share_of_numbers(rows: list[Row]) -> float:
    width = usual_width(rows)
    full = full_rows(lower_half(non_empty(rows)), width)
    cells = [cell for row in full[:TRIED_ROWS] for cell in row.cells[:JUDGED_COLUMNS]]
    filled = [cell for cell in cells if not is_gap(cell)]
    if width < 2 or not filled:
        return 0
    # Spaces would divide "1, 2" into "1," and "2".
    numbers = [cell for cell in filled if is_number(cell) and not cell.endswith(",")]
    return len(numbers) / len(filled)


def _aligned(top: str) -> Dialect | None:
    """Find columns by the blank strips between them, so cells may hold spaces or be empty."""
    paragraphs = _EMPTY_LINE.split(top.expandtabs())
    lines = max(paragraphs, key=len).splitlines()
    data = [line for line in lines if any(map(is_amount, line.split()[-2:]))]
    if len(data) > 1 and data[0] is lines[0]:  # It may be a header or title that ends in a number.
        data = data[1:]
    if not data or '"' in "".join(data):
        return None

    header = max(0, lines.index(data[0]) - 1)
    ends = _column_ends(lines[header:], data)
    if len(ends) < 2:
        return None
    dialect = Dialect(" ", starts=(0, *ends[:-1]))
    cells = (cell for line in data for cell in dialect.sliced(line))
    return None if any(map(_holds_two_numbers, cells)) else dialect


def _column_ends(lines: list[str], data: list[str]) -> list[int]:
    """Return the position one space after each run of text that has data in it."""
    length = max(map(len, lines)) + 1
    edges = np.flatnonzero(np.diff(_occupied(lines, length), prepend=False))
    occupied_by_data = _occupied(data, length)
    # A word with nothing below it is the first part of a name, such as "Life Exp".
    runs = edges.reshape(-1, 2).tolist()
    return [end + 1 for start, end in runs if occupied_by_data[start:end].any()]


def _occupied(lines: list[str], length: int) -> Array:
    """Return for each position whether any line has text there."""
    occupied = np.zeros(length, bool)
    for line in lines:
        occupied[: len(line)] |= np.array([character != " " for character in line], bool)
    return occupied


def _holds_two_numbers(cell: str) -> bool:
    """Return whether a cell shows that two columns were taken for one."""
    words = cell.split()
    return len(words) > 1 and is_number(words[0]) and is_number(words[1])
