"""Filling a table's gaps: choose k, scale the columns, fit the model, and write its predictions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.arrays import float_type
from linalg_pca.core.checks import weights_or_ones
from linalg_pca.core.errors import ConvergenceError, InputError
from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array
from linalg_pca.fit.cross_validation import CrossValidation
from linalg_pca.fitting.count import checked_goal
from linalg_pca.fitting.gaps.cells import (
    KnownCells,
    Ranges,
    as_stored,
    divisors_of,
    is_dominated,
    means_and_deviations,
    relative_deviations,
    require_finite,
)
from linalg_pca.fitting.gaps.cross_validation import cross_validate
from linalg_pca.fitting.gaps.held_out import ENOUGH_HIDDEN, standardised_error
from linalg_pca.fitting.gaps.initial_model import initial_model
from linalg_pca.fitting.gaps.model import Model
from linalg_pca.fitting.gaps.progress import showing_progress
from linalg_pca.fitting.gaps.variational_bayes import iterate
from linalg_pca.fitting.job import Settings
from linalg_pca.tables.table import Imputation, Table

TOLERANCE = 1e-7  # Of the last change in the means and loadings, in deviations of their columns.
# A fit that reaches this limit raises if the caller gave k. Otherwise it is tried with half of k.
MAX_ITERATIONS = 2000
# Further components slow the fit. So where no count is asked for, k is the least whose error on
# hidden cells is within (1 + MIN_GAIN)·(the least error) + NEGLIGIBLE_ERROR·(the error at k = 0).
MIN_GAIN = 0.02
NEGLIGIBLE_ERROR = 1e-6


class _Request(NamedTuple):
    """The most components that a model may have, and whether cross-validation chose that many."""

    k: int
    is_k_chosen: bool


def imputed(table: Table, settings: Settings, weights: Any) -> Table:
    """Return the table with its gaps filled, and with a record of how that was done.

    A column that is wholly empty stays so. The cells are copied, unless they are a copy already.
    `settings.n_components` is as for `impute`, or the `CrossValidation` that has chosen it.
    """
    settings = settings.for_columns(table.n_columns, table.names)
    if table.is_sparse:
        raise InputError(
            "A sparse table cannot be imputed. Pass table.toarray(), or fit with missing='mean'."
        )
    dtype = float_type(table.values.dtype)
    numbers = table.values.size * np.dtype(dtype).itemsize / 8
    require_room(numbers, "The completed table", "Use fewer rows, or fit with missing='mean'.")
    require_finite(table)
    values = table.values.astype(
        dtype, order="K" if table.is_own_copy else "C", copy=not table.is_own_copy
    )
    completed = replace(table, values=values)

    gap_counts = np.isnan(values).sum(axis=0)
    columns = np.flatnonzero(gap_counts < table.n_rows)
    if gap_counts[columns].any():
        weights = weights_or_ones(weights, table.n_rows)
        request = _request(completed, len(columns), settings, weights)
        with showing_progress("Imputing"):
            completed.imputation = _fill(completed, columns, request, settings, weights)
    return completed


def _request(table: Table, d: int, settings: Settings, weights: Array) -> _Request:
    """Choose the number of components, for a table with d columns that are not empty."""
    settings = settings._replace(center=True, ddof=1)  # The model has means, whatever the fit has.
    validate = partial(cross_validate, table, settings, weights, to_impute=True)
    n_components = settings.n_components
    if settings.cross_validates:
        n_components = validate()
    if isinstance(n_components, CrossValidation):
        return _Request(n_components.n_components, is_k_chosen=True)

    checked_goal(n_components, min(table.values.shape))  # It refuses too large a count.
    max_rank = min(int(np.count_nonzero(weights)) - 1, d)
    if isinstance(n_components, Integral) and int(n_components) < max_rank:
        return _Request(int(n_components), is_k_chosen=False)

    # Only the predictions matter here, so a component need not be significant to be used.
    try:
        errors = validate(enough_hidden=ENOUGH_HIDDEN, in_fitted_units=False).errors
    except ConvergenceError as error:
        if not isinstance(error.partial, CrossValidation):
            raise
        errors = error.partial.errors  # More components might predict better, but these will do.
    good_enough = (1 + MIN_GAIN) * errors.min() + NEGLIGIBLE_ERROR * errors[0]
    return _Request(int(np.argmax(errors <= good_enough)), is_k_chosen=True)


def _fill(
    table: Table, columns: Array, request: _Request, settings: Settings, weights: Array
) -> Imputation:
    """Fill the gaps of these columns in place."""
    values = table.values
    stored = as_stored(values, np.flatnonzero(weights), columns, weights)
    ranges = Ranges.of(stored)
    if ranges.is_empty.any():
        j = int(columns[ranges.is_empty.argmax()])
        raise InputError(
            f"Column {table.names[j] if table.names else j!r} has no values in rows of positive "
            "weight to impute from. Leave it out."
        )

    # In the model, a constant column would pull the shared noise variance towards zero.
    varies = ranges.varies(table.column_epsilons[columns])
    for j, constant in zip(columns[~varies], ranges.highest[~varies], strict=True):
        values[np.isnan(values[:, j]), j] = constant
    stored = stored.only_columns(varies)
    if not varies.any():
        return Imputation(rank=0, noise_factor=1.0)

    known = stored.known_mask()
    groups = list(_linked_groups(known))
    # A row's residual has a degree of freedom for each known cell beyond the rank of its group.
    freedom_by_row = known.sum(axis=1)
    del known  # It has a byte for every cell, and the fits need the memory.
    has_gaps = np.isnan(values).any(axis=0)[stored.columns]
    means, deviations = means_and_deviations(table, weights)
    rank = 0
    for rows, group in groups:
        if has_gaps[group].any():
            linked = as_stored(values, stored.rows[rows], stored.columns[group], weights)
            cells, model = _fitted(linked, means, deviations, request, settings)
            _write_predictions(cells, model)
            rank += model.n_components
            freedom_by_row[rows] -= model.n_components
    return Imputation(rank, _noise_factor(stored, freedom_by_row, rank))


def _write_predictions(cells: KnownCells, model: Model) -> None:
    """Fill the gaps of the cells' columns in every row of their table, fitted or not."""
    n = len(cells.table)
    whole = replace(cells, rows=np.arange(n), counts=np.ones(n))
    scores = model.expected_scores(whole)
    for slab in whole.slabs():
        i, j = np.nonzero(slab.known == 0)
        predictions = cells.centre[j] + cells.unit[j] * model.predict(scores[slab.rows])[i, j]
        cells.table[slab.rows][i, cells.columns[j]] = predictions


