"""Checks on a caller's options and weights."""

import operator
from numbers import Real
from typing import Any

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array

# Larger weights would take the weighted squares out of range.
_WEIGHT_LIMIT = 1e30


def whole_number(value: Any, name: str, low: int, high: int, why: str = "") -> int:
    """Return `value` if it is an integer from `low` to `high`. `why` ends the error's remedy."""
    is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not (is_whole and low <= value <= high):
        raise InputError(
            f"{name} is {value!r:.60}. Choose a whole number from {low} to {high}{why}."
        )
    return operator.index(value)


def flag(value: Any, name: str) -> bool:
    """Return `value` if it is True, False, 1 or 0. Python would take "False" as true."""
    if value is True or value is False:  # The general test would slow a small `eigh` by 10%.
        return value
    if not (isinstance(value, int | np.integer | np.bool_) and value in (0, 1)):
        raise InputError(f"{name} is {value!r:.60}. Choose True or False.")
    return bool(value)


def probability(value: Any, name: str) -> float:
    """Return `value` if it lies strictly between 0 and 1."""
    is_number = isinstance(value, Real)
    if not (is_number and 0 < value < 1 and 0 < float(value) < 1):  # `float` can overflow or round.
        raise InputError(f"{name} is {value!r:.60}. Choose a number between 0 and 1, such as 0.95.")
    return float(value)


def row_weights(weights: Any, n: int, first_row: int = 0) -> Array:
    """Return the weights of n rows in float64. Errors count the rows from `first_row`."""
    w = real_array(weights, "list of weights")
    if w.shape != (n,):
        raise InputError(f"The weights have shape {w.shape}. Pass one for each of the {n} rows.")
    w = w.astype(np.float64, copy=False)
    is_valid = (w >= 0) & (w < _WEIGHT_LIMIT)  # NaN fails both.
    if not is_valid.all():
        i = int(is_valid.argmin())
        raise InputError(
            f"The weight of row {first_row + i} is {w[i]}. Use weights from 0 to 1e30."
        )
    return w


def weights_or_ones(weights: Any, n: int) -> Array:
    return np.ones(n) if weights is None else row_weights(weights, n)


def seeded_generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed is {seed!r:.60}. Choose a whole number, 0 or more.") from None
