"""The eigenpairs of a symmetric matrix by way of its tridiagonal form, with errors of about ε‖A‖.

1. `tridiagonalise`: Householder's reflections reduce A to a tridiagonal T.
2. `solve_tridiagonal`: divide and conquer finds the eigenpairs of T.
3. `back_transform`: the same reflections turn the eigenvectors of T into those of A.

Jacobi's preconditioner calls those three steps. The functions before them are the tridiagonal
route, which applies the steps to the caller's own matrix where `large_routes` allows it.
"""

import math

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.check_symmetric import LOWER_ONLY
from linalg_pca.eigen.jacobi.stacks import SOLVED, TALLY_COLUMNS, solve_parts
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.tridiagonal import divide, householder
from linalg_pca.eigen.tridiagonal.divide import LEAF
from linalg_pca.eigen.tridiagonal.householder import Reduction
from linalg_pca.eigen.tridiagonal.inverse_iteration import eigenvectors_at
from linalg_pca.eigen.tridiagonal.workspace import RowViews, Workspace
from linalg_pca.eigen.unit_rows import write_permuted_unit_rows
from linalg_pca.products.bands import bandwidth
from linalg_pca.products.vectors import dot, fill, mirror
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.procedures import procedure
from linalg_pca.runtime.simd import W

# Inverse iteration finds k vectors in about n·k² slow steps, and divide and conquer finds them all
# in n³ quick ones. They take about as long where k is this many times √n.
_INVERSE_ITERATION_UP_TO = 5
# Fewer leaves than this are not worth a task of their own.
_LEAVES_PER_TASK = 64


@procedure
def reduce(a: Array, views: Reduction) -> Reduction:
    """Reduce the matrix of which `a` holds the upper triangle."""
    _mirror_diagonal_blocks(a)
    reduction = tridiagonalise(a, views)
    note("matrix_tridiagonalised", reduction)
    return reduction


@procedure
def solve_reduced(
    reduction: Reduction, workspace: Workspace, values: Array, with_vectors: bool
) -> bool:
    """Call `solve_tridiagonal` on the result of `reduce`, and tell `explain`."""
    converged = solve_tridiagonal(reduction.d, reduction.e, workspace, values, with_vectors)
    note("divided_and_conquered", with_vectors)
    return converged


@procedure
def write_all_vectors(reduction: Reduction, workspace: Workspace, vectors: Array) -> None:
    """After `solve_reduced`, write the eigenvectors of A into the rows of `vectors`, if any."""
    n = len(vectors)
    if n:
        _write_vectors(workspace.transform[:n, :n], reduction, workspace, vectors[::-1])


def some_vectors(
    reduction: Reduction, values: Array, wanted: slice, workspace: Workspace
) -> Array | None:
    """Return the eigenvectors of values[wanted] in rows, or None if they did not converge."""
    n = len(values)
    k = wanted.stop - wanted.start
    vectors = np.empty((k, n))
    if k == 0:
        return vectors
    if k <= _INVERSE_ITERATION_UP_TO * math.sqrt(n):
        z = workspace.transform[:k, :n]
        converged = eigenvectors_at(reduction.d, reduction.e, values[wanted], z)
        note("inverse_iteration", k, converged)
        if converged:
            _write_vectors(z, reduction, workspace, vectors)
            return vectors

    converged = solve_reduced(reduction, workspace, np.empty(n), True)
    z = workspace.transform[n - wanted.stop : n - wanted.start, :n]
    _write_vectors(z, reduction, workspace, vectors[::-1])
    return vectors if converged else None


@procedure
def _write_vectors(z: Array, reduction: Reduction, workspace: Workspace, vectors: Array) -> None:
    no_pivots = workspace.cholesky.pivots[:0]
    write_unpivoted_vectors(z, reduction, no_pivots, workspace, vectors)


