"""The rows and columns that are cross-validated, scaled in proportion to the units of the fit."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import EPS, Array
from linalg_pca.fitting.gaps.cells import (
    KnownCells,
    Ranges,
    as_stored,
    divisors_of,
    means_and_deviations,
    relative_deviations,
    require_finite,
    sample_of,
)
from linalg_pca.fitting.job import Settings
from linalg_pca.tables.table import Table

# A larger table is sampled. Weak components show only in many cells, so the limits are generous.
MAX_CELLS = 20_000_000
MAX_SIDE = 10_000
# In an uncentred table, the means are reduced to at most this many deviations. They still get a
# component, but the variances of the other components stay above the model's `MIN_NOISE`.
MAX_OFFSET = 30


class Sample(NamedTuple):
    """Cells to cross-validate, and the size of their unit in the scaled units of the fit.

    `removed_squares` is the mean square of a cell that reducing the means removed, in that unit.
    """

    cells: KnownCells
    unit: float
    removed_squares: float


def sample_in_units(table: Table, weights: Array, settings: Settings) -> Sample | None:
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
    is_used = ranges.varies(table.column_epsilons[columns])
    base = np.zeros(width) if table.base is None else table.base[columns]
    is_scaled = settings.standardize or settings.scale is not None
    if not settings.center and not is_scaled:  # A nonzero constant column then counts.
        can_hide_a_cell = stored.known_mask().sum(axis=0) > 1
        is_used |= (ranges.lowest != -base) & can_hide_a_cell
    if not is_used.any():
        return None
    stored = stored.only_columns(is_used)
    columns = columns[is_used]

    means, deviations = means_and_deviations(Table(stored.table, EPS), weights[rows])
    means = means[is_used]
    deviations = deviations[is_used]
    fitted_deviations = deviations
    divides_by_deviations = settings.standardize or isinstance(settings.scale, str)
    if divides_by_deviations and height < len(counted):
        # A sample of the rows would misjudge a column that is mostly zero.
        fitted_deviations = means_and_deviations(table, weights)[1][columns]
    fitted_deviations = fitted_deviations * _ddof_factor(weights.sum(), settings.ddof)
    divisors = divisors_of(columns, fitted_deviations, settings.standardize, settings.scale)

    centred = replace(stored, centre=means, has_means=settings.center)
    offsets = np.zeros(len(columns)) if settings.center else means + base[is_used]
    return _scaled(centred, offsets, deviations, divisors)


def _scaled(centred: KnownCells, offsets: Array, deviations: Array, divisors: Array) -> Sample:
    """Add the offsets back to the cells, and scale the columns in proportion to 1/divisors."""
    kept_offsets = offsets * _kept_share(offsets / divisors, deviations / divisors)
    sizes = np.hypot(kept_offsets, deviations)
    relative = relative_deviations(sizes, divisors)
    cells = replace(centred, centre=centred.centre - kept_offsets, unit=sizes / relative)
    largest = relative.argmax()
    removed_squares = np.mean((offsets / cells.unit) ** 2 - (kept_offsets / cells.unit) ** 2)
    return Sample(cells, cells.unit[largest] / divisors[largest], float(removed_squares))


def _ddof_factor(total: float, ddof: float) -> float:
    """Return what `ddof` multiplies a deviation by. The fit refuses one that is too large."""
    return math.sqrt(total / (total - ddof)) if total > ddof else 1.0


def _kept_share(offsets: Array, deviations: Array) -> float:
    """Return the factor that brings the offsets within `MAX_OFFSET` deviations."""
    length = np.hypot.reduce(np.abs(offsets))
    deviation = np.hypot.reduce(deviations)
    return MAX_OFFSET * (deviation / length) if 0 < deviation < length / MAX_OFFSET else 1.0


def _sample_shape(n: int, d: int) -> tuple[int, int]:
    """Return a shape within the limits. The longer side is cut first."""
    shorter = max(min(n, d, math.isqrt(MAX_CELLS)), 1)
    longer = min(max(n, d), MAX_SIDE, MAX_CELLS // shorter)
    return (shorter, longer) if n <= d else (longer, shorter)


def _dense_cells(table: Table, rows: Array, columns: Array, weights: Array) -> KnownCells:
    """Return a float64 copy of these rows and columns."""
    if table.is_sparse:
        values = table.values[rows][:, columns].toarray()
    else:
        values = table.values[np.ix_(rows, columns)]
    values = values.astype(np.float64, copy=False)
    return as_stored(values, np.arange(len(rows)), np.arange(len(columns)), weights[rows])
