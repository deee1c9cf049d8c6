"""Probabilistic PCA of a table with gaps: its known cells, and the model that is fitted to them.

The model is x_ij = μ_j + w_j·z_i + noise. The scores z_i are standard normal, the loadings w_j
share a normal prior that is learned, and the noise has one variance σ².

A constant first score lets the mean be fitted as one more loading. So column j has the coefficients
(μ_j, w_j), row i has s_i = (1, z_i), and index 0 of either is the constant.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.gaps.regression import Gaussians, invert_each, posteriors
from linalg_pca.products.dense import product

# A row with fewer known cells than components is solved with errors of ε/σ². This floor on σ², for
# columns of variance near 1, balances those errors against the shrinking that it causes.
LEAST_NOISE = 1e-8
# The temporaries of a slab of rows hold about this many numbers each.
SLAB_SIZE = 2**20
# But it has at least this many rows, since products are slow on fewer.
LEAST_SLAB_HEIGHT = 64


@dataclass(frozen=True)
class KnownCells:
    """A table with NaN in its gaps, and how many observations each row stands for.

    Its columns are roughly centred, with variances that average 1. Each has a known cell.
    """

    values: Array
    counts: Array

    @cached_property
    def known(self) -> Array:
        return ~np.isnan(self.values)

    @cached_property
    def column_counts(self) -> Array:
        return np.einsum("i,ij->j", self.counts, self.known)

    @cached_property
    def column_squares(self) -> Array:
        return np.einsum("i,ij->j", self.counts, np.nan_to_num(self.values) ** 2)

    @cached_property
    def column_deviations(self) -> Array:
        return np.sqrt(self.column_squares / self.column_counts)

    @property
    def highest_rank(self) -> int:
        """That many components would fit any table exactly, and leave nothing for the noise."""
        n, d = self.values.shape
        return min(n - 1, d)


@dataclass(frozen=True)
class Model:
    """The posterior of each column's coefficients (μ_j, w_j), and the noise variance σ²."""

    columns: Gaussians
    noise: float

    @property
    def n_components(self) -> int:
        return self.columns.means.shape[1] - 1

    @property
    def loadings(self) -> Array:
        """(d, k): the expected w_j of each column."""
        return self.columns.means[:, 1:]

    @cached_property
    def _moments(self) -> Array:
        return self.columns.second_moments()

    def scores(self, rows: Array) -> Gaussians:
        """Return the posterior of each row's (1, z_i), given its cells that are not NaN."""
        known = ~np.isnan(rows)
        # Each row regresses x − μ on the loadings, so these are sums over its known cells.
        moments = weighted_sums(known.astype(np.float64), self._moments)
        grams = moments[:, 1:, 1:]  # Σ E[wwᵀ]
        mean_terms = moments[:, 0, 1:]  # Σ E[μw]
        targets = product(np.where(known, rows, 0), self.loadings) - mean_terms
        z = posteriors(grams, targets, self.noise, prior_precision=np.eye(self.n_components))

        means = np.column_stack([np.ones(len(rows)), z.means])
        covariances = np.zeros_like(moments)
        covariances[:, 1:, 1:] = z.covariances
        return Gaussians(means, covariances)

    def predict(self, rows: Array) -> Array:
        """Return the expected value of every cell, given the known cells of its row."""
        predictions = np.empty(rows.shape)
        for slab in self.slabs(len(rows)):
            predictions[slab] = product(self.scores(rows[slab]).means, self.columns.means.T)
        return predictions

    def slabs(self, n_rows: int) -> Iterator[slice]:
        """Yield runs of rows whose cells and score covariances are few enough to hold."""
        width = max(len(self.columns.means), (self.n_components + 1) ** 2)
        height = max(SLAB_SIZE // width, LEAST_SLAB_HEIGHT)
        return (slice(top, top + height) for top in range(0, n_rows, height))

    def prior_precision(self) -> Array:
        """Return the prior that best fits the loadings. It leaves the column means free."""
        precision = np.zeros(self._moments.shape[1:])
        precision[1:, 1:] = self._moments[:, 1:, 1:].mean(axis=0)
        invert_each(precision[None, 1:, 1:])
        return precision


def column_means(cells: KnownCells) -> Model:
    """Return the model with no components."""
    means = np.einsum("i,ij->j", cells.counts, np.nan_to_num(cells.values)) / cells.column_counts
    squares = cells.column_squares - cells.column_counts * means**2
    noise = max(squares.sum() / cells.column_counts.sum(), LEAST_NOISE)
    variances = noise / cells.column_counts  # Of each mean, as an estimate.
    return Model(Gaussians(means[:, None], variances[:, None, None]), noise)


def change_of_basis(origin: Array, basis: Array) -> Array:
    """Return the map of (μ, w) that goes with z = origin + basisᵀz′, for new scores z′."""
    new_mean = [np.ones((1, 1)), origin[None]]  # μ′ = μ + origin·w
    new_loadings = [np.zeros((len(basis), 1)), basis]  # w′ = basis·w
    return np.block([new_mean, new_loadings])


def weighted_sums(weights: Array, matrices: Array) -> Array:
    """Return Σ_j weights[i, j]·matrices[j] for each i."""
    sums = product(weights, matrices.reshape(len(matrices), -1))
    return sums.reshape(len(weights), *matrices.shape[1:])
