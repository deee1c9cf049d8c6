"""A count of the rows read and their gaps, and an account of what was used."""

from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.summary import counted
from linalg_pca.io.roles import listed
from linalg_pca.io.stream import Batch, TableStream

# Enough to list in full the columns of any table that a person reads across.
MOST_NAMES = 30


def complete_rows(batch: Batch) -> Array:
    complete: Any = ~np.isnan(batch.numbers.min(axis=1))
    return complete if batch.weights is None else complete & ~np.isnan(batch.weights)


def only(batch: Batch, kept: Array) -> Batch:
    """Return the rows of the batch that the mask keeps."""
    if kept.all():
        return batch
    return batch._replace(
        numbers=batch.numbers[kept],
        weights=None if batch.weights is None else batch.weights[kept],
        labels={name: list(compress(cells, kept)) for name, cells in batch.labels.items()},
        rows=list(compress(batch.rows, kept)),
    )


class Census:
    """Counts rows as they pass: all of them, the incomplete ones, and those with no value."""

    def __init__(self, table: TableStream) -> None:
        self.table = table
        self.names = [*table.roles.used, *filter(None, [table.roles.weights])]
        self.gaps = np.zeros(len(self.names), int)
        self.rows = self.incomplete = self.blank = 0

    def counting(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.rows += len(batch.numbers)
            if not (complete := complete_rows(batch)).all():
                columns = [part for part in (batch.numbers, batch.weights) if part is not None]
                gaps = np.isnan(np.column_stack(columns)[~complete])
                self.gaps += gaps.sum(axis=0)
                self.incomplete += len(gaps)
                self.blank += int(gaps.all(axis=1).sum())
            yield batch

    def require_most_rows(self) -> None:
        if empty := list(compress(self.names, (self.gaps == self.rows) & (self.gaps > 0))):
            raise InputError(
                f"There are no values in {listed(empty)}, so no row is complete. "
                "Leave such columns out with --exclude."
            )
        dropped, rows = self.incomplete - self.blank, self.rows - self.blank
        if 2 * dropped > rows:
            raise InputError(
                f"{dropped:,} of {rows:,} rows are incomplete, with gaps in {self._at_fault()}. "
                "Leave those columns out with --exclude, or fill the gaps with --missing impute."
            )

    def _at_fault(self) -> str:
        worst = [j for j in np.argsort(-self.gaps, kind="stable") if self.gaps[j]]
        shown = ", ".join(f"{self.names[j]!r:.60} ({self.gaps[j]:,})" for j in worst[:5])
        return shown + f" and {len(worst) - 5:,} more" * (len(worst) > 5)

    def account(self, fate: str) -> list[str]:
        """Return lines on what was used and what was not. `fate` is that of incomplete rows."""
        roles = self.table.roles
        used = f"{self.rows - self.incomplete:,} of " * bool(self.incomplete)
        lines = [
            f"Used {used}{counted(self.rows, 'row')} and {counted(len(roles.used), 'column')}: "
            f"{listed(roles.used, MOST_NAMES)}."
        ]
        if self.incomplete:
            rows = counted(self.incomplete, "incomplete row")
            lines.append(f"{fate} {rows}, with gaps in {self._at_fault()}.")
        reasons: dict[str, list[str]] = {}
        for name, reason in roles.set_aside.items():
            reasons.setdefault(reason, []).append(name)
        lines += [
            f"Set aside {listed(names, MOST_NAMES)}: {why}." for why, names in reasons.items()
        ]
        return lines + self.table.notes
