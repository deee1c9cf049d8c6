"""Cross-validation of a table without gaps, which needs no iteration.

Some rows are held out, and each of their cells is predicted from the rest of its row. For a
Gaussian row x with the precision matrix P, the prediction of cell j misses by (Px)ⱼ/Pⱼⱼ. With k
eigenpairs (λ, w) of the other rows' covariance, and the noise variance σ², probabilistic PCA has

    σ²P = I − Σ (1 − σ²/λ)·wwᵀ.

So one `eigh` for each fold serves every k, and each further k adds one term to the sums.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from linalg_pca.accuracy.spectrum import spectrum_of
from linalg_pca.core.results import Array
from linalg_pca.fitting.gaps.cells import KnownCells
from linalg_pca.fitting.gaps.held_out import FOLDS, Curve
from linalg_pca.fitting.gaps.model import MIN_NOISE
from linalg_pca.fitting.gaps.progress import count_pass
from linalg_pca.products.dense import product, squared_lengths

#: The errors of one row's cells go together, so folds are tried until this many rows are held out.
MIN_HELD_OUT_ROWS = 500
#: The first curve has this many counts, and each later one has this share more.
FIRST_LENGTH = 16
GROWTH = 0.5


def curves_of_complete(cells: KnownCells, enough_hidden: int) -> Iterator[Curve]:
    """Yield ever longer curves, while something is left for the noise. A gap is read as zero."""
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
    while more := list(islice(errors_by_count, max(FIRST_LENGTH, int(GROWTH * len(curve))))):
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
        misses = (residuals + noise * whitened) / (residual_diagonal + noise * whitened_diagonal)
        yield squared_lengths(misses * is_scored)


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
    del z  # All the folds wait here at once, so none may keep its copy of the table.
    variances = np.maximum(found.variances[:rank], 0)
    dropped_variances = variances[::-1].cumsum()[::-1][1:]
    for first in range(0, rank - 1, FIRST_LENGTH):
        some = slice(first, min(first + FIRST_LENGTH, rank - 1))
        axes = found.axes[some]
        if not is_tall:  # These are eigenvectors of ZZᵀ.
            axes = product(axes, training_rows())
            axes /= np.sqrt(np.maximum(variances[some, None], MIN_NOISE))
        yield from zip(variances[some], axes, dropped_variances[some], strict=True)
