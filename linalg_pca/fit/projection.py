"""Rows to scores and back, by a fitted result."""

from functools import partial
from typing import Any

import numpy as np

from linalg_pca.core.arrays import float_type
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.scaling import power_of_two_near
from linalg_pca.fit.components import Components
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.passes.centred import REMEDY_WHEN_SCORING, Centred
from linalg_pca.tables.passes.dispatch import as_centred
from linalg_pca.tables.table import Table

#: With a σ under this, scores are whitened in `score_unit`, where 1/σ is safely in range.
TINY_DEVIATION = 1e-150


def project(fit: Components, data: Any) -> Any:
    source = open_source(data, fit.feature_names)
    return source.map_rows(partial(scores_of, fit), fit.component_names)


def scores_of(fit: Components, table: Table) -> Array:
    """Return the scores as `project` gives them."""
    if fit._whitening is None:
        return plain_scores(fit, table)
    return divided_scores(fit, table, fit._whitening)


def plain_scores(fit: Components, table: Table) -> Array:
    """Return the scores in the scaled units of the columns, even if the fit is whitened."""
    axes = fit.axes.astype(np.float64, copy=False)
    return checked_scores(centred_as_fitted(fit, table), axes, _result_type(fit, table))


def divided_scores(
    fit: Components, table: Table, divisors: Array, rotation: Array | None = None
) -> Array:
    """Return the scores over their divisors, times any `rotation`, all in one product."""
    unit = score_unit(fit) if divisors.min() < TINY_DEVIATION else 1.0
    axes = fit.axes / (divisors / unit)
    if rotation is not None:
        axes = axes @ rotation
    return checked_scores(centred_as_fitted(fit, table, unit), axes, _result_type(fit, table))


def rotated_scores(fit: Components, table: Table, rotation: Array) -> Array:
    """Return the whitened scores times a rotation, whether or not the fit is whitened."""
    return divided_scores(fit, table, fit._score_divisors, rotation)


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
    # It is the product that gives scores, taken of y as it stands, with the mean as an offset.
    y = as_centred(scores)
    mean = fit.origin + fit.remainder
    unscaled = mixing.T * fit.scale if fit.standardized else mixing.T.astype(np.float64)
    return checked_scores(y, unscaled, _result_type(fit, scores), offset=mean)


def score_unit(fit: Components) -> float:
    """Return a power of two near σ₁. Scores in this unit can be squared at any scale."""
    return float(power_of_two_near(fit.standard_deviations[0]))


def centred_as_fitted(fit: Components, table: Table, unit: Array | float = 1.0) -> Centred:
    """Return the table centred and scaled as the fitted one was, and divided by `unit`."""
    if table.n_columns != len(fit.axes):
        raise InputError(
            f"The table has {table.n_columns} columns. Pass the {len(fit.axes)} fitted."
        )
    divisors = unit * fit.scale if fit.standardized else unit
    centred = as_centred(table)
    centred.set_transform(fit.origin, fit.remainder, divisors)
    return centred


def checked_scores(centred: Centred, axes: Array, dtype: Any, offset: Array | None = None) -> Array:
    """Return Z·axes + offset, or raise an error that names a cell that is not finite."""
    scores = np.empty((centred.n, axes.shape[1]), dtype)
    are_finite = centred.write_scores(scores, np.ascontiguousarray(axes), offset)
    if not are_finite:
        centred.require_finite(
            REMEDY_WHEN_SCORING
        )  # If that passes, the scores have truly overflowed.
    return scores


def _result_type(fit: Components, table: Table) -> Any:
    return np.promote_types(fit.axes.dtype, float_type(table.values.dtype))
