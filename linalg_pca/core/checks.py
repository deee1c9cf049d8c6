"""Checks on a caller's options and weights."""

import operator
from typing import Any

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array


def whole_number(value: Any, name: str, least: int, most: int, why: str = "") -> int:
    """Return `value` if it is an integer from `least` to `most`."""
    whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not (whole and least <= value <= most):
        raise InputError(f"{name} is {value!r}. Choose a whole number from {least} to {most}{why}.")
    return operator.index(value)


def flag(value: Any, name: str) -> bool:
    """Return `value` if it is True, False, 1 or 0. Python would take "False" as true."""
    if not (isinstance(value, int | np.integer | np.bool_) and value in (0, 1)):
        raise InputError(f"{name} is {value!r:.60}. Choose True or False.")
    return bool(value)


def row_weights(weights: Any, n: int, first_row: int = 0) -> Array:
    w = real_array(weights, "list of weights").astype(np.float64, copy=False)
    if w.shape != (n,):
        raise InputError(f"The weights have shape {w.shape}. Pass one for each of the {n} rows.")
    good = (w >= 0) & (w < 1e30)
    if not good.all():
        i = int(good.argmin())
        raise InputError(
            f"The weight of row {first_row + i} is {w[i]}. Use weights from 0 to 1e30."
        )
    return w


def weights_or_ones(weights: Any, n: int) -> Array:
    return np.ones(n) if weights is None else row_weights(weights, n)
