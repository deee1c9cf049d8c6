"""Writing the rows of a matrix out as eigenvectors: of unit length, and signed by `core.signs`."""

import math

from linalg_pca.core import signs
from linalg_pca.core.results import Array
from linalg_pca.products.vectors import ceil_div, max_abs
from linalg_pca.runtime.access import entry
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import fixed_share, parallel_for

_VECTORS_PER_TASK = 32
# The work of writing one entry, in the units of `parallel_for`.
_ENTRY_WORK = 40

#: The compiled form, for every kernel that fixes signs.
ties_with_largest = inline(signs.ties_with_largest)


@kernel
def write_permuted_unit_rows(
    x: Array, row_of: Array, column_of: Array, squared_lengths: Array, vectors: Array
) -> None:
    """Set vectors[k, j] to x[row_of[k], column_of[j]], times the factor that normalises the row."""
    arguments = (x, row_of, column_of, squared_lengths, vectors)
    tasks = ceil_div(len(vectors), _VECTORS_PER_TASK)
    parallel_for(_write_some_rows, arguments, tasks, _ENTRY_WORK * vectors.size)


@step
def _write_some_rows(
    task: int, x: Array, row_of: Array, column_of: Array, squared_lengths: Array, vectors: Array
) -> None:
    for k in fixed_share(task, _VECTORS_PER_TASK, len(x)):
        row = x[row_of[k]]
        largest = max_abs(row)
        leader = 0
        while leader + 1 < len(row) and not ties_with_largest(row[column_of[leader]], largest):
            leader += 1
        length = math.sqrt(squared_lengths[row_of[k]])
        normaliser = math.copysign(1 / length, row[column_of[leader]])
        for j in range(len(row)):
            vectors[k, j] = normaliser * entry(row, entry(column_of, j))
