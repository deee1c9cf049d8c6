"""Preconditioned one-sided Jacobi, for a matrix too large for the vector lanes.

1. Find an orthogonal Q that nearly diagonalises XXᵀ.
2. Rotate the rows of [QX | Q] until Jacobi's test says that those of QX are orthogonal.
3. Read the singular values from their lengths.

XXᵀ has lost the small singular values to rounding, but it only suggests Q. They are measured on QX,
which has those of X for any orthogonal Q. So errors in Q cost time in step 2, but no accuracy.

Each column of QX has errors of ε relative to its own length, so the scales of the columns cost no
digits. The scales of the rows would, if Q added a large multiple of a long row to a short one.

If the rows differ in length, or are nearly dependent, XXᵀ suggests a poor Q. Two LQ factorisations
then reduce X to a triangle, as in Drmač and Veselić's method. The triangle has full rank, its
scales are in its columns, and its rows are far nearer to orthogonal.
"""

import math

import numpy as np

from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array
from linalg_pca.core.scaling import scale_to
from linalg_pca.eigen.factors import lq
from linalg_pca.eigen.full import eigh
from linalg_pca.eigen.jacobi.stacks import SMALL
from linalg_pca.eigen.preconditioned.completion import complete_basis
from linalg_pca.eigen.preconditioned.one_sided import orthogonalise
from linalg_pca.eigen.preconditioned.preconditioner import approximate_eigenvectors, working_scale
from linalg_pca.eigen.preconditioned.reorthogonalise import reorthogonalise
from linalg_pca.eigen.svd.triplets import (
    NEGLIGIBLE_SQUARE,
    WORKING_EXPONENT,
    SVDResult,
    transposed,
    unscaled,
)
from linalg_pca.eigen.tridiagonal.workspace import Workspace, allocate_workspace
from linalg_pca.products.dense import multiply, squared_lengths
from linalg_pca.products.gram import form_gram
from linalg_pca.runtime.access import padded

# Rows whose lengths are within this ratio may be mixed freely. It costs under one digit.
_EVEN_RATIO = 8
# A row whose squared distance from the others is under this share of its squared length is nearly
# dependent on them. Jacobi's further rounds would then cost more than the reduction to a triangle.
_INDEPENDENT_SHARE = 1e-8
# An eigenvalue of XXᵀ at this share of its loading variance has lost three digits to cancellation.
# If none is smaller, QX is so nearly orthogonal that only rows of similar length still need mixing.
_RESOLVED_SHARE = 1e-3
# A Q from `eigh` has passed Jacobi's test on XXᵀ, and leaves cosines of about ε·(σ₁/σₙ)² in QX. Up
# to this σ₁/σₙ they are rounding, and the product that would test them again is saved.
_HARMLESS_CONDITION = 3
# From this ratio of the sides, that product costs more than `eigh` adds to its preconditioner.
_LONG_ROWS = 4
# The matrix is held scaled, rotated and sorted, and once more while rows are retested.
_WORKING_COPIES = 4
# Beside them are Q, the workspace of one-sided Jacobi, and that of `eigh`.
_WORKING_SQUARES = 13


def require_room_for_whole(m: int, n: int, remedy: str) -> None:
    numbers = _WORKING_COPIES * m * n + _WORKING_SQUARES * min(m, n) ** 2
    require_room(numbers, f"The SVD of a {m:,} x {n:,} matrix", remedy)


def solve_large(a: Array, largest: float, with_vectors: bool) -> SVDResult:
    """Decompose a finite matrix with this largest entry, in float64 and with arbitrary signs.

    Without vectors, U has no rows and Vh no columns.
    """
    scale = scale_to(largest, WORKING_EXPONENT)
    scaled = np.multiply(a, scale, dtype=np.float64)
    if len(a) >= a.shape[1]:
        found = transposed(_solve_wide(scaled.T, with_vectors))
    else:
        found = _solve_wide(scaled, with_vectors)
    return unscaled(found, scale)


