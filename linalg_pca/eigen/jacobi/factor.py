"""The first step of preconditioned Jacobi: a Cholesky factor, if the matrix has one.

positive definite or semidefinite     A = RᵀR, and R has as many rows as A has rank
negative definite                    −A = RᵀR
"""

import math
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.reduction.cholesky import pivoted_cholesky
from linalg_pca.products.vectors import copy
from linalg_pca.runtime.access import load_part, store_part
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.simd import W, total, zeros

# What Cholesky leaves unfactored is taken for rounding error up to this many times nε‖A‖.
_SEMIDEFINITE_ROUNDINGS = 2
# Keeps the logarithm finite for a diagonal of zeros.
_TINY = 1e-300


class ScaledMatrix(NamedTuple):
    """The matrix A = scale·entries. The product is formed only as it is copied into a workspace."""

    #: Only the lower triangle is read.
    entries: Array
    scale: float
    #: The largest |a_ij|, after scaling.
    largest: float


class Sizes(NamedTuple):
    """The sizes of A and its rows, which are learnt while it is copied."""

    #: Gershgorin's radii: the sum of |a_ij| off the diagonal, for each row.
    radii: Array
    has_isolated_rows: bool
    #: An upper bound on ‖A‖∞.
    norm: float
    #: How many powers of ten the rows' scales √|a_ii| span, apart from zeros.
    decades: float

    @property
    def rounding(self) -> float:
        """The most that rounding errors in a solver may move an eigenvalue."""
        return _SEMIDEFINITE_ROUNDINGS * len(self.radii) * EPS * self.norm


class Factor(NamedTuple):
    """sign·A = RᵀR, with the rows and columns of A in the order `pivots`."""

    #: A view of the matrix that was factored in place, with `rank` rows.
    r: Array
    rank: int
    pivots: Array
    sign: float


def load_matrix(a: ScaledMatrix, out: Array) -> Sizes:
    """Write A into the upper triangle of `out`."""
    radii = np.empty(len(out))
    least_radius, greatest_radius, decades = _copy_scaled(out, a.entries, a.scale, radii)
    return Sizes(radii, least_radius == 0, greatest_radius + a.largest, decades)


def factorise(a: ScaledMatrix, loaded: Array, sizes: Sizes) -> Factor | None:
    """Factor A in the matrix that `load_matrix` filled. Cholesky itself tests for definiteness."""
    n = len(loaded)
    pivots, rank = pivoted_cholesky(loaded)
    note("cholesky", n, rank)
    if rank == n or (rank > 0 and _norm_of(loaded[rank:, rank:]) <= sizes.rounding):
        return Factor(loaded[:rank], rank, pivots, sign=1.0)
    if a.entries.diagonal().max() >= 0:
        return None

    _copy_scaled(loaded, a.entries, -a.scale, np.empty(n))
    pivots, rank = pivoted_cholesky(loaded)
    note("cholesky", n, rank, -1.0)
    return Factor(loaded, rank, pivots, sign=-1.0) if rank == n else None


def _norm_of(remainder: Array) -> float:
    """Return ‖·‖∞ of the symmetric matrix whose upper triangle Cholesky left."""
    radii = np.empty(len(remainder))
    _copy_scaled(remainder, remainder.T, 1.0, radii)  # Onto itself: only the radii are wanted.
    return float((radii + abs(remainder.diagonal())).max())


@kernel
def _copy_scaled(out: Array, a: Array, scale: float, radii: Array) -> tuple[float, float, float]:
    """Scale the lower triangle of A into the upper one of `out`, and fill in Gershgorin's radii.

    Returns the least radius, the greatest, and `Sizes.decades`.
    """
    copy(out, a.T)

    least_diagonal = math.inf
    greatest_diagonal = _TINY
    for i in range(len(out)):
        out[i, i] *= scale
        radii[i] = 0.0
        size = abs(out[i, i])
        if size > 0:
            least_diagonal = min(least_diagonal, size)
            greatest_diagonal = max(greatest_diagonal, size)
    decades = (math.log10(greatest_diagonal) - math.log10(least_diagonal)) / 2

    least_radius = math.inf
    greatest_radius = 0.0
    for i in range(len(out)):
        # An entry counts towards the radius of its row, and that of its column.
        row = out[i, i + 1 :]
        column_radii = radii[i + 1 :]
        row_sums = zeros(W)
        for j in range(0, len(row), W):
            value = scale * load_part(row, j)
            store_part(row, j, value)
            store_part(column_radii, j, load_part(column_radii, j) + abs(value))
            row_sums += abs(value)
        radii[i] += total(row_sums)
        least_radius = min(least_radius, radii[i])
        greatest_radius = max(greatest_radius, radii[i])
    return least_radius, greatest_radius, decades
