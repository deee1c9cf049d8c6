"""Rows of text cells, and the same cells column by column."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io.cells import any_value, plain_values
from linalg_pca.io.opened import Piece, Request

# Headers are looked for in this many rows, and rows are judged by this many columns. More would
# slow the opening of a large file, and seldom change the verdict.
TOP_ROWS = 200
JUDGED_COLUMNS = 100
# Larger values are ignored when a row is judged, since their squares could overflow.
MAX_JUDGED_VALUE = 1e150
# Fewer rows than this may grow by a cell each by accident.
MIN_TRIANGLE_ROWS = 3


class Row(NamedTuple):
    """A row's cells, and its number as the user sees it, counted from 1."""

    number: int
    cells: list[str]

    def __str__(self) -> str:
        first_cell = next(filter(None, self.cells), "")
        return f"{self.number} ({first_cell!r:.40})"

    def as_header(self, width: int) -> list[str]:
        """Return the cells, moved right if one is lacking: R writes no name above its row names."""
        return ["", *self.cells] if len(self.cells) == width - 1 else self.cells


def user_skips(row: Row, looks_like: str, choice: str | None) -> bool:
    """Return whether --totals skips this ambiguous row. If there is no `choice`, ask for one."""
    if choice is None:
        raise InputError(
            f"Row {row} looks like {looks_like}. "
            "Pass --totals skip to leave it out, or --totals keep if it is data."
        )
    return choice == "skip"


def non_empty(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if any(row.cells)]


def full_rows(rows: Sequence[Row], width: int) -> list[Row]:
    return [row for row in rows if len(row.cells) == width]


def lower_half(rows: list[Row]) -> list[Row]:
    """Return the rows that are likeliest to be data, and not titles or headers."""
    return rows[len(rows) // 2 :]


def span(first: int, last: int) -> str:
    return f"row {first}" if first == last else f"rows {first} to {last}"


def usual_width(rows: Sequence[Row]) -> int:
    """Return the length of the rows that hold most of the cells."""
    counts = Counter(len(row.cells) for row in non_empty(rows))
    return max(counts, key=lambda width: (width * counts[width], width), default=0)


def with_triangle_padded(rows: Sequence[Row]) -> list[Row]:
    """Fill out the last rows if they grow by a cell each, as a matrix's lower triangle does."""
    filled = non_empty(rows)
    width = len(filled[-1].cells) if filled else 0
    triangle = filled[1 - width :]
    lengths = [len(row.cells) for row in triangle]
    if width <= MIN_TRIANGLE_ROWS or lengths != list(range(2, width + 1)):
        return list(rows)
    top = triangle[0].number
    if any_value(triangle[0].cells[0]) is not None:  # Without labels, a row of one cell is above.
        top -= 1
    return [
        Row(row.number, row.cells + [""] * (width - len(row.cells)))
        if row.number >= top and any(row.cells)
        else row
        for row in rows
    ]


def values_of(rows: Sequence[Row], positions: Sequence[int] | None = None) -> Array:
    """Return these columns, or by default the first ones, as numbers. Other cells become NaN."""
    if positions is None:
        positions = range(min(len(rows[0].cells), JUDGED_COLUMNS))
    table = np.empty((len(rows), len(positions)))
    for column, j in zip(table.T, positions, strict=True):
        cells = [row.cells[j] if j < len(row.cells) else "" for row in rows]
        plain = plain_values(cells)
        column[:] = list(map(any_value, cells)) if plain is None else plain
    return np.where(abs(table) < MAX_JUDGED_VALUE, table, np.nan)


def columns_of(rows: Sequence[Row], width: int) -> list[Sequence[str]]:
    """Return the cells column by column, and refuse a row of another length."""
    table = [row.cells if len(row.cells) == width else _padded_or_cut(row, width) for row in rows]
    return list(zip(*table, strict=True)) or [()] * width


def _padded_or_cut(row: Row, width: int) -> list[str]:
    """Return `width` cells of a row that is empty, or has only empty cells too many."""
    if any(row.cells[width:]) or (len(row.cells) < width and any(row.cells)):
        raise InputError(
            f"Row {row.number} has {len(row.cells)} cells, but the table has {width} columns. "
            "Mend the row: look for a lost or extra separator, or a file that was cut short. "
            f"If the table ends above it, pass --rows :{row.number - 1}."
        )
    return (row.cells + [""] * width)[:width]


def piece_of(rows: Sequence[Row], width: int, request: Request, done: float) -> Piece:
    if not request.keep_empty_rows:
        rows = non_empty(rows)
    columns = dict(enumerate(columns_of(rows, width)))
    return Piece(columns, [row.number for row in rows], done)
