"""The first step of preconditioned Jacobi: a Cholesky factor, if the matrix has one.

positive definite or semidefinite     A = RᵀR, and R has as many rows as A has rank
negative definite                    −A = RᵀR
"""

import math
from typing import NamedTuple

from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.tridiagonal.steps import pivoted_cholesky
from linalg_pca.eigen.tridiagonal.workspace import PIVOTS, Lists
from linalg_pca.products.vectors import copy, max_abs
from linalg_pca.runtime.access import entry, load_part, store_part
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.procedures import procedure
from linalg_pca.runtime.simd import W, total, zeros

# What Cholesky leaves unfactored is taken for rounding error up to this many times nε‖A‖.
_SEMIDEFINITE_ROUNDINGS = 2
# Each entry must also be within this many times nε of its own rows. Semidefinite matrices of many
# kinds were measured at up to 4.
_OWN_ROW_ROUNDINGS = 16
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

    #: Gershgorin's radii: the sum of |a_ij| off the diagonal, for each row. The next step that
    #: uses the workspace overwrites them.
    radii: Array
    has_isolated_rows: bool
    #: An upper bound on ‖A‖∞.
    norm: float
    #: How many powers of ten the rows' scales √|a_ii| span, apart from zeros.
    decades: float
    #: The most that rounding errors in a solver may move an eigenvalue.
    rounding: float


class Factor(NamedTuple):
    """sign·A = RᵀR, with the rows and columns of A in the order `pivots`."""

    #: A view of the matrix that was factored in place, with `rank` rows.
    r: Array
    rank: int
    pivots: Array
    #: Zero if A has no factor.
    sign: float


@procedure
def load_matrix(a: ScaledMatrix, out: Array, lists: Lists) -> Sizes:
    """Write A into the upper triangle of `out`."""
    radii = lists.reals[0, : len(out)]
    least_radius, greatest_radius, decades = _copy_scaled(out, a.entries, a.scale, radii)
    norm = greatest_radius + a.largest
    rounding = _SEMIDEFINITE_ROUNDINGS * len(out) * EPS * norm
    return Sizes(radii, least_radius == 0, norm, decades, rounding)


@procedure
def factorise(a: ScaledMatrix, loaded: Array, rounding: float, lists: Lists) -> Factor:
    """Factor A in the matrix that `load_matrix` filled. Cholesky itself tests for definiteness."""
    n = len(loaded)
    pivots = lists.indices[PIVOTS, :n]
    radii = lists.reals[0, :n]
    rank = pivoted_cholesky(loaded, pivots, lists)
    note("cholesky", n, rank)
    remainder = loaded[rank:, rank:]
    if rank == n or (rank > 0 and _is_rounding(remainder, a, pivots[rank:], rounding, lists)):
        return Factor(loaded[:rank], rank, pivots, 1.0)
    for i in range(n):
        if a.entries[i, i] >= 0:  # Then A is not negative definite either.
            return Factor(loaded, rank, pivots, 0.0)

    _copy_scaled(loaded, a.entries, -a.scale, radii)
    rank = pivoted_cholesky(loaded, pivots, lists)
    note("cholesky", n, rank, -1.0)
    return Factor(loaded, rank, pivots, -1.0 if rank == n else 0.0)


@kernel
def _is_rounding(
    remainder: Array, a: ScaledMatrix, indices: Array, rounding: float, lists: Lists
) -> bool:
    """Return whether the upper triangle that Cholesky left of these rows is only rounding error.

    It must be small beside the norm, and each entry must be small beside its own two rows too.
    """
    m = len(remainder)
    row_sums = lists.reals[0, :m]
    row_scales = lists.reals[1, :m]
    for i in range(m):
        row_sums[i] = 0.0
        row_scales[i] = math.sqrt(abs(a.scale * a.entries[indices[i], indices[i]]))
    relative_rounding = _OWN_ROW_ROUNDINGS * len(a.entries) * EPS

    for i in range(m):
        row_sum = 0.0
        for j in range(i, m):
            size = abs(entry(remainder, (i, j)))
            # NaN fails too. It means that Cholesky overflowed, as it can on an indefinite matrix.
            if not size <= relative_rounding * row_scales[i] * entry(row_scales, j):
                return False
            row_sums[j] += size
            row_sum += size if j > i else 0.0
        row_sums[i] += row_sum
    return max_abs(row_sums) <= rounding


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
