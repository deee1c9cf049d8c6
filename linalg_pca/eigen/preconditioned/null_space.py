"""The eigenvectors of a singular matrix's zero eigenvalues, as a start for Jacobi's rotations."""

import math

import numpy as np

from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.preconditioned.factor import pivoted_cholesky
from linalg_pca.eigen.tridiagonal.workspace import Workspace
from linalg_pca.products.dense import UPPER, multiply
from linalg_pca.products.vectors import dot, fill_at_random, scale
from linalg_pca.runtime.jit import inline, kernel
from linalg_pca.runtime.procedures import procedure

# A null vector whose squared length is this far from 1 is no better a start than a random one.
_UNIT_LENGTH_TOLERANCE = 0.5
# The null vectors' lengths span this many powers of two: enough to make neighbours unequal, and too
# few to underflow.
_LENGTH_RANGE_BITS = 20


@procedure
def add_null_space(x: Array, rank: int, workspace: Workspace) -> None:
    """Fill the rows of X beyond the rank with vectors nearly orthogonal to all the others.

    If U is the first rows at unit length, I − UᵀU projects onto the null space. The Cholesky factor
    of a projector has orthonormal rows, which span its range.
    """
    n = len(x)
    projector = workspace.gram[:n, :n]
    shortest = _form_projector(projector, x[:rank], workspace.scratch[:rank, :n])
    pivots = workspace.cholesky.projector_pivots[:n]
    found = pivoted_cholesky(projector, pivots, workspace.cholesky)
    # Rows this short cannot disturb the others.
    _write_null_rows(x[rank:], projector[: n - rank], found, pivots, EPS * shortest)


@kernel
def _form_projector(projector: Array, rows: Array, u: Array) -> float:
    """Write the upper triangle of I − UᵀU, and return the length of the shortest row."""
    shortest = math.inf
    for i in range(len(rows)):
        length = math.sqrt(dot(rows[i], rows[i]))
        scale(u[i], 1 / length, rows[i])
        shortest = min(shortest, length)
    multiply(projector, u.T, u, -1.0, UPPER)
    for j in range(len(projector)):
        projector[j, j] += 1
    return shortest


@kernel
def _write_null_rows(out: Array, basis: Array, found: int, pivots: Array, longest: float) -> None:
    """Undo the pivoting of the basis, and give its rows lengths that fall from `longest`.

    Two rows of equal length may need a rotation by any angle, however nearly orthogonal they are.
    Unequal ones need a small angle, and it is the shorter row whose direction changes.
    """
    _replace_inaccurate_rows(basis, found)
    for i in range(len(out)):
        length = longest * 2.0 ** (-_LENGTH_RANGE_BITS * i / max(len(out) - 1, 1))
        for j in range(len(pivots)):
            out[i, pivots[j]] = length * basis[i, j]


@inline
def _replace_inaccurate_rows(basis: Array, found: int) -> None:
    """Put random rows in place of those that Cholesky did not find, or did not find at unit length.

    Its errors can grow from row to row until it breaks down, as they do for a large Hilbert matrix.
    Any rows that complete a basis will do, since Jacobi's rotations make them orthogonal.
    """
    count, n = basis.shape
    accurate = 0
    for i in range(min(found, count)):
        if not abs(dot(basis[i], basis[i]) - 1) < _UNIT_LENGTH_TOLERANCE:
            break
        accurate += 1

    state = np.uint64(1)
    for i in range(accurate, count):
        state = fill_at_random(basis[i], state)
        scale(basis[i], math.sqrt(3 / n), basis[i])  # Each entry had the variance 1/3.
