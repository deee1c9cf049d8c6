"""Each row split into its scores, and its distance from the components."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.results import EPS, Array
from linalg_pca.core.rounding import ROW_MARGIN, column_rounding
from linalg_pca.fit.as_fitted import REMEDY_FOR_GAPS, centred_as_fitted, checked_scores, score_unit
from linalg_pca.fit.components import Components
from linalg_pca.fit.incomplete import completed
from linalg_pca.products.dense import product, projected_onto, squared_lengths
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.table import Table

#: Subtracting a row's projection leaves an error of ε·σ₁ along the axes. If the residuals are under
#: this many times that error, the projection is subtracted a second time.
SMALL_RESIDUAL = 1e5


class Split(NamedTuple):
    """Each row's scores and distances, in `score_unit`. What is only rounding has been set to zero.

    Attributes
    ----------
    scores : (n, k) array
        Zero on the components that are only rounding.
    residuals : (n,) array
        The squared distance from the span of all k axes.
    null_squares : (n,) array
        The sum of squared scores on the components that are only rounding. The model has no
        variance there, so any such score puts the row outside it.
    """

    scores: Array
    residuals: Array
    null_squares: Array


def _is_constant(fit: Components) -> Array:
    """Return which columns were constant, at a value other than zero.

    Their rounding is in proportion to that value, and may dwarf the other columns. So they are
    zeroed by an infinite unit, and any change in them is added to the residual afterwards.
    """
    return (fit.column_deviations == 0) & (fit._column_rounding > 0)


def split_complete(fit: Components, table: Table) -> Split:
    """Return each row's scores and distances, without what is only rounding."""
    unit = score_unit(fit)
    is_constant = _is_constant(fit)
    units = np.where(is_constant, np.inf, unit)
    centred = centred_as_fitted(fit, table, units)
    scores = checked_scores(centred, fit.axes.astype(np.float64), np.float64)
    residuals = _squared_residuals(fit, table, units)

    # The distance from the model that errors in the axes, or a coarser input type, can explain.
    coarser = _coarser_rounding(fit, table)
    tolerance = _error_from_axes(fit, scores, residuals)
    tolerance += ROW_MARGIN * np.hypot.reduce(coarser[~is_constant], initial=0) / unit

    # In directions where the fit found only rounding, a distance within those errors becomes zero.
    if not fit._has_residual:
        residual_limit = tolerance + ROW_MARGIN * fit._residual_rounding / unit
        residuals[np.sqrt(residuals) <= residual_limit] = 0
    is_noise = ~fit._is_signal
    score_limits = tolerance[:, None] + ROW_MARGIN * fit._component_rounding[is_noise] / unit
    null_squares = _squares_beyond(scores[:, is_noise], score_limits).sum(axis=1)
    scores[:, is_noise] = 0

    if is_constant.any():
        residuals += _changes_of_constants(fit, table).sum(axis=1)
    return Split(scores, residuals, null_squares)


def cells_and_residuals(fit: Components, table: Table, scores: Array) -> tuple[Array, Array]:
    """Return the scaled cells in `score_unit`, and the squares of what these scores leave."""
    is_constant = _is_constant(fit)
    centred = centred_as_fitted(fit, table, np.where(is_constant, np.inf, score_unit(fit)))
    cells = centred.whole()
    axes = fit.axes.astype(np.float64)
    residuals = cells - product(scores, axes.T)
    if _needs_second_projection(fit):
        signal_axes = axes[:, fit._is_signal]
        residuals -= product(product(residuals, signal_axes), signal_axes.T)
    squares = np.square(residuals, out=residuals)
    if is_constant.any():
        squares[:, is_constant] = _changes_of_constants(fit, table)
    return cells, squares


def _error_from_axes(fit: Components, scores: Array, residuals: Array) -> Array:
    """Return how far an error in the axes' directions could put each row off their span.

    An axis errs by an angle of ε over its relative gap to the next, which is not known. The angle
    is taken as √ε. Less would flag rows that lie in the span, and more would hide real outliers.
    """
    angle = math.sqrt(np.finfo(fit.axes.dtype).eps)
    lengths = np.sqrt(squared_lengths(scores) + residuals)
    # A row at the mean has length 0, but the mean's own error scales with σ₁, which is about 1.
    typical_length = 1.0 if fit.rank else 0.0
    return angle * (lengths + typical_length)


def _coarser_rounding(fit: Components, table: Table) -> Array:
    """Return the rounding of the columns that are stored in a narrower type than was fitted."""
    mean = fit.origin + fit.remainder
    rounding_levels = column_rounding(mean, fit.column_deviations, table.epsilon) / fit.scale
    is_coarser = table.epsilon > np.maximum(fit._epsilon, EPS)
    return np.where(is_coarser, rounding_levels, 0)


def _changes_of_constants(fit: Components, table: Table) -> Array:
    """Return the squared changes in the constant columns, where they exceed their rounding."""
    columns = np.flatnonzero(_is_constant(fit))
    unit = score_unit(fit)
    changes = table.only_columns(columns).less(fit.origin[columns]) - fit.remainder[columns]
    limits = ROW_MARGIN * (fit._column_rounding + _coarser_rounding(fit, table))[columns]
    with np.errstate(over="ignore"):
        return _squares_beyond(changes / fit.scale[columns] / unit, limits / unit)


def _squares_beyond(distances: Array, limits: Array) -> Array:
    """Return the squares of the distances that exceed their limits, and otherwise zero."""
    return np.square(np.where(np.abs(distances) > limits, distances, 0))


def reconstruction_error(fit: Components, data: Any) -> float:
    parts = open_source(data, fit.feature_names).gather(partial(_error_of_block, fit))
    return float(sum(parts))


def _error_of_block(fit: Components, table: Table) -> float:
    blocks = completed(fit, table, None)
    return float(sum(_squared_residuals(fit, block.table, 1.0).sum() for block in blocks))


def _squared_residuals(fit: Components, table: Table, unit: Array | float) -> Array:
    """Return ‖(x − x̂)/scale‖² for each row, in this unit of length."""
    centred = centred_as_fitted(fit, table, unit)
    axes = fit.axes.T.astype(np.float64, order="C")
    if table.is_sparse:
        from linalg_pca.tables.passes.sparse import expanded_residuals

        # Expanding the square keeps the rows sparse. Only those where it cancels are made dense.
        squares, have_cancelled = expanded_residuals(centred, axes)
        cancelled = centred_as_fitted(fit, table.rows(have_cancelled), unit)
        squares[have_cancelled] = _cell_by_cell(fit, cancelled, axes)
    else:
        squares = _cell_by_cell(fit, centred, axes)
    if not np.isfinite(squares).all():
        centred.require_finite(REMEDY_FOR_GAPS)
    return squares


def _needs_second_projection(fit: Components) -> bool:
    error_along_axes = float(np.finfo(fit.axes.dtype).eps) * float(fit.standard_deviations[0])
    return 0 < fit.residual_deviation < SMALL_RESIDUAL * error_along_axes


def _cell_by_cell(fit: Components, centred: Centred, axes: Array) -> Array:
    """Form each row's residual, and return its squared length."""
    needs_second_projection = _needs_second_projection(fit)
    squares = [np.empty(0)]  # There may be no rows.
    for _, slab in centred.scores_and_residuals(axes):
        if needs_second_projection:
            slab -= projected_onto(axes, slab)
        squares.append(squared_lengths(slab))
    return np.concatenate(squares)
