"""Rounding errors: that of one sum, and the rule that tells variance from rounding of the values.

A variance is always reported as it is stored. But dividing by one that is only rounding would blow
noise up into signal. So standardising, whitening, ICA, T² and the likelihood all ask here first.

A *rounding level* is the largest standard deviation that rounding alone could cause. In one call,
the deviations and the rounding levels must have the same units, which may be the scaled ones.
"""

from functools import cache
from typing import Any

import numpy as np

from linalg_pca.core.results import EPS, Array

#: For each type: how many ε of a column's mean, and of its deviation, may be rounding. Storing a
#: value errs by about 0.3ε of it, and computing it by a few times that. A column that was centred
#: also keeps the rounding of the offset that it lost, so the deviation gets the larger allowance.
#: float32 and float16 get less, since real variation in them is often only a few ε wide.
ALLOWANCES: dict[Any, tuple[int, int]] = {
    np.float64: (4, 64),
    np.float32: (1, 16),
    np.float16: (1, 1),
}
_EPSILONS = [float(np.finfo(dtype).eps) for dtype in ALLOWANCES]
_OF_MEAN, _OF_DEVIATION = np.transpose(list(ALLOWANCES.values()))
#: The rounding error in a single row is at most this many times the rounding level.
ROW_MARGIN = 6
# Columns that are only rounding error correlate by chance. So the deviation of a combination of
# them can exceed that of each column, by up to this factor.
_SAMPLING_MARGIN = 2


@cache
def storage_epsilon(dtype: Any) -> float:
    """Return the relative spacing of the values of a type. Integers are stored exactly."""
    return max(float(np.finfo(dtype).eps), EPS) if dtype.kind == "f" else 0.0


def column_rounding(mean: Array, deviations: Array, epsilon: Array | float) -> Array:
    """Return the largest deviation that rounding alone could give each column."""
    # The place of each column's type in `ALLOWANCES`. Integers, whose ε is 0, get that of float64.
    kind = np.searchsorted(_EPSILONS, epsilon)
    of_mean = _OF_MEAN[kind] * epsilon * mean
    of_deviation = _OF_DEVIATION[kind] * np.maximum(epsilon, EPS) * deviations
    return np.hypot(of_mean, of_deviation)


def columns_that_vary(mean: Array, deviations: Array, epsilon: Array | float) -> Array:
    """Return whether each column varies by more than its rounding."""
    return deviations > column_rounding(mean, deviations, epsilon)


def component_rounding(axes: Array, rounding: Array, deviations: Array) -> Array:
    """Return the largest deviation that rounding alone could give the scores on each axis."""
    terms = axes * _rounding_present(rounding, deviations)[:, None]
    independent = np.hypot.reduce(terms, axis=0, initial=0)
    shared = np.abs(terms.sum(axis=0))  # One error in a whole row, as from subtracting its mean.
    return np.maximum(independent, shared)


def residual_rounding(axes: Array, rounding: Array, deviations: Array) -> float:
    """Return the largest deviation that rounding alone could leave outside the span of the axes."""
    # The share of each column's direction that lies inside the span, and outside it.
    inside = np.einsum("jk,jk->j", axes, axes, dtype=np.float64)
    outside = np.maximum(1 - inside, np.finfo(axes.dtype).eps)
    return float(np.hypot.reduce(_rounding_present(rounding, deviations) * np.sqrt(outside)))


def _rounding_present(rounding: Array, deviations: Array) -> Array:
    """Return each column's rounding level, capped at _SAMPLING_MARGIN times its deviation."""
    return np.minimum(rounding / _SAMPLING_MARGIN, deviations) * _SAMPLING_MARGIN


def two_sum(x: Any, y: Any) -> tuple[Any, Any]:
    """Return x + y rounded, and its exact rounding error (Knuth's TwoSum)."""
    total = x + y
    y_part = total - x
    x_part = total - y_part
    return total, (x - x_part) + (y - y_part)
