"""The columns' means and deviations, and the units in which a model sees them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.rounding import columns_that_vary
from linalg_pca.core.scaling import power_of_two_near
from linalg_pca.fitting.gaps.cells import NARROWEST, KnownCells
from linalg_pca.tables.passes.measure import require_divisors
from linalg_pca.tables.table import Table
from linalg_pca.tables.weights import Tally

#: None, "pareto", or a divisor for each column.
Scale = str | Array | None

# A column this many times wider than most may take a component for itself. Its cells would then be
# predicted worse than by its mean, so such a table is imputed from standardised columns.
DOMINANCE = 3


def require_finite(table: Table) -> None:
    """Refuse infinity. NaN is only a gap."""
    values = table.values
    if np.isinf(values.data if table.is_sparse else values).any():
        rows, columns = (abs(values) == np.inf).nonzero()
        place = [int(rows[0]), int(columns[0])]
        raise InputError(f"The table holds infinity at {place}. Make it NaN to have it imputed.")


def divisors_of(columns: Array, deviations: Array, standardize: bool, scale: Scale) -> Array:
    """Return what the options divide these columns by, given their deviations."""
    if standardize:
        return deviations
    if scale is None:
        return np.ones(len(columns))
    if isinstance(scale, str):
        return np.sqrt(deviations)
    require_divisors(scale[columns], deviations > 0, lambda j: str(columns[j]))
    return np.where(scale[columns] > 0, scale[columns], 1.0)


def proportions(sizes: Array, divisors: Array) -> Array:
    """Return a multiple of sizes/divisors whose squares average 1, with none under `NARROWEST`."""
    logarithms = np.log(sizes) - np.log(divisors)  # The quotients themselves could overflow.
    relative = np.exp(logarithms - logarithms.max())
    return np.maximum(relative / np.sqrt((relative**2).mean()), NARROWEST)


def is_dominated(deviations: Array) -> bool:
    """Return whether one column is so much wider than most that it may take a component."""
    return bool(deviations.max() > DOMINANCE * np.median(deviations))


def observation_counts(weights: Array) -> Array:
    """Whole weights count rows. Others are shares, and are scaled to sum to Kish's sample size."""
    if not weights.any():
        raise InputError("Every weight is zero. Give some rows a weight, to predict from them.")
    tally = Tally.of(len(weights), weights)
    return weights * (tally.sample_size / tally.total)


def as_stored(table: Array, rows: Array, columns: Array, weights: Array) -> KnownCells:
    """Return these rows and columns in the table's own units. `weights` is for all its rows."""
    d = len(columns)
    counts = observation_counts(weights[rows])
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

    @property
    def max_abs(self) -> Array:
        return np.where(self.is_empty, 0, np.maximum(-self.lowest, self.highest))

    def varies(self, epsilon: Array | float) -> Array:
        """Return whether each column varies by more than the rounding of its stored values."""
        half_range = self.highest / 2 - self.lowest / 2  # The whole range could overflow.
        return columns_that_vary(self.max_abs, np.maximum(half_range, 0), epsilon)


def means_and_deviations(stored: KnownCells, max_abs: Array) -> tuple[Array, Array]:
    """Return those of each column's known cells, which reach `max_abs`."""
    # The moments are taken within [−4, 4], where squares neither overflow nor underflow.
    unit = power_of_two_near(max_abs)
    scaled = replace(stored, unit=unit)
    rough_means = scaled.column_sums / scaled.column_counts * unit
    # A second pass corrects the rounding of the first, which a large offset would make felt.
    centred = replace(scaled, centre=rough_means)
    corrections = centred.column_sums / scaled.column_counts
    variances = centred.column_squares / scaled.column_counts - corrections**2
    return rough_means + corrections * unit, np.sqrt(np.maximum(variances, 0)) * unit
