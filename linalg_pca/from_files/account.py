"""The account that `fit` and `project` print: which rows and columns were used, and which not."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.text import counted, listed
from linalg_pca.io.columns.names import most_gaps
from linalg_pca.io.stream import Batch, TableStream

# Enough to list in full the columns of any table that a person reads across.
MAX_NAMES = 30
# A longer list shows this many at each end, where a column used by mistake is likeliest.
NAMES_AT_AN_END = 5

_FILLINGS = {"mean": "Used the means for", "impute": "Imputed", "estimate": "Estimated"}


class Account:
    """Counts rows as they pass: all of them, the incomplete ones, and those with no value.

    If `with_gaps` is true, gaps are filled, and a row is left out only for lack of any value or of
    its weight.
    """

    def __init__(self, stream: TableStream, with_gaps: bool) -> None:
        self.stream = stream
        self.with_gaps = with_gaps
        self.names = stream.roles.numeric
        self.gaps = np.zeros(len(self.names), int)
        self.rows = 0
        self.incomplete = 0
        self.blank = 0
        self.filled_cells = 0
        self.filled_rows = 0

    @property
    def complete(self) -> int:
        return self.rows - self.incomplete

    def counting(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Pass the batches on, unchanged."""
        for batch in batches:
            self._add(batch)
            yield batch

    def _add(self, batch: Batch) -> None:
        self.rows += len(batch.numbers)
        incomplete = ~batch.usable_rows(self.with_gaps)
        gaps = np.isnan(batch.numbers[incomplete])
        if batch.weights is not None:
            gaps = np.column_stack([gaps, np.isnan(batch.weights[incomplete])])
        self.gaps += gaps.sum(axis=0)
        self.incomplete += len(gaps)
        self.blank += int(gaps.all(axis=1).sum())
        if self.with_gaps:
            gaps_by_row = np.isnan(batch.numbers).sum(axis=1)[~incomplete]
            self.filled_cells += int(gaps_by_row.sum())
            self.filled_rows += int(np.count_nonzero(gaps_by_row))

    def require_enough_rows(self) -> None:
        """Refuse to fit a minority of the rows that have values, or fewer than two."""
        empty = [self.names[j] for j in np.flatnonzero(self.gaps == self.rows)]
        if empty and self.rows:
            raise InputError(
                f"There are no values in {listed(empty)}, so no row is complete. "
                "Leave such columns out with --exclude."
            )
        dropped = self.incomplete - self.blank
        rows = self.rows - self.blank
        if 2 * dropped > rows:
            raise InputError(
                f"{dropped:,} of {rows:,} rows are incomplete, with gaps in {self._where()}. "
                "Leave those columns out with --exclude, or fill the gaps with "
                "--missing impute or --missing mean."
            )
        if self.complete < 2:
            found = counted(self.complete, "complete row")
            raise InputError(f"The table has {found}. Give it at least two.")

    def lines(self, left_out: str, missing: str) -> list[str]:
        """Say what was used and what was not. `left_out` begins the line on incomplete rows."""
        rows = counted(self.rows, "row")
        lines = []
        if self.incomplete:
            rows = f"{self.complete:,} of {rows}"
            incomplete = counted(self.incomplete, "incomplete row")
            lines.append(f"{left_out} {incomplete}, with gaps in {self._where()}.")
        if self.filled_cells:
            cells = counted(self.filled_cells, "missing cell")
            lines.append(f"{_FILLINGS[missing]} {cells} in {counted(self.filled_rows, 'row')}.")
        return lines_on_columns(self.stream, f"{rows} and", lines)

    def _where(self) -> str:
        return most_gaps(self.names, self.gaps)


def lines_on_columns(stream: TableStream, source: str, remarks: Sequence[str]) -> list[str]:
    """Return lines on the columns. `source` stands before their count: "60 rows and"."""
    used = stream.roles.used
    columns = f"Used {source} {counted(len(used), 'column')}: {_names(used)}."
    by_reason: dict[str, list[str]] = {}
    for name, reason in stream.roles.set_aside.items():
        by_reason.setdefault(reason, []).append(name)
    set_aside = [f"Set aside {_names(names)}: {reason}." for reason, names in by_reason.items()]
    return [*stream.preface, columns, *remarks, *set_aside, *stream.notes]


def _names(names: list[str]) -> str:
    if len(names) <= MAX_NAMES:
        return listed(names, MAX_NAMES)
    first = listed(names[:NAMES_AT_AN_END])
    last = listed(names[-NAMES_AT_AN_END:])
    return f"{first}, {len(names) - 2 * NAMES_AT_AN_END:,} more, {last}"
