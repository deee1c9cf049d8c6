"""A file's cells as finite numbers, or an error that quotes the cell and gives its row."""

from collections.abc import Sequence

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io import cells
from linalg_pca.io.cells import Notation
from linalg_pca.io.opened import Piece


def piece_numbers(
    piece: Piece, positions: Sequence[int], names: Sequence[str], notation: Notation
) -> Array:
    """Return these columns of the piece as float64, with NaN for gaps."""
    columns = np.empty((len(positions), len(piece.rows)))
    codes = notation.codes()
    for out, j in zip(columns, positions, strict=True):
        column = piece.columns[j]
        if not isinstance(column, np.ndarray):
            column = _parsed(column, notation, piece.rows, names[j])
        out[:] = column
        for code in codes:  # Compared in the column's own type: float32 has its own -999.9.
            with np.errstate(over="ignore"):
                out[column == code] = np.nan
    if np.isinf(columns).any():
        i, k = np.argwhere(np.isinf(columns.T))[0]
        raise InputError(
            f"Row {piece.rows[i]}, column {names[positions[k]]!r} is infinite or too large. "
            "Correct it, or declare it missing with --na."
        )
    return columns.T


def _parsed(column: Sequence[str], notation: Notation, rows: Sequence[int], name: str) -> Array:
    values = cells.bare_values(column, notation.mark)
    if values is not None:
        return values
    numbers = list(map(notation.read, column))
    if None in numbers:
        i = numbers.index(None)
        fault = why_unreadable(column[i], notation.mark)
        raise InputError(f"Row {rows[i]}, column {name!r} holds {column[i]!r:.60}{fault}")
    return np.array(numbers, float)


def why_unreadable(cell: str, mark: str) -> str:
    """Return the end of a sentence that has quoted the cell: the cause, and the remedy."""
    if cells.reads_either_way(cell):
        whole, fraction = cell.replace(",", ".").split(".")
        return (
            f", which could be {whole}{fraction} or {whole} and a fraction. "
            "Name the decimal mark: --decimal . or --decimal ,"
        )
    if cells.is_number(cell):
        return f", but the decimal mark is taken to be {mark!r}. Correct it, or pass --decimal."
    return (
        ", which is not a number. Correct it, declare it missing with --na, "
        "or set the column aside with --label or --exclude."
    )