def _noise_factor(cells: KnownCells, freedom_by_row: Array, rank: int) -> float:
    """Return how many times larger the residual variance would be if no cell had been imputed."""
    freedom_if_complete = len(cells.columns) - rank
    freedom = np.average(np.maximum(freedom_by_row, 0), weights=cells.counts)
    return float(freedom_if_complete / freedom) if freedom else 1.0


def _linked_groups(known: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the rows and the columns of each group that can be modelled on its own.

    Two columns are linked if some row is known in both. A group is a connected set of columns, and
    tells nothing about the gaps of another group.
    """
    ungrouped = np.asarray(known.any(axis=0))
    while ungrouped.any():
        # A breadth-first search from the first column that is left.
        group = np.zeros_like(ungrouped)
        frontier = np.zeros_like(ungrouped)
        frontier[ungrouped.argmax()] = True
        while frontier.any():
            group |= frontier
            rows = known[:, frontier].any(axis=1)
            frontier = known[rows].any(axis=0) & ~group
        yield np.flatnonzero(known[:, group].any(axis=1)), np.flatnonzero(group)
        ungrouped &= ~group


def _fitted(
    stored: KnownCells, means: Array, deviations: Array, request: _Request, settings: Settings
) -> tuple[KnownCells, Model]:
    """Return the cells, centred and scaled, and their model. The arrays are for all columns."""
    deviations = deviations[stored.columns]
    divisors = divisors_of(stored.columns, deviations, settings.standardize, settings.scale)
    relative = relative_deviations(deviations, divisors)
    as_requested = replace(stored, centre=means[stored.columns], unit=deviations / relative)
    k = min(request.k, max(stored.max_rank - 1, 0))  # A model of full rank would have no noise.
    cells = as_requested
    if is_dominated(relative):
        standardised = replace(as_requested, unit=deviations)
        if standardised_error(standardised, k) <= standardised_error(as_requested, k):
            cells = standardised
    return cells, _converged_model(cells, k, may_reduce=request.is_k_chosen)


def _converged_model(cells: KnownCells, k: int, may_reduce: bool) -> Model:
    """Fit k components. With `may_reduce`, k is halved until the iteration converges."""
    model, converged = iterate(cells, initial_model(cells, k), TOLERANCE, MAX_ITERATIONS)
    if converged:
        return model
    if may_reduce and k > 0:
        return _converged_model(cells, k // 2, may_reduce)
    raise ConvergenceError(
        f"Imputation with {k} components did not converge in {MAX_ITERATIONS} iterations. "
        "Use fewer components, or leave out the emptiest columns."
    )
