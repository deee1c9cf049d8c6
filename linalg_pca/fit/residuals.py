"""Each row split into its scores, and its distance from the components."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.results import EPS, Array
from linalg_pca.core.rounding import ROW_MARGIN, column_rounding
from linalg_pca.fit.components import Components
from linalg_pca.fit.projection import checked_scores, placed, score_unit
from linalg_pca.products.dense import product, squared_lengths
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.table import Table

#: One projection leaves ε·σ₁ of a row in the span. A residual under this many times that feels it.
FAINT_RESIDUAL = 1e5


class Split(NamedTuple):
    """Rows against a fit, in `score_unit`. What is only rounding has been set to zero.

    Attributes
    ----------
    scores : (n, k) array
        Zero on the components that are only rounding.
    residuals : (n,) array
        The squared distance from the span of all k axes.
    strays : (n,) array
        The squared move along the axes that are only rounding, where the model allows none.
    """

    scores: Array
    residuals: Array
    strays: Array


def split(fit: Components, table: Table) -> Split:
    unit = score_unit(fit)
    # A constant column may be far larger than the others, and its rounding with it.
    is_steady = (fit.column_deviations == 0) & (fit._column_rounding > 0)
    units = np.where(is_steady, np.inf, unit)
    scores = checked_scores(placed(fit, table, units), fit.axes.astype(np.float64), np.float64)
    residuals = _squared_residuals(fit, table, units)

    # The axes themselves are known only so well. A row of any length feels that.
    lengths = np.sqrt(squared_lengths(scores) + residuals)
    slack = math.sqrt(np.finfo(fit.axes.dtype).eps) * (lengths + (fit.rank > 0))
    coarser = _coarser_rounding(fit, table)
    slack += ROW_MARGIN * np.hypot.reduce(coarser[~is_steady], initial=0) / unit
    if not fit._has_residual:
        residuals[np.sqrt(residuals) <= slack + ROW_MARGIN * fit._residual_rounding / unit] = 0
    is_noise = ~fit._is_signal
    allowed = slack[:, None] + ROW_MARGIN * fit._component_rounding[is_noise] / unit
    strays = _squares_beyond(scores[:, is_noise], allowed)
    scores[:, is_noise] = 0

    if len(steady := np.flatnonzero(is_steady)):
        moves = table.only_columns(steady).less(fit.origin[steady]) - fit.remainder[steady]
        allowed = ROW_MARGIN * (fit._column_rounding + coarser)[steady]
        with np.errstate(over="ignore"):
            residuals += _squares_beyond(moves / unit, allowed / unit)
    return Split(scores, residuals, strays)


def _coarser_rounding(fit: Components, table: Table) -> Array:
    """Return the rounding of the columns that are stored in a narrower type than was fitted."""
    mean = fit.origin + fit.remainder
    levels = column_rounding(mean, fit.column_deviations, table.epsilon) / fit.scale
    return np.where(table.epsilon > np.maximum(fit._epsilon, EPS), levels, 0)


def _squares_beyond(moves: Array, allowed: Array) -> Array:
    return np.square(np.where(np.abs(moves) > allowed, moves, 0)).sum(axis=1)


def reconstruction_error(fit: Components, data: Any) -> float:
    parts = open_source(data, fit.feature_names).gather(partial(_error_of_block, fit))
    return float(sum(parts))


def _error_of_block(fit: Components, table: Table) -> float:
    return float(_squared_residuals(fit, table, 1.0).sum())


def _squared_residuals(fit: Components, table: Table, unit: Array | float) -> Array:
    """Return ‖(x − x̂)/scale‖² for each row, in this unit of length."""
    rows = placed(fit, table, unit)
    axes = fit.axes.T.astype(np.float64, order="C")
    if table.is_sparse:
        from linalg_pca.tables.passes.sparse_residuals import expanded_residuals

        squares, have_cancelled = expanded_residuals(rows, axes)
        doubtful = placed(fit, table.rows(have_cancelled), unit)
        squares[have_cancelled] = _cell_by_cell(fit, doubtful, axes)
    else:
        squares = _cell_by_cell(fit, rows, axes)
    if not np.isfinite(squares).all():
        rows.require_finite()
    return squares


def _cell_by_cell(fit: Components, rows: Any, axes: Array) -> Array:
    leak = float(np.finfo(fit.axes.dtype).eps) * float(fit.standard_deviations[0])
    is_faint = 0 < fit.residual_deviation < FAINT_RESIDUAL * leak
    squares = [np.empty(0)]
    for slab in rows.residuals(axes):
        if is_faint:
            slab -= product(product(slab, axes.T), axes)
        squares.append(squared_lengths(slab))
    return np.concatenate(squares)
