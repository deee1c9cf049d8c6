"""Probabilistic PCA of a table with gaps: the model that is fitted to its known cells.

The model is x_ij = μ_j + w_j·z_i + noise. The scores z_i are standard normal, the loadings w_j
share a normal prior that is learned, and the noise has one variance σ².

A constant first score lets the mean be fitted as one more loading. So column j has the coefficients
(μ_j, w_j), row i has s_i = (1, z_i), and index 0 of either is the constant.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linalg_pca.accuracy.spectrum import spectrum_of
from linalg_pca.core.results import Array
from linalg_pca.fitting.gaps.cells import KnownCells, Slab
from linalg_pca.fitting.gaps.regression import Gaussians, invert_each, posteriors, unpacked
from linalg_pca.products.dense import product

# A row with fewer known cells than components is solved with errors of ε/σ². This floor on σ², for
# columns of variance near 1, balances those errors against the shrinking that it causes.
MIN_NOISE = 1e-8
# A prior of this precision holds the means at zero, in a model that is to have none.
PINNED_PRECISION = 1e100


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

    @property
    def numbers_per_row(self) -> int:
        """The size of what is known of one row's scores."""
        return (self.n_components + 1) ** 2

    @cached_property
    def _moments(self) -> Array:
        return self.columns.second_moments()

    def scores(self, slab: Slab) -> Gaussians:
        """Return the posterior of each row's z_i, given its known cells."""
        # Each row regresses x − μ on the loadings, so these are sums over its known cells.
        moments = product(slab.known, self._moments)
        first_row_end = self.n_components + 1
        mean_terms = moments[:, 1:first_row_end]  # Σ E[μw]
        grams = moments[:, first_row_end:]  # Σ E[wwᵀ]
        targets = product(slab.values, self.loadings) - mean_terms
        return posteriors(grams, targets, self.noise, prior_precision=np.eye(self.n_components))

    def expected_scores(self, cells: KnownCells) -> Array:
        """Return E[s_i] for every row."""
        means = np.ones((len(cells.rows), self.n_components + 1))
        for slab in cells.slabs(self.numbers_per_row):
            means[slab.rows, 1:] = self.scores(slab).means
        return means

    def predict(self, expected_scores: Array) -> Array:
        """Return the expected value of every cell of some rows."""
        return product(expected_scores, self.columns.means.T)

    def prior_precision(self, has_means: bool) -> Array:
        """Return the prior that best fits the loadings. It leaves any column means free."""
        precision = unpacked(self._moments.mean(axis=0))
        invert_each(precision[None, 1:, 1:])
        precision[0, :] = precision[:, 0] = 0
        if not has_means:
            precision[0, 0] = PINNED_PRECISION
        return precision

    def leading(self, k: int) -> "Model":
        """Return the model with only its k strongest components. The others become noise."""
        if k >= self.n_components:
            return self
        gram = spectrum_of(product(self.loadings.T, self.loadings))
        selection = change_of_basis(np.zeros(self.n_components), gram.axes[:k])
        dropped_variance = max(gram.variances[k:].sum(), 0)
        noise = self.noise + dropped_variance / (len(self.loadings) - k)
        return Model(self.columns.transformed(selection), noise)


def column_means(cells: KnownCells) -> Model:
    """Return the model with no components."""
    means = cells.column_sums / cells.column_counts
    if not cells.has_means:
        means.fill(0)
    squares = cells.column_squares - cells.column_counts * means**2
    noise = max(squares.sum() / cells.column_counts.sum(), MIN_NOISE)
    variances = noise / cells.column_counts  # Of each mean, as an estimate.
    return Model(Gaussians(means[:, None], variances[:, None, None]), noise)


def change_of_basis(origin: Array, basis: Array) -> Array:
    """Return the map of (μ, w) that goes with z = origin + basisᵀz′, for new scores z′."""
    matrix = np.zeros((len(basis) + 1, len(origin) + 1))
    matrix[0, 0] = 1
    matrix[0, 1:] = origin  # μ′ = μ + origin·w
    matrix[1:, 1:] = basis  # w′ = basis·w
    return matrix
