"""Which marks a file uses for decimals and for thousands."""

from collections import Counter
from collections.abc import Sequence

from linalg_pca.core.errors import InputError
from linalg_pca.io.cells import OTHER_MARK, Notation, reads_either_way, value
from linalg_pca.io.columns.numbers import why_unreadable
from linalg_pca.io.opened import OpenFile
from linalg_pca.io.options import Options

Columns = Sequence[Sequence[str]]


def find_notation(opened: OpenFile, positions: Sequence[int], options: Options) -> Notation:
    """Decide how these columns write numbers, and note any reading but the plain one."""
    if options.decimal is not None:
        if options.decimal not in OTHER_MARK:
            raise InputError(f"The decimal mark is {options.decimal!r}. Choose '.' or ','.")
        return Notation(options.decimal, grouped=True, gaps=options.gaps)

    columns = [opened.sample[j] for j in positions if j not in opened.typed]
    proven = opened.certain_mark or _proven_mark(columns)
    if proven is None and len(opened.marks) > 1:
        _refuse_possible_thousands(columns)
    mark = proven or opened.marks[0]
    if mark == "," and any("," in "".join(column) for column in columns):
        opened.notes.append("Read commas as decimal marks.")

    grouped = False
    if proven and not opened.certain_mark:
        examples = _grouped_numbers(columns, mark)
        grouped = len(examples) > 1  # One 1,234 alone may be a slip for 1.234.
        if grouped:
            opened.notes.append(
                f"Read {OTHER_MARK[mark]!r} as a thousands mark, as in {examples[0]}."
            )
    return Notation(mark, grouped, options.gaps)


def _proven_mark(columns: Columns) -> str | None:
    """Return the decimal mark of most columns. A tie goes to the point."""
    votes = Counter(map(_mark_of_column, columns))
    if votes[","] > votes["."]:
        return ","
    return "." if votes["."] else None


def _mark_of_column(cells: Sequence[str]) -> str | None:
    """Return the decimal mark of the first cell that allows only one reading."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in ".," if value(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


def _grouped_numbers(columns: Columns, mark: str) -> list[str]:
    """Return the numbers in which the other mark separates thousands."""
    other = OTHER_MARK[mark]
    cells = [cell for column in columns if other in "".join(column) for cell in column]
    return [cell for cell in cells if other in cell and value(cell, mark) is not None]


def _refuse_possible_thousands(columns: Columns) -> None:
    """Refuse 1.234 beside 567, as a column of whole numbers with thousands marks would be."""
    for column in columns:
        unclear = next(filter(reads_either_way, column), None)
        if unclear and any(cell.isdecimal() and len(cell) == 3 for cell in column):
            raise InputError(f"The file holds {unclear!r}{why_unreadable(unclear, '.')}")
