"""The number of components of a table, chosen by how well they predict cells that are held out."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from linalg_pca.core.checks import weights_or_ones
from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import Array
from linalg_pca.fit.cross_validation import CrossValidation
from linalg_pca.fit.gaps.cells import KnownCells
from linalg_pca.fit.gaps.held_out import Fold, folds_of
from linalg_pca.fit.gaps.model import LEAST_NOISE, column_means
from linalg_pca.fit.gaps.progress import showing_progress
from linalg_pca.fit.gaps.sample import Units, sample_in_units
from linalg_pca.fit.gaps.search import search
from linalg_pca.fit.gaps.units import Scale
from linalg_pca.tables.table import Table

# The curve is made longer until it has stopped falling for this many counts.
PATIENCE = 5
# The sizes of the models that are fitted in turn. A round's time grows as the cube of the size.
MOST_COMPONENTS = 64
REACHES = (10, 20, 30, 45, MOST_COMPONENTS + PATIENCE)
# Folds are tried until this many cells have been hidden.
ENOUGH_HIDDEN = 20_000
# Further components must cut the error by this many standard errors of that cut.
STANDARD_ERRORS = 1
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
) -> CrossValidation:
    """Return the error of each number of components on held-out cells, and the best number.

    The options are those of the fit. Gaps are passed over, and so are columns that it makes zero.

    Raises
    ------
    ConvergenceError
        If the error still falls after `MOST_COMPONENTS`. Its ``partial`` is the curve so far.
    """
    weights = weights_or_ones(weights, table.n_rows)
    with showing_progress("Cross-validating"):
        sample = sample_in_units(table, weights, Units(center, standardize, scale, ddof))
        if sample is None:
            return CrossValidation(np.arange(1), np.zeros(1), 0)
        folds = folds_of(sample.cells, ENOUGH_HIDDEN)
        for row_errors in _error_curves(folds):
            near_the_end = max(len(row_errors) - 1 - PATIENCE, 0)
            if not _is_beaten(near_the_end, row_errors, sample.cells):
                break
    k = _fewest_sufficient(row_errors, sample.cells)

    hidden_count = sum(fold.hidden.column_counts.sum() for fold in folds)
    errors = row_errors.sum(axis=1) / hidden_count
    errors[0] += sample.cut_squares
    with np.errstate(over="ignore", under="ignore"):  # As the variances of such a table do.
        errors = errors * sample.unit * sample.unit
    found = CrossValidation(np.arange(len(errors)), errors, k)
    if k > MOST_COMPONENTS:
        raise ConvergenceError(
            f"Held-out cells are still predicted better after {MOST_COMPONENTS} components, the "
            "most that 'cv' can choose. Give n_components a count, a fraction or 'mle'.",
            found,
        )
    return found


def _error_curves(folds: list[Fold]) -> Iterator[Array]:
    """Yield ever longer curves. Entry [k, i] of one is row i's error with k components.

    Principal components are nested, so one model serves all the counts up to its own. The curves
    end where nothing more would be left for the noise.
    """
    last = max(folds[0].training.highest_rank - 1, 0)
    models = [column_means(fold.training) for fold in folds]
    for reach in sorted({min(reach, last) for reach in REACHES}):
        errors = np.zeros((reach + 1, len(folds[0].hidden.rows)))
        for i, fold in enumerate(folds):
            models[i] = search(fold.training, reach, start=models[i])
            supported = models[i].n_components
            for k in range(supported):
                errors[k] += fold.row_errors(models[i].leading(k))
            errors[supported:] += fold.row_errors(models[i])
        yield errors


def _fewest_sufficient(row_errors: Array, cells: KnownCells) -> int:
    """Return the least count that no larger one clearly beats."""
    last = len(row_errors) - 1
    return next((k for k in range(last) if not _is_beaten(k, row_errors, cells)), last)


def _is_beaten(k: int, row_errors: Array, cells: KnownCells) -> bool:
    """Return whether a larger count gains more than chance, uneven noise or rounding explain.

    All counts predict the same cells. So their differences, row by row, are far surer than their
    errors are, and show a factor that is a thousandth of the noise.
    """
    row_gains = row_errors[k] - row_errors[k + 1 :]
    gains = row_gains.sum(axis=1)
    departures = row_gains - np.outer(gains, cells.counts / cells.counts.sum())
    by_chance = STANDARD_ERRORS * np.sqrt((departures**2).sum(axis=1))

    d = len(cells.columns)
    added_components = np.arange(1, len(gains) + 1)
    column_errors = row_errors[k + 1 :].sum(axis=1) / d
    by_uneven_noise = UNEVEN_NOISE * k / (d - k) * added_components * column_errors
    by_rounding = LEAST_NOISE * row_errors[0].sum()
    return bool((gains > np.maximum(by_chance, by_uneven_noise) + by_rounding).any())
