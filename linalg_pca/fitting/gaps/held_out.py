"""Cross-validation: how well a model predicts known cells that are hidden for the purpose."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fitting.gaps.cells import KnownCells, slab_height
from linalg_pca.fitting.gaps.model import Model
from linalg_pca.fitting.gaps.progress import count_pass
from linalg_pca.fitting.gaps.residuals import residual_slabs
from linalg_pca.fitting.gaps.search import search
from linalg_pca.fitting.gaps.units import Ranges
from linalg_pca.products.dense import squared_lengths

# Each fold hides one known cell in this many, so the fit to the rest is nearly the real one.
FOLDS = 10

# To compare ways of imputing, folds are tried until this many cells have been hidden.
ENOUGH_HIDDEN = 500
# A sample of the rows will do, if it has this many, and this many known cells in a typical column.
SAMPLE_ROWS = 2000
SAMPLE_COLUMN_CELLS = 500


class Curve(NamedTuple):
    """Entry [k, i] of `row_errors` is the sum of squared errors in row i, with k components.

    A row's errors and its hidden cells are counted as often as `counts` says that the row is.
    """

    row_errors: Array
    counts: Array
    n_hidden: float


class Fold(NamedTuple):
    """Cells to fit, and others of the same rows and columns to predict."""

    training: KnownCells
    hidden: KnownCells

    def misses(self, model: Model) -> Iterator[tuple[slice, Array]]:
        """Yield runs of rows, with the error in each hidden cell and zeros elsewhere."""
        count_pass(model.n_components)
        return residual_slabs(self.hidden, model, model.expected_scores(self.training))

    def row_errors(self, model: Model) -> Array:
        """Return each row's sum of squared errors, as often as the row counts."""
        squares = [squared_lengths(misses) for _, misses in self.misses(model)]
        return self.hidden.counts * np.concatenate(squares)


def folds_of(cells: KnownCells, enough_hidden: int) -> list[Fold]:
    """Return folds that hide different cells. Each takes a like share of every column."""
    known = cells.known_mask()
    fold_of_cell = _deal(known)
    needed = math.ceil(FOLDS * enough_hidden / known.sum())
    folds = []
    for number in range(min(needed, FOLDS)):
        is_hidden = fold_of_cell == number
        folds.append(Fold(replace(cells, is_shown=~is_hidden), replace(cells, is_shown=is_hidden)))
    return folds


def _deal(known: Array) -> Array:
    """Return a fold for each cell. Those that the gaps get are of no account.

    Each column's known cells are shuffled, and dealt out in turn, so no fold hides them all. Each
    column starts at a different fold, so that columns with few cells do not all lose from the same.
    """
    n, d = known.shape
    random = np.random.default_rng(0)
    fold_of_cell = np.empty((n, d), np.int8)
    width = slab_height(n)  # Some columns at a time, which keeps the temporaries small.
    for left in range(0, d, width):
        columns = np.arange(left, min(left + width, d))
        row_numbers = np.tile(np.arange(n)[:, None], len(columns))
        shuffled_rows = random.permuted(row_numbers, axis=0)
        known_so_far = known[shuffled_rows, columns].cumsum(axis=0)
        fold_of_cell[shuffled_rows, columns] = (known_so_far + columns) % FOLDS
    return fold_of_cell


def standardised_error(cells: KnownCells, k: int) -> float:
    """Return the error of k components with each column in its own deviations.

    The same cells are hidden in any units, so this compares one choice of units with another.
    """
    sample = _sample(cells)
    error = 0.0
    for fold in folds_of(sample, ENOUGH_HIDDEN):
        for rows, misses in fold.misses(search(fold.training, k)):
            squares = squared_lengths(misses / sample.column_deviations)
            error += (sample.counts[rows] * squares).sum()
    return error


def _sample(cells: KnownCells) -> KnownCells:
    """Return enough of the rows, and the columns that vary in them."""
    sample = cells.some_rows(max(SAMPLE_ROWS, math.ceil(SAMPLE_COLUMN_CELLS / cells.known_share)))
    if sample is cells:
        return cells
    ranges = Ranges.of(sample)
    varies = ranges.lowest < ranges.highest
    return sample.only_columns(varies) if varies.any() else cells
