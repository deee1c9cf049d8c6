"""How lines of text divide into cells."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.io.cells import is_amount, is_gap, is_number
from linalg_pca.io.rows import JUDGED_COLUMNS, TOP_ROWS, Row, usual_width

# The rarer a character is inside a cell, the earlier it is tried. A space stands for any run.
DELIMITERS = "\t;|, "


@dataclass(frozen=True)
class Dialect:
    """A delimiter, or for aligned columns the positions at which each one ``starts``."""

    delimiter: str
    starts: tuple[int, ...] = ()

    def rows(self, text: str, first: int = 1, strict: bool = True) -> list[Row]:
        """Split text whose first line has the number `first`."""
        lines = list(io.StringIO(text, newline=None))
        if self.starts:
            return [Row(n, self._sliced(line)) for n, line in enumerate(lines, first)]
        if self.delimiter == " ":
            lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)
        rows, number = [], first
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

    def _sliced(self, line: str) -> list[str]:
        line = line.rstrip().expandtabs()
        if not line or any(line[start - 1 : start].strip() for start in self.starts[1:]):
            return [line.strip()]  # A title, or a row that is out of line and will be refused.
        ends = (*self.starts[1:], None)
        return [line[start:end].strip() for start, end in zip(self.starts, ends, strict=True)]


def find_dialect(text: str) -> Dialect:
    """Return the dialect that divides the first lines evenly, and into numbers."""
    lines = list(islice(io.StringIO(text, newline=None), TOP_ROWS))
    top = "".join(lines)
    tried = {mark: Dialect(mark).rows(top, strict=False) for mark in DELIMITERS if mark in top}
    shares = {mark: _share_of_numbers(rows) for mark, rows in tried.items()}
    if shares.get(" ", 0) > shares.get(",", 1) and re.search(r"\d,\d+ +-?\d", top):
        del shares[","]  # These are decimal commas between spaces.
    # Spaces may divide labels, such as "Room 12", so any delimiter that yields numbers comes first.
    ranked = sorted(shares, key=lambda mark: (shares[mark] < 1, shares[mark] == 0))
    best = ranked[0] if ranked else ","
    if ranked and shares[best] == 0:
        best = max(ranked, key=lambda mark: (mark != " ", usual_width(tried[mark])))
    if best == " " and len({len(row.cells) for row in tried[best] if row.cells}) > 1:
        return _aligned(lines) or Dialect(best)
    return Dialect(best)


def _share_of_numbers(rows: list[Row]) -> float:
    width = usual_width(rows)
    filled = [row.cells for row in rows if any(row.cells)]
    lower = [cells[:JUDGED_COLUMNS] for cells in filled[len(filled) // 2 :] if len(cells) == width]
    cells = [cell for row in lower[:20] for cell in row if not is_gap(cell)]
    numbers = sum(is_number(cell) and cell[-1] != "," for cell in cells)  # As in "1, 2".
    return numbers / len(cells) if width > 1 and cells else 0


def _aligned(lines: list[str]) -> Dialect | None:
    """Find columns by the gutters between them, which lets cells hold spaces or be blank."""
    paragraph = max(re.split(r"\n\s*\n", "".join(lines).expandtabs()), key=len).splitlines()
    data = [line for line in paragraph if any(map(is_amount, line.split()[-2:]))]
    data = data[len(data) > 1 and data[0] is paragraph[0] :]
    if not data or '"' in "".join(data):
        return None
    ink, ink_of_data = np.zeros((2, max(map(len, paragraph)) + 1), bool)
    for line in paragraph[max(0, paragraph.index(data[0]) - 1) :]:
        marks = np.array([character != " " for character in line], bool)
        ink[: len(line)] |= marks
        ink_of_data[: len(line)] |= marks & (line in data)
    edges = np.flatnonzero(np.diff(ink, prepend=False)).reshape(-1, 2)
    # A word with nothing below it is the first part of a name, such as "Life Exp".
    ends = [int(end) + 1 for start, end in edges if ink_of_data[start:end].any()]
    dialect = Dialect(" ", (0, *ends[:-1]))
    cells = [cell.split() for line in data for cell in dialect._sliced(line)]
    joined = any(len(words) > 1 and is_number(words[0]) and is_number(words[1]) for words in cells)
    return None if joined or len(ends) < 2 else dialect
