"""A long sum is cut into parts for the threads, each with a result of its own. This adds those up.

The number of parts follows the shape and never the threads, so that the bits do too.
"""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.vectors import ceil_div
from linalg_pca.runtime.access import load_part, store_part
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, zeros

# A task reads about this many numbers, in 10 µs.
_TASK_NUMBERS = 2**15
# A number comes from memory or from another core, which costs this many multiply-adds.
_WORK_PER_NUMBER = 16


def sum_of_parts(parts: Array) -> Array:
    """Return the sum of a stack of matrices with contiguous rows. Of one, that is a view."""
    if len(parts) == 1:
        return parts[0]
    total = np.empty(parts.shape[1:])
    if total.size:
        _add_up(total, parts)
    return total


@kernel
def _add_up(total: Array, parts: Array) -> None:
    task_rows = ceil_div(_TASK_NUMBERS, len(parts) * total.shape[1])
    tasks = ceil_div(len(total), task_rows)
    parallel_for(_add_up_rows, (task_rows, total, parts), tasks, _WORK_PER_NUMBER * parts.size)


@step
def _add_up_rows(task: int, task_rows: int, total: Array, parts: Array) -> None:
    top = task * task_rows
    for part in range(len(parts)):
        terms = parts[part]
        for i in range(top, min(top + task_rows, len(total))):
            for j in range(0, total.shape[1], W):
                before = load_part(total, (i, j)) if part else zeros(W)
                store_part(total, (i, j), before + load_part(terms, (i, j)))