@procedure
def write_unpivoted_vectors(
    z: Array, reduction: Reduction, pivots: Array, workspace: Workspace, vectors: Array
) -> None:
    """Transform the rows of Z back, in place, and write them out as eigenvectors of A."""
    back_transform(z, reduction, workspace.scratch)
    _write_unit_rows(z, pivots, workspace.rows, vectors)
    note("vectors_transformed", len(z))


@procedure
def tridiagonalise(a: Array, views: Reduction) -> Reduction:
    """Reduce an upper triangle whose diagonal blocks of W x W are whole, as `multiply` leaves them.

    An A that is tridiagonal already gets no reflectors.
    """
    n = len(a)
    d, e, tau = views.d[:n], views.e[:n], views.tau[:n]
    if bandwidth(a) <= 1:
        _read_diagonals(a, d, e)
        return Reduction(d, e, a[:0], tau, views.scratch)
    householder.tridiagonalise(a, d, e, tau, views.scratch)
    return Reduction(d, e, a, tau, views.scratch)


@procedure
def solve_tridiagonal(
    d: Array, e: Array, workspace: Workspace, values: Array, with_vectors: bool
) -> bool:
    """Write the eigenvalues, ascending, and return whether they converged. `values` may be d.

    The eigenvectors go into the rows of `workspace.transform`, largest eigenvalue first.
    """
    n = len(d)
    views = workspace.divide
    count = -(-n // LEAF)
    leaves = views.leaves[:count, :LEAF]
    leaf_vectors = views.leaves[:count, LEAF : 2 * LEAF]
    leaf_values = views.leaves[:count, 2 * LEAF]
    for leaf in range(count):
        clear(leaves[leaf])
    divide.tear_into_leaves(d, e, leaves)

    tasks = min(-(-count // _LEAVES_PER_TASK), len(views.tallies))
    tallies = views.tallies[:tasks, :TALLY_COLUMNS]
    sweeps = views.max_sweeps
    no_storage = d[:0]
    no_marks = tallies[0, :0]
    outcome = solve_parts(
        leaves, leaf_values, leaf_vectors, LOWER_ONLY, False, sweeps, no_storage, tallies, no_marks
    )

    out = workspace.transform if with_vectors else views.ends[:n]
    q = workspace.scratch if with_vectors else views.ends[n : 2 * n]
    u = workspace.merge_scratch
    reals = views.merge_reals[:, :n]
    indices = views.merge_indices[:, :n]
    clear(reals)
    converged = divide.merge_leaves(values, e, leaf_values, leaf_vectors, out, q, u, reals, indices)
    return converged and outcome == SOLVED


@procedure
def back_transform(z: Array, reduction: Reduction, scratch: Array) -> None:
    """Turn the rows of Z, eigenvectors of the tridiagonal matrix, into those of A."""
    if len(reduction.reflectors):
        block = householder.block_size(z.shape[1])
        householder.apply_blocks(
            z, reduction.reflectors, reduction.tau, block, reduction.scratch, scratch
        )


@kernel
def clear(a: Array) -> None:
    for i in range(len(a)):
        fill(a[i], 0.0)


@kernel
def _write_unit_rows(x: Array, pivots: Array, views: RowViews, vectors: Array) -> None:
    """Copy the rows of X into `vectors`, in their order. Undo the columns' `pivots`, if any."""
    for i in range(len(x)):
        views.squared_lengths[i] = dot(x[i], x[i])
        views.row_of[i] = i
    for j in range(x.shape[1]):
        views.column_of[pivots[j] if len(pivots) else j] = j
    write_permuted_unit_rows(x, views.row_of, views.column_of, views.squared_lengths, vectors)


@kernel
def _mirror_diagonal_blocks(a: Array) -> None:
    for start in range(0, len(a), W):
        mirror(a[start : start + W, start : start + W])


@kernel
def _read_diagonals(a: Array, d: Array, e: Array) -> None:
    for i in range(len(a)):
        d[i] = a[i, i]
        e[i] = a[i, i + 1] if i + 1 < len(a) else 0.0
