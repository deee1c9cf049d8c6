"""Rows to scores and back, by a fitted result."""

from functools import partial
from typing import Any

import numpy as np

from linalg_pca.core.arrays import float_type
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.as_fitted import centred_as_fitted, checked_scores, divided_axes
from linalg_pca.fit.components import Components
from linalg_pca.fit.incomplete import completed, gap_rule
from linalg_pca.fit.projector import projector_of
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.passes.dispatch import as_centred
from linalg_pca.tables.table import Table

# An array of up to this many cells goes straight to the projector, to spare a service's few rows
# the microseconds of opening it. A larger one that has gaps would repeat a costly attempt.
_FEW_CELLS = 2**17


def project(fit: Components, data: Any, missing: str | None = None) -> Any:
    if missing is None and type(data) is np.ndarray and data.size <= _FEW_CELLS:
        scores = projector_of(fit).scores(data)
        if scores is not None:
            return scores
    of_block = partial(scores_of, fit, missing=gap_rule(fit, missing))
    return open_source(data, fit.feature_names).map_rows(of_block, fit.component_names)


def scores_of(fit: Components, table: Table, missing: str | None = None) -> Array:
    """Return the scores as `project` gives them."""
    if table.base is None and not table.is_sparse:
        scores = projector_of(fit).scores(table.values)
        if scores is not None:
            return scores
    if fit._whitening is None:
        return plain_scores(fit, table, missing)
    return divided_scores(fit, table, fit._whitening, missing=missing)


def plain_scores(fit: Components, table: Table, missing: str | None = None) -> Array:
    """Return the scores in the scaled units of the columns, even if the fit is whitened."""
    return _scores_on(fit.axes.astype(np.float64, copy=False), fit, table, 1.0, missing)


def divided_scores(
    fit: Components,
    table: Table,
    divisors: Array,
    rotation: Array | None = None,
    missing: str | None = None,
) -> Array:
    """Return the scores over their divisors, times any `rotation`, all in one product."""
    axes, unit = divided_axes(fit, divisors)
    if rotation is not None:
        axes = axes @ rotation
    return _scores_on(axes, fit, table, unit, missing)


def _scores_on(
    axes: Array, fit: Components, table: Table, unit: float, missing: str | None
) -> Array:
    dtype = result_type(fit, table)
    parts = [
        checked_scores(centred_as_fitted(fit, block.table, unit), axes, dtype)
        for block in completed(fit, table, missing)
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def rotated_scores(
    fit: Components, table: Table, rotation: Array, missing: str | None = None
) -> Array:
    """Return the whitened scores times a rotation, whether or not the fit is whitened."""
    return divided_scores(fit, table, fit._score_divisors, rotation, missing)


def reconstruct(fit: Components, scores: Any) -> Any:
    source = open_source(scores)
    return source.map_rows(partial(rows_of, fit), fit.variable_names)


def rows_of(fit: Components, scores: Table) -> Array:
    """Return the rows as `reconstruct` gives them."""
    axes = fit.axes
    if fit._whitening is not None:
        axes = axes * fit.standard_deviations.astype(np.float64)
    return mixed_rows(fit, scores, axes, fit.component_names)


def mixed_rows(fit: Components, scores: Table, mixing: Array, names: list[str]) -> Array:
    """Return mean + scale·(mixing·y) for each row y. Scores with these `names` are matched."""
    if scores.names and names[0] in scores.names:
        scores = scores.matched(tuple(names))
    if scores.n_columns != len(names):
        raise InputError(f"The scores have {scores.n_columns} columns. Pass all {len(names)}.")
    if not names:  # An estimator may keep no component.
        return np.tile(fit._exact_mean(), (scores.n_rows, 1)).astype(result_type(fit, scores))
    # It is the product that gives scores, taken of y as it stands, with the mean as an offset.
    y = as_centred(scores)
    unscaled = mixing.T * fit.scale if fit._is_scaled else mixing.T.astype(np.float64)
    return checked_scores(y, unscaled, result_type(fit, scores), offset=fit._exact_mean())


def result_type(fit: Components, table: Table) -> Any:
    return np.promote_types(fit.axes.dtype, float_type(table.values.dtype))
