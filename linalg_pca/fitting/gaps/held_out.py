"""How well models of 0, 1, 2, ... components predict cells that they were not fitted to.

A fold is one division of the data into a part to fit and a part to predict. There are two kinds:

- `folds_of` hides scattered cells, and an iteration must then fit the model. It suits any table.
- `curves_by_rows` holds out whole rows, and needs only one `eigh` for each fold.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from linalg_pca.accuracy.spectrum import spectrum_of
from linalg_pca.core.results import Array
from linalg_pca.fitting.gaps.cells import KnownCells, Ranges, slab_height
from linalg_pca.fitting.gaps.initial_model import initial_model, residual_slabs
from linalg_pca.fitting.gaps.model import MIN_NOISE, Model
from linalg_pca.fitting.gaps.progress import count_pass
from linalg_pca.products.dense import product, squared_lengths

# Each fold hides one known cell in this many, so the fit to the rest is nearly the real one.
FOLDS = 10

# To compare ways of imputing, folds are tried until this many cells have been hidden.
ENOUGH_HIDDEN = 500
# A sample of the rows will do, if it has this many, and this many known cells in a typical column.
SAMPLE_ROWS = 2000
SAMPLE_COLUMN_CELLS = 500

#: The errors within a row are correlated, so folds are tried until this many rows are held out.
MIN_HELD_OUT_ROWS = 500
#: The first curve has this many counts, and each later one has this share more.
FIRST_LENGTH = 16
LENGTH_GROWTH = 0.5


class Curve(NamedTuple):
    """An error curve: `row_errors[k, i]` is row i's sum of squared errors with k components.

    Row i's errors, and its part of the `n_hidden` cells, are weighted by `counts[i]`.
    """

    row_errors: Array
    counts: Array
    n_hidden: float


class Fold(NamedTuple):
    """Cells to fit, and others of the same rows and columns to predict."""

    training: KnownCells
    hidden: KnownCells

    def errors(self, model: Model) -> Iterator[tuple[slice, Array]]:
        """Yield each slab's rows, with the error in each hidden cell and zeros elsewhere."""
        count_pass(model.n_components)
        return residual_slabs(self.hidden, model, model.expected_scores(self.training))

    def row_errors(self, model: Model) -> Array:
        """Return each row's sum of squared errors, times the row's count."""
        squares = [squared_lengths(errors) for _, errors in self.errors(model)]
        return self.hidden.counts * np.concatenate(squares)


def folds_of(cells: KnownCells, enough_hidden: int) -> list[Fold]:
    """Return folds that hide different cells. Each takes an equal share of every column."""
    known = cells.known_mask()
    fold_of_cell = _fold_of_each_cell(known)
    needed = math.ceil(FOLDS * enough_hidden / known.sum())
    folds = []
    for number in range(min(needed, FOLDS)):
        is_hidden = fold_of_cell == number
        folds.append(Fold(replace(cells, is_shown=~is_hidden), replace(cells, is_shown=is_hidden)))
    return folds


