"""What every file format provides, and the user's options for reading it."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io.cells import GAPS, Notation

# A file is read in pieces of about this many bytes, so memory does not grow with its rows.
PIECE_BYTES = 8 << 20


@dataclass(frozen=True, kw_only=True)
class Options:
    """Overrides of what is otherwise found in the file. `read_table` describes them."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    labels: Sequence[str] = ()
    weights: str | None = None
    header: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    na: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None
    totals: str | None = None

    def __post_init__(self) -> None:
        if self.totals not in (None, "skip", "keep"):
            raise InputError(f"totals is {self.totals!r}. Choose 'skip' or 'keep'.")

    @property
    def gaps(self) -> frozenset[str]:
        return GAPS | {word.strip().lower() for word in self.na}


class Request(NamedTuple):
    """The positions of the columns that are wanted as numbers, and of those wanted as text."""

    numbers: Sequence[int]
    text: Sequence[int]
    notation: Notation
    keep_empty_rows: bool


class Piece(NamedTuple):
    """Consecutive rows of a file.

    ``columns`` maps a position to an array of numbers, or to cells that are still text.
    ``rows`` numbers the rows as the user sees them, and ``done`` is the share of the file read.
    """

    columns: Mapping[int, Array | Sequence[str]]
    rows: Sequence[int]
    done: float


@dataclass(kw_only=True)
class Source:
    """An open file: its column names, their first cells as text, and a way to read it all.

    Attributes
    ----------
    names : sequence of str, or None
        None if the file has no header.
    sample : sequence of columns
    pieces : callable
    typed : set of positions
        The columns that the file itself declares to be measurements.
    labels : mapping
        The positions of those that it declares to be something else, and what they are.
    marks : str
        The decimal marks that are usual in such a file, the likeliest first.
    certain_mark : str or None
        The decimal mark, where the format settles it.
    notes : list of str
        What was guessed or skipped. Reading may add to them.
    """

    names: Sequence[str] | None
    sample: Sequence[Sequence[str]]
    pieces: Callable[[Request], Generator[Piece, None, None]]
    typed: frozenset[int] = frozenset()
    labels: Mapping[int, str] = field(default_factory=dict)
    marks: str = "."
    certain_mark: str | None = None
    notes: list[str] = field(default_factory=list)
