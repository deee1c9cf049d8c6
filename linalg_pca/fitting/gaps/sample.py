"""Enough of any table to cross-validate, in proportion to the units in which it will be fitted."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fitting.gaps.cells import KnownCells, sample_of
from linalg_pca.fitting.gaps.units import (
    Ranges,
    Scale,
    as_stored,
    divisors_of,
    means_and_deviations,
    proportions,
    require_finite,
)
from linalg_pca.tables.passes.dispatch import as_centred
from linalg_pca.tables.passes.measure import Scaling, measure_columns
from linalg_pca.tables.table import Table

# A larger table is sampled. Weak factors show only in many cells, so the limits are generous.
MAX_CELLS = 20_000_000
LONGEST_SIDE = 10_000
# In an uncentred table, means are cut to this many deviations. They still take a component, but the
# others are not lost under the model's floor on the noise.
LARGEST_OFFSET = 30


class Units(NamedTuple):
    """The options of a fit that set its origin and its units."""

    center: bool
    standardize: bool
    scale: Scale
    ddof: float

    @property
    def divides_by_deviations(self) -> bool:
        return self.standardize or isinstance(self.scale, str)


class Sample(NamedTuple):
    """Cells to cross-validate, and the size of their unit in the scaled units of the fit.

    `cut_squares` is the mean square of a cell that cutting the means took away, in that unit.
    """

    cells: KnownCells
    unit: float
    cut_squares: float


def sample_in_units(table: Table, weights: Array, units: Units) -> Sample | None:
    """Return the sample, without columns that the fit makes zero. None if that leaves nothing."""
    if 0 in table.values.shape:
        return None
    require_finite(table)
    counted = np.flatnonzero(weights)
    height, width = _sample_shape(len(counted), table.n_columns)
    rows = counted[sample_of(len(counted), height)]
    columns = sample_of(table.n_columns, width)
    stored = _dense_cells(table, rows, columns, weights)

    ranges = Ranges.of(stored)
    is_used = ranges.varies(np.broadcast_to(table.epsilon, table.n_columns)[columns])
    base = np.zeros(width) if table.base is None else table.base[columns]
    is_scaled = units.standardize or units.scale is not None
    if not units.center and not is_scaled:  # A constant column then has its part.
        has_a_cell_to_spare = stored.known_mask().sum(axis=0) > 1
        is_used |= (ranges.lowest != -base) & has_a_cell_to_spare
    if not is_used.any():
        return None
    stored = stored.only_columns(is_used)
    columns = columns[is_used]

    means, deviations = means_and_deviations(stored, ranges.max_abs[is_used])
    of_the_fit = deviations
    if units.divides_by_deviations and height < len(counted) and not _is_sparse_with_gaps(table):
        of_the_fit = _deviations_in_all_rows(table, columns, weights)
    of_the_fit = of_the_fit * _ddof_factor(weights.sum(), units.ddof)
    divisors = divisors_of(columns, of_the_fit, units.standardize, units.scale)

    centred = replace(stored, centre=means, has_means=units.center)
    offsets = np.zeros(len(columns)) if units.center else means + base[is_used]
    return _scaled(centred, offsets, deviations, divisors)


def _scaled(centred: KnownCells, offsets: Array, deviations: Array, divisors: Array) -> Sample:
    """Give the cells back their offsets, and make them proportional to cells/divisors."""
    kept_offsets = offsets * _kept_share(offsets / divisors, deviations / divisors)
    sizes = np.hypot(kept_offsets, deviations)
    widths = proportions(sizes, divisors)
    cells = replace(centred, centre=centred.centre - kept_offsets, unit=sizes / widths)
    widest = widths.argmax()
    cut_squares = np.mean((offsets / cells.unit) ** 2 - (kept_offsets / cells.unit) ** 2)
    return Sample(cells, cells.unit[widest] / divisors[widest], float(cut_squares))


def _ddof_factor(total: float, ddof: float) -> float:
    """Return what `ddof` multiplies a deviation by. The fit refuses one that is too large."""
    return math.sqrt(total / (total - ddof)) if total > ddof else 1.0


def _kept_share(offsets: Array, deviations: Array) -> float:
    """Return the factor that brings the offsets within `LARGEST_OFFSET` deviations."""
    length = np.hypot.reduce(np.abs(offsets))
    spread = np.hypot.reduce(deviations)
    return LARGEST_OFFSET * (spread / length) if 0 < spread < length / LARGEST_OFFSET else 1.0


def _sample_shape(n: int, d: int) -> tuple[int, int]:
    """Return a shape within the limits. The longer side is cut first."""
    shorter = max(min(n, d, math.isqrt(MAX_CELLS)), 1)
    longer = min(max(n, d), LONGEST_SIDE, MAX_CELLS // shorter)
    return (shorter, longer) if n <= d else (longer, shorter)


def _dense_cells(table: Table, rows: Array, columns: Array, weights: Array) -> KnownCells:
    """Return a float64 copy of these rows and columns."""
    if table.is_sparse:
        values = table.values[rows][:, columns].toarray()
    else:
        values = table.values[np.ix_(rows, columns)]
    values = values.astype(np.float64, copy=False)
    return as_stored(values, np.arange(len(rows)), np.arange(len(columns)), weights[rows])


def _is_sparse_with_gaps(table: Table) -> bool:
    """No quick pass measures such a table, so its sample's deviations have to do."""
    return table.is_sparse and bool(np.isnan(table.values.data).any())


def _deviations_in_all_rows(table: Table, columns: Array, weights: Array) -> Array:
    """Return what the fit will divide by. A sample misjudges a column that is mostly zero."""
    if table.is_sparse or table.values.dtype.kind != "f":  # Then it has no gaps.
        centred = as_centred(table, weights)
        measure_columns(centred, Scaling(weights.sum(), standardize=False))
        return centred.deviations[columns]
    stored = as_stored(table.values, np.flatnonzero(weights), columns, weights)
    return means_and_deviations(stored, Ranges.of(stored).max_abs)[1]
