"""A file's cells as finite numbers, or an error that quotes the cell and gives its row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io import cells
from linalg_pca.io.cells import OTHER_MARK, Notation
from linalg_pca.io.source import Options, Piece, Source


def find_notation(source: Source, positions: Sequence[int], options: Options) -> Notation:
    """Decide how these columns write numbers, and note any reading but the plain one."""
    if options.decimal is not None:
        if options.decimal not in OTHER_MARK:
            raise InputError(f"The decimal mark is {options.decimal!r}. Choose '.' or ','.")
        return Notation(options.decimal, True, options.gaps)
    columns = [source.sample[j] for j in positions if j not in source.typed]
    proven = source.certain_mark or cells.proven_mark(columns)
    notation = Notation(proven or source.marks[0], False, options.gaps)
    if proven is None and len(source.marks) > 1:
        _refuse_unclear(columns)
    if notation.mark == "," and any("," in "".join(column) for column in columns):
        source.notes.append("Read commas as decimal marks.")
    other = OTHER_MARK[notation.mark]
    marked = [cell for column in columns if other in "".join(column) for cell in column]
    grouped = [c for c in marked if other in c and cells.value(c, notation.mark) is not None]
    # One 1,234 alone may be a slip for 1.234.
    if proven and not source.certain_mark and len(grouped) > 1:
        source.notes.append(f"Read {other!r} as a thousands mark, as in {grouped[0]}.")
        return replace(notation, grouped=True)
    return notation


def _refuse_unclear(columns: Sequence[Sequence[str]]) -> None:
    """Refuse 1.234 beside 567, as a column of whole numbers with thousands marks would be."""
    for column in columns:
        unclear = next(filter(cells.reads_either_way, column), None)
        if unclear and any(cell.isdecimal() and len(cell) == 3 for cell in column):
            raise InputError(f"The file holds {unclear!r}{_fault(unclear, '.')}")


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
    if (values := cells.bare_values(column, notation.mark)) is not None:
        return values
    numbers = list(map(notation.read, column))
    if None in numbers:
        i = numbers.index(None)
        fault = _fault(column[i], notation.mark)
        raise InputError(f"Row {rows[i]}, column {name!r} holds {column[i]!r:.60}{fault}")
    return np.array(numbers, float)


def _fault(cell: str, mark: str) -> str:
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
