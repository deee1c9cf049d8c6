"""Rows that are stored unchanged, while that costs less than reducing them to a factor."""

from dataclasses import dataclass, replace

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.moments.factor import max_unreduced_rows
from linalg_pca.tables.table import Table, stacked

#: More blocks than this are joined into one, so that adding a block stays cheap.
MAX_BLOCKS = 512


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
