"""Fitting the model by variational Bayes, as Ilin and Raiko (2010) do for a table with gaps.

Each iteration regresses every row on the loadings, and then every column on the scores. Each
regression allows for the uncertainty of the other. So the estimates for a row or a column with few
known cells are pulled towards zero, and not overfitted.

The iteration has converged when either the coefficients or the predictions stop changing. Distinct
components meet the first test within a few iterations. Components that fit only noise need the
second: their variances are nearly equal, so they keep mixing for thousands of iterations with no
effect on any prediction.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from linalg_pca.accuracy.spectrum import spectrum_of
from linalg_pca.core.results import Array
from linalg_pca.fitting.gaps.cells import KnownCells, slab_height
from linalg_pca.fitting.gaps.model import (
    MIN_NOISE,
    Gaussians,
    Model,
    change_of_basis,
    packed_size,
    posteriors,
    unpacked,
)
from linalg_pca.fitting.gaps.progress import count_pass
from linalg_pca.products.dense import ADD, multiply, product

# The noise is at most the columns' whole variance. With tiny counts, its estimate would diverge.
MAX_NOISE = 1.0
# A component is dropped if the known cells explain less than this share of its scores' variance.
MIN_RELIABILITY = 1e-3

# A change of this many σ in a prediction is negligible: it adds only 1e-4·σ² to the squared error.
PREDICTION_TOLERANCE = 0.01
# The predictions are first recorded at this iteration. Until then, momentum is still building up.
FIRST_CHECK = 5
# The predictions are checked this many times while the number of iterations doubles.
CHECKS_PER_DOUBLING = 3


def iterate(
    cells: KnownCells, model: Model, tolerance: float, max_iterations: int
) -> tuple[Model, bool]:
    """Improve the model until it converges, and return it with whether it did.

    `tolerance` bounds the change of the coefficients in one iteration.

    The plain iteration is slow if few rows have known cells in common columns. Nesterov's momentum
    cuts N iterations to about √N. It is restarted whenever an iteration's step opposes it.
    """
    previous = model.columns.means
    streak = 0  # Iterations since the last restart.
    predictions = _PredictionChange(cells)
    for iteration in range(1, max_iterations + 1):
        count_pass(model.n_components)
        improved = _after_one_iteration(cells, model)
        means = improved.columns.means
        if improved.n_components < model.n_components:  # One was dropped, so restart.
            model = improved
            previous = means
            streak = 0
            continue
        change = _coefficient_change(cells, model, improved)
        if change <= tolerance or predictions.have_converged(improved, iteration):
            return improved, True

        step = means - model.columns.means
        velocity = _without_rotation(means - previous, improved)
        is_with_momentum = (step * velocity).sum() > 0
        streak = streak + 1 if is_with_momentum else 0
        momentum = streak / (streak + 3)  # Nesterov's schedule, which rises from 0 towards 1.
        ahead = means + momentum * velocity
        model = Model(Gaussians(ahead, improved.columns.covariances), improved.noise)
        previous = means
    return model, False


def _without_rotation(change: Array, model: Model) -> Array:
    """Remove the part of a change Δ that only rotates the loadings W.

    A rotation changes no prediction, so no iteration opposes it, and momentum would keep it going.
    """
    if model.n_components < 2:
        return change
    # The nearest rotation is WK, for the antisymmetric K that solves WᵀWK + KWᵀW = WᵀΔ − ΔᵀW.
    # In the eigenvectors of WᵀW, each entry of K has an equation of its own.
    gram = spectrum_of(product(model.loadings.T, model.loadings))
    principal = product(model.loadings, gram.axes.T)
    overlaps = product(product(principal.T, change[:, 1:]), gram.axes.T)
    lengths = np.maximum(gram.variances, MIN_NOISE)
    angles = (overlaps - overlaps.T) / np.add.outer(lengths, lengths)
    rotation = product(principal, product(angles, gram.axes))
    return np.column_stack([change[:, 0], change[:, 1:] - rotation])


@dataclass
class _ScoreSums:
    """Sums over the rows, each as often as it counts, of s = (1, z)."""

    grams: Array  # For each column, E[ssᵀ] over its known cells, packed.
    targets: Array  # For each column, x·E[s] over its known cells.
    moment: Array  # The mean of E[ssᵀ].
    explained: Array  # The mean of E[s]E[s]ᵀ.


def _after_one_iteration(cells: KnownCells, model: Model) -> Model:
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
    k(k + 1) of those only choose a basis and an origin for the scores, and counting them would
    overstate σ² in a small table.

    Each component counts by the share of its scores' variance that the known cells explain. So
    k = tr(mean of E[z]E[z]ᵀ), which need not be whole.
    """
    cross_terms = (columns.means * sums.targets).sum()
    fitted_squares = unpacked(np.einsum("jp,jp->p", columns.second_moments(), sums.grams)).sum()
    residual_squares = cells.column_squares.sum() - 2 * cross_terms + fitted_squares
    effective_components = sums.explained[1:, 1:].trace()
    redundant = effective_components * (effective_components + 1)
    noise = residual_squares / (cells.column_counts.sum() + redundant)
    return min(max(noise, MIN_NOISE), MAX_NOISE)


