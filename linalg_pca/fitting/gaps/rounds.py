"""Variational Bayes for the model, as Ilin and Raiko (2010) apply it to a table with gaps.

Each round regresses every row on the loadings, and then every column on the scores. Each side
allows for the uncertainty of the other, so a row or a column with few known cells is shrunk, and
not overfitted.
"""

from dataclasses import dataclass

import numpy as np

from linalg_pca.accuracy.spectrum import spectrum_of
from linalg_pca.core.results import Array
from linalg_pca.fitting.gaps.cells import KnownCells
from linalg_pca.fitting.gaps.model import MIN_NOISE, Model, change_of_basis
from linalg_pca.fitting.gaps.progress import count_pass
from linalg_pca.fitting.gaps.regression import Gaussians, packed_size, posteriors, unpacked
from linalg_pca.fitting.gaps.stopping import Drift, distance
from linalg_pca.products.dense import ADD, multiply, product

# The noise is at most the columns' whole variance. With tiny counts, its estimate would diverge.
MAX_NOISE = 1.0
# Where the known cells explain less than this share of a score's variance, its component is dying.
MIN_RELIABILITY = 1e-3


def settle(
    cells: KnownCells, model: Model, tolerance: float, most_rounds: int
) -> tuple[Model, bool]:
    """Improve the model until it has settled, and say whether it has.

    It has if a round moves its coefficients by under `tolerance`, or its predictions have stopped.

    Plain rounds crawl where the known cells link the columns weakly. Nesterov's momentum, restarted
    whenever a round pulls against it, takes about the square root of their number.
    """
    previous = model.columns.means
    streak = 0  # Rounds since the last restart.
    drift = Drift(cells)
    for rounds in range(1, most_rounds + 1):
        count_pass(model.n_components)
        improved = _after_one_round(cells, model)
        means = improved.columns.means
        if improved.n_components < model.n_components:  # One has died, so start afresh.
            model = improved
            previous = means
            streak = 0
            continue
        if distance(cells, model, improved) <= tolerance or drift.has_stopped(improved, rounds):
            return improved, True

        step = means - model.columns.means
        velocity = _without_rotation(means - previous, improved)
        is_with_momentum = (step * velocity).sum() > 0
        streak = streak + 1 if is_with_momentum else 0
        ahead = means + _momentum_coefficient(streak) * velocity
        model = Model(Gaussians(ahead, improved.columns.covariances), improved.noise)
        previous = means
    return model, False


def _momentum_coefficient(streak: int) -> float:
    """Nesterov's schedule, which rises from 0 towards 1."""
    return streak / (streak + 3)


def _without_rotation(change: Array, model: Model) -> Array:
    """Remove the part that only turns the loadings. Nothing resists it, so momentum would spin."""
    if model.n_components < 2:
        return change
    # The nearest turn is WK, for the antisymmetric K that solves WᵀWK + KWᵀW = WᵀΔ − ΔᵀW.
    # In the eigenvectors of WᵀW, each entry of K has an equation of its own.
    gram = spectrum_of(product(model.loadings.T, model.loadings))
    principal = product(model.loadings, gram.axes.T)
    overlaps = product(product(principal.T, change[:, 1:]), gram.axes.T)
    lengths = np.maximum(gram.variances, MIN_NOISE)
    angles = (overlaps - overlaps.T) / np.add.outer(lengths, lengths)
    turn = product(principal, product(angles, gram.axes))
    return np.column_stack([change[:, 0], change[:, 1:] - turn])


@dataclass
class _ScoreSums:
    """Sums over the rows, each as often as it counts, of s = (1, z)."""

    grams: Array  # For each column, E[ssᵀ] over its known cells, packed.
    targets: Array  # For each column, x·E[s] over its known cells.
    moment: Array  # The mean of E[ssᵀ].
    explained: Array  # The mean of E[s]E[s]ᵀ.


def _after_one_round(cells: KnownCells, model: Model) -> Model:
    sums = _score_sums(cells, model)
    prior_precision = model.prior_precision(cells.has_means)
    columns = posteriors(sums.grams, sums.targets, model.noise, prior_precision)
    noise = _noise(cells, columns, sums)
    return Model(columns.transformed(_standard_basis(sums, cells.has_means)), noise)


def _score_sums(cells: KnownCells, model: Model) -> _ScoreSums:
    d, size = model.columns.means.shape
    sums = _ScoreSums(
        grams=np.zeros((d, packed_size(size))),
        targets=np.zeros((d, size)),
        moment=np.zeros((size, size)),
        explained=np.zeros((size, size)),
    )
    total = cells.counts.sum()
    for slab in cells.slabs(model.numbers_per_row):
        z = model.scores(slab)
        means = np.hstack([np.ones((len(z.means), 1)), z.means])
        counted_moments = np.hstack([means, z.second_moments()])  # The first row of ssᵀ is s.
        counted_moments *= cells.counts[slab.rows, None]
        counted_means = counted_moments[:, :size]
        multiply(sums.grams, slab.known.T, counted_moments, 1.0, ADD)
        multiply(sums.targets, slab.values.T, counted_means, 1.0, ADD)
        sums.moment += unpacked(counted_moments.sum(axis=0)) / total
        sums.explained += product(means.T, counted_means) / total
    return sums


def _noise(cells: KnownCells, columns: Gaussians, sums: _ScoreSums) -> float:
    """Return σ² = E[Σ residual²]/(known cells + k(k + 1)), for k effective components.

    The expected squares hold about σ² for each score and each coefficient that is uncertain. But
    k(k + 1) of those only choose a basis and an origin for the scores, and a small table would take
    their part for noise. Each component counts by the share of its scores' variance that the known
    cells explain, so k = tr(mean of E[z]E[z]ᵀ), which need not be whole.
    """
    cross_terms = (columns.means * sums.targets).sum()
    fitted_squares = unpacked(np.einsum("jp,jp->p", columns.second_moments(), sums.grams)).sum()
    residual_squares = cells.column_squares.sum() - 2 * cross_terms + fitted_squares
    effective_components = sums.explained[1:, 1:].trace()
    redundant = effective_components * (effective_components + 1)
    noise = residual_squares / (cells.column_counts.sum() + redundant)
    return min(max(noise, MIN_NOISE), MAX_NOISE)


def _standard_basis(sums: _ScoreSums, has_means: bool) -> Array:
    """Return the map of coefficients that makes the scores standard, less any dying component.

    It changes no prediction, but rounds alone would take thousands of steps to do the same.
    """
    mean = sums.moment[0, 1:] if has_means else np.zeros(len(sums.moment) - 1)
    if not len(mean):
        return np.ones((1, 1))
    covariance = spectrum_of(sums.moment[1:, 1:] - np.outer(mean, mean))
    # The symmetric root turns the loadings least, so that one round compares with the next.
    root = product(covariance.axes.T * np.sqrt(covariance.variances), covariance.axes)

    reliability = spectrum_of(sums.explained[1:, 1:])
    is_alive = reliability.variances >= MIN_RELIABILITY
    if not is_alive.all():
        root = product(reliability.axes[is_alive], root)
    return change_of_basis(mean, root)
