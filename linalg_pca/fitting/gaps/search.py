"""A rough model with k components, grown from the principal components of its own residuals."""

import math

import numpy as np

from linalg_pca.core.memory import require_room
from linalg_pca.fitting.gaps.cells import KnownCells
from linalg_pca.fitting.gaps.model import MIN_NOISE, Model, column_means
from linalg_pca.fitting.gaps.regression import Gaussians
from linalg_pca.fitting.gaps.residuals import residual_components
from linalg_pca.fitting.gaps.rounds import settle

# The search adds this many spare components for each wanted one, times the share of gaps.
SPARES_PER_COMPONENT = 2
MAX_SPARES = 5
# New components start with this share of the noise so far, or they would be shrunk before they fit.
STARTING_NOISE = 0.01
# An attempt that lowers the noise by less than this share has found the same model again.
MIN_PROGRESS = 0.05
# These suffice to tell one model from another.
ROUGH_TOLERANCE = 2e-3
ROUGH_ROUNDS = 100
# A round holds about this many (k + 1) x (k + 1) matrices for each column.
MATRICES_PER_COLUMN = 7


def search(cells: KnownCells, k: int, start: Model | None = None) -> Model:
    """Return a rough model with up to k components, which `settle` can finish.

    Rounds alone can stall in two ways that look like convergence. Weak components die while the
    errors of strong ones pass for noise. And groups of columns that few rows share can be joined
    with a wrong sign. Both leave a pattern in the residuals, so it is refitted while that helps.
    """
    best = start or column_means(cells)
    while k > 0 and best.noise > MIN_NOISE:
        model = _refit(cells, best, k)
        if model.noise > (1 - MIN_PROGRESS) * best.noise:
            return model if model.n_components > best.n_components else best
        best = model
    return best


def _refit(cells: KnownCells, model: Model, k: int) -> Model:
    """Add components from the residuals, more than are wanted, fit roughly, and cut back to k."""
    gap_share = 1 - cells.known_share
    spare = min(math.ceil(SPARES_PER_COMPONENT * k * gap_share), MAX_SPARES)
    widened = min(k + spare, cells.highest_rank)
    if widened <= model.n_components:
        return model
    model, _ = settle(cells, _extended(cells, model, widened), ROUGH_TOLERANCE, ROUGH_ROUNDS)
    if model.n_components > k:
        model, _ = settle(cells, model.leading(k), ROUGH_TOLERANCE, ROUGH_ROUNDS)
    return model


def _extended(cells: KnownCells, model: Model, k: int) -> Model:
    """Return the model with the leading components of its residuals added, to make k."""
    d = len(cells.columns)
    what = f"A model of {d:,} columns with {k} components"
    require_room(MATRICES_PER_COLUMN * d * (k + 1) ** 2, what, "Use fewer components or columns.")
    leading = residual_components(cells, model, k - model.n_components)

    # Zeros in the gaps shrink a column's variance by its share of known cells.
    known_share = cells.column_counts / cells.counts.sum()
    deviations = np.sqrt(np.maximum(leading.variances, MIN_NOISE))
    loadings = leading.axes.T * deviations / np.sqrt(known_share)[:, None]

    means = np.hstack([model.columns.means, loadings])
    padding = (0, len(deviations))  # None before, and one for each new component after.
    covariances = np.pad(model.columns.covariances, ((0, 0), padding, padding))
    covariances += MIN_NOISE * np.eye(k + 1)  # This keeps the prior definite.
    noise = max(STARTING_NOISE * model.noise, MIN_NOISE)
    return Model(Gaussians(means, covariances), noise)
