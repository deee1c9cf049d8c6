"""Cross-validation: how well a model predicts known cells that are hidden for the purpose."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.gaps.model import KnownCells, Model, column_means
from linalg_pca.fit.gaps.search import refit, search

# Each fold hides one known cell in this many, so the fit to the rest is nearly the real one.
FOLDS = 10
# Folds are tried until this many cells have been hidden, which is enough to rank the counts.
ENOUGH_HIDDEN = 500
# A sample of the rows will do, if it has this many, and this many known cells in a typical column.
SAMPLE_ROWS = 2000
SAMPLE_COLUMN_CELLS = 500
# Further components slow the final fit. So they must cut the error by this share of itself, and by
# this share of the error of the column means.
LEAST_GAIN = 0.02
NEGLIGIBLE_ERROR = 1e-6
# The search ends when this many larger counts have failed to do so.
PATIENCE = 3
# Large counts are tried sparsely: the step from k is k over this, and at least 1.
COUNTS_PER_STEP = 5


class Fold(NamedTuple):
    """Cells to fit, and the true values of some others, with NaN everywhere else."""

    training: KnownCells
    hidden: Array

    def squared_errors(self, model: Model) -> Array:
        """Return each column's sum over its hidden cells."""
        misses = np.nan_to_num(model.predict(self.training.values) - self.hidden)
        return np.einsum("i,ij,ij->j", self.training.counts, misses, misses)


def best_count(cells: KnownCells) -> int:
    """Return the fewest components that predict hidden cells about as well as any number does."""
    errors: dict[int, float] = {}
    best = 0
    for k, error in error_curve(cells):
        errors[k] = error
        good_enough = (1 + LEAST_GAIN) * min(errors.values()) + NEGLIGIBLE_ERROR * errors[0]
        best = min(count for count in errors if errors[count] <= good_enough)
        failures = [count for count in errors if count > best]
        if len(failures) >= PATIENCE:
            break
    return best


def error_curve(cells: KnownCells) -> Iterator[tuple[int, float]]:
    """Yield rising counts from 0, each with its summed squared error on the hidden cells."""
    sample = _sample(cells)
    folds = _folds(sample)
    models = [column_means(fold.training) for fold in folds]
    for k in _candidates(sample.highest_rank):
        error = 0.0
        for i, fold in enumerate(folds):
            models[i] = refit(fold.training, models[i], k)
            error += fold.squared_errors(models[i]).sum()
        yield k, error


def standardised_error(cells: KnownCells, k: int) -> float:
    """Return the error of k components with each column in its own deviations.

    The same cells are hidden in any units, so this compares one choice of units with another.
    """
    sample = _sample(cells)
    errors = sum(fold.squared_errors(search(fold.training, k)) for fold in _folds(sample))
    return float((errors / sample.column_deviations**2).sum())


def _sample(cells: KnownCells) -> KnownCells:
    """Return enough of the rows, and the columns that vary in them."""
    size = max(SAMPLE_ROWS, math.ceil(SAMPLE_COLUMN_CELLS / cells.known.mean()))
    if size >= len(cells.values):
        return cells
    rows = np.random.default_rng(0).choice(len(cells.values), size, replace=False)
    values = cells.values[rows]
    varies = np.fmin.reduce(values) < np.fmax.reduce(values)  # These two pass over NaN.
    return KnownCells(values[:, varies], cells.counts[rows]) if varies.any() else cells


def _folds(cells: KnownCells) -> list[Fold]:
    """Return folds that hide different cells. Each takes a like share of every column."""
    fold_of_cell = _deal(cells.known)
    needed = math.ceil(FOLDS * ENOUGH_HIDDEN / cells.known.sum())
    folds = []
    for number in range(min(needed, FOLDS)):
        is_hidden = fold_of_cell == number
        training = KnownCells(np.where(is_hidden, np.nan, cells.values), cells.counts)
        folds.append(Fold(training, np.where(is_hidden, cells.values, np.nan)))
    return folds


def _deal(known: Array) -> Array:
    """Return a fold for each cell. Those that the gaps get are of no account.

    Each column's known cells are shuffled, and dealt out in turn, so no fold hides them all. Each
    column starts at a different fold, so that columns with few cells do not all lose from the same.
    """
    n, d = known.shape
    row_numbers = np.tile(np.arange(n)[:, None], d)
    shuffled_rows = np.random.default_rng(0).permuted(row_numbers, axis=0)
    known_so_far = np.take_along_axis(known, shuffled_rows, axis=0).cumsum(axis=0)
    turns = known_so_far + np.arange(d)
    fold_of_cell = np.empty((n, d), np.int8)
    np.put_along_axis(fold_of_cell, shuffled_rows, turns % FOLDS, axis=0)
    return fold_of_cell


def _candidates(highest_rank: int) -> Iterator[int]:
    """Yield 0, 1, 2, ... while something is left for noise, and from 10 on in steps of a fifth."""
    k = 0
    while k == 0 or k < highest_rank:
        yield k
        k += max(1, k // COUNTS_PER_STEP)
