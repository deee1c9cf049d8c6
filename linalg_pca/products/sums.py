"""Long sums whose rounding error does not grow with their length.

Roundings of mixed sign mostly cancel. But equal terms all round the same way, so m of them added
in turn can err by m·ε/8 of their sum. Counts, indicators and flat images are like that. So a kernel
adds only a short run of terms in turn, and the runs are added pairwise, or with compensation.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

#: The most terms, or sums of terms, to add in turn. They err by at most about 32ε.
MAX_RUN = 256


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
