"""Cuppen's divide and conquer, for the eigenpairs of a symmetric tridiagonal matrix T.

Tearing T at an off-diagonal entry β leaves two tridiagonal halves and a matrix of rank one:

    T = diag(T₁, T₂) + ρvvᵀ,    where ρ = |β|, and v is 1 before the tear and sign(β) after it.

Suppose that the halves are solved, with their eigenvalues in D and their eigenvectors in the rows
of Q = diag(Q₁, Q₂). Then T = Qᵀ(D + ρzzᵀ)Q with z = Qv. A merge deflates that middle matrix, finds
its eigenvectors, the rows of U, from the secular equation, and replaces Q by UQ.

There is no recursion. T is torn at once into leaves, which are blocks of order 8. Those are solved,
and then merged level by level.

z needs only the first and the last column of each Q. So for the eigenvalues alone, Q is cut down to
those two columns, and the whole takes O(n²) flops.
"""

import math
from typing import NamedTuple

from linalg_pca.core.results import Array
from linalg_pca.eigen.tridiagonal.deflation import (
    LEFT,
    RIGHT,
    copy_rows,
    deflate,
    gather_active_rows,
)
from linalg_pca.eigen.tridiagonal.secular import (
    ROOTS_PER_TASK,
    SecularEquation,
    combine_ends,
    find_roots,
    form_vectors,
    refit_weights,
)
from linalg_pca.products.dense import multiply
from linalg_pca.products.vectors import ceil_div, copy_row, fill, max_abs, sort_order
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import even_share, fixed_share, parallel_for

#: The order of a leaf. It is a multiple of the vector width, so that every merge starts on one.
LEAF = 8
# The last leaf is filled out with this on its diagonal, which sorts after every real eigenvalue.
_PADDING = 2.0**600
# The columns of Q that the eigenvalues alone need. A whole Q has at least a leaf's.
ENDS = 2
# Merges up to this order go whole to the threads. Each larger one shares out its own steps.
_LARGEST_UNSHARED_MERGE = 200
# The work of a merge and of its secular steps, for each entry of U, in the units of `parallel_for`.
_MERGE_WORK, _ROOT_WORK, _REFIT_WORK, _VECTOR_WORK = 500, 60, 12, 16
# The same for writing the zeros of Q, and the rows that one task takes.
_CLEARING_WORK = 4
_ROWS_CLEARED_PER_TASK = 32


class _MergeVectors(NamedTuple):
    """The vectors that merges work in. Each merge uses the stretch that matches its rows of T."""

    z: Array
    #: The secular equation of the active poles.
    poles: Array
    weights: Array
    origin: Array
    offset: Array
    unconverged: Array
    #: Indices, as `deflate` and `gather_active_rows` describe them.
    ascending: Array
    support: Array
    active: Array
    row_of: Array


@kernel
def tear_into_leaves(d: Array, e: Array, leaves: Array) -> None:
    """Write the leaves' lower triangles into zeros. A tear takes ρ from the diagonal beside it."""
    n = len(d)
    for i in range(len(leaves) * LEAF):
        leaf, k = divmod(i, LEAF)
        leaves[leaf, k, k] += d[i] if i < n else _PADDING
        if i + 1 >= n:
            continue
        if k + 1 < LEAF:
            leaves[leaf, k + 1, k] = e[i]
        else:
            leaves[leaf, k, k] -= abs(e[i])
            leaves[leaf + 1, 0, 0] -= abs(e[i])


@kernel
def merge_leaves(
    d: Array,
    e: Array,
    leaf_values: Array,
    leaf_vectors: Array,
    out: Array,
    q: Array,
    u: Array,
    reals: Array,
    indices: Array,
) -> bool:
    """Write the eigenvalues into d, ascending, and the eigenvectors into `out`, descending.

    e is the off-diagonal. Entries must be under 2^500, so that their squares are floats. `q` and
    `u` are workspace. Like `out`, they are square, with room for a whole number of leaves. For
    the eigenvalues alone, `out` and `q` have `ENDS` columns. Returns whether every root converged.
    """
    n = len(d)
    width = ENDS if q.shape[1] == ENDS else n

    # Start from the leaves' eigenpairs. Each merge writes the zeros beside its two blocks of Q.
    for i in range(n):
        leaf, k = divmod(i, LEAF)
        d[i] = leaf_values[leaf, k]
        if q.shape[1] == ENDS:
            q[i, 0] = leaf_vectors[leaf, k, 0]
            q[i, 1] = leaf_vectors[leaf, k, LEAF - 1]
        else:
            copy_row(q[i, leaf * LEAF :], leaf_vectors[leaf, k])

    # Each level halves the number of pieces. `out` is free until the end, so the merges work in it.
    pieces = 1
    while pieces < len(leaf_values):
        pieces *= 2
    while pieces > 1:
        merges = pieces // 2
        shared_work = 0
        if n <= _LARGEST_UNSHARED_MERGE * merges:
            shared_work = _MERGE_WORK * n * n // merges
        parallel_for(_merge, (merges, d, e, q, out, u, reals, indices), merges, shared_work)
        pieces = merges

    # Sort the eigenpairs, from a copy of the eigenvalues.
    vectors = _name_vectors(reals, indices, 0, n)
    copy_row(vectors.poles, d)
    sort_order(vectors.poles, vectors.ascending)
    for i in range(n):
        vectors.row_of[i] = n - 1 - i
        d[i] = vectors.poles[vectors.ascending[i]]
    copy_rows(out, vectors.row_of, q[:, :width], vectors.ascending)
    return max_abs(vectors.unconverged) == 0


