"""The number of components of a table, chosen by how well they predict cells that are held out."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from linalg_pca.core.checks import weights_or_ones
from linalg_pca.core.errors import ConvergenceError
from linalg_pca.fit.cross_validation import CrossValidation
from linalg_pca.fitting.gaps.cells import KnownCells
from linalg_pca.fitting.gaps.complete import curves_of_complete
from linalg_pca.fitting.gaps.held_out import Curve, folds_of
from linalg_pca.fitting.gaps.model import MIN_NOISE, column_means
from linalg_pca.fitting.gaps.progress import showing_progress
from linalg_pca.fitting.gaps.sample import Units, sample_in_units
from linalg_pca.fitting.gaps.search import search
from linalg_pca.fitting.gaps.units import Scale, is_dominated
from linalg_pca.tables.table import Table

# The curve is made longer until it has stopped falling for this many counts.
PATIENCE = 5
# A round's time grows as the cube of the count, so there is a limit.
MAX_COMPONENTS = 64
# Each model has this many more components than the last, or this share more if that is greater.
USUAL_STEP = 10
GROWTH = 0.5
# But one with as many as a column has cells fits them exactly, and its leading components are poor.
# So a step goes at most this share of the way there.
CAUTION = 1 / 3
# Folds are tried until this many cells have been hidden.
ENOUGH_HIDDEN = 20_000
# Further components must cut the error by this many standard errors of that cut.
STANDARD_ERRORS = 1
# A row's gain or loss counts up to this many times an average row's error. Or one wild row, such as
# standardising makes of a rare value, would swell the standard error and hide every factor.
LARGEST_ROW_GAIN = 10
# The columns share one noise variance. If theirs differ, a component can gain by standing for one
# column's own noise, which then disturbs the scores less. That gain is about the column's leverage,
# k/(d − k), times its error. A factor must gain this many times as much.
UNEVEN_NOISE = 3


def cross_validate(
    table: Table,
    *,
    standardize: bool,
    center: bool = True,
    scale: Scale = None,
    weights: Any = None,
    ddof: float = 1,
    to_impute: bool = False,
    enough_hidden: int = ENOUGH_HIDDEN,
    in_fitted_units: bool = True,
) -> CrossValidation:
    """Return the error of each number of components on held-out cells, and the best number.

    The options are those of the fit. Gaps are passed over, and so are columns that it makes zero.
    With `to_impute`, a table that has gaps is standardised if one column dominates it.
    Errors that are not `in_fitted_units` are in proportion to those, and cannot overflow.

    Raises
    ------
    ConvergenceError
        If there are gaps, and the error still falls after `MAX_COMPONENTS`. Its ``partial`` is
        the curve so far.
    """
    weights = weights_or_ones(weights, table.n_rows)
    units = Units(center, standardize, scale, ddof)
    with showing_progress("Cross-validating"):
        sample = sample_in_units(table, weights, units)
        if sample is None:
            return CrossValidation(np.arange(1), np.zeros(1), 0)
        has_gaps = sample.cells.known_share < 1
        if to_impute and has_gaps and center and is_dominated(sample.cells.column_deviations):
            standardised = units._replace(standardize=True, scale=None)
            sample = sample_in_units(table, weights, standardised) or sample
        cells = sample.cells
        # With means in any gaps, this quick way misses weak factors beside strong ones. So a model
        # of the gaps has the last word, unless it would need too many components.
        curve, k = _chosen(curves_of_complete(cells, enough_hidden), cells)
        needs_model = has_gaps and k <= MAX_COMPONENTS
        if needs_model:
            curve, k = _chosen(_curves_with_gaps(cells, enough_hidden), cells)

    errors = curve.row_errors.sum(axis=1) / curve.n_hidden
    errors[0] += sample.cut_squares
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
    """Return the first curve that has stopped falling, and the least count that none beats."""
    d = len(cells.columns)
    for curve in curves:
        last = len(curve.row_errors) - 1
        if last >= PATIENCE and not _is_beaten(last - PATIENCE, curve, d):
            break
    return curve, next((k for k in range(last) if not _is_beaten(k, curve, d)), last)


def _curves_with_gaps(cells: KnownCells, enough_hidden: int) -> Iterator[Curve]:
    """Yield ever longer curves, from models of the cells that are known and not hidden.

    Principal components are nested, so one model serves all the counts up to its own. Each count
    keeps the errors of the model that has served it best.
    """
    folds = folds_of(cells, enough_hidden)
    n_hidden = sum(fold.hidden.column_counts.sum() for fold in folds)
    n = len(cells.rows)
    models = [column_means(fold.training) for fold in folds]
    best = np.empty((0, n))
    for reach in _reaches(folds[0].training):
        errors = np.zeros((reach + 1, n))
        for i, fold in enumerate(folds):
            models[i] = search(fold.training, reach, start=models[i])
            supported = models[i].n_components
            for k in range(supported):
                errors[k] += fold.row_errors(models[i].leading(k))
            errors[supported:] += fold.row_errors(models[i])
        was_better = np.flatnonzero(best.sum(axis=1) < errors[: len(best)].sum(axis=1))
        errors[was_better] = best[was_better]
        best = errors
        yield Curve(best, cells.counts, n_hidden)


def _reaches(cells: KnownCells) -> Iterator[int]:
    """Yield the sizes of the models to fit in turn, while something is left for the noise."""
    last = min(max(cells.highest_rank - 1, 0), MAX_COMPONENTS + PATIENCE)
    cells_per_column = cells.known_share * len(cells.rows)
    reach = 0
    while True:
        step = min(max(USUAL_STEP, GROWTH * reach), CAUTION * (cells_per_column - reach))
        reach = min(reach + max(math.ceil(step), 1), last)
        yield reach
        if reach == last:
            return


def _is_beaten(k: int, curve: Curve, d: int) -> bool:
    """Return whether a larger count gains more than chance, uneven noise or rounding explain.

    All counts predict the same cells. So their differences, row by row, are far surer than their
    errors are, and show a factor that is a thousandth of the noise.
    """
    row_errors = curve.row_errors
    shares = curve.counts / curve.counts.sum()
    limits = LARGEST_ROW_GAIN * shares * row_errors[k].sum()
    row_gains = np.clip(row_errors[k] - row_errors[k + 1 :], -limits, limits)
    gains = row_gains.sum(axis=1)
    departures = row_gains - np.outer(gains, shares)
    by_chance = STANDARD_ERRORS * np.sqrt((departures**2).sum(axis=1))

    added_components = np.arange(1, len(gains) + 1)
    column_errors = row_errors[k + 1 :].sum(axis=1) / d
    by_uneven_noise = UNEVEN_NOISE * k / (d - k) * added_components * column_errors
    by_rounding = MIN_NOISE * row_errors[0].sum()
    return bool((gains > np.maximum(by_chance, by_uneven_noise) + by_rounding).any())
