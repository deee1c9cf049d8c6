"""The rows that `Moments` stores unchanged, in two forms that merge.

A `Backlog` holds rows while that costs less than reducing them to a factor. A `RowSample` is a
uniform sample of a stream, for cross-validation: each row gets a random key, and the rows with the
largest keys are kept (bottom-k sampling).
"""

from dataclasses import dataclass, replace

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.moments.factor import max_unreduced_rows
from linalg_pca.tables.table import Table, stacked

#: More blocks than this are joined into one, so that adding a block stays cheap.
MAX_BLOCKS = 512
# A sample has about this many cells, or 32 MB, but its rows are kept within these bounds.
_SAMPLE_CELLS = 2**22
_MIN_ROWS = 2000
_MAX_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Backlog:
    """Copies of some blocks, a weight for each of their rows, and how many numbers they store."""

    blocks: tuple[Table, ...] = ()
    weights: tuple[Array, ...] = ()
    size: int = 0

    @classmethod
    def of(cls, table: Table, weights: Array | None) -> "Backlog":
        if not table.n_rows:
            return cls()
        block = replace(table, values=table.values.copy(), frame=None, fill=None)
        weights = np.ones(table.n_rows) if weights is None else weights.copy()
        return cls((block,), (weights,), stored_numbers(table))

    def __add__(self, other: "Backlog") -> "Backlog":
        blocks = self.blocks + other.blocks
        weights = self.weights + other.weights
        if len(blocks) > MAX_BLOCKS:
            blocks = (stacked(blocks),)
            weights = (np.concatenate(weights),)
        return Backlog(blocks, weights, self.size + other.size)

    def columns(self, positions: list[int]) -> "Backlog":
        return replace(self, blocks=tuple(block.only_columns(positions) for block in self.blocks))

    def rows(self) -> tuple[Table, Array | None]:
        """Return all the rows as one table, and their weights unless all are 1."""
        weights = np.concatenate(self.weights)
        is_weighted = (weights != 1).any()
        return stacked(self.blocks), weights if is_weighted else None


def stored_numbers(table: Table) -> int:
    if table.is_sparse:  # It stores its entries, and where each row starts.
        return int(table.values.nnz) + table.n_rows
    return int(table.values.size)


def max_waiting_numbers(d: int) -> int:
    """Return how many numbers may wait: as many as a dense chunk may keep unreduced."""
    return max_unreduced_rows(d) * d


@dataclass(frozen=True, eq=False)
class RowSample:
    """Rows of positive weight in their order, with a key for each."""

    backlog: Backlog
    keys: Array

    @classmethod
    def of(cls, table: Table, weights: Array | None) -> "RowSample":
        counted = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)
        keys = np.random.default_rng(table.first_row).random(len(counted))
        chosen = _largest(keys, _sample_size(table.n_columns))
        return cls(_backlog_of(table, weights, counted[chosen]), keys[chosen])

    def __add__(self, other: "RowSample") -> "RowSample":
        both = RowSample(self.backlog + other.backlog, np.concatenate([self.keys, other.keys]))
        return both._cut(slack=2)  # Cutting copies the rows, so it waits until that repays.

    def rows(self) -> tuple[Table, Array | None]:
        """Return the sample and its weights. Uncut, it would favour the latest rows."""
        return self._cut(slack=1).backlog.rows()

    def _cut(self, slack: int) -> "RowSample":
        size = _sample_size(self.backlog.blocks[0].n_columns) if self.backlog.blocks else 0
        if len(self.keys) <= slack * size:
            return self
        chosen = _largest(self.keys, size)
        return RowSample(_backlog_of(*self.backlog.rows(), chosen), self.keys[chosen])

    def columns(self, positions: list[int]) -> "RowSample":
        return RowSample(self.backlog.columns(positions), self.keys)


def _sample_size(d: int) -> int:
    return min(max(_SAMPLE_CELLS // d, _MIN_ROWS), _MAX_ROWS)


def _largest(keys: Array, size: int) -> Array:
    """Return the positions of the largest keys, in their order."""
    if len(keys) <= size:
        return np.arange(len(keys))
    return np.sort(np.argpartition(-keys, size)[:size])


def _backlog_of(table: Table, weights: Array | None, rows: Array) -> Backlog:
    return Backlog.of(table.rows(rows), None if weights is None else weights[rows])
