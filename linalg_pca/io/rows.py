"""Rows of text cells, and the same cells column by column."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io.cells import any_value, bare_values
from linalg_pca.io.source import Piece, Request

# Headers are looked for in this many rows, and rows are judged by this many columns.
TOP_ROWS = 200
JUDGED_COLUMNS = 100
# A row is judged without values beyond this, whose squares could overflow.
LARGEST_JUDGED = 1e150


class Row(NamedTuple):
    number: int
    cells: list[str]

    def __str__(self) -> str:
        return f"{self.number} ({next(filter(None, self.cells), '')!r:.40})"


def usual_width(rows: Sequence[Row]) -> int:
    """Return the length of the rows that hold most of the cells."""
    counts = Counter(len(row.cells) for row in rows if any(row.cells))
    return max(counts, key=lambda width: (width * counts[width], width), default=0)


def values_of(rows: Sequence[Row], positions: Sequence[int]) -> Array:
    """Return these columns as numbers by which to judge the rows, with NaN for all else."""
    table = np.empty((len(rows), len(positions)))
    for column, j in zip(table.T, positions, strict=True):
        cells = [row.cells[j] if j < len(row.cells) else "" for row in rows]
        bare = bare_values(cells)
        column[:] = list(map(any_value, cells)) if bare is None else bare
    return np.where(abs(table) < LARGEST_JUDGED, table, np.nan)


def columns_of(rows: Sequence[Row], width: int) -> list[Sequence[str]]:
    """Return the cells column by column, and refuse a row of another length."""
    table = [row.cells if len(row.cells) == width else _squared(row, width) for row in rows]
    return list(zip(*table, strict=True)) or [()] * width


def _squared(row: Row, width: int) -> list[str]:
    if any(row.cells[width:]) or (len(row.cells) < width and any(row.cells)):
        raise InputError(
            f"Row {row.number} has {len(row.cells)} cells, but the table has {width} columns. "
            "Mend the row: look for a lost or extra separator, or a file that was cut short."
        )
    return (row.cells + [""] * width)[:width]


def piece_of(rows: Sequence[Row], width: int, request: Request, done: float) -> Piece:
    rows = [row for row in rows if request.keep_empty_rows or any(row.cells)]
    return Piece(dict(enumerate(columns_of(rows, width))), [row.number for row in rows], done)
