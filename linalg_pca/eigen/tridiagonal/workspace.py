"""The memory in which the tridiagonal route and preconditioned Jacobi work.

Kernels cannot allocate, so Python allocates everything beforehand, as one `Storage`. That packs
many vectors into a few arrays, since each array is slow to pass from Python to a kernel. Only this
file knows the packing: `name_views` turns it into a `Workspace`, with a field for each use.

Every array has room for order n. A step on a smaller matrix uses the leading part.
"""

from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.jacobi import stacks
from linalg_pca.eigen.tridiagonal.divide import ENDS, LEAF
from linalg_pca.eigen.tridiagonal.householder import SCRATCH_ROWS, Reduction
from linalg_pca.runtime.access import padded
from linalg_pca.runtime.procedures import procedure

#: Convergence is quadratic, so only a fault could use up this many rounds of one-sided Jacobi.
MAX_ROUNDS = 100
#: How many n x n matrices are needed by any step; by a whole solve, which adds `Workspace.matrix`;
#: and by a task, which adds `TaskViews.entries`.
MATRICES_OF_STEP, MATRICES_OF_SOLVE, MATRICES_OF_TASK = 4, 5, 6

_REAL_ROWS = 24 + SCRATCH_ROWS
_INDEX_ROWS = 15


class CholeskyViews(NamedTuple):
    """For `preconditioned.factor`, which loads a matrix and factors it."""

    #: Gershgorin's radii: the sum of |a_ij| off the diagonal, for each row.
    radii: Array
    #: The diagonal of the Schur complement, and its rounding errors.
    diagonal: Array
    noise: Array
    #: For the rows that are left unfactored: Σ|entries|, and √|a_ii|.
    row_sums: Array
    row_scales: Array
    #: The order of the pivots in A, and in the projector onto its null space.
    pivots: Array
    projector_pivots: Array


class DivideViews(NamedTuple):
    """For divide and conquer."""

    #: For each leaf: its matrix, then its eigenvectors, then its eigenvalues.
    leaves: Array
    #: What Jacobi's sweeps report about the leaves, with a row for each task.
    tallies: Array
    max_sweeps: int
    #: Two matrices, one below the other, for the first and last entries of eigenvectors.
    ends: Array
    #: The rows that `divide._name_vectors` names.
    merge_reals: Array
    merge_indices: Array


class RowViews(NamedTuple):
    """For one-sided Jacobi on the rows of X, and for writing rows out as eigenvectors."""

    #: The rows that `pairs.name_stats` names.
    stats_table: Array
    #: The index at which each row started.
    origins: Array
    cluster_starts: Array
    cluster_stops: Array
    max_rounds: int
    squared_lengths: Array
    #: The row of X for each eigenvector, and the column of X for each of its entries.
    row_of: Array
    column_of: Array


class Workspace(NamedTuple):
    """All the memory of one solve."""

    #: A, then its Cholesky factor R, then X = QR. It has no rows in the workspace of one step.
    matrix: Array
    #: The upper triangle of a Gram matrix, such as XXᵀ.
    gram: Array
    #: Eigenvectors in rows, or any other matrix that is about to multiply X.
    transform: Array
    #: The intermediate results of any step. Divide and conquer needs both matrices.
    scratch: Array
    merge_scratch: Array
    cholesky: CholeskyViews
    #: Room for a tridiagonal form. It has no reflectors yet.
    reduction: Reduction
    divide: DivideViews
    rows: RowViews


class TaskViews(NamedTuple):
    """What a task needs beside a `Workspace`, to solve a matrix from start to end."""

    #: The caller's matrix in float64, and later its eigenvectors.
    entries: Array
    eigenvalues: Array
    #: The workspace of `check_symmetric.screen_bands`.
    per_band: Array


class Storage(NamedTuple):
    """Packed workspaces. The first index of each array is the slot: one for each thread."""

    matrices: Array
    reals: Array
    indices: Array
    leaves: Array
    ends: Array
    is_in_use: Array
    max_sweeps: int
    max_rounds: int


def allocate_storage(slots: int, matrices: int, n: int) -> Storage:
    """Return uninitialised storage for order n, with this many n x n matrices in each slot."""
    leaves = max(-(-n // LEAF), 1)
    size = leaves * LEAF
    return Storage(
        matrices=padded(slots, matrices, size, size),
        reals=padded(slots, _REAL_ROWS, size),
        indices=np.empty((slots, _INDEX_ROWS, size), np.intp),
        leaves=np.empty((slots, leaves, 2 * LEAF + 1, LEAF)),
        ends=np.empty((slots, 2 * size, ENDS)),
        is_in_use=np.zeros(slots, np.intp),
        max_sweeps=stacks.MAX_SWEEPS,
        max_rounds=MAX_ROUNDS,
    )


def allocate_workspace(n: int, matrices: int = MATRICES_OF_STEP) -> Workspace:
    return name_views(allocate_storage(1, matrices, n), 0)


@procedure
def name_views(storage: Storage, slot: int) -> Workspace:
    matrices = storage.matrices[slot]
    reals = storage.reals[slot]
    indices = storage.indices[slot]
    cholesky = CholeskyViews(
        radii=reals[0],
        diagonal=reals[1],
        noise=reals[2],
        row_sums=reals[3],
        row_scales=reals[4],
        pivots=indices[0],
        projector_pivots=indices[1],
    )
    reduction = Reduction(
        d=reals[5], e=reals[6], reflectors=matrices[0, :0], tau=reals[7], scratch=reals[24:]
    )
    divide = DivideViews(
        leaves=storage.leaves[slot],
        tallies=indices[2:6],
        max_sweeps=storage.max_sweeps,
        ends=storage.ends[slot],
        merge_reals=reals[8:14],
        merge_indices=indices[6:10],
    )
    rows = RowViews(
        stats_table=reals[14:20],
        origins=indices[10],
        cluster_starts=indices[11],
        cluster_stops=indices[12],
        max_rounds=storage.max_rounds,
        squared_lengths=reals[20],
        row_of=indices[13],
        column_of=indices[14],
    )
    matrix = matrices[4] if len(matrices) >= MATRICES_OF_SOLVE else matrices[0, :0]
    return Workspace(
        matrix=matrix,
        gram=matrices[0],
        transform=matrices[1],
        scratch=matrices[2],
        merge_scratch=matrices[3],
        cholesky=cholesky,
        reduction=reduction,
        divide=divide,
        rows=rows,
    )


@procedure
def name_task_views(storage: Storage, slot: int, n: int) -> TaskViews:
    return TaskViews(
        entries=storage.matrices[slot, 5, :n, :n],
        eigenvalues=storage.reals[slot, 21, :n],
        per_band=storage.reals[slot, 22:24],
    )
