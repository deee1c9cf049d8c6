"""Preconditioned one-sided Jacobi, for a matrix too large for the vector lanes.

1. Find an orthogonal Q that nearly diagonalises XXᵀ.
2. Rotate the rows of [QX | Q] until Jacobi's test says that those of QX are orthogonal.
3. Read the singular values from their lengths.

XXᵀ has lost the small singular values to rounding, but it only suggests Q. They are measured on QX,
which has those of X for any orthogonal Q. So errors in Q cost time in step 2, but no accuracy.

Each column of QX has errors of ε relative to its own length, so the scales of the columns cost no
digits. The scales of the rows would, if Q added a large multiple of a long row to a short one.

If the rows differ in length, or are nearly dependent, XXᵀ suggests a poor Q. A pivoted LQ
factorisation then reduces X to a triangle first, as in Drmač and Veselić's method. The triangle has
as many rows as X has rank, and they fall in length, which lets the preconditioner resolve them all.
"""

import math

import numpy as np

from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array
from linalg_pca.core.scaling import scale_to
from linalg_pca.eigen.full import eigh
from linalg_pca.eigen.jacobi.stacks import SMALL
from linalg_pca.eigen.preconditioned.completion import complete_basis
from linalg_pca.eigen.preconditioned.one_sided import MAX_DECADES, orthogonalise
from linalg_pca.eigen.preconditioned.preconditioner import approximate_eigenvectors, working_scale
from linalg_pca.eigen.preconditioned.reorthogonalise import reorthogonalise
from linalg_pca.eigen.svd import lq
from linalg_pca.eigen.svd.lq import long_dot
from linalg_pca.eigen.svd.triplets import (
    NEGLIGIBLE_SQUARE,
    WORKING_EXPONENT,
    SVDResult,
    transposed,
    unscaled,
)
from linalg_pca.eigen.tridiagonal.workspace import Workspace, allocate_workspace
from linalg_pca.products.dense import B_LOWER, B_UPPER, UPPER, multiply, squared_lengths
from linalg_pca.products.gram import form_gram
from linalg_pca.products.vectors import scale
from linalg_pca.runtime.access import padded
from linalg_pca.runtime.jit import kernel

# Rows whose lengths are within this ratio may be mixed freely. It costs under one digit.
_EVEN_RATIO = 8
# A row whose squared distance from the earlier pivots' span is under this share of its squared
# length is nearly dependent. Jacobi's further rounds would then cost more than the triangle does.
_INDEPENDENT_SHARE = 1e-8
# If the triangle's diagonal falls by more than this in one step, the preconditioner mixes the rows
# on either side of that step.
_MAX_STEP = 1e3
# The second factorisation is left out if it could improve the bound on the errors by at most this
# factor. That bound is pessimistic: the measured errors are the same either way.
_MAX_CONDITION_RATIO = 32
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
    factor = scale_to(largest, WORKING_EXPONENT)
    scaled = np.multiply(a, factor, dtype=np.float64)
    if _should_transpose(scaled):
        found = transposed(_solve_wide(scaled.T, with_vectors))
    else:
        found = _solve_wide(scaled, with_vectors)
    return unscaled(found, factor)


def _should_transpose(a: Array) -> bool:
    """Return whether X is Aᵀ. X must be wide, and if square, is quicker if graded by rows."""
    m, n = a.shape
    if m != n:
        return m > n
    return _length_ratio(squared_lengths(a.T)) > _length_ratio(squared_lengths(a))


def _solve_wide(x: Array, with_vectors: bool) -> SVDResult:
    """Decompose X, and overwrite it."""
    height, width = x.shape
    workspace = allocate_workspace(height)
    gram = workspace.gram[:height, :height]
    gram.fill(0)  # Below its diagonal there would be stale numbers, which scaling might overflow.
    form_gram(gram, x)
    pivots = lq.choose_pivots(gram)
    if (pivots.distances < _INDEPENDENT_SHARE * pivots.squares).any():
        return _solve_by_triangle(x, pivots, workspace, with_vectors)

    squares = gram.diagonal().copy()
    is_even = _length_ratio(squares) <= _EVEN_RATIO
    if height <= SMALL or width >= _LONG_ROWS * height:
        # The eigenvectors from `eigh` can be made right on the scale of each row.
        values, vectors = eigh(gram, "U", method="jacobi")
        q = vectors.T[::-1]
        if height > SMALL:  # Up to that order `eigh` only rotates, which leaves nothing to remove.
            reorthogonalise(q, squares)
        if is_even or _is_resolved(values[::-1], q, squares):
            is_finished = values[-1] / _HARMLESS_CONDITION**2 < values[0]
            return _solve_from(q, x, workspace, with_vectors, is_finished=is_finished)
    elif is_even:
        return _solve_from(_preconditioner(gram, workspace), x, workspace, with_vectors)
    return _solve_by_triangle(x, pivots, workspace, with_vectors)


