"""Long sums: accurate at any length, and with the same bits on any number of threads.

Rounding errors of mixed sign mostly cancel. But equal terms, such as counts or indicators, all
round the same way, so m of them added in turn can err by m·ε/8 of their sum. So a kernel adds only
a short run of terms in turn. The runs are added by `pairwise_sum`, or compensated with `two_sum`.

For the threads, a sum is cut into parts, which `sum_of_parts` adds in a fixed order. The number of
parts depends on the shape of the input, and never on the number of threads.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.rounding import two_sum
from linalg_pca.products.vectors import ceil_div
from linalg_pca.runtime.access import load_part, store_part
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import fixed_share, parallel_for
from linalg_pca.runtime.simd import W, zeros

#: The most terms, or sums of terms, to add in turn. They err by at most about 32ε.
MAX_RUN = 256
# A task reads about this many numbers, in 10 µs.
_TASK_NUMBERS = 2**15
# A number comes from memory or from another core, which costs this many multiply-adds.
_WORK_PER_NUMBER = 16

#: `two_sum` for kernels, on numbers or on vectors.
inlined_two_sum = inline(two_sum)


def pairwise_sum(
    sum_over: Callable[[slice], Any],
    length: int,
    max_length: int,
    add: Callable[[Any, Any], Any] = operator.iadd,
    start: int = 0,
) -> Any:
    """Return the sum of `length` terms, by halving their range until `sum_over` can take it."""
    if length <= max_length:
        return sum_over(slice(start, start + length))
    half = length // 2
    first = pairwise_sum(sum_over, half, max_length, add, start)
    second = pairwise_sum(sum_over, length - half, max_length, add, start + half)
    with np.errstate(all="ignore"):  # The caller looks for overflow in the result.
        return add(first, second)


def sum_of_parts(parts: Array) -> Array:
    """Return the sum of a stack of matrices with contiguous rows. For one matrix, it is a view."""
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
    for part in range(len(parts)):
        terms = parts[part]
        for i in fixed_share(task, task_rows, len(total)):
            for j in range(0, total.shape[1], W):
                before = load_part(total, (i, j)) if part else zeros(W)
                store_part(total, (i, j), before + load_part(terms, (i, j)))
