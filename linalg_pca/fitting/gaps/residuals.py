"""The leading principal components of what a model leaves, with zeros in the gaps."""

from collections.abc import Iterator

import numpy as np

from linalg_pca.accuracy.spectrum import Spectrum
from linalg_pca.core.results import Array
from linalg_pca.eigen.lanczos.iteration import lanczos_steps
from linalg_pca.eigen.lanczos.operators import Operator
from linalg_pca.fitting.gaps.cells import KnownCells
from linalg_pca.fitting.gaps.model import MIN_NOISE, Model
from linalg_pca.fitting.gaps.progress import count_pass
from linalg_pca.products.dense import ADD, multiply, product

# The components are only a start for the rounds. So Lanczos stops at this relative residual, or
# after about this many passes over the table.
ROUGH_RESIDUAL = 0.01
MAX_PASSES = 20
# One pass multiplies this many vectors at little more than the cost of one.
MIN_BLOCK = 8


def residual_components(cells: KnownCells, model: Model, k: int) -> Spectrum:
    """Return k rough eigenpairs of the residuals' covariance, which is never formed."""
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
        limits = ROUGH_RESIDUAL * np.maximum(ritz.values[:k], MIN_NOISE)
        if (ritz.residuals[:k] <= limits).all() or products >= MAX_PASSES * width:
            break
    return Spectrum(ritz.values[:k], ritz.vectors(k))


def residual_slabs(cells: KnownCells, model: Model, scores: Array) -> Iterator[tuple[slice, Array]]:
    """Yield runs of rows, with the known cells less their predictions from these scores."""
    for slab in cells.slabs():
        residuals = slab.values
        multiply(residuals, scores[slab.rows], model.columns.means.T, -1.0, ADD)
        residuals *= slab.known
        yield slab.rows, residuals
