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
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.dispatch import centred
from linalg_pca.tables.table import Table

#: Scores on a component smaller than this are whitened in `score_unit`, where 1/σ is in range.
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
    return checked_scores(placed(fit, table), axes, _result_type(fit, table))


def divided_scores(fit: Components, table: Table, divisors: Array, turn: Any = None) -> Array:
    """Return the scores over their divisors, and then multiplied by any matrix `turn`."""
    unit = score_unit(fit) if divisors.min() < TINY_DEVIATION else 1.0
    axes = fit.axes / (divisors / unit)
    if turn is not None:
        axes = axes @ turn
    return checked_scores(placed(fit, table, unit), axes, _result_type(fit, table))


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
    if names[0] in (scores.names or ()):
        scores = scores.matched(tuple(names))
    if scores.n_columns != len(names):
        raise InputError(f"The scores have {scores.n_columns} columns. Pass all {len(names)}.")
    rows = centred(scores)
    rows.set_transform(np.zeros(rows.d), np.zeros(rows.d), 1.0)
    mean = fit.origin + fit.remainder
    return checked_scores(rows, mixing.T * fit.scale, _result_type(fit, scores), offset=mean)


def score_unit(fit: Components) -> float:
    """Return a power of two near σ₁. Scores in this unit can be squared at any scale."""
    return float(power_of_two_near(fit.standard_deviations[0]))


def placed(fit: Components, table: Table, unit: Array | float = 1.0) -> Centred:
    """Return the table centred and scaled as the fitted one was, and divided by `unit`."""
    if table.n_columns != len(fit.axes):
        raise InputError(
            f"The table has {table.n_columns} columns. Pass the {len(fit.axes)} fitted."
        )
    rows = centred(table)
    rows.set_transform(fit.origin, fit.remainder, unit * fit.scale if fit.standardized else unit)
    return rows


def checked_scores(rows: Centred, axes: Array, dtype: Any, offset: Array | None = None) -> Array:
    y = np.empty((rows.n, axes.shape[1]), dtype)
    if not rows.write_scores(y, np.ascontiguousarray(axes), offset):
        rows.require_finite()
    return y


def _result_type(fit: Components, table: Table) -> Any:
    return np.result_type(fit.axes, float_type(table.values.dtype))
