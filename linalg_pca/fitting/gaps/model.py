"""Probabilistic PCA of a table with gaps: the model that is fitted to its known cells.

The model is x_ij = μ_j + w_j·z_i + noise. The scores z_i are standard normal, the loadings w_j
share a normal prior that is learned, and the noise has one variance σ².

A constant first score lets the mean be fitted as one more loading. So column j has the coefficients
(μ_j, w_j), row i has s_i = (1, z_i), and index 0 of either is the constant.

Given the coefficients, a row's scores are a Bayesian linear regression on its known cells. Given
the scores, so are a column's coefficients. `posteriors` solves many such regressions at once. Their
symmetric matrices are *packed*, with the rows of the upper triangle end to end, which halves the
largest products of an iteration.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from linalg_pca.accuracy.spectrum import spectrum_of
from linalg_pca.core.results import Array
from linalg_pca.eigen.factors.small_systems import invert
from linalg_pca.fitting.gaps.cells import KnownCells, Slab
from linalg_pca.products.dense import product
from linalg_pca.runtime.jit import kernel

# A row with fewer known cells than components is solved with errors of ε/σ². This floor on σ², for
# columns of variance near 1, balances those errors against the bias towards zero that noise causes.
MIN_NOISE = 1e-8
# A prior of this precision holds the means at zero, in a model that is to have none.
ZERO_MEAN_PRECISION = 1e100


class Gaussians(NamedTuple):
    """The distributions of m vectors of length k: (m, k) means and (m, k, k) covariances."""

    means: Array
    covariances: Array

    def second_moments(self) -> Array:
        """Return E[vvᵀ] for each vector v, packed."""
        m, k = self.means.shape
        moments = np.empty((m, packed_size(k)))
        _pack_moments(moments, self.means, self.covariances)
        return moments

    def transformed(self, matrix: Array) -> "Gaussians":
        """Return the distribution of matrix·v for each vector v."""
        transpose = np.ascontiguousarray(matrix.T)  # NumPy is slow on a stack of strided products.
        means = np.einsum("ij,mj->mi", matrix, self.means)
        return Gaussians(means, matrix @ self.covariances @ transpose)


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
        """How many numbers the posterior of one row's scores takes."""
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
        invert(precision[1:, 1:])
        precision[0, :] = precision[:, 0] = 0
        if not has_means:
            precision[0, 0] = ZERO_MEAN_PRECISION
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


def model_of_means(cells: KnownCells) -> Model:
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


def packed_size(order: int) -> int:
    return order * (order + 1) // 2


def unpacked(packed: Array) -> Array:
    """Return the symmetric matrix of each packed triangle."""
    return packed.take(_packed_positions(packed.shape[-1]), axis=-1)


@cache
def _packed_positions(size: int) -> Array:
    """Return where each entry of a symmetric matrix lies in its packed triangle of this size."""
    order = math.isqrt(2 * size)
    i, j = np.triu_indices(order)
    positions = np.empty((order, order), np.intp)
    positions[i, j] = positions[j, i] = np.arange(size)
    return positions


@kernel
def _pack_moments(moments: Array, means: Array, covariances: Array) -> None:
    order = means.shape[1]
    for m in range(len(means)):
        position = 0
        for i in range(order):
            for j in range(i, order):
                moments[m, position] = covariances[m, i, j] + means[m, i] * means[m, j]
                position += 1


def posteriors(grams: Array, targets: Array, noise: float, prior_precision: Array) -> Gaussians:
    """Return the posterior of v in each regression y = Av + noise, from AᵀA, packed, and Aᵀy.

    The prior of v has mean zero, and `noise` is a variance.
    """
    m, k = targets.shape
    found = Gaussians(np.empty((m, k)), np.empty((m, k, k)))
    _write_posteriors(found.means, found.covariances, grams, targets, noise, prior_precision)
    return found


@kernel
def _write_posteriors(
    means: Array, covariances: Array, grams: Array, targets: Array, noise: float, prior: Array
) -> None:
    """covariance = σ²(AᵀA + σ²·prior)⁻¹, and mean = covariance·Aᵀy/σ²."""
    order = len(prior)
    for m in range(len(means)):
        a = covariances[m]
        position = 0
        for i in range(order):
            for j in range(i, order):
                a[i, j] = a[j, i] = grams[m, position] + noise * prior[i, j]
                position += 1
        invert(a)
        for i in range(order):
            mean = 0.0
            for j in range(order):
                mean += a[i, j] * targets[m, j]
                a[i, j] *= noise
            means[m, i] = mean