def _solve_by_triangle(
    x: Array, pivots: lq.Pivots, workspace: Workspace, with_vectors: bool
) -> SVDResult:
    """Factor PX = LQ with pivoting, and decompose Lᵀ.

    L has as many columns as X has rank. Further rows of Q serve as the vectors of the zero values.
    """
    column_squares = squared_lengths(x.T)
    factors = lq.factor_with_pivoting(x, pivots, column_squares)
    r = factors.lower.T
    if _suits_preconditioner(r, _length_ratio(column_squares)):
        gram = workspace.gram[: len(r), : len(r)]
        multiply(gram, r, r.T, 1.0, UPPER | B_LOWER)
        found = _solve_from(_preconditioner(gram, workspace), r, workspace, with_vectors, B_UPPER)
    else:
        found = _solve_by_second_triangle(r, workspace, with_vectors)

    values = np.pad(found.S, (0, len(x) - len(r)))
    if not with_vectors:
        return _without_vectors(values)
    y = _memory_of(x)
    lq.multiply_by_q(y, found.U.T, factors)
    return SVDResult(found.Vh.T[np.argsort(factors.row_order)], values, y)


def _suits_preconditioner(r: Array, column_ratio: float) -> bool:
    """Return whether the Gram matrix of R = Lᵀ gives a Q that is both quick and accurate.

    The lengths of the columns of X are within `column_ratio`.
    """
    if len(r) < r.shape[1]:
        return False
    diagonal = np.abs(r.diagonal())
    if diagonal[-1] < diagonal[0] / 10.0**MAX_DECADES:
        return False
    if (diagonal[1:] < diagonal[:-1] / _MAX_STEP).any():
        return False
    # Any Q gives the accuracy that the condition number of X with unit rows allows. That is enough
    # unless X is better conditioned with unit columns. The diagonal gives an estimate of each.
    with_unit_rows = (np.sqrt(squared_lengths(r.T)) / diagonal).max()
    with_unit_columns = diagonal[0] / diagonal[-1] / column_ratio
    return bool(with_unit_rows <= _MAX_CONDITION_RATIO * with_unit_columns)


def _solve_by_second_triangle(r: Array, workspace: Workspace, with_vectors: bool) -> SVDResult:
    """Factor R = LQ, and decompose Lᵀ. The result has a square Vh.

    The scales of the rows of R are those of the columns of Lᵀ, where they cost no digits. Rows of
    Lᵀ that differ widely in length are nearly orthogonal, so Jacobi's rounds precondition each
    cluster of rows on its own scale.
    """
    factors = lq.factor(r)
    found = _solve_from(np.eye(len(r)), factors.lower.T, workspace, with_vectors, B_UPPER)
    if not with_vectors:
        return found
    vh = np.empty((r.shape[1], r.shape[1]))
    lq.multiply_by_q(vh, found.U.T, factors)
    return SVDResult(found.Vh.T, found.S, vh)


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
    q: Array,
    x: Array,
    workspace: Workspace,
    with_vectors: bool,
    flags: int = 0,
    is_finished: bool = False,
) -> SVDResult:
    """Take steps 2 and 3, and overwrite X.

    The `flags` describe X to `multiply`. If Q `is_finished`, no rotations are needed.
    """
    height, width = x.shape
    both = padded(height, width + height)[:, : width + height]
    qx = both[:, :width]
    both[:, width:] = q
    multiply(qx, q, x, 1.0, flags)

    def drop_negligible(_: Array) -> None:
        qx[squared_lengths(qx) <= NEGLIGIBLE_SQUARE] = 0

    if not is_finished:
        orthogonalise(both, workspace, drop_negligible, lengths_only=not with_vectors, width=width)

    squares = np.empty(height)
    _measure_rows(qx, squares)
    order = np.argsort(-squares, kind="stable")
    values = np.sqrt(squares[order])
    if not with_vectors:
        return _without_vectors(values)

    y = _memory_of(x)
    rank = int(np.count_nonzero(values))
    _write_unit_rows(y[:rank], qx, order, values)
    if rank < height:
        complete_basis(y, rank)
    return SVDResult(both[order, width:].T, values, y)


@kernel
def _measure_rows(x: Array, squares: Array) -> None:
    for i in range(len(x)):
        squares[i] = long_dot(x[i], x[i])


@kernel
def _write_unit_rows(out: Array, x: Array, order: Array, lengths: Array) -> None:
    for place in range(len(out)):
        scale(out[place], 1 / lengths[place], x[order[place]])


def _memory_of(x: Array) -> Array:
    """Return X's memory with contiguous rows. New memory would cost as much as filling it."""
    return x.ravel("K").reshape(x.shape)


def _without_vectors(values: Array) -> SVDResult:
    no_vectors = np.empty((len(values), 0))
    return SVDResult(no_vectors.T, values, no_vectors)
