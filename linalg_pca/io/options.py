"""The user's options for reading a table file."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from linalg_pca.core.checks import flag
from linalg_pca.core.errors import InputError
from linalg_pca.io.cells import GAPS

# The numbers of all the rows that a file could have.
ALL_ROWS = range(1, sys.maxsize)
_FIRST_AND_LAST = re.compile(r"\s*([0-9]{0,18})\s*:\s*([0-9]{0,18})\s*")


@dataclass(kw_only=True)
class Options:
    """Overrides of what is otherwise found in the file.

    These fields are the keywords of `read_table`, whose docstring describes them. The command
    has a flag for each.
    """

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    labels: Sequence[str] = ()
    weights: str | None = None
    header: int | None = None
    rows: str | tuple[int | None, int | None] | None = None
    delimiter: str | None = None
    decimal: str | None = None
    na: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None
    totals: str | None = None
    transpose: bool = False

    def __post_init__(self) -> None:
        self.columns = _as_list(self.columns)
        self.exclude = _as_list(self.exclude)
        self.labels = _as_list(self.labels)
        self.na = _as_list(self.na)
        self.transpose = flag(self.transpose, "transpose")
        if self.totals not in (None, "skip", "keep"):
            raise InputError(f"totals is {self.totals!r}. Choose 'skip' or 'keep'.")
        self.row_numbers = _row_numbers(self.rows)  # Counted from 1, as in messages.
        # Every spelling of a missing cell, in lower case.
        self.gaps = GAPS | {word.strip().lower() for word in self.na}


def _row_numbers(rows: object) -> range:
    if rows is None:
        return ALL_ROWS
    text = rows
    if isinstance(rows, tuple | list):
        text = ":".join("" if end is None else str(end) for end in rows)
    ends = _FIRST_AND_LAST.fullmatch(str(text))
    if ends:
        first = int(ends[1] or 1)
        stop = int(ends[2]) + 1 if ends[2] else ALL_ROWS.stop
        if 1 <= first < stop:
            return range(first, stop)
    raise InputError(
        f"--rows is {rows!r:.60}. Give the first and the last row to read, counted from 1, "
        "as in 5:40. Leave either out to read from the start or to the end."
    )


def _as_list(words: str | Sequence[str]) -> list[str]:
    if isinstance(words, str):
        return [words]
    return [str(word) for word in words]
