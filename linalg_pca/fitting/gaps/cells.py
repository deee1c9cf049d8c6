"""The known cells of a table with gaps, and their columns' ranges, means and scales.

The cells are centred and scaled as they are read, so the table is not copied. They are read one
slab at a time: a slab is a block of consecutive rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.rounding import columns_that_vary
from linalg_pca.runtime.access import entry, load_part, store_part
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import even_share, follow_thread_limit, parallel_for
from linalg_pca.runtime.simd import W, where
from linalg_pca.tables.known_means import with_means_in_gaps
from linalg_pca.tables.passes import as_centred
from linalg_pca.tables.passes.measure import UNSCALED, measure_columns
from linalg_pca.tables.scale_option import column_divisors
from linalg_pca.tables.table import Table
from linalg_pca.tables.weights import Tally

# No column is scaled to a deviation below this, so that its squares cannot underflow. Beside
# deviations near 1, such a column has no effect on a fit.
MIN_DEVIATION = 1e-8
# The temporaries of a slab of rows hold about this many numbers each.
SLAB_SIZE = 2**20
# A slab has at least this many rows, since products are slow on fewer.
MIN_SLAB_HEIGHT = 64
# Reading a cell takes about as long as this many multiply-adds of a matrix product.
_WORK_PER_CELL = 50

# A column whose deviation is this many times the median may get a component to itself. Its gaps
# would then be predicted worse than by its mean. So such a table is standardised to choose k, and
# for imputing too if that predicts hidden cells at least as well.
DOMINANCE = 3


class Slab(NamedTuple):
    """Consecutive rows. `values` is 0 in a gap, and `known` is 0 in a gap and 1 elsewhere."""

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
        One for each of these cells. False makes a cell a gap, as cross-validation needs.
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
    def max_rank(self) -> int:
        """The number of components that fits any table of this shape exactly, with no noise."""
        n, d = self.shape
        return min(n - 1 if self.has_means else n, d)

    def slabs(self, numbers_per_row: int = 0) -> Iterator[Slab]:
        """Yield the rows, a slab at a time. Each slab overwrites the one before.

        Slabs are shorter if the caller's temporaries need many `numbers_per_row`.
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

    def some_rows(self, max_rows: int) -> "KnownCells":
        """Return a repeatable sample of the rows."""
        if max_rows >= len(self.rows):
            return self
        chosen = sample_of(len(self.rows), max_rows)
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
        return np.maximum(np.sqrt(self.column_squares / self.column_counts), MIN_DEVIATION)

    def _column_totals(self, terms: Callable[[Slab], Array]) -> Array:
        totals = np.zeros(len(self.columns))
        for slab in self.slabs():
            totals += np.einsum("i,ij->j", self.counts[slab.rows], terms(slab))
        return totals


def slab_height(numbers_per_row: int) -> int:
    return max(SLAB_SIZE // numbers_per_row, MIN_SLAB_HEIGHT)


def sample_of(n: int, max_size: int) -> Array:
    """Return a repeatable sample of the numbers below n, in order."""
    return np.sort(np.random.default_rng(0).choice(n, min(max_size, n), replace=False))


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
    for i in even_share(task, tasks, len(rows)):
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


def require_finite(table: Table) -> None:
    """Refuse infinity. NaN is only a gap."""
    values = table.values
    if np.isinf(values.data if table.is_sparse else values).any():
        rows, columns = (abs(values) == np.inf).nonzero()
        place = [int(rows[0]), int(columns[0])]
        raise InputError(f"The table holds infinity at {place}. Make it NaN to have it imputed.")


def divisors_of(columns: Array, deviations: Array, standardize: bool, scale: Any) -> Array:
    """Return `column_divisors` for these columns alone. `scale` is for all the table's columns."""
    own_scale = scale[columns] if isinstance(scale, np.ndarray) else scale
    return column_divisors(deviations, standardize, own_scale, lambda j: str(columns[j]))


def relative_deviations(sizes: Array, divisors: Array) -> Array:
    """Return sizes/divisors, scaled to a mean square of 1, and at least `MIN_DEVIATION`."""
    logarithms = np.log(sizes) - np.log(divisors)  # The quotients themselves could overflow.
    relative = np.exp(logarithms - logarithms.max())
    return np.maximum(relative / np.sqrt((relative**2).mean()), MIN_DEVIATION)


def is_dominated(deviations: Array) -> bool:
    """Return whether one column's deviation is so large that it may get a component to itself."""
    return bool(deviations.max() > DOMINANCE * np.median(deviations))


def _observation_counts(weights: Array) -> Array:
    """Return whole weights as they are, and others scaled to sum to Kish's size, (Σw)²/Σw²."""
    if not weights.any():
        raise InputError("Every weight is zero. Give some rows a weight, to predict from them.")
    tally = Tally.of(len(weights), weights)
    return weights * (tally.sample_size / tally.total)


def as_stored(table: Array, rows: Array, columns: Array, weights: Array) -> KnownCells:
    """Return these rows and columns in the table's own units. `weights` is for all its rows."""
    d = len(columns)
    counts = _observation_counts(weights[rows])
    return KnownCells(table, rows, columns, np.zeros(d), np.ones(d), counts)


class Ranges(NamedTuple):
    """The least and the greatest known cell of each column: ∞ and −∞ if it has none."""

    lowest: Array
    highest: Array

    @classmethod
    def of(cls, cells: KnownCells) -> "Ranges":
        lowest = np.full(len(cells.columns), np.inf)
        highest = -lowest
        for slab in cells.slabs():
            is_known = slab.known > 0
            lowest = np.minimum(lowest, np.where(is_known, slab.values, np.inf).min(axis=0))
            highest = np.maximum(highest, np.where(is_known, slab.values, -np.inf).max(axis=0))
        return cls(lowest, highest)

    @property
    def is_empty(self) -> Array:
        return self.lowest > self.highest

    def varies(self, epsilon: Array | float) -> Array:
        """Return whether each column varies by more than the rounding of its stored values."""
        max_abs = np.where(self.is_empty, 0, np.maximum(-self.lowest, self.highest))
        half_range = self.highest / 2 - self.lowest / 2  # The whole range could overflow.
        return columns_that_vary(max_abs, np.maximum(half_range, 0), epsilon)


def means_and_deviations(table: Table, weights: Array) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of each column's known cells, as they are stored.

    Both are zero for a column with no known cell.
    """
    shares = weights / weights.sum()  # With these, a weighted sum cannot overflow.
    filled, known_shares = with_means_in_gaps(replace(table, base=None), shares)
    centred = as_centred(filled, shares)
    measured = measure_columns(centred, UNSCALED)
    deviations = measured.deviations
    if known_shares is not None:  # A gap that holds the mean adds nothing to the sum of squares.
        deviations = deviations / np.sqrt(np.where(known_shares > 0, known_shares, 1))
    return np.add(*centred.mean()), deviations