@inline
def _name_vectors(reals: Array, indices: Array, start: int, stop: int) -> _MergeVectors:
    # Named here, since nine arrays would be slow to pass from Python.
    return _MergeVectors(
        z=reals[0, start:stop],
        poles=reals[1, start:stop],
        weights=reals[2, start:stop],
        origin=reals[3, start:stop],
        offset=reals[4, start:stop],
        unconverged=reals[5, start:stop],
        ascending=indices[0, start:stop],
        support=indices[1, start:stop],
        active=indices[2, start:stop],
        row_of=indices[3, start:stop],
    )


@step
def _merge(
    task: int,
    merges: int,
    all_d: Array,
    e: Array,
    all_q: Array,
    all_gathered: Array,
    all_u: Array,
    reals: Array,
    indices: Array,
) -> None:
    """Make one of a level's merges: turn the eigenpairs of two adjacent pieces into their union's.

    The pairs come and go in no particular order.
    """
    # The level's 2·merges pieces share the leaves as evenly as they can. Some may have none.
    leaves = ceil_div(len(all_d), LEAF)
    first_piece = even_share(2 * task, 2 * merges, leaves)
    second_piece = even_share(2 * task + 1, 2 * merges, leaves)
    start = first_piece.start * LEAF
    tear = second_piece.start * LEAF
    stop = min(second_piece.stop * LEAF, len(all_d))
    if not start < tear < stop:
        return
    d = all_d[start:stop]
    ends_only = all_q.shape[1] == ENDS
    left, right = (0, ENDS) if ends_only else (start, stop)
    q = all_q[start:stop, left:right]
    gathered = all_gathered[start:stop, left:right]
    vectors = _name_vectors(reals, indices, start, stop)

    # z = Qv is the last column of Q₁, and then the first of Q₂ with the sign of β.
    n1 = tear - start
    last_of_left, first_of_right = (1, 0) if ends_only else (n1 - 1, n1)
    beta = e[tear - 1]
    rho = abs(beta)
    for i in range(len(d)):
        if i < n1:
            vectors.z[i] = q[i, last_of_left]
            vectors.support[i] = LEFT
        else:
            vectors.z[i] = math.copysign(1.0, beta) * q[i, first_of_right]
            vectors.support[i] = RIGHT
        if ends_only:  # The ends at the tear are not those of the union.
            q[i, last_of_left if i < n1 else first_of_right] = 0.0
    if not ends_only:
        tasks = ceil_div(len(q), _ROWS_CLEARED_PER_TASK)
        parallel_for(_clear_beside_blocks, (q, n1), tasks, _CLEARING_WORK * q.size)

    # Deflate, which leaves k active poles.
    sort_order(d, vectors.ascending)
    k = deflate(d, vectors.z, rho, q, vectors.ascending, vectors.support, vectors.active)
    active = vectors.active[:k]
    equation = SecularEquation(
        vectors.poles[:k],
        vectors.weights[:k],
        vectors.origin[:k],
        vectors.offset[:k],
        vectors.unconverged[:k],
    )
    for j in range(k):
        equation.d[j] = d[active[j]] / rho
        equation.z[j] = vectors.z[active[j]]
    first_both, first_right = gather_active_rows(
        gathered, q, d, vectors.support, active, vectors.row_of
    )

    # Solve D/ρ + zzᵀ for those poles.
    tasks = ceil_div(k, ROOTS_PER_TASK)
    parallel_for(find_roots, (equation,), tasks, _ROOT_WORK * k * k)
    parallel_for(refit_weights, (equation,), tasks, _REFIT_WORK * k * k)
    for i in range(k):
        d[i] = (equation.origin[i] + equation.offset[i]) * rho

    # Q ← UQ, with the columns of U in the order of the gathered rows.
    _permute(equation.d, vectors.row_of, vectors.z)
    _permute(equation.z, vectors.row_of, vectors.z)
    if ends_only:
        parallel_for(combine_ends, (equation, gathered, q), tasks, _VECTOR_WORK * k * k)
        return
    u = all_u[start : start + k, start : start + k]
    parallel_for(form_vectors, (equation, u), tasks, _VECTOR_WORK * k * k)
    # Each half of the columns needs only the rows that are not zero there.
    multiply(q[:k, :n1], u[:, :first_right], gathered[:first_right, :n1], 1.0, 0)
    multiply(q[:k, n1:], u[:, first_both:], gathered[first_both:k, n1:], 1.0, 0)


@step
def _clear_beside_blocks(task: int, q: Array, n1: int) -> None:
    """Write the zeros of diag(Q₁, Q₂) in one task's rows. Q₁ is of order n1."""
    for i in fixed_share(task, _ROWS_CLEARED_PER_TASK, len(q)):
        fill(q[i, n1:] if i < n1 else q[i, :n1], 0.0)


@inline
def _permute(x: Array, places: Array, spare: Array) -> None:
    """Move x[j] to x[places[j]]."""
    copy_row(spare, x)
    for j in range(len(x)):
        x[places[j]] = spare[j]
