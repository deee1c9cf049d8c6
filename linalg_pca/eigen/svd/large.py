"""Preconditioned one-sided Jacobi, for a matrix too large for the vector lanes.

1. Find an orthogonal Q that nearly diagonalises XXᵀ.
2. Rotate the rows of [QX | Q] until Jacobi's test says that those of QX are orthogonal.
3. Read the singular values from their lengths.

XXᵀ has lost the small singular values to rounding, but it only suggests Q. They are measured on QX,
which has those of X for any orthogonal Q. So errors in Q cost time in step 2, but no accuracy.

Each column of QX has errors of ε relative to its own length, so the scales of the columns cost no
digits. The scales of the rows cost none if Q adds no large multiple of a long row to a short one.
That takes a more accurate Q than usual: see `_precondition_graded`.
"""

import math

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.machine import require_room
from linalg_pca.core.results import EPS, Array
from linalg_pca.core.scaling import scale_to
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
from linalg_pca.eigen.tridiagonal.workspace import MAX_ROUNDS, allocate_workspace
from linalg_pca.products.dense import multiply, product, squared_lengths
from linalg_pca.products.gram import form_gram
from linalg_pca.runtime.access import padded

# Rows whose lengths are within this ratio may be mixed freely. It costs under one digit.
_EVEN_RATIO = 8
# The ridge is this many times what rounding can take from an eigenvalue of the scaled XXᵀ.
_RIDGE_MARGIN = 4
# An eigenvalue of XXᵀ at this share of its loading variance has lost three digits to cancellation.
# If none is smaller, QX is so nearly orthogonal that only rows of similar length still need mixing.
_RESOLVED_SHARE = 1e-3
# A Q from `eigh` has passed Jacobi's test on XXᵀ, and leaves cosines of about ε·(σ₁/σₙ)² in QX. Up
# to this σ₁/σₙ they are rounding, and the product that would test them again is saved.
_HARMLESS_CONDITION = 3
# From this ratio of the sides, that product costs more than `eigh` adds to its preconditioner.
_LONG_ROWS = 4
# `drop_noise` tests this many columns at a time, since the first block clears most rows.
_TESTED_COLUMNS = 512
# The matrix is held scaled, rotated and sorted, and once more while rows are retested.
_WORKING_COPIES = 4
# Beside them are Q, the workspace of one-sided Jacobi, and that of `eigh`.
_WORKING_SQUARES = 13


class _Rows:
    """The rows of [QX | Q], for a wide X."""

    def __init__(self, x: Array, lengths: Array) -> None:
        height, self.width = x.shape
        self.x = x
        self.lengths = lengths
        self.both = padded(height, self.width + height)[:, : self.width + height]
        self.qx = self.both[:, : self.width]
        self.q = self.both[:, self.width :]

    def start_from(self, q: Array) -> None:
        self.q[...] = q
        multiply(self.qx, q, self.x, 1.0, 0)

    def drop_noise(self) -> None:
        """Zero each row of QX that is only rounding.

        Such a row may lie in the span of the others, and then rotations would never converge. A row
        is dropped only if |qX| ≤ ε·|q||X| in every entry. Changing each entry of X by a relative ε
        then makes the row exactly zero (Oettli and Prager), so the data do not determine it.
        """
        squares = squared_lengths(self.qx)
        self.qx[squares <= NEGLIGIBLE_SQUARE] = 0
        weights = np.abs(self.q)
        max_noise = EPS * np.einsum("ij,j->i", weights, self.lengths)
        (candidates,) = ((squares > NEGLIGIBLE_SQUARE) & (squares <= max_noise**2)).nonzero()
        for left in range(0, self.width, _TESTED_COLUMNS):
            if not len(candidates):
                break
            columns = slice(left, left + _TESTED_COLUMNS)
            uncancelled = product(weights[candidates], np.abs(self.x[:, columns]))
            is_noise = np.abs(self.qx[candidates, columns]) <= EPS * uncancelled
            candidates = candidates[is_noise.all(axis=1)]
        self.qx[candidates] = 0


def require_room_for_whole(m: int, n: int, remedy: str) -> None:
    numbers = _WORKING_COPIES * m * n + _WORKING_SQUARES * min(m, n) ** 2
    require_room(numbers, f"The SVD of a {m:,} x {n:,} matrix", remedy)


