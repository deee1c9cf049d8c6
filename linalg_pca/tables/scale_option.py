"""The option `scale`: None, "pareto", or a divisor for each column, by position or by name."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array
from linalg_pca.tables.adapters.row_order import labels_of
from linalg_pca.tables.table import Names, column_names

#: The scale that divides each column by the root of its standard deviation.
PARETO = "pareto"

_CHOICES = f"Choose {PARETO!r} or a divisor for each column. For unit variance, standardize."


class Divisors(NamedTuple):
    """A copy of the caller's divisors, and their names if they came in a series or a mapping."""

    values: Array
    names: Names


def checked_scale(scale: Any, standardize: bool) -> Divisors | str | None:
    """Check all that can be checked before the table is read."""
    if scale is None:
        return None
    if standardize:
        raise InputError("Both standardize and scale are set. Choose one of them.")
    if isinstance(scale, Divisors) or (isinstance(scale, str) and scale == PARETO):
        return scale
    if np.isscalar(scale):
        raise InputError(f"scale is {scale!r:.60}. {_CHOICES}")

    labels = scale.keys() if hasattr(scale, "keys") else labels_of(scale)
    names = None if labels is None else column_names(labels)
    given = list(scale.values()) if isinstance(scale, Mapping) else scale
    values = real_array(given, "scale")
    if values.ndim != 1:
        raise InputError(f"The scale has shape {values.shape}. {_CHOICES}")
    require_room(values.size, "The scale", _CHOICES)
    values = values.astype(np.float64)
    # Zero and NaN are judged later, since a constant or empty column may have them.
    is_bad = (values < 0) | np.isinf(values)
    if is_bad.any():
        j = int(is_bad.argmax())
        raise InputError(
            f"The scale of column {names[j] if names else j!r} is {values[j]}. "
            "Give it a finite, positive divisor, or leave it out."
        )
    return Divisors(values, names)


def scale_for_columns(scale: Divisors | str | None, d: int, names: Names) -> Array | str | None:
    """Return the scale with any divisors as an array, in the order of the table's columns."""
    if not isinstance(scale, Divisors):
        return scale
    if scale.names and names and not set(names).isdisjoint(scale.names):
        by_name = dict(zip(scale.names, scale.values, strict=True))
        absent = [name for name in names if name not in by_name]
        if absent:
            raise InputError(f"The scale has no divisor for column {absent[0]!r}. Add one.")
        return np.array([by_name[name] for name in names])
    positions = tuple(map(str, range(d)))
    if scale.names and scale.names != positions:
        if names:
            raise InputError(
                "The scale names none of the table's columns. Pass an array, in order."
            )
        if set(scale.names) == set(positions):
            raise InputError(
                "The scale numbers the columns in another order than 0, 1, 2, ..., and the table "
                "has no labels to match them by. Pass an array, in the table's order."
            )
    if len(scale.values) != d:
        raise InputError(f"The scale has {len(scale.values)} divisors. Pass {d}, one to a column.")
    return scale.values


def column_divisors(
    deviations: Array, standardize: bool, scale: Array | str | None, name_of: Callable[[int], str]
) -> Array:
    """Return what the options divide each centred column by, given its standard deviation.

    A constant column may have a divisor of 0 or NaN, as from the formula √(p(1 − p)). It gets 1.
    `name_of(j)` names column j in the error for a column that varies and has such a divisor.
    """
    if standardize:
        divisors = deviations
    elif scale is None:
        divisors = np.ones(len(deviations))
    elif isinstance(scale, str):
        divisors = np.sqrt(deviations)
    else:
        divisors = scale
    is_bad = (deviations > 0) & ~(divisors > 0)
    if is_bad.any():
        j = int(is_bad.argmax())
        raise InputError(
            f"The scale of column {name_of(j)} is {divisors[j]}, but that column varies. "
            "Give it a positive divisor, or leave it out."
        )
    return np.where(divisors > 0, divisors, 1.0)
