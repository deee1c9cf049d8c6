"""How concentrated the dropped variance is: θ₂/θ₁², where θᵢ sums the i-th powers of its parts.

It is 1 if one component holds it all, and 1/m if m components share it equally. With θ₁, it is all
that the Q limit needs of the dropped components, so every route finds it at the time of the fit.
"""

import math

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.dense import product, squared_lengths
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.spectrum import spectrum_of

#: ‖S‖² less the kept squares has four digits or more if it is at least this share of ‖S‖².
LEAST_LEFT = 1e-11
#: The numbers that are scaled at a time, which stay in the cache.
SLAB = 2**16
#: One pass over the table multiplies this many vectors at little more than the cost of one.
PROBES = 8
#: Not 0, or the probes would be the very rows of a table that was simulated with that seed.
SEED = 0x9E3779B9
#: The estimate stops when its standard error moves the 95% limit by about this share.
LIMIT_ERROR = 0.002
#: Each round takes the largest of what is left out of the estimate. A few are nearly always enough.
MOST_ROUNDS = 12
#: A direction this far below the largest image, in squared length, is the rounding of the others.
LEAST_DIRECTION = 1e-10


def concentration_of(variances: Array) -> float:
    """Return θ₂/θ₁² from the variances one by one, or any multiple of them."""
    shares = variances / variances.sum()
    return float(np.square(shares).sum())


def concentration_beyond(table: Centred, variances: Array, axes: Array, residual: float) -> float:
    """Return θ₂/θ₁² of what the kept variances and axes, which are rows, leave of the table."""
    matrix = table.formed_matrix
    theta2 = None if matrix is None else _by_subtraction(matrix, variances, residual)
    if theta2 is None:
        theta2 = _by_probing(table, axes, residual)
    evenly = 1 / (min(table.n, table.d) - len(variances))
    return min(max(theta2, evenly), 1.0)


def _by_subtraction(matrix: Array, variances: Array, residual: float) -> float | None:
    """The squares of a symmetric matrix's entries and of its eigenvalues have the same sum."""
    unit = float(variances[0])  # Fourth powers of the table's own units may be out of range.
    slabs = np.array_split(matrix, min(len(matrix), 1 + matrix.size // SLAB))
    whole = sum(float(squared_lengths(slab / unit).sum()) for slab in slabs)
    left = whole - float(np.square(variances / unit).sum())
    return left * (unit / residual) ** 2 if left >= LEAST_LEFT * whole else None


def _by_probing(table: Centred, axes: Array, residual: float) -> float:
    """Estimate ‖R‖²_F, for the residual covariance R in units of its trace, from seeded products.

    For a Gaussian vector z, ‖Rz‖² has that mean (Hutchinson). Its variance comes from R's largest
    eigenvalues, so while it is too great, the directions of the images Rz are measured exactly and
    taken out of later probes (Meyer, Musco, Musco and Woodruff's Hutch++).
    """

    def times_residual(vectors: Array) -> Array:
        return _outside(axes, table.times_covariance(_outside(axes, vectors))) / residual

    rng = np.random.default_rng(SEED)
    measured = np.empty((0, table.d))
    exact_part = 0.0
    for _ in range(MOST_ROUNDS):
        images = times_residual(_outside(measured, rng.standard_normal((PROBES, table.d))))
        gram = product(images, images.T)
        estimate = exact_part + float(gram.trace()) / PROBES
        of_population = max(estimate - 1 / table.n, 1 / table.d)  # Less the spread of sampling.
        if _limit_error(gram, of_population) <= LIMIT_ERROR:
            break
        directions = _orthonormal(_outside(measured, images))
        exact_part += float(squared_lengths(times_residual(directions)).sum())
        measured = np.vstack([measured, directions])
    return estimate


def _limit_error(gram: Array, theta2: float) -> float:
    """The limit is about θ₁ + 2√(2θ₂). Two images' squared product has the mean θ₄."""
    theta4 = float(np.square(gram[np.triu_indices(PROBES, 1)]).mean())
    error_of_theta2 = math.sqrt(2 * theta4 / PROBES)
    return error_of_theta2 * math.sqrt(2 / theta2) / (1 + 2 * math.sqrt(2 * theta2))


def _outside(basis: Array, vectors: Array) -> Array:
    """Return the vectors less their parts along the orthonormal rows of `basis`."""
    if len(basis):
        for _ in range(2):  # The second time removes what the first rounded into the span.
            vectors = vectors - product(product(vectors, basis.T), basis)
    return vectors


def _orthonormal(vectors: Array) -> Array:
    found = spectrum_of(product(vectors, vectors.T))
    kept = found.variances > LEAST_DIRECTION * found.variances[0]
    return product(found.axes[kept] / np.sqrt(found.variances[kept, None]), vectors)
