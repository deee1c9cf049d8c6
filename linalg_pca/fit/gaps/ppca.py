"""Probabilistic PCA of a table with gaps, fitted to its known cells alone.

The model is x_ij = μ_j + w_j·z_i + noise. The scores z_i are standard normal, the loadings w_j
share a normal prior that is learned, and the noise has one variance σ².

The fit is variational Bayes, as Ilin and Raiko (2010) apply it to gaps. Each round regresses every
row on the loadings, and then every column on the scores. Each side allows for the uncertainty of
the other, so a row or a column with few known cells is shrunk, and not overfitted.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.analysis import Settings, analyse
from linalg_pca.fit.gaps.regression import Gaussians, invert_each, posteriors
from linalg_pca.products.dense import product
from linalg_pca.tables.spectrum import spectrum_of

# A row with fewer known cells than components is solved with errors of ε/σ². This floor on σ², for
# columns of variance near 1, balances those errors against the shrinking that it causes.
LEAST_NOISE = 1e-8
# The noise is at most the columns' whole variance. With tiny counts, its estimate would diverge.
MOST_NOISE = 1.0
# Where the known cells explain less than this share of a score's variance, its component is dying.
LEAST_RELIABILITY = 1e-3
# The search adds this many spare components for each wanted one, times the share of gaps.
SPARES_PER_COMPONENT = 2
MOST_SPARES = 5
# New components start with this share of the noise so far, or they would be shrunk before they fit.
STARTING_NOISE = 0.01
# An attempt that lowers the noise by less than this share has found the same model again.
LEAST_PROGRESS = 0.05
# These suffice to tell one model from another.
ROUGH_TOLERANCE = 2e-3
ROUGH_ROUNDS = 100
# The temporaries of a slab of rows hold about this many numbers each.
SLAB_SIZE = 2**20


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

    @cached_property
    def _moments(self) -> Array:
        return self.columns.second_moments()

    def scores(self, rows: Array) -> Gaussians:
        """Return the posterior of each row's (1, z_i), given its cells that are not NaN."""
        known = ~np.isnan(rows)
        moments = _weighted_sums(known.astype(np.float64), self._moments)
        targets = product(np.where(known, rows, 0), self.columns.means[:, 1:]) - moments[:, 0, 1:]
        z = posteriors(moments[:, 1:, 1:], targets, self.noise, np.eye(self.n_components))

        # A constant first score lets the mean be fitted as one more loading.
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
        height = max(SLAB_SIZE // width, 64)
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
    variances = noise / cells.column_counts
    return Model(Gaussians(means[:, None], variances[:, None, None]), noise)


def search(cells: KnownCells, k: int) -> Model:
    """Return a rough model with up to k components, which `settle` can finish.

    Rounds alone can stall in two ways that look like convergence. Weak components die while the
    errors of strong ones pass for noise. And groups of columns that few rows share can be joined
    with a wrong sign. Both leave a pattern in the residuals, so `refit` is repeated while it helps.
    """
    best = column_means(cells)
    while k > 0 and best.noise > LEAST_NOISE:
        model = refit(cells, best, k)
        if model.noise > (1 - LEAST_PROGRESS) * best.noise:
            return model if model.n_components > best.n_components else best
        best = model
    return best


def refit(cells: KnownCells, model: Model, k: int) -> Model:
    """Add components from the residuals, more than are wanted, fit roughly, and cut back to k."""
    gap_share = 1 - cells.known.mean()
    spare = min(math.ceil(SPARES_PER_COMPONENT * k * gap_share), MOST_SPARES)
    widened = min(k + spare, cells.highest_rank)
    if widened <= model.n_components:
        return model
    model, _ = settle(cells, _extended(cells, model, widened), ROUGH_TOLERANCE, ROUGH_ROUNDS)
    if model.n_components > k:
        model, _ = settle(cells, _leading(model, k), ROUGH_TOLERANCE, ROUGH_ROUNDS)
    return model


def _leading(model: Model, k: int) -> Model:
    """Return the model with only its k strongest components."""
    loadings = model.columns.means[:, 1:]
    strongest = spectrum_of(product(loadings.T, loadings)).axes[:k]
    selection = _change_of_basis(np.zeros(model.n_components), strongest)
    return Model(model.columns.transformed(selection), model.noise)


def _extended(cells: KnownCells, model: Model, k: int) -> Model:
    """Return the model with the leading components of its residuals added, to make k."""
    residuals = model.predict(cells.values)
    np.subtract(cells.values, residuals, out=residuals)
    residuals[~cells.known] = 0
    settings = Settings(k - model.n_components, standardize=False, ddof=0, solver="auto")
    leading = analyse(residuals, settings, cells.counts).fit

    # Zeros in the gaps shrink a column's variance by its share of known cells.
    known_share = cells.column_counts / cells.counts.sum()
    deviations = np.maximum(leading.standard_deviations, math.sqrt(LEAST_NOISE))
    loadings = leading.axes * deviations / np.sqrt(known_share)[:, None]

    means = np.hstack([model.columns.means, loadings])
    added = (0, leading.n_components)
    covariances = np.pad(model.columns.covariances, ((0, 0), added, added))
    covariances += LEAST_NOISE * np.eye(k + 1)  # This keeps the prior definite.
    return Model(Gaussians(means, covariances), max(STARTING_NOISE * model.noise, LEAST_NOISE))


def settle(
    cells: KnownCells, model: Model, tolerance: float, most_rounds: int
) -> tuple[Model, bool]:
    """Improve the model until its coefficients move by under `tolerance`, and say whether they do.

    The move is a root mean square over the columns, each in its own deviations. Plain rounds crawl
    where the known cells link the columns weakly. Nesterov's momentum, restarted whenever a round
    pulls against it, takes about the square root of their number.
    """
    deviations = cells.column_deviations[:, None]
    previous = model.columns.means
    streak = 0
    for _ in range(most_rounds):
        improved = _improved(cells, model)
        means = improved.columns.means
        if improved.n_components < model.n_components:
            model, previous, streak = improved, means, 0
            continue

        step = means - model.columns.means
        noise_step = math.sqrt(improved.noise) - math.sqrt(model.noise)
        move = math.sqrt(((step / deviations) ** 2).sum(axis=1).mean())
        if max(move, abs(noise_step)) <= tolerance:
            return improved, True

        velocity = _without_rotation(means - previous, improved)
        streak = streak + 1 if (step * velocity).sum() > 0 else 0
        ahead = means + streak / (streak + 3) * velocity
        model = replace(improved, columns=improved.columns._replace(means=ahead))
        previous = means
    return model, False


def _without_rotation(change: Array, model: Model) -> Array:
    """Remove the part that only turns the loadings. Nothing resists it, so momentum would spin."""
    if model.n_components < 2:
        return change
    # The nearest turn is WK, for the antisymmetric K that solves WᵀWK + KWᵀW = WᵀΔ − ΔᵀW.
    # In the eigenvectors of WᵀW, each entry of K has an equation of its own.
    loadings = model.columns.means[:, 1:]
    gram = spectrum_of(product(loadings.T, loadings))
    principal = product(loadings, gram.axes.T)
    overlaps = product(product(principal.T, change[:, 1:]), gram.axes.T)
    lengths = np.maximum(gram.variances, LEAST_NOISE)
    angles = (overlaps - overlaps.T) / np.add.outer(lengths, lengths)
    turn = product(principal, product(angles, gram.axes))
    return np.column_stack([change[:, 0], change[:, 1:] - turn])


@dataclass
class _ScoreSums:
    """Sums over the rows, each as often as it counts, of s = (1, z)."""

    grams: Array  # For each column, E[ssᵀ] over its known cells.
    targets: Array  # For each column, x·E[s] over its known cells.
    moment: Array  # The mean of E[ssᵀ].
    explained: Array  # The mean of E[s]E[s]ᵀ.


def _improved(cells: KnownCells, model: Model) -> Model:
    """Return the model after one round."""
    sums = _score_sums(cells, model)
    columns = posteriors(sums.grams, sums.targets, model.noise, model.prior_precision())
    noise = _noise(cells, columns, sums)
    return Model(columns.transformed(_standard_basis(sums)), noise)


def _score_sums(cells: KnownCells, model: Model) -> _ScoreSums:
    d, size = model.columns.means.shape
    sums = _ScoreSums(
        grams=np.zeros((d, size, size)),
        targets=np.zeros((d, size)),
        moment=np.zeros((size, size)),
        explained=np.zeros((size, size)),
    )
    shares = cells.counts / cells.counts.sum()
    for slab in model.slabs(len(cells.values)):
        rows, known, counts = cells.values[slab], cells.known[slab], cells.counts[slab, None]
        scores = model.scores(rows)
        moments = scores.second_moments()
        sums.grams += _weighted_sums((known * counts).T, moments)
        sums.targets += product(np.where(known, rows, 0).T, counts * scores.means)
        sums.moment += np.einsum("i,ijk->jk", shares[slab], moments)
        sums.explained += product(scores.means.T, shares[slab, None] * scores.means)
    return sums


def _noise(cells: KnownCells, columns: Gaussians, sums: _ScoreSums) -> float:
    """Return σ²: the expected squared residual of a known cell."""
    cross_terms = (columns.means * sums.targets).sum()
    fitted_squares = (columns.second_moments() * sums.grams).sum()
    residual_squares = cells.column_squares.sum() - 2 * cross_terms + fitted_squares
    # That charges σ² for each score and each coefficient. But k(k + 1) of them only choose a basis
    # and an origin for the scores, and a small table would take their charge for noise.
    k = sums.explained[1:, 1:].trace()
    noise = residual_squares / (cells.column_counts.sum() + k * (k + 1))
    return min(max(noise, LEAST_NOISE), MOST_NOISE)


def _standard_basis(sums: _ScoreSums) -> Array:
    """Return the map of coefficients that makes the scores standard, less any dying component.

    It changes no prediction, but rounds alone would take thousands of steps to do the same.
    """
    mean = sums.moment[0, 1:]
    if not len(mean):
        return np.ones((1, 1))
    covariance = spectrum_of(sums.moment[1:, 1:] - np.outer(mean, mean))
    # The symmetric root turns the loadings least, so that one round compares with the next.
    root = product(covariance.axes.T * np.sqrt(covariance.variances), covariance.axes)

    reliability = spectrum_of(sums.explained[1:, 1:])
    is_alive = reliability.variances >= LEAST_RELIABILITY
    if not is_alive.all():
        root = product(reliability.axes[is_alive], root)
    return _change_of_basis(mean, root)


def _change_of_basis(origin: Array, basis: Array) -> Array:
    """Return the map of (μ, w) that goes with z = origin + basisᵀz′, for new scores z′."""
    return np.block([[np.ones((1, 1)), origin[None]], [np.zeros((len(basis), 1)), basis]])


def _weighted_sums(weights: Array, matrices: Array) -> Array:
    """Return Σ_j weights[i, j]·matrices[j] for each i."""
    sums = product(weights, matrices.reshape(len(matrices), -1))
    return sums.reshape(len(weights), *matrices.shape[1:])
