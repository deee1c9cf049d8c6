"""Each variable's part of a row's T² and Q, which names the sensor that made it an outlier.

The parts are those of Westerhuis, Gurden and Smilde (2000), and sum to the row's own measure.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array
from linalg_pca.fit.as_fitted import score_unit
from linalg_pca.fit.components import Components
from linalg_pca.fit.incomplete import Completed, completed
from linalg_pca.fit.residuals import cells_and_residuals
from linalg_pca.products.dense import product
from linalg_pca.stats.measures import scores_and_q
from linalg_pca.tables.adapters.chunks import Chunks
from linalg_pca.tables.adapters.lazy import DaskSource
from linalg_pca.tables.table import Result, Source, Table

#: Rows that store up to this many numbers are copied, so that a monitor may reuse its buffer.
MAX_COPIED = 2**20
# The two results, once in blocks and once joined, and the temporaries of a block.
_TABLE_COPIES = 6
# Rows that are read again give the same measures, but for rounding far below this.
_UNCHANGED = 1e-6
_REMEDY = "Diagnose the rows of interest alone, and read the contributions of those."


class ByVariable(NamedTuple):
    """Both are rows by variables. Shares of Q stay in range where its parts would not."""

    t2: Array
    q_shares: Array


@dataclass(eq=False)
class KeptRows:
    """A way back to the rows that were diagnosed: copies of few, or the `source` of many."""

    fit: Components
    missing: str
    copies: list[Table] = field(default_factory=list)
    source: Source | None = None

    def gather(self, source: Source, function: Callable[[Table], Result]) -> list[Result]:
        """Return the function's result for each block, and keep the way back to them."""
        if isinstance(source, DaskSource):
            self.source = source
            return source.gather(function)
        results = []
        stored = 0
        for block in source.blocks():
            results.append(function(block))
            stored += block.values.size
            if stored <= MAX_COPIED:
                self.copies.append(replace(block, values=block.values.copy(), frame=None))
        if stored > MAX_COPIED:
            self.copies = []
            is_used_up = isinstance(source, Chunks) and isinstance(source.chunks, Iterator)
            self.source = None if is_used_up else source
        return results

    def __getstate__(self) -> dict[str, Any]:
        """A pickle of diagnostics must not carry the rows."""
        return vars(self) | {"copies": [], "source": None}

    def by_variable(self, t2: Array, distances: Array) -> ByVariable:
        """Return the parts of these measures, from the rows that they were taken of."""
        numbers = _TABLE_COPIES * len(t2) * len(self.fit.axes)
        require_room(numbers, "The contributions of every variable to every row", _REMEDY)
        of_block = partial(_of_table, self.fit, self.missing)
        if self.source is not None:
            blocks = self.source.gather(of_block)
        elif self.copies:
            blocks = [of_block(block) for block in self.copies]
        else:
            raise InputError(f"The rows were read once, or pickled, and are gone. {_REMEDY}")

        parts = [part for block in blocks for part in block]
        found = _Parts(*map(np.concatenate, zip(*parts, strict=True)))
        if not (_agree(found.t2_totals, t2) and _agree(found.distances, distances)):
            raise InputError("The table has changed since it was diagnosed. Diagnose it again.")
        return ByVariable(found.t2, found.q_shares)


def _agree(again: Array, before: Array) -> bool:
    return again.shape == before.shape and np.allclose(again, before, rtol=_UNCHANGED, atol=0)


class _Parts(NamedTuple):
    t2: Array
    q_shares: Array
    t2_totals: Array
    distances: Array


def _of_table(fit: Components, missing: str, table: Table) -> list[_Parts]:
    return [_of_block(fit, block) for block in completed(fit, table, missing)]


def _of_block(fit: Components, block: Completed) -> _Parts:
    unit = score_unit(fit)
    scores, q = scores_and_q(fit, block)
    cells, squares = cells_and_residuals(fit, block.table, scores)

    deviations = fit._score_divisors / unit
    whitened_scores = scores / deviations
    t2_parts = cells * product(whitened_scores, (fit.axes / deviations).T)

    # A row has no shares if its Q was taken for rounding.
    squares[block.gap_rows, block.gap_columns] = 0
    totals = squares.sum(axis=1)
    squares /= np.where((q > 0) & (totals > 0), totals, np.inf)[:, None]
    return _Parts(t2_parts, squares, (whitened_scores**2).sum(axis=1), unit * np.sqrt(q))
