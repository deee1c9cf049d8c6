"""The number of components of a table, chosen by how well they predict cells that are held out."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from linalg_pca.core.checks import weights_or_ones
from linalg_pca.core.errors import ConvergenceError
from linalg_pca.fit.cross_validation import CrossValidation
from linalg_pca.fitting.gaps.cells import KnownCells, is_dominated
from linalg_pca.fitting.gaps.held_out import Curve, curves_by_rows, folds_of
from linalg_pca.fitting.gaps.initial_model import initial_model
from linalg_pca.fitting.gaps.model import MIN_NOISE, model_of_means
from linalg_pca.fitting.gaps.progress import showing_progress
from linalg_pca.fitting.gaps.sample import sample_in_units
from linalg_pca.fitting.job import Settings
from linalg_pca.tables.table import Table

# The curve is made longer until it has stopped falling for this many counts.
PATIENCE = 5
# An iteration's time grows as the cube of the count, so there is a limit.
MAX_COMPONENTS = 64
# Each model has this many more components than the last, or this share more if that is greater.
USUAL_STEP = 10
GROWTH = 0.5
# A model with as many components as a column has known cells fits those cells exactly, and its
# leading components are poor. So a step covers at most this share of the distance to that size.
MAX_STEP_SHARE = 1 / 3
# Folds are tried until this many cells have been hidden.
ENOUGH_HIDDEN = 20_000
# Further components must cut the error by this many standard errors of that cut.
STANDARD_ERRORS = 1
# A row's gain (its fall in squared error) is clipped to this many times an average row's error.
# Otherwise one outlier, such as a rare value once standardised, would inflate the standard error
# and hide every real component.
MAX_ROW_GAIN = 10
# The model gives all columns one noise variance. If their true ones differ, a component can lower
# the error merely by absorbing one column's noise. That gain is about k/(d − k), the column's
# leverage, times the column's error. A real component must gain this many times as much.
UNEVEN_NOISE = 3


def cross_validate(
    table: Table,
    settings: Settings,
    weights: Any,
    *,
    to_impute: bool,
    enough_hidden: int = ENOUGH_HIDDEN,
    in_fitted_units: bool = True,
) -> CrossValidation:
    """Return the error of each number of components on held-out cells, and the best number.

    The settings are those of the fit. Gaps are skipped, and so are columns that the fit zeroes.
    With `to_impute`, a table that has gaps is standardised if one column dominates it.
    Without `in_fitted_units`, all the errors are scaled by one factor, so that none can overflow.

    Raises
    ------
    ConvergenceError
        If there are gaps, and the error still falls after `MAX_COMPONENTS`. Its ``partial`` is
        the curve so far.
    """
    weights = weights_or_ones(weights, table.n_rows)
    settings = settings.for_columns(table.n_columns, table.names)
    with showing_progress("Cross-validating"):
        sample = sample_in_units(table, weights, settings)
        if sample is None:
            return CrossValidation(np.arange(1), np.zeros(1), 0)
        has_gaps = sample.cells.known_share < 1
        may_standardise = to_impute and has_gaps and settings.center
        if may_standardise and is_dominated(sample.cells.column_deviations):
            standardised = settings._replace(standardize=True, scale=None)
            sample = sample_in_units(table, weights, standardised) or sample
        cells = sample.cells
        # The quick curve puts column means in any gaps, and so can miss weak components beside
        # strong ones. A model of the gaps then decides, unless it would need too many components.
        curve, k = _chosen(curves_by_rows(cells, enough_hidden), cells)
        needs_model = has_gaps and k <= MAX_COMPONENTS
        if needs_model:
            curve, k = _chosen(_curves_with_gaps(cells, enough_hidden), cells)

    errors = curve.row_errors.sum(axis=1) / curve.n_hidden
    errors[0] += sample.removed_squares
    if in_fitted_units:
        with np.errstate(over="ignore", under="ignore"):  # As the variances of such a table do.
            errors = errors * sample.unit * sample.unit
    found = CrossValidation(np.arange(len(errors)), errors, k)
    if needs_model and k > MAX_COMPONENTS:
        raise ConvergenceError(
            f"Held-out cells are still predicted better after {MAX_COMPONENTS} components, the "
            "most that 'cv' can choose. Give n_components a count, a fraction or 'mle'.",
            found,
        )
    return found


def _chosen(curves: Iterator[Curve], cells: KnownCells) -> tuple[Curve, int]:
    """Return the first curve that has stopped falling, and the least count that does as well."""
    d = len(cells.columns)
    for curve in curves:
        last = len(curve.row_errors) - 1
        if last >= PATIENCE and not _can_be_improved(last - PATIENCE, curve, d):
            break
    return curve, next((k for k in range(last) if not _can_be_improved(k, curve, d)), last)


def _curves_with_gaps(cells: KnownCells, enough_hidden: int) -> Iterator[Curve]:
    """Yield ever longer curves, from models of the cells that are known and not hidden.

    Principal components are nested, so one model serves all the counts up to its own. Each count
    keeps the errors of the model that has served it best.
    """
    folds = folds_of(cells, enough_hidden)
    n_hidden = sum(fold.hidden.column_counts.sum() for fold in folds)
    n = len(cells.rows)
    models = [model_of_means(fold.training) for fold in folds]
    best = np.empty((0, n))
    for size in _model_sizes(folds[0].training):
        errors = np.zeros((size + 1, n))
        for i, fold in enumerate(folds):
            models[i] = initial_model(fold.training, size, start=models[i])
            n_kept = models[i].n_components
            for k in range(n_kept):
                errors[k] += fold.row_errors(models[i].leading(k))
            errors[n_kept:] += fold.row_errors(models[i])
        was_better = np.flatnonzero(best.sum(axis=1) < errors[: len(best)].sum(axis=1))
        errors[was_better] = best[was_better]
        best = errors
        yield Curve(best, cells.counts, n_hidden)


def _model_sizes(cells: KnownCells) -> Iterator[int]:
    """Yield each model's number of components, up to one less than the rank."""
    last = min(max(cells.max_rank - 1, 0), MAX_COMPONENTS + PATIENCE)
    cells_per_column = cells.known_share * len(cells.rows)
    size = 0
    while True:
        step = min(max(USUAL_STEP, GROWTH * size), MAX_STEP_SHARE * (cells_per_column - size))
        size = min(size + max(math.ceil(step), 1), last)
        yield size
        if size == last:
            return


def _can_be_improved(k: int, curve: Curve, d: int) -> bool:
    """Return whether a larger count gains more than chance, uneven noise or rounding can.

    All counts predict the same cells, so the test is a paired one, on each row's difference in
    error. It can detect a component whose variance is a thousandth of the noise.
    """
    row_errors = curve.row_errors
    shares = curve.counts / curve.counts.sum()
    limits = MAX_ROW_GAIN * shares * row_errors[k].sum()
    row_gains = np.clip(row_errors[k] - row_errors[k + 1 :], -limits, limits)
    gains = row_gains.sum(axis=1)
    departures = row_gains - np.outer(gains, shares)
    by_chance = STANDARD_ERRORS * np.sqrt((departures**2).sum(axis=1))

    added_components = np.arange(1, len(gains) + 1)
    column_errors = row_errors[k + 1 :].sum(axis=1) / d
    by_uneven_noise = UNEVEN_NOISE * k / (d - k) * added_components * column_errors
    by_rounding = MIN_NOISE * row_errors[0].sum()
    return bool((gains > np.maximum(by_chance, by_uneven_noise) + by_rounding).any())