def _solve_wide(x: Array, with_vectors: bool) -> SVDResult:
    """Decompose X, and overwrite it."""
    height, width = x.shape
    workspace = allocate_workspace(height)
    gram = _gram_of(x, workspace)
    pivots = lq.choose_pivots(gram)
    if (pivots.distances < _INDEPENDENT_SHARE * pivots.squares).any():
        return _solve_by_triangle(x, pivots, workspace, with_vectors)

    squares = gram.diagonal().copy()
    is_even = _length_ratio(squares) <= _EVEN_RATIO
    if height <= SMALL or width >= _LONG_ROWS * height:
        # The eigenvectors from `eigh` can be made right on the scale of each row.
        values, vectors = eigh(gram, "U")
        q = vectors.T[::-1]
        if height > SMALL:  # Up to that order `eigh` only rotates, which leaves nothing to remove.
            reorthogonalise(q, squares)
        if is_even or _is_resolved(values[::-1], q, squares):
            is_finished = values[-1] / _HARMLESS_CONDITION**2 < values[0]
            return _solve_from(q, x, workspace, with_vectors, is_finished)
    elif is_even:
        return _solve_from(_preconditioner(gram, workspace), x, workspace, with_vectors)
    return _solve_by_triangle(x, pivots, workspace, with_vectors)


def _solve_by_triangle(
    x: Array, pivots: lq.Pivots, workspace: Workspace, with_vectors: bool
) -> SVDResult:
    """Factor PX = L₁Q₁ with pivoting, and L₁ᵀ = L₂Q₂. Then PX = Q₂ᵀL₂ᵀQ₁, so decompose L₂ᵀ.

    L₂ is as large as X has rank. The further rows of Q₁ and Q₂ are the vectors of the zero values.
    """
    height = len(x)
    first = lq.factor_with_pivoting(x, pivots)
    second = lq.factor(first.lower.T)
    triangle = second.lower.T
    q = _preconditioner(_gram_of(triangle, workspace), workspace)
    found = _solve_from(q, triangle, workspace, with_vectors)

    values = np.zeros(height)
    values[: len(triangle)] = found.S
    if not with_vectors:
        return _without_vectors(values)
    pivoted_ut = np.empty((height, height))
    lq.multiply_by_q(pivoted_ut, found.U.T, second)
    y = _memory_of(x)
    lq.multiply_by_q(y, found.Vh, first)
    return SVDResult(pivoted_ut.take(np.argsort(first.row_order), axis=1).T, values, y)


def _gram_of(x: Array, workspace: Workspace) -> Array:
    gram = workspace.gram[: len(x), : len(x)]
    gram.fill(0)  # Below its diagonal there would be stale numbers, which scaling might overflow.
    form_gram(gram, x)
    return gram


def _length_ratio(squares: Array) -> float:
    """Return the ratio of the longest row to the shortest that is not zero."""
    nonzero = squares[squares > NEGLIGIBLE_SQUARE]
    return math.sqrt(nonzero.max()) / math.sqrt(nonzero.min()) if len(nonzero) else 1.0


def _is_resolved(values: Array, q: Array, squares: Array) -> bool:
    """Compare each eigenvalue of XXᵀ with Σ q_j²·‖x_j‖², which it would be without cancellation."""
    loading_variances = np.einsum("ij,j,ij->i", q, squares, q)
    return bool((values + NEGLIGIBLE_SQUARE >= _RESOLVED_SHARE * loading_variances).all())


def _preconditioner(gram: Array, workspace: Workspace) -> Array:
    gram *= working_scale(gram.diagonal().max())
    return approximate_eigenvectors(gram, workspace)


def _solve_from(
    q: Array, x: Array, workspace: Workspace, with_vectors: bool, is_finished: bool = False
) -> SVDResult:
    """Take steps 2 and 3, and overwrite X. If Q `is_finished`, no rotations are needed."""
    height, width = x.shape
    both = padded(height, width + height)[:, : width + height]
    qx = both[:, :width]
    both[:, width:] = q
    multiply(qx, q, x, 1.0, 0)

    def drop_negligible(_: Array) -> None:
        qx[squared_lengths(qx) <= NEGLIGIBLE_SQUARE] = 0

    if not is_finished:
        orthogonalise(both, workspace, drop_negligible, lengths_only=not with_vectors, width=width)

    # NumPy's `sum` adds pairwise, so that a long row loses no digits.
    squares = np.array([np.square(row).sum() for row in qx])
    order = np.argsort(-squares, kind="stable")
    values = np.sqrt(squares[order])
    if not with_vectors:
        return _without_vectors(values)

    y = _memory_of(x)
    rank = int(np.count_nonzero(values))
    for place in range(rank):
        np.multiply(qx[order[place]], 1 / values[place], out=y[place])
    if rank < height:
        complete_basis(y, rank)
    return SVDResult(both[order, width:].T, values, y)


def _memory_of(x: Array) -> Array:
    """Return X's memory with contiguous rows. New memory would cost as much as filling it."""
    return x.ravel("K").reshape(x.shape)


def _without_vectors(values: Array) -> SVDResult:
    no_vectors = np.empty((len(values), 0))
    return SVDResult(no_vectors.T, values, no_vectors)