def _standard_basis(sums: _ScoreSums, has_means: bool) -> Array:
    """Return the map of (μ, w) that makes the scores standard, and drops negligible components.

    Standard scores have mean 0 and covariance I. The map changes no prediction, but without it the
    iteration would take thousands of steps to standardise them.
    """
    mean = sums.moment[0, 1:] if has_means else np.zeros(len(sums.moment) - 1)
    if not len(mean):
        return np.ones((1, 1))
    covariance = spectrum_of(sums.moment[1:, 1:] - np.outer(mean, mean))
    # The symmetric root rotates the loadings least, so successive iterations can be compared.
    root = product(covariance.axes.T * np.sqrt(covariance.variances), covariance.axes)

    reliability = spectrum_of(sums.explained[1:, 1:])
    is_kept = reliability.variances >= MIN_RELIABILITY
    if not is_kept.all():
        root = product(reliability.axes[is_kept], root)
    return change_of_basis(mean, root)


def _coefficient_change(cells: KnownCells, old: Model, new: Model) -> float:
    """Return the change of the coefficients or of σ, whichever is greater.

    The first is a root mean square over the columns, each in its own deviations.
    """
    steps = (new.columns.means - old.columns.means) / cells.column_deviations[:, None]
    of_coefficients = math.sqrt((steps**2).sum(axis=1).mean())
    of_noise = abs(math.sqrt(new.noise) - math.sqrt(old.noise))
    return max(of_coefficients, of_noise)


class _PredictionChange:
    """How much the predictions for a sample of rows changed from iteration t/2 to iteration t.

    A slow fit changes little in one iteration, however far it is from its limit. The change since
    t/2 is at least the remaining error, even if that error falls only as 1/t.
    """

    def __init__(self, cells: KnownCells) -> None:
        self._cells = cells
        self._next_check: float = FIRST_CHECK
        self._history: deque[Array] = deque(maxlen=CHECKS_PER_DOUBLING + 1)

    def have_converged(self, model: Model, iteration: int) -> bool:
        """Return whether every column's change is negligible beside that column's noise."""
        if iteration < self._next_check:
            return False
        self._next_check = iteration * 2 ** (1 / CHECKS_PER_DOUBLING)
        sample = self._cells.some_rows(slab_height(len(self._cells.columns)))
        self._history.append(model.predict(model.expected_scores(sample)))
        if len(self._history) <= CHECKS_PER_DOUBLING:
            return False

        change = self._history[-1] - self._history.popleft()
        mean_squares = np.einsum("i,ij,ij->j", sample.counts, change, change) / sample.counts.sum()
        # The columns share one σ, but no column's noise exceeds its own deviation.
        noise = np.minimum(math.sqrt(model.noise), self._cells.column_deviations)
        return bool((np.sqrt(mean_squares) <= PREDICTION_TOLERANCE * noise).all())
