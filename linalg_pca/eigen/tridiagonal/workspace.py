"""The memory in which preconditioned and one-sided Jacobi work.

It is all allocated beforehand, so that a whole solve can run inside one task.
"""

from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.jacobi import stacks
from linalg_pca.eigen.tridiagonal.divide import ENDS, INDEX_LISTS, LEAF, REAL_LISTS
from linalg_pca.eigen.tridiagonal.householder import SCRATCH_ROWS, block_size
from linalg_pca.products.symmetric import MAX_BANDS
from linalg_pca.products.vectors import fill
from linalg_pca.runtime.access import padded
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.procedures import procedure

#: Convergence is quadratic, so only a fault could use up this many rounds of one-sided Jacobi.
MAX_ROUNDS = 100

#: The rows of `Lists.reals`. A step may overwrite the first few, as long as it calls no other.
#: The statistics of Jacobi's test take six.
TEMPORARY_REALS = max(6, REAL_LISTS)
#: Then come those of the tridiagonal form, and of the reduction that leads to it.
DIAGONAL, OFF_DIAGONAL, TAU, EIGENVALUES = range(TEMPORARY_REALS, TEMPORARY_REALS + 4)
#: No step touches this row, so it can take the eigenvalues of a whole solve.
RESULT = EIGENVALUES + 1
FIRST_PARTIAL_SUM = RESULT + 1
FIRST_REDUCTION_ROW = FIRST_PARTIAL_SUM + MAX_BANDS
_REAL_ROWS = FIRST_REDUCTION_ROW + SCRATCH_ROWS

#: The rows of `Lists.indices`, which also start with temporary ones.
TEMPORARY_INDICES = INDEX_LISTS
PIVOTS, ROW_ORIGINS, CLUSTER_STARTS, CLUSTER_STOPS = range(TEMPORARY_INDICES, TEMPORARY_INDICES + 4)
_INDEX_ROWS = CLUSTER_STOPS + 1


class Lists(NamedTuple):
    """All that a step needs beside squares. It is packed together, as arrays are slow to pass."""

    reals: Array
    indices: Array
    #: For each leaf of divide and conquer: its rows, then its eigenvectors, then its eigenvalues.
    leaves: Array
    #: Two matrices, one below the other, for the first and last entries of eigenvectors.
    ends: Array
    #: A block of reflectors, transposed.
    columns: Array
    #: The limits of the iterations.
    max_sweeps: int
    max_rounds: int


class Workspace(NamedTuple):
    """Four squares that a step may overwrite, in their top left corners, and the lists.

    `merge_scratch` may be the square of R or X, lent while that matrix is not in use.
    """

    #: The upper triangle of a Gram matrix, such as XXᵀ.
    gram: Array
    #: The matrix that is about to multiply X.
    transform: Array
    #: A product on its way back into X, or the intermediate results of any other step.
    scratch: Array
    #: The second square that divide and conquer needs, beside `scratch`.
    merge_scratch: Array
    lists: Lists


class Squares(NamedTuple):
    """All the memory of one solve. R and X lend their squares to the workspace while idle."""

    r: Array
    gram: Array
    transform: Array
    scratch: Array
    x: Array
    lists: Lists


#: How many matrices `Squares` has.
SQUARES = len(Squares._fields) - 1


def allocate(solves: int, squares: int, n: int) -> tuple[Array, Lists]:
    """Return uninitialised squares and lists for order n, with a first axis for the solves."""
    leaves = max(-(-n // LEAF), 1)
    size = leaves * LEAF
    lists = Lists(
        reals=padded(solves, _REAL_ROWS, size),
        indices=np.empty((solves, _INDEX_ROWS, size), np.intp),
        leaves=np.empty((solves, leaves, 2 * LEAF + 1, LEAF)),
        ends=np.empty((solves, 2 * size, ENDS)),
        columns=padded(solves, size, block_size(n)),
        max_sweeps=stacks.MAX_SWEEPS,
        max_rounds=MAX_ROUNDS,
    )
    return padded(solves, squares, size, size), lists


def allocate_squares(n: int) -> Squares:
    return squares_of(*allocate(1, SQUARES, n), 0)


def allocate_workspace(n: int) -> Workspace:
    squares, lists = allocate(1, len(Workspace._fields) - 1, n)
    gram, transform, scratch, merge_scratch = squares[0]
    return Workspace(gram, transform, scratch, merge_scratch, _lists_of(lists, 0))


@procedure
def squares_of(squares: Array, lists: Lists, solve: int) -> Squares:
    """Return one solve's part of what `allocate` gave."""
    own = squares[solve]
    return Squares(own[0], own[1], own[2], own[3], own[4], _lists_of(lists, solve))


@procedure
def _lists_of(lists: Lists, solve: int) -> Lists:
    return Lists(
        lists.reals[solve],
        lists.indices[solve],
        lists.leaves[solve],
        lists.ends[solve],
        lists.columns[solve],
        lists.max_sweeps,
        lists.max_rounds,
    )


@procedure
def lend(squares: Squares, idle: Array) -> Workspace:
    """Return the workspace, with the square of R or X as its fourth."""
    return Workspace(squares.gram, squares.transform, squares.scratch, idle, squares.lists)


@kernel
def clear(a: Array) -> None:
    for i in range(len(a)):
        fill(a[i], 0.0)
