"""A rough model with k components, grown from the principal components of its own residuals."""

import math

import numpy as np

from linalg_pca.fit.analysis import Settings, analyse
from linalg_pca.fit.gaps.model import LEAST_NOISE, KnownCells, Model, change_of_basis, column_means
from linalg_pca.fit.gaps.regression import Gaussians
from linalg_pca.fit.gaps.rounds import settle
from linalg_pca.products.dense import product
from linalg_pca.tables.spectrum import spectrum_of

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
    loadings = model.loadings
    strongest = spectrum_of(product(loadings.T, loadings)).axes[:k]
    selection = change_of_basis(np.zeros(model.n_components), strongest)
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
    padding = (0, leading.n_components)  # None before, and one for each new component after.
    covariances = np.pad(model.columns.covariances, ((0, 0), padding, padding))
    covariances += LEAST_NOISE * np.eye(k + 1)  # This keeps the prior definite.
    noise = max(STARTING_NOISE * model.noise, LEAST_NOISE)
    return Model(Gaussians(means, covariances), noise)
