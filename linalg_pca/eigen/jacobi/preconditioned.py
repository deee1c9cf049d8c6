"""Preconditioned Jacobi, after Drmač and Veselić, for matrices too large for rotations alone.

1. Factor A = RᵀR by pivoted Cholesky. A negative definite matrix is negated first.
2. Find an orthogonal Q that nearly diagonalises RRᵀ, and form X = QR.
3. Rotate the rows of X until Jacobi's test says that they are orthogonal.
4. As XᵀX = A, the rows are then eigenvectors, and their squared lengths eigenvalues.

XᵀX = A holds for any orthogonal Q, so errors in Q cost time in step 3, but no accuracy. Every step
rounds column j of R or X beside that column's own length, √a_jj. So each eigenvalue of a definite
matrix has a relative error of about ε times the condition number of A scaled to a unit diagonal,
whatever the scales of its rows (Demmel and Veselić).
"""

import math

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.jacobi.extract import extract_eigenpairs
from linalg_pca.eigen.jacobi.factor import Factor
from linalg_pca.eigen.jacobi.one_sided import falling_lengths, orthogonalise, polish
from linalg_pca.eigen.jacobi.precondition import approximate_eigenvectors
from linalg_pca.eigen.jacobi.workspace import Squares, Workspace
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.reduction.cholesky import pivoted_cholesky
from linalg_pca.products.dense import B_LOWER, B_UPPER, UPPER, multiply, squared_lengths

# Rows whose scales span more powers of ten than this get polished eigenvectors. Up to it, an error
# of ε in a unit vector costs the entries of the smallest rows at most that many digits.
_UNPOLISHED_DECADES = 3
# One polish shrinks a leak by a rounding error, which is 15.7 powers of ten at worst and usually
# more. This counts on the usual gain, since each polish costs two products of order n.
_DECADES_PER_POLISH = 16.5
# A null vector whose squared length is this far from 1 is no better a start than a random one.
_UNIT_LENGTH_TOLERANCE = 0.5


def solve(factor: Factor, decades: float, squares: Squares, vectors: Array) -> tuple[Array, bool]:
    """Go on from step 1. Return the eigenvalues, ascending, and whether Jacobi's test was met.

    R lies in `squares.r`. The rows' scales span `decades` powers of ten. The eigenvectors go into
    the rows of `vectors`, if it has any. If the test was not met, they are given as they stand.
    """
    n = len(factor.pivots)
    rank = factor.rank
    wants_vectors = len(vectors) > 0
    note("factor_chosen", factor)

    # 2. X = QR
    q = _preconditioner(factor.r, squares.workspace(idle=squares.x))
    x = squares.x[:n, :n]
    rows = x[:rank]
    multiply(rows, q, factor.r, 1.0, B_UPPER)
    note("preconditioned")

    # 3. One-sided Jacobi. R is done with, and may be overwritten from here on.
    workspace = squares.workspace(idle=squares.r)
    if wants_vectors:
        for _ in range(_count_polishes(decades)):
            polish(rows, workspace)
            note("polished", decades)
    converged = _try_to_orthogonalise(rows, workspace, lengths_only=not wants_vectors)
    if rank < n:
        x[rank:] = 0
        if wants_vectors:
            add_null_space(x, rank, workspace)
            note("null_space_added", n - rank)
            converged &= _try_to_orthogonalise(x, workspace, lengths_only=False)

    # 4. Lengths and directions
    values = extract_eigenpairs(x, factor, vectors)
    note("extracted")
    return values, converged


def _preconditioner(r: Array, workspace: Workspace) -> Array:
    """Return an orthogonal Q that nearly diagonalises RRᵀ."""
    gram = workspace.gram[: len(r), : len(r)]
    multiply(gram, r, r.T, 1.0, UPPER | B_LOWER)
    note("gram_formed", len(gram))
    return approximate_eigenvectors(gram, workspace)


def _count_polishes(decades: float) -> int:
    """Return how many it takes until each entry of a vector is right on its own row's scale."""
    if decades <= _UNPOLISHED_DECADES:
        return 0
    return math.ceil(decades / _DECADES_PER_POLISH)


def _try_to_orthogonalise(x: Array, workspace: Workspace, lengths_only: bool) -> bool:
    """Return whether it converged. Either way XᵀX is unchanged, so the rows are worth writing."""
    try:
        orthogonalise(x, workspace, lengths_only=lengths_only)
    except ConvergenceError:
        return False
    return True


def add_null_space(x: Array, rank: int, workspace: Workspace) -> None:
    """Fill the rows of X beyond the rank with vectors nearly orthogonal to all the others.

    If U is the first rows at unit length, I − UᵀU projects onto the null space. The Cholesky factor
    of a projector has orthonormal rows, which span its range.
    """
    n = len(x)
    nullity = n - rank
    lengths = np.sqrt(squared_lengths(x[:rank]))
    u = np.divide(x[:rank], lengths[:, None], out=workspace.scratch[:rank, :n])

    projector = workspace.gram[:n, :n]
    multiply(projector, u.T, u, -1.0, UPPER)
    np.fill_diagonal(projector, projector.diagonal() + 1)
    pivots, found = pivoted_cholesky(projector)
    basis = projector[:nullity].take(pivots.argsort(), axis=1)
    _replace_spoilt_rows(basis, found)

    # Rows this short cannot disturb the others.
    null_lengths = EPS * lengths.min() * falling_lengths(nullity)
    np.multiply(basis, null_lengths[:, None], out=x[rank:])


def _replace_spoilt_rows(basis: Array, found: int) -> None:
    """Put random rows in place of those that Cholesky did not find, or did not find at unit length.

    Its errors can grow from row to row until it breaks down, as they do for a large Hilbert matrix.
    Any rows that complete a basis will do, since Jacobi's rotations make them orthogonal.
    """
    is_sound = abs(squared_lengths(basis[:found]) - 1) < _UNIT_LENGTH_TOLERANCE
    sound = len(is_sound) if is_sound.all() else is_sound.argmin()
    if sound < len(basis):
        random_rows = np.random.default_rng(0).standard_normal(basis[sound:].shape)
        basis[sound:] = random_rows / math.sqrt(basis.shape[1])
