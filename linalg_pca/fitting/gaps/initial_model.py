"""A starting point for the iteration, built up from the principal components of the residuals."""

import math
from collections.abc import Iterator

import numpy as np

from linalg_pca.accuracy.spectrum import Spectrum
from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array
from linalg_pca.eigen.lanczos.iteration import lanczos_steps
from linalg_pca.eigen.lanczos.operators import Operator
from linalg_pca.fitting.gaps.cells import KnownCells
from linalg_pca.fitting.gaps.model import MIN_NOISE, Gaussians, Model, model_of_means
from linalg_pca.fitting.gaps.progress import count_pass
from linalg_pca.fitting.gaps.variational_bayes import iterate
from linalg_pca.products.dense import ADD, multiply, product

# A model is first fitted with extra components: this many, times k, times the share of gaps.
EXTRA_PER_COMPONENT = 2
MAX_EXTRA = 5
# When components are added, σ² is multiplied by this. A large σ² would pull them to zero.
STARTING_NOISE = 0.01
# An attempt that lowers the noise by less than this share has found the same model again.
MIN_PROGRESS = 0.05
# This much accuracy is enough to tell which of two models is better.
INITIAL_TOLERANCE = 2e-3
INITIAL_ITERATIONS = 100
# An iteration holds about this many (k + 1) x (k + 1) matrices for each column.
MATRICES_PER_COLUMN = 7

# The components are only a starting point. So Lanczos stops at this relative residual, or
# after about this many passes over the table.
LANCZOS_TOLERANCE = 0.01
MAX_PASSES = 20
# One pass multiplies this many vectors at little more than the cost of one.
MIN_BLOCK = 8


def initial_model(cells: KnownCells, k: int, start: Model | None = None) -> Model:
    """Return an approximate model with up to k components, which `iterate` can finish.

    The iteration alone can stop at a poor local optimum in two ways. Weak components are dropped
    while the errors of strong ones still inflate σ². Or two groups of columns that few rows link
    get the wrong relative sign. Both leave a pattern in the residuals. So components are added from
    the residuals, and the model is refitted, for as long as that lowers σ².
    """
    best = start or model_of_means(cells)
    while k > 0 and best.noise > MIN_NOISE:
        model = _refit(cells, best, k)
        if model.noise > (1 - MIN_PROGRESS) * best.noise:
            return model if model.n_components > best.n_components else best
        best = model
    return best


def _refit(cells: KnownCells, model: Model, k: int) -> Model:
    """Extend the model beyond k components, fit it approximately, and keep the leading k."""
    gap_share = 1 - cells.known_share
    n_extra = min(math.ceil(EXTRA_PER_COMPONENT * k * gap_share), MAX_EXTRA)
    n_extended = min(k + n_extra, cells.max_rank)
    if n_extended <= model.n_components:
        return model
    model, _ = iterate(
        cells, _extended(cells, model, n_extended), INITIAL_TOLERANCE, INITIAL_ITERATIONS
    )
    if model.n_components > k:
        model, _ = iterate(cells, model.leading(k), INITIAL_TOLERANCE, INITIAL_ITERATIONS)
    return model


def _extended(cells: KnownCells, model: Model, k: int) -> Model:
    """Return the model with the leading components of its residuals added, to make k."""
    d = len(cells.columns)
    what = f"A model of {d:,} columns with {k} components"
    require_room(MATRICES_PER_COLUMN * d * (k + 1) ** 2, what, "Use fewer components or columns.")
    leading = _residual_components(cells, model, k - model.n_components)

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


def _residual_components(cells: KnownCells, model: Model, k: int) -> Spectrum:
    """Return k approximate eigenpairs of the residuals' covariance, which is never formed."""
    n, d = cells.shape
    scores = model.expected_scores(cells)
    shares = cells.counts / cells.counts.sum()

    def times_covariance(vectors: Array) -> Array:
        count_pass(model.n_components + k)
        products = np.zeros((d, len(vectors)))
        for rows, residuals in residual_slabs(cells, model, scores):
            projections = product(residuals, vectors.T) * shares[rows, None]
            multiply(products, residuals.T, projections, 1.0, ADD)
        return products.T

    width = min(max(k, MIN_BLOCK), d)
    operator = Operator(d, times_covariance, work=2 * n * d, block=width)
    random = np.random.default_rng(0)
    start = random.uniform(-1, 1, (width, d))
    for ritz, products in lanczos_steps(operator, k, start, np.empty((0, d)), random):
        limits = LANCZOS_TOLERANCE * np.maximum(ritz.values[:k], MIN_NOISE)
        if (ritz.residuals[:k] <= limits).all() or products >= MAX_PASSES * width:
            break
    return Spectrum(ritz.values[:k], ritz.vectors(k))


def residual_slabs(cells: KnownCells, model: Model, scores: Array) -> Iterator[tuple[slice, Array]]:
    """Yield each slab's rows and residuals: cell − prediction, or zero in a gap."""
    for slab in cells.slabs():
        residuals = slab.values
        multiply(residuals, scores[slab.rows], model.columns.means.T, -1.0, ADD)
        residuals *= slab.known
        yield slab.rows, residuals
