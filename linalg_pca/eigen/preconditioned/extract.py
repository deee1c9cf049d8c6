"""The last step of preconditioned Jacobi: read the eigenpairs from the orthogonal rows of X."""

import math

from linalg_pca.core import signs
from linalg_pca.core.results import Array
from linalg_pca.eigen.preconditioned.factor import Factor
from linalg_pca.eigen.tridiagonal.workspace import Lists
from linalg_pca.products.vectors import ceil_div, dot, max_abs, sort_order
from linalg_pca.runtime.access import entry
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.procedures import procedure

_VECTORS_PER_TASK = 32
# The work of writing one entry, in the units of `parallel_for`.
_ENTRY_WORK = 40

_ties_with_largest = inline(signs.ties_with_largest)


@procedure
def extract_eigenpairs(
    x: Array, factor: Factor, lists: Lists, values: Array, vectors: Array
) -> None:
    """Write the eigenvalues of A, ascending, and the rows of `vectors` if it has any.

    X is square, with XᵀX = RᵀR. Its rows beyond the rank, the shortest, stand for the null space.
    R itself is not read.
    """
    nullity = len(x) - factor.rank
    _extract(x, factor.pivots, factor.sign, nullity, values, vectors, lists.reals, lists.indices)


@kernel
def _extract(
    x: Array,
    pivots: Array,
    sign: float,
    nullity: int,
    values: Array,
    vectors: Array,
    reals: Array,
    indices: Array,
) -> None:
    n = len(x)
    squared_lengths = reals[0, :n]
    by_length = indices[0, :n]
    column_of = indices[1, :n]
    for i in range(n):
        squared_lengths[i] = dot(x[i], x[i])
        column_of[pivots[i]] = i
    sort_order(squared_lengths, by_length)
    ascending = by_length if sign > 0 else by_length[::-1]

    for k in range(n):
        values[k] = 0.0 if k < nullity else sign * squared_lengths[ascending[k]]

    _write_in_parallel(x, ascending, column_of, squared_lengths, vectors)


@kernel
def write_unit_rows(x: Array, vectors: Array, reals: Array, indices: Array) -> None:
    """Copy each row of X into `vectors`, with unit length and its conventional sign."""
    squared_lengths = reals[0]
    in_order = indices[0]
    for i in range(len(x)):
        squared_lengths[i] = dot(x[i], x[i])
    for j in range(x.shape[1]):
        in_order[j] = j
    _write_in_parallel(x, in_order, in_order, squared_lengths, vectors)


@kernel
def _write_in_parallel(
    x: Array, ascending: Array, column_of: Array, squared_lengths: Array, vectors: Array
) -> None:
    arguments = (x, ascending, column_of, squared_lengths, vectors)
    tasks = ceil_div(len(vectors), _VECTORS_PER_TASK)
    parallel_for(_write_vectors, arguments, tasks, _ENTRY_WORK * vectors.size)


@step
def _write_vectors(
    task: int, x: Array, ascending: Array, column_of: Array, squared_lengths: Array, vectors: Array
) -> None:
    """Undo the pivoting, and give each vector unit length and the sign of `core.signs`."""
    start = task * _VECTORS_PER_TASK
    for k in range(start, min(start + _VECTORS_PER_TASK, len(x))):
        row = x[ascending[k]]
        largest = max_abs(row)
        leader = 0
        while leader + 1 < len(row) and not _ties_with_largest(row[column_of[leader]], largest):
            leader += 1
        length = math.sqrt(squared_lengths[ascending[k]])
        normaliser = math.copysign(1 / length, row[column_of[leader]])
        for j in range(len(row)):
            vectors[k, j] = normaliser * entry(row, entry(column_of, j))