def solve_large(a: Array, largest: float, with_vectors: bool) -> SVDResult:
    """Decompose a finite matrix with this largest entry, in float64 and with arbitrary signs.

    Without vectors, U has no rows and Vh no columns.
    """
    scale = scale_to(largest, WORKING_EXPONENT)
    scaled = np.multiply(a, scale, dtype=np.float64)
    if _should_transpose(scaled):
        found = transposed(_solve_wide(scaled.T, with_vectors))
    else:
        found = _solve_wide(scaled, with_vectors)
    return unscaled(found, scale)


def _should_transpose(a: Array) -> bool:
    """Return whether X is Aᵀ. X must be wide, and if square, should be graded by rows.

    `eigh` resolves graded rows in one round, but graded columns only a few powers of ten per round.
    """
    m, n = a.shape
    if m != n:
        return m > n
    return _length_ratio(squared_lengths(a.T)) > _length_ratio(squared_lengths(a))


def _length_ratio(squares: Array) -> float:
    """Return the ratio of the longest row to the shortest that is not zero."""
    nonzero = squares[squares > NEGLIGIBLE_SQUARE]
    return math.sqrt(nonzero.max()) / math.sqrt(nonzero.min()) if len(nonzero) else 1.0


def _solve_wide(x: Array, with_vectors: bool) -> SVDResult:
    height = len(x)
    workspace = allocate_workspace(height)
    gram = workspace.gram[:height, :height]
    gram.fill(0)  # Below its diagonal there would be stale numbers, which scaling might overflow.
    form_gram(gram, x)
    rows = _Rows(x, np.sqrt(gram.diagonal()))

    # 1. Q
    is_finished = False
    if _length_ratio(gram.diagonal()) > _EVEN_RATIO:
        _precondition_graded(rows, gram)
    elif height <= SMALL or rows.width >= _LONG_ROWS * height:
        values, vectors = eigh(gram, "U")
        rows.start_from(vectors.T[::-1])
        is_finished = values[-1] / _HARMLESS_CONDITION**2 < values[0]
    else:
        gram *= working_scale(gram.diagonal().max())
        rows.start_from(approximate_eigenvectors(gram, workspace))

    # 2. One-sided Jacobi
    if not is_finished:
        orthogonalise(
            rows.both,
            workspace,
            drop=lambda _: rows.drop_noise(),
            lengths_only=not with_vectors,
            width=rows.width,
        )

    # 3. Lengths and directions
    return _extract(rows, with_vectors)


def _precondition_graded(rows: _Rows, gram: Array) -> None:
    """Take Q from `eigh` itself, with vectors that are right on the scale of each row.

    That needs a definite matrix, which a ridge on the diagonal ensures. Eigenvalues below the ridge
    are not told apart, so the step is repeated on QX, in which they have rows of their own.
    """
    height = len(gram)
    ridge = _RIDGE_MARGIN * (height + math.sqrt(rows.width)) * EPS
    for round_number in range(MAX_ROUNDS):
        squares = gram.diagonal().copy()
        np.fill_diagonal(gram, squares * (1 + ridge))
        values, vectors = eigh(gram, "U")
        q = vectors.T[::-1]
        if height > SMALL:  # Up to that order `eigh` only rotates, which leaves nothing to remove.
            reorthogonalise(q, squares)
        if round_number == 0:
            rows.start_from(q)
        else:
            rows.both[...] = product(q, rows.both)

        # The loading variance Σ q_j²·‖x_j‖² is what the eigenvalue would be without cancellation.
        loading_variances = np.einsum("ij,j,ij->i", q, squares, q)
        if (values[::-1] + NEGLIGIBLE_SQUARE >= _RESOLVED_SHARE * loading_variances).all():
            return
        rows.drop_noise()
        form_gram(gram, rows.qx)
    raise ConvergenceError("The singular values did not converge. Please report this matrix.")


def _extract(rows: _Rows, with_vectors: bool) -> SVDResult:
    """Sort the rows by length, and normalise them. X is overwritten."""
    # NumPy's `sum` adds pairwise, so that a long row loses no digits.
    squares = np.array([np.square(row).sum() for row in rows.qx])
    order = np.argsort(-squares, kind="stable")
    values = np.sqrt(squares[order])
    if not with_vectors:
        no_vectors = np.empty((len(values), 0))
        return SVDResult(no_vectors.T, values, no_vectors)

    y = rows.x.ravel("K").reshape(rows.x.shape)  # New memory would cost as much as the copying.
    rank = int(np.count_nonzero(values))
    for place in range(rank):
        np.multiply(rows.qx[order[place]], 1 / values[place], out=y[place])
    if rank < len(y):
        complete_basis(y, rank)
    return SVDResult(rows.q[order].T, values, y)
