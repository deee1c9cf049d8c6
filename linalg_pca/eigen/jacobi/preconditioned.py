"""Preconditioned Jacobi, after Drmač and Veselić, for matrices too large for rotations alone.

1. Factor A = RᵀR by pivoted Cholesky. An indefinite matrix is shifted first.
2. Find an orthogonal Q that nearly diagonalises RRᵀ, and form X = QR.
3. Rotate the rows of X until Jacobi's test says that they are orthogonal.
4. As XᵀX = A, the rows are then eigenvectors, and their squared lengths eigenvalues.

XᵀX = A holds for any orthogonal Q, so errors in Q cost time in step 3, but no accuracy. Every step
rounds column j of R or X beside that column's own length, √a_jj. So each eigenvalue of a definite
matrix has a relative error of about ε times the condition number of A scaled to a unit diagonal,
whatever the scales of its rows (Demmel and Veselić).
"""

import math
from typing import NamedTuple

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.jacobi.extract import extract_eigenpairs
from linalg_pca.eigen.jacobi.factor import ScaledMatrix, factorise, load_matrix
from linalg_pca.eigen.jacobi.one_sided import falling_lengths, orthogonalise, polish
from linalg_pca.eigen.jacobi.precondition import approximate_eigenvectors, working_scale
from linalg_pca.eigen.jacobi.workspace import Workspace, allocate_squares
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.reduction.cholesky import pivoted_cholesky
from linalg_pca.products.dense import B_LOWER, B_UPPER, UPPER, multiply, squared_lengths

# The rows' scales √|a_ii| may span this ratio, and so the diagonal its square. On the working
# scale, that leaves the least entry near 1e-210, with room for its rounding errors below it.
_WIDEST_ROW_RATIO = 1e-165
# With no entry above this, every normal float is within that range.
_ALWAYS_IN_RANGE = 1e10
# Rows whose scales span more powers of ten than this get polished eigenvectors. Up to it, an error
# of ε in a unit vector costs the entries of the smallest rows at most that many digits.
_UNPOLISHED_DECADES = 3
# One polish shrinks a leak by a rounding error, which is 15.7 powers of ten at worst and usually
# more. This counts on the usual gain, since each polish costs two products of order n.
_DECADES_PER_POLISH = 16.5
# A null vector whose squared length is this far from 1 is no better a start than a random one.
_UNIT_LENGTH_TOLERANCE = 0.5


class _Squares(NamedTuple):
    """All the memory of a solve. R and X lend their squares to the workspace while idle."""

    r: Array
    gram: Array
    transform: Array
    scratch: Array
    x: Array

    def workspace(self, idle: Array) -> Workspace:
        return Workspace(self.gram, self.transform, self.scratch, merge_scratch=idle)


def is_within_range(a: Array, largest: float) -> bool:
    """Return whether the diagonal spans few enough powers of ten for this method: about 330."""
    if largest < _ALWAYS_IN_RANGE:
        return True
    least_allowed = largest * _WIDEST_ROW_RATIO * _WIDEST_ROW_RATIO
    diagonal = abs(a.diagonal())
    return not ((diagonal > 0) & (diagonal < least_allowed)).any()


def scale(a: Array, largest: float) -> ScaledMatrix:
    """Return the matrix with this largest entry on the scale that `solve` needs."""
    power_of_four = working_scale(largest)
    return ScaledMatrix(a, power_of_four, largest * power_of_four)


def solve(a: ScaledMatrix, vectors: Array) -> tuple[Array, bool]:
    """Return the scaled matrix's eigenvalues, ascending, and whether Jacobi's test was met.

    The eigenvectors go into the rows of `vectors`, if it has any. If the test was not met, the
    pairs are given as they stand.
    """
    n = len(a.entries)
    wants_vectors = len(vectors) > 0
    squares = _Squares(*allocate_squares(len(_Squares._fields), n))
    sizes = load_matrix(a, squares.r[:n, :n])
    if sizes.has_isolated_rows:
        del squares  # The smaller problem allocates its own.
        return _solve_without_isolated_rows(a, sizes.radii > 0, vectors)

    # 1. A = RᵀR
    factor = factorise(a, squares.r[:n, :n], sizes.norm)
    rank = factor.rank
    note("factor_chosen", factor)

    # 2. X = QR
    q = _preconditioner(factor.r, squares.workspace(idle=squares.x))
    x = squares.x[:n, :n]
    rows = x[:rank]
    multiply(rows, q, factor.r, 1.0, B_UPPER)
    note("preconditioned")

    # 3. One-sided Jacobi. R is done with, and may be overwritten from here on.
    workspace = squares.workspace(idle=squares.r)
    if wants_vectors and factor.shift == 0:  # A shift has already lost what a polish would keep.
        for _ in range(_count_polishes(sizes.decades)):
            polish(rows, workspace)
            note("polished", sizes.decades)
    converged = _try_to_orthogonalise(rows, workspace, lengths_only=not wants_vectors)
    if rank < n:
        x[rank:] = 0
        if wants_vectors:
            add_null_space(x, rank, workspace)
            note("null_space_added", n - rank)
            converged &= _try_to_orthogonalise(x, workspace, lengths_only=False)

    # 4. Lengths and directions
    return extract_eigenpairs(x, factor, vectors), converged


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


def _solve_without_isolated_rows(
    a: ScaledMatrix, is_coupled: Array, vectors: Array
) -> tuple[Array, bool]:
    """A row with nothing off the diagonal is an exact eigenpair, so solve the others alone."""
    coupled = np.flatnonzero(is_coupled)
    isolated = np.flatnonzero(~is_coupled)
    m = len(coupled)
    note("rows_isolated", len(isolated), m)

    values = np.empty(len(is_coupled))
    values[m:] = a.entries.diagonal()[isolated]
    values[m:] *= a.scale
    corner = vectors[:m, :m]
    converged = True
    if m:
        submatrix = ScaledMatrix(a.entries[np.ix_(coupled, coupled)], a.scale, a.largest)
        values[:m], converged = solve(submatrix, corner)

    order = values.argsort(kind="stable")
    if len(vectors):
        place = order.argsort()
        coupled_vectors = corner.copy()
        vectors[:] = 0
        vectors[np.ix_(place[:m], coupled)] = coupled_vectors
        vectors[place[m:], isolated] = 1
    return values[order], converged
