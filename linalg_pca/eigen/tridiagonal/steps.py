"""The kernels of `reduction`, laid out on a workspace so that a task can call them."""

from linalg_pca.core.results import Array
from linalg_pca.eigen.check_symmetric import LOWER_ONLY
from linalg_pca.eigen.factors import cholesky
from linalg_pca.eigen.jacobi.stacks import SOLVED, solve_parts
from linalg_pca.eigen.tridiagonal import divide, householder
from linalg_pca.eigen.tridiagonal.divide import LEAF
from linalg_pca.eigen.tridiagonal.householder import Reduction
from linalg_pca.eigen.tridiagonal.workspace import (
    DIAGONAL,
    FIRST_PARTIAL_SUM,
    FIRST_REDUCTION_ROW,
    OFF_DIAGONAL,
    TAU,
    TEMPORARY_INDICES,
    TEMPORARY_REALS,
    Lists,
    Workspace,
    clear,
)
from linalg_pca.products.bands import bandwidth
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.procedures import procedure

# Fewer leaves than this are not worth a task of their own.
_LEAVES_PER_TASK = 64
_TALLY_COLUMNS = 3

_block_size = procedure(householder.block_size)


@procedure
def pivoted_cholesky(a: Array, pivots: Array, lists: Lists) -> int:
    """Overwrite the upper triangle of A with R, fill in `pivots`, and return the rank."""
    diagonal = lists.reals[0, : len(a)]
    noise = lists.reals[1, : len(a)]
    return cholesky.factor_in_place(a, pivots, diagonal, noise, cholesky.PANEL, False)


@procedure
def tridiagonalise(a: Array, lists: Lists) -> Reduction:
    """Reduce an upper triangle as `multiply` leaves one. A tridiagonal A gets no reflectors."""
    n = len(a)
    d = lists.reals[DIAGONAL, :n]
    e = lists.reals[OFF_DIAGONAL, :n]
    tau = lists.reals[TAU, :n]
    scratch = lists.reals[FIRST_REDUCTION_ROW:]
    if bandwidth(a) <= 1:
        _read_diagonals(a, d, e)
        return Reduction(d, e, a[:0], tau, scratch)
    partial_sums = lists.reals[FIRST_PARTIAL_SUM:FIRST_REDUCTION_ROW]
    householder.tridiagonalise(a, d, e, tau, scratch, partial_sums)
    return Reduction(d, e, a, tau, scratch)


@kernel
def _read_diagonals(a: Array, d: Array, e: Array) -> None:
    for i in range(len(a)):
        d[i] = a[i, i]
        e[i] = a[i, i + 1] if i + 1 < len(a) else 0.0


@procedure
def solve_tridiagonal(d: Array, e: Array, workspace: Workspace, with_vectors: bool) -> bool:
    """Overwrite d with the eigenvalues, descending, and return whether they converged.

    This is divide and conquer, with Jacobi for its leaves. Vectors go to `workspace.transform`.
    """
    n = len(d)
    lists = workspace.lists
    count = -(-n // LEAF)
    leaves = lists.leaves[:count, :LEAF]
    vectors = lists.leaves[:count, LEAF : 2 * LEAF]
    values = lists.leaves[:count, 2 * LEAF]
    for leaf in range(count):
        clear(leaves[leaf])
    divide.tear_into_leaves(d, e, leaves)

    tasks = min(-(-count // _LEAVES_PER_TASK), TEMPORARY_INDICES)
    tallies = lists.indices[:tasks, :_TALLY_COLUMNS]
    no_storage = d[:0]
    no_marks = tallies[0, :0]
    outcome = solve_parts(
        leaves, values, vectors, LOWER_ONLY, False, lists.max_sweeps, no_storage, tallies, no_marks
    )

    out = workspace.transform if with_vectors else lists.ends[:n]
    q = workspace.scratch if with_vectors else lists.ends[n : 2 * n]
    reals = lists.reals[:TEMPORARY_REALS, :n]
    indices = lists.indices[:TEMPORARY_INDICES, :n]
    clear(reals)
    u = workspace.merge_scratch
    converged = divide.merge_leaves(d, e, values, vectors, out, q, u, reals, indices)
    return converged and outcome == SOLVED


@procedure
def back_transform(z: Array, reduction: Reduction, lists: Lists) -> None:
    """Turn the rows of Z, eigenvectors of the tridiagonal matrix, into those of A."""
    if len(reduction.reflectors):
        block = _block_size(z.shape[1])
        householder.apply_blocks(
            z, reduction.reflectors, reduction.tau, block, reduction.scratch, lists.columns
        )
