"""A uniform sample of a stream's rows, in a form that merges. Cross-validation needs real rows.

Each row gets a random key, and the rows with the largest keys are the sample (bottom-k sampling).
"""

from dataclasses import dataclass

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.moments.backlog import Backlog
from linalg_pca.tables.table import Table

# A sample has about this many cells, or 32 MB, but its rows are kept within these bounds.
_SAMPLE_CELLS = 2**22
_MIN_ROWS = 2000
_MAX_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class RowSample:
    """Rows of positive weight in their order, with a key for each."""

    backlog: Backlog
    keys: Array

    @classmethod
    def of(cls, table: Table, weights: Array | None) -> "RowSample":
        counted = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)
        keys = np.random.default_rng(table.first_row).random(len(counted))
        chosen = _largest(keys, _size(table.n_columns))
        return cls(_backlog_of(table, weights, counted[chosen]), keys[chosen])

    def __add__(self, other: "RowSample") -> "RowSample":
        both = RowSample(self.backlog + other.backlog, np.concatenate([self.keys, other.keys]))
        return both._cut(slack=2)  # Cutting copies the rows, so it waits until that repays.

    def rows(self) -> tuple[Table, Array | None]:
        """Return the sample and its weights. Uncut, it would favour the latest rows."""
        return self._cut(slack=1).backlog.rows()

    def _cut(self, slack: int) -> "RowSample":
        size = _size(self.backlog.blocks[0].n_columns) if self.backlog.blocks else 0
        if len(self.keys) <= slack * size:
            return self
        chosen = _largest(self.keys, size)
        return RowSample(_backlog_of(*self.backlog.rows(), chosen), self.keys[chosen])

    def columns(self, positions: list[int]) -> "RowSample":
        return RowSample(self.backlog.columns(positions), self.keys)


def _size(d: int) -> int:
    return min(max(_SAMPLE_CELLS // d, _MIN_ROWS), _MAX_ROWS)


def _largest(keys: Array, size: int) -> Array:
    """Return the positions of the largest keys, in their order."""
    if len(keys) <= size:
        return np.arange(len(keys))
    return np.sort(np.argpartition(-keys, size)[:size])


def _backlog_of(table: Table, weights: Array | None, rows: Array) -> Backlog:
    return Backlog.of(table.rows(rows), None if weights is None else weights[rows])
