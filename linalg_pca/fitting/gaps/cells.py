"""The known cells of a table, centred and scaled as they are read, so that no copy is needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import entry, load_part, store_part
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import follow_thread_limit, parallel_for
from linalg_pca.runtime.simd import W, where

# A column this much narrower than the others has no say in a fit. It is made no narrower than that,
# so that its squares cannot underflow.
NARROWEST = 1e-8
# The temporaries of a slab of rows hold about this many numbers each.
SLAB_SIZE = 2**20
# But it has at least this many rows, since products are slow on fewer.
MIN_SLAB_HEIGHT = 64
# Reading a cell takes about as long as this many multiply-adds of a matrix product.
_WORK_PER_CELL = 50


class Slab(NamedTuple):
    """A run of rows. `values` is 0 in a gap, and `known` is 0 in a gap and 1 elsewhere."""

    rows: slice
    values: Array
    known: Array


@dataclass(frozen=True)
class KnownCells:
    """The cells of (table[rows, columns] − centre)/unit that are not NaN.

    For a fit, the columns have mean squares that average about 1, and each has a known cell.

    Attributes
    ----------
    table : float array
    rows, columns : int arrays
    centre, unit : arrays
        One entry for each of `columns`.
    counts : array
        How many observations each of `rows` stands for.
    has_means : bool
        Whether a model fits a mean to each column. Otherwise it passes through the centre.
    is_shown : bool array or None
        One for each of these cells. Where it is false, a cell is taken for a gap.
    """

    table: Array
    rows: Array
    columns: Array
    centre: Array
    unit: Array
    counts: Array
    has_means: bool = True
    is_shown: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def highest_rank(self) -> int:
        """That many components would fit any table exactly, and leave nothing for the noise."""
        n, d = self.shape
        return min(n - 1 if self.has_means else n, d)

    def slabs(self, numbers_per_row: int = 0) -> Iterator[Slab]:
        """Yield runs of rows that are short enough to hold. Each overwrites the one before.

        The caller needs `numbers_per_row` for its own temporaries.
        """
        n, d = self.shape
        height = min(slab_height(max(d, numbers_per_row)), n)
        values, known = np.empty((2, height, d))
        is_shown = np.broadcast_to(True, (n, d)) if self.is_shown is None else self.is_shown
        follow_thread_limit(values.size)
        for top in range(0, n, height):
            run = slice(top, top + height)
            rows = self.rows[run]
            slab = Slab(run, values[: len(rows)], known[: len(rows)])
            source = (self.table, rows, self.columns, is_shown[run])
            _read(slab.values, slab.known, source, self.centre, self.unit)
            yield slab

    def some_rows(self, most: int) -> "KnownCells":
        """Return a repeatable sample of the rows."""
        if most >= len(self.rows):
            return self
        chosen = sample_of(len(self.rows), most)
        is_shown = None if self.is_shown is None else self.is_shown[chosen]
        return replace(self, rows=self.rows[chosen], counts=self.counts[chosen], is_shown=is_shown)

    def only_columns(self, chosen: Array) -> "KnownCells":
        return replace(
            self,
            columns=self.columns[chosen],
            centre=self.centre[chosen],
            unit=self.unit[chosen],
            is_shown=None if self.is_shown is None else self.is_shown[:, chosen],
        )

    def known_mask(self) -> Array:
        return np.vstack([slab.known > 0 for slab in self.slabs()])

    @cached_property
    def known_share(self) -> float:
        n, d = self.shape
        return float(sum(slab.known.sum() for slab in self.slabs())) / (n * d)

    @cached_property
    def column_counts(self) -> Array:
        return self._column_totals(lambda slab: slab.known)

    @cached_property
    def column_sums(self) -> Array:
        return self._column_totals(lambda slab: slab.values)

    @cached_property
    def column_squares(self) -> Array:
        return self._column_totals(lambda slab: slab.values**2)

    @cached_property
    def column_deviations(self) -> Array:
        """The root mean square of each column. Hiding cells can leave only zeros in one."""
        return np.maximum(np.sqrt(self.column_squares / self.column_counts), NARROWEST)

    def _column_totals(self, terms: Callable[[Slab], Array]) -> Array:
        totals = np.zeros(len(self.columns))
        for slab in self.slabs():
            totals += np.einsum("i,ij->j", self.counts[slab.rows], terms(slab))
        return totals


def slab_height(numbers_per_row: int) -> int:
    return max(SLAB_SIZE // numbers_per_row, MIN_SLAB_HEIGHT)


def sample_of(n: int, most: int) -> Array:
    """Return a repeatable sample of the numbers below n, in order."""
    return np.sort(np.random.default_rng(0).choice(n, min(most, n), replace=False))


#: A table, the rows and columns to read from it, and whether each of those cells is shown.
_Source = tuple[Array, Array, Array, Array]


@kernel
def _read(values: Array, known: Array, source: _Source, centre: Array, unit: Array) -> None:
    work = _WORK_PER_CELL * values.size
    tasks = min(len(values), MIN_SLAB_HEIGHT)
    parallel_for(_read_rows, (tasks, values, known, source, centre, unit), tasks, work)


@step
def _read_rows(
    task: int, tasks: int, values: Array, known: Array, source: _Source, centre: Array, unit: Array
) -> None:
    table, rows, columns, is_shown = source
    for i in range(len(rows) * task // tasks, len(rows) * (task + 1) // tasks):
        row = table[rows[i]]
        scaled = values[i]
        is_known = known[i]
        for j in range(len(columns)):
            scaled[j] = entry(row, entry(columns, j)) if is_shown[i, j] else np.nan
        for j in range(0, len(columns), W):
            cells = (load_part(scaled, j) - load_part(centre, j)) / load_part(unit, j)
            is_number = cells == cells  # Only NaN differs from itself.
            store_part(scaled, j, where(is_number, cells, 0.0))
            store_part(is_known, j, where(is_number, 1.0, 0.0))
