"""The first step of preconditioned Jacobi: a Cholesky factor, if the matrix has one.

positive definite or semidefinite     A = RᵀR, and R has as many rows as A has rank
negative definite                    −A = RᵀR
"""

import math
from typing import NamedTuple

from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.factors import cholesky
from linalg_pca.eigen.jacobi.graded import has_small_row, is_even_diagonal
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.tridiagonal.workspace import CholeskyViews
from linalg_pca.products.vectors import copy, max_abs
from linalg_pca.runtime.access import entry, load_part, store_part
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.procedures import procedure
from linalg_pca.runtime.simd import W, total, zeros

# What Cholesky leaves unfactored is taken for rounding error up to this many times nε‖A‖.
_SEMIDEFINITE_ROUNDINGS = 2
# Each entry (i, j) must also be within this many times nε·√|a_ii·a_jj|. Semidefinite matrices of
# many kinds were measured at up to 4.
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
    """What `load_matrix` finds out about the sizes of A and its rows."""

    #: Whether some row has nothing off the diagonal.
    has_isolated_rows: bool
    #: The tests of `jacobi.graded`. A is even if its diagonal is, and no row is small.
    has_small_row: bool
    is_even: bool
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
def load_matrix(a: ScaledMatrix, out: Array, views: CholeskyViews) -> Sizes:
    """Write A into the upper triangle of `out`, and Gershgorin's radii into `views.radii`."""
    n = len(out)
    least_radius, greatest_radius = _copy_scaled(out, a.entries, a.scale, views.radii[:n])
    least, greatest = _diagonal_range(out)
    norm = greatest_radius + a.largest  # An upper bound on ‖A‖∞.
    is_any_row_small = has_small_row(out.T, a.largest)
    return Sizes(
        has_isolated_rows=least_radius == 0,
        has_small_row=is_any_row_small,
        is_even=is_even_diagonal(least, greatest) and not is_any_row_small,
        decades=(math.log10(greatest) - math.log10(least)) / 2,
        rounding=_SEMIDEFINITE_ROUNDINGS * n * EPS * norm,
    )


@procedure
def factorise(a: ScaledMatrix, loaded: Array, rounding: float, views: CholeskyViews) -> Factor:
    """Factor A in the matrix that `load_matrix` filled. Cholesky itself tests for definiteness."""
    n = len(loaded)
    pivots = views.pivots[:n]
    rank = pivoted_cholesky(loaded, pivots, views)
    note("cholesky", n, rank)
    if rank == n or (rank > 0 and _is_rounding(loaded[rank:, rank:], a, rounding, views)):
        return Factor(loaded[:rank], rank, pivots, 1.0)
    for i in range(n):
        if a.entries[i, i] >= 0:  # Then A is not negative definite either.
            return Factor(loaded, rank, pivots, 0.0)

    _copy_scaled(loaded, a.entries, -a.scale, views.radii[:n])
    rank = pivoted_cholesky(loaded, pivots, views)
    note("cholesky", n, rank, -1.0)
    return Factor(loaded, rank, pivots, -1.0 if rank == n else 0.0)


@procedure
def pivoted_cholesky(a: Array, pivots: Array, views: CholeskyViews) -> int:
    """Overwrite the upper triangle of A with R, fill in `pivots`, and return the rank."""
    diagonal = views.diagonal[: len(a)]
    noise = views.noise[: len(a)]
    return cholesky.factor_in_place(a, pivots, diagonal, noise, cholesky.PANEL, False)


@kernel
def _is_rounding(remainder: Array, a: ScaledMatrix, rounding: float, views: CholeskyViews) -> bool:
    """Return whether the upper triangle that Cholesky left unfactored is only rounding error.

    It must be small relative to ‖A‖, and each entry (i, j) relative to √|a_ii·a_jj| too.
    """
    m = len(remainder)
    indices = views.pivots[len(a.entries) - m :]
    row_sums = views.row_sums[:m]
    row_scales = views.row_scales[:m]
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
def _diagonal_range(a: Array) -> tuple[float, float]:
    """Return the least and the greatest |a_ii|, apart from zeros."""
    least = math.inf
    greatest = _TINY
    for i in range(len(a)):
        size = abs(a[i, i])
        if size > 0:
            least = min(least, size)
            greatest = max(greatest, size)
    return least, greatest


@kernel
def _copy_scaled(out: Array, a: Array, scale: float, radii: Array) -> tuple[float, float]:
    """Scale the lower triangle of A into the upper one of `out`, and fill in Gershgorin's radii.

    Returns the least radius and the greatest.
    """
    copy(out, a.T)
    for i in range(len(out)):
        out[i, i] *= scale
        radii[i] = 0.0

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
    return least_radius, greatest_radius
