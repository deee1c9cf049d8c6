"""Variational Bayes for the model, as Ilin and Raiko (2010) apply it to a table with gaps.

Each round regresses every row on the loadings, and then every column on the scores. Each side
allows for the uncertainty of the other, so a row or a column with few known cells is shrunk, and
not overfitted.
"""

import math
from dataclasses import dataclass

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.gaps.model import LEAST_NOISE, KnownCells, Model, change_of_basis, weighted_sums
from linalg_pca.fit.gaps.regression import Gaussians, posteriors
from linalg_pca.products.dense import product
from linalg_pca.tables.spectrum import spectrum_of

# The noise is at most the columns' whole variance. With tiny counts, its estimate would diverge.
MOST_NOISE = 1.0
# Where the known cells explain less than this share of a score's variance, its component is dying.
LEAST_RELIABILITY = 1e-3


def settle(
    cells: KnownCells, model: Model, tolerance: float, most_rounds: int
) -> tuple[Model, bool]:
    """Improve the model until its coefficients move by under `tolerance`, and say whether they do.

    Plain rounds crawl where the known cells link the columns weakly. Nesterov's momentum, restarted
    whenever a round pulls against it, takes about the square root of their number.
    """
    previous = model.columns.means
    streak = 0  # Rounds since the last restart.
    for _ in range(most_rounds):
        improved = _after_one_round(cells, model)
        means = improved.columns.means
        if improved.n_components < model.n_components:  # One has died, so start afresh.
            model = improved
            previous = means
            streak = 0
            continue
        if _distance(cells, model, improved) <= tolerance:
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


def _distance(cells: KnownCells, old: Model, new: Model) -> float:
    """Return the move of the coefficients or of σ, whichever is greater.

    The first is a root mean square over the columns, each in its own deviations.
    """
    steps = (new.columns.means - old.columns.means) / cells.column_deviations[:, None]
    coefficient_move = math.sqrt((steps**2).sum(axis=1).mean())
    noise_move = abs(math.sqrt(new.noise) - math.sqrt(old.noise))
    return max(coefficient_move, noise_move)


def _without_rotation(change: Array, model: Model) -> Array:
    """Remove the part that only turns the loadings. Nothing resists it, so momentum would spin."""
    if model.n_components < 2:
        return change
    # The nearest turn is WK, for the antisymmetric K that solves WᵀWK + KWᵀW = WᵀΔ − ΔᵀW.
    # In the eigenvectors of WᵀW, each entry of K has an equation of its own.
    gram = spectrum_of(product(model.loadings.T, model.loadings))
    principal = product(model.loadings, gram.axes.T)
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


def _after_one_round(cells: KnownCells, model: Model) -> Model:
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
        rows = cells.values[slab]
        known = cells.known[slab]
        counts = cells.counts[slab, None]
        scores = model.scores(rows)
        moments = scores.second_moments()
        sums.grams += weighted_sums((known * counts).T, moments)
        sums.targets += product(np.where(known, rows, 0).T, counts * scores.means)
        sums.moment += np.einsum("i,ijk->jk", shares[slab], moments)
        sums.explained += product(scores.means.T, shares[slab, None] * scores.means)
    return sums


def _noise(cells: KnownCells, columns: Gaussians, sums: _ScoreSums) -> float:
    """Return σ² = E[Σ residual²]/(known cells + k(k + 1)), for k effective components.

    The expected squares hold about σ² for each score and each coefficient that is uncertain. But
    k(k + 1) of those only choose a basis and an origin for the scores, and a small table would take
    their part for noise. Each component counts by the share of its scores' variance that the known
    cells explain, so k = tr(mean of E[z]E[z]ᵀ), which need not be whole.
    """
    cross_terms = (columns.means * sums.targets).sum()
    fitted_squares = (columns.second_moments() * sums.grams).sum()
    residual_squares = cells.column_squares.sum() - 2 * cross_terms + fitted_squares
    effective_components = sums.explained[1:, 1:].trace()
    redundant = effective_components * (effective_components + 1)
    noise = residual_squares / (cells.column_counts.sum() + redundant)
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
    return change_of_basis(mean, root)
