"""The user's options for reading a table file."""

from collections.abc import Sequence
from dataclasses import dataclass

from linalg_pca.core.checks import flag
from linalg_pca.core.errors import InputError
from linalg_pca.io.cells import GAPS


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

    @property
    def gaps(self) -> frozenset[str]:
        """Every spelling of a missing cell, in lower case."""
        return GAPS | {word.strip().lower() for word in self.na}


def _as_list(words: str | Sequence[str]) -> list[str]:
    if isinstance(words, str):
        return [words]
    return [str(word) for word in words]
