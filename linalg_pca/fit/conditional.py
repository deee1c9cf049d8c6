"""What a fit expects in the gaps of a row, given the row's known cells.

It is the conditional mean under probabilistic PCA, whose precision is (I − WHWᵀ)/σ², where H is
diagonal and holds 1 − σ²/λ. Let B be the rows of W√H for the gaps, and y the scores of the row with
zeros in its gaps. Then the gaps hold

    (I − BBᵀ)⁻¹·B√H·y  =  B·(I − BᵀB)⁻¹·√H·y.

The first form solves for the gaps and the second for the components, so the smaller is used.
Neither looks at the known cells again. But both cancel if a component lies almost wholly in the
gaps, and such a row is done again from its known cells.

Given the known cells, the gaps have the covariance σ²(I − BBᵀ)⁻¹. A likelihood needs its
determinant, which is in the pivots of whichever system was solved.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.factors.small_systems import solve_each
from linalg_pca.fit.components import Components

# Without noise, a row with fewer known cells than components has no one answer. Noise of this
# share of the last variance chooses the likeliest, and shrinks other rows by about as little.
_MIN_NOISE = 1e-10
# Beside far larger variances that noise is lost in rounding. So the diagonal of a system is raised
# by this share too, which is a few hundred roundings.
_DIAGONAL_MARGIN = 1e-13
# σ²/λ is kept above this, so that its reciprocal can be summed.
_MIN_NOISE_SHARE = 1e-280
# I − BBᵀ has cancelled to under twelve digits if it has a pivot below this.
_MIN_PIVOT = 1e-4
# Regressing on the known cells suits columns in any units, but costs their number cubed. It is
# used for up to this many, or as many as there are components.
_MAX_REGRESSORS = 200
# Rows are solved in batches that hold about this many numbers.
_BATCH_NUMBERS = 2**20


class Estimates(NamedTuple):
    """The scaled value of each gap, and log det(I − BBᵀ) for each row: zero if it has no gaps."""

    values: Array
    log_determinants: Array


class GapModel(NamedTuple):
    """The axes W, and σ²/λ for each: the share of a component's variance that is noise."""

    axes: Array
    noise_shares: Array

    @classmethod
    def of(cls, fit: Components) -> "GapModel":
        n_varying = int(np.count_nonzero(fit.column_deviations))
        rank = int(np.count_nonzero(fit._is_signal))
        if not fit._has_residual and max(fit.n_rows - 1, 2) <= rank < n_varying:
            # Only the lack of rows leaves no residual. The lesser components stand for the noise.
            return cls.of(fit.leading(rank // 2))

        last = fit._score_divisors.min()
        if rank >= n_varying:  # With every axis, the covariance is the same for any σ² below λ.
            noise_deviation = last / 2
        else:
            lost_in_gaps = fit._imputation.noise_factor if fit._imputation else 1.0
            noise_deviation = fit.residual_deviation * np.sqrt(lost_in_gaps / (n_varying - rank))
            noise_deviation = np.clip(noise_deviation, np.sqrt(_MIN_NOISE) * last, last)
        return cls.with_noise(fit, noise_deviation)

    @classmethod
    def with_noise(cls, fit: Components, noise_deviation: float) -> "GapModel":
        deviations = fit.standard_deviations[fit._is_signal].astype(np.float64)
        axes = fit.axes[:, fit._is_signal].astype(np.float64)
        return cls(axes, np.clip((noise_deviation / deviations) ** 2, _MIN_NOISE_SHARE, 1))

    def expected(
        self, scores: Array, rows: Array, columns: Array, cells_of: Callable[[Array], Array]
    ) -> Estimates:
        """Estimate the gaps of the rows that have these scores.

        The gaps' `rows` ascend, and index `scores`. `cells_of` gives some rows' scaled cells.
        """
        d, k = self.axes.shape
        values = np.zeros(len(rows))
        log_determinants = np.zeros(len(scores))
        root = np.sqrt(1 - self.noise_shares)
        loadings = self.axes * root
        for gaps in _alike_in_gaps(rows, k):
            own_rows = rows[gaps[:, 0]]
            with np.errstate(all="ignore"):  # Rows where that matters are done again.
                found, pivots = _from_gaps(loadings[columns[gaps]], root * scores[own_rows])
                log_determinants[own_rows] = np.log(pivots).sum(axis=1)
            have_cancelled = ~(pivots >= _MIN_PIVOT).all(axis=1)
            width = max(k, min(d, _MAX_REGRESSORS))
            for part in _batches(np.flatnonzero(have_cancelled), d * width):
                again = self._from_known(cells_of(own_rows[part]), columns[gaps[part]])
                found[part] = again.values
                log_determinants[own_rows[part]] = again.log_determinants
            values[gaps] = found
        return Estimates(values, log_determinants)

    def _from_known(self, cells: Array, gap_columns: Array) -> Estimates:
        """Write the covariance as σ²(LLᵀ + I), and let A hold the rows of L for the known cells z.

        The gaps are then their own rows of L, times Aᵀ(AAᵀ + I)⁻¹z = (AᵀA + I)⁻¹Aᵀz. Both
        matrices have the same determinant, and det(I − BBᵀ) is that times the product of the σ²/λ.
        """
        is_known = np.full(cells.shape, True)
        np.put_along_axis(is_known, gap_columns, False, axis=1)
        known_columns = np.nonzero(is_known)[1].reshape(len(cells), -1)
        z = np.take_along_axis(cells, known_columns, axis=1)
        factor = self.axes * np.sqrt(1 / self.noise_shares - 1)
        a = factor[known_columns]

        _, n_known, k = a.shape
        if n_known <= max(k, _MAX_REGRESSORS):
            grams = a @ a.mT
            latent = _times(a.mT, _ridge_solutions(grams, z))
        else:
            grams = a.mT @ a
            latent = _ridge_solutions(grams, _times(a.mT, z))
        pivots = grams.diagonal(axis1=1, axis2=2)
        log_determinants = np.log(pivots).sum(axis=1) + np.log(self.noise_shares).sum()
        return Estimates(_times(factor[gap_columns], latent), log_determinants)


def _from_gaps(b: Array, shrunk_scores: Array) -> tuple[Array, Array]:
    """Return the gaps' values for a stack of matrices B, and the pivots of each one's system."""
    _, n_gaps, k = b.shape
    if n_gaps < k:
        matrices = np.eye(n_gaps) - b @ b.mT
        values = _times(b, shrunk_scores)
        solve_each(matrices, values)
    else:
        matrices = np.eye(k) - b.mT @ b
        solve_each(matrices, shrunk_scores)
        values = _times(b, shrunk_scores)
    return values, matrices.diagonal(axis1=1, axis2=2)


def _ridge_solutions(grams: Array, targets: Array) -> Array:
    """Return (G + I)⁻¹·t for each. Both are overwritten, and G is left with the pivots."""
    diagonals = np.einsum("mii->mi", grams)
    diagonals += _DIAGONAL_MARGIN * diagonals + 1
    solve_each(grams, targets)
    return targets


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("mij,mj->mi", matrices, vectors, order="C")


def _alike_in_gaps(rows: Array, k: int) -> Iterator[Array]:
    """Yield batches of rows with equally many gaps. Each row is the numbers of its gaps."""
    _, firsts, counts = np.unique(rows, return_index=True, return_counts=True)
    for count in np.unique(counts):
        for batch in _batches(firsts[counts == count], count * k):
            yield batch[:, None] + np.arange(count)


def _batches(items: Array, numbers_each: int) -> Iterator[Array]:
    size = 1 + _BATCH_NUMBERS // numbers_each
    return (items[first : first + size] for first in range(0, len(items), size))