def _fold_of_each_cell(known: Array) -> Array:
    """Return a fold for each cell. The folds of gaps are not used.

    Each column's known cells are shuffled and given to the folds in turn, so no fold hides them
    all. Column j starts at fold j, so that columns with few cells do not all lose to one fold.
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
        for rows, errors in fold.errors(initial_model(fold.training, k)):
            squares = squared_lengths(errors / sample.column_deviations)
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


def curves_by_rows(cells: KnownCells, enough_hidden: int) -> Iterator[Curve]:
    """Yield ever longer curves, up to one component less than the rank. A gap is read as zero.

    Each cell of a held-out row is predicted from the rest of that row. For a Gaussian row x with
    the precision matrix P, the error in cell j is (Px)ⱼ/Pⱼⱼ. With k eigenpairs (λ, w) of the other
    rows' covariance, and the noise variance σ², probabilistic PCA has

        σ²P = I − Σ (1 − σ²/λ)·wwᵀ.

    So one `eigh` serves every k, and each further k adds one term to the sums.
    """
    n, d = cells.shape
    values = np.empty((n, d))
    is_known = np.empty((n, d), bool)
    for slab in cells.slabs():
        values[slab.rows] = slab.values
        is_known[slab.rows] = slab.known

    enough_rows = max(MIN_HELD_OUT_ROWS, enough_hidden / d)
    n_folds = min(math.ceil(FOLDS * enough_rows / n), FOLDS, n)
    shuffled = np.random.default_rng(0).permutation(n)
    held_out = [shuffled[fold::FOLDS] for fold in range(n_folds)]
    folds = [_squared_errors(cells, values, is_known, rows) for rows in held_out]
    errors_by_count = map(np.concatenate, zip(*folds, strict=False))

    rows = np.concatenate(held_out)
    counts = cells.counts[rows]
    n_hidden = float(counts @ is_known[rows].sum(axis=1))
    curve: list[Array] = []
    while more := list(islice(errors_by_count, max(FIRST_LENGTH, int(LENGTH_GROWTH * len(curve))))):
        curve += more
        yield Curve(np.array(curve) * counts, counts, n_hidden)


def _squared_errors(
    cells: KnownCells, values: Array, is_known: Array, held_out: Array
) -> Iterator[Array]:
    """Yield the sum of squared errors in each held-out row, with 0, 1, 2, ... components."""
    d = values.shape[1]
    shares = cells.counts.copy()
    shares[held_out] = 0
    shares /= shares.sum() or 1
    mean = product(shares[None], values)[0] if cells.has_means else np.zeros(d)
    x = values[held_out] - mean
    is_scored = is_known[held_out]
    yield squared_lengths(x * is_scored)

    # The sums over the components so far: x − Σ wwᵀx and Σ wwᵀx/λ, and the same of the diagonal.
    residuals = x.copy()
    whitened = np.zeros_like(x)
    residual_diagonal = np.ones(d)
    whitened_diagonal = np.zeros(d)
    components = _components(values, mean, shares, cells.has_means)
    for k, (variance, axis, dropped_variance) in enumerate(components, 1):
        count_pass(k)
        noise = max(dropped_variance / (d - k), MIN_NOISE)
        if variance > noise:  # Otherwise it is only rounding, and predicts nothing.
            projections = product(x, axis[:, None]) * axis
            residuals -= projections
            whitened += projections / variance
            residual_diagonal -= axis**2
            whitened_diagonal += axis**2 / variance
        errors = (residuals + noise * whitened) / (residual_diagonal + noise * whitened_diagonal)
        yield squared_lengths(errors * is_scored)


def _components(
    values: Array, mean: Array, shares: Array, has_means: bool
) -> Iterator[tuple[float, Array, float]]:
    """Yield each variance of the training rows but the last, its axis, and the sum of the rest."""
    rows = np.flatnonzero(shares)
    rank = min(len(rows) - has_means, len(mean))
    if rank < 2:
        return
    is_tall = len(rows) >= len(mean)

    def training_rows() -> Array:
        return (values[rows] - mean) * np.sqrt(shares[rows, None])

    z = training_rows()
    found = spectrum_of(product(z.T, z) if is_tall else product(z, z.T))
    del z  # Every fold's generator is alive at once, so none may keep a copy of the table.
    variances = np.maximum(found.variances[:rank], 0)
    dropped_variances = variances[::-1].cumsum()[::-1][1:]
    for first in range(0, rank - 1, FIRST_LENGTH):
        some = slice(first, min(first + FIRST_LENGTH, rank - 1))
        axes = found.axes[some]
        if not is_tall:  # These are eigenvectors of ZZᵀ.
            axes = product(axes, training_rows())
            axes /= np.sqrt(np.maximum(variances[some, None], MIN_NOISE))
        yield from zip(variances[some], axes, dropped_variances[some], strict=True)
