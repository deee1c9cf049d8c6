"""Some of the eigenpairs: those at a range of indices, or those in a range of values."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EPS, Array, EighResult

# Two solvers' eigenvalues differ by less than this many times nε‖A‖.
_SOLVER_ROUNDINGS = 4


class ByIndex(NamedTuple):
    """The eigenpairs from `first` to `last`, both included, in ascending order from 0."""

    first: int
    last: int


class ByValue(NamedTuple):
    """The eigenpairs with low < λ ≤ high."""

    low: float
    high: float


Subset = ByIndex | ByValue


def checked_subset(by_index: Any, by_value: Any, n: int) -> Subset | None:
    if by_index is None and by_value is None:
        return None
    if by_value is None:
        first, last = _two_ends(by_index, "subset_by_index")
        first = whole_number(first, "The start of subset_by_index", 0, n - 1)
        return ByIndex(first, whole_number(last, "The end of subset_by_index", first, n - 1))
    if by_index is not None:
        raise InputError("Both subset_by_index and subset_by_value are set. Choose one of them.")
    low, high = _two_ends(by_value, "subset_by_value")
    if not (isinstance(low, Real) and isinstance(high, Real) and low < high):
        raise InputError(
            f"subset_by_value is {by_value!r:.60}. Give two numbers, the first below the second."
        )
    try:
        return ByValue(float(low), float(high))
    except OverflowError:
        raise InputError(
            "An end of subset_by_value is too large for a float. For an open end, pass np.inf."
        ) from None


def _two_ends(ends: Any, name: str) -> tuple[Any, Any]:
    try:
        start, end = ends
    except (TypeError, ValueError):
        raise InputError(f"{name} is {ends!r:.60}. Give its two ends, such as (0, 2).") from None
    return start, end


def has_end_within_rounding(values: Array, subset: ByValue, dtype: Any) -> bool:
    """Return whether a solver's rounding, or that to this type, could take a value past an end."""
    sizes = np.abs(values, dtype=np.float64)
    of_solver = _SOLVER_ROUNDINGS * values.shape[-1] * EPS * sizes.max(-1, keepdims=True, initial=0)
    margins = of_solver + np.finfo(dtype).eps * sizes
    with np.errstate(invalid="ignore", over="ignore"):  # An end or a value may be infinite.
        return any((abs(values - np.float64(end)) <= margins).any() for end in subset)


def chosen_from(whole: EighResult, subset: Subset | None) -> EighResult:
    """Return the subset of all the eigenpairs of a matrix or a stack. There may be no vectors."""
    if subset is None:
        return whole
    values, vectors = whole
    if isinstance(subset, ByIndex):
        chosen = slice(subset.first, subset.last + 1)
        # Copies, so that the other pairs can be freed.
        return EighResult(values[..., chosen].copy(), vectors.mT[..., chosen, :].copy().mT)

    places = _places_in_range(values, subset)
    if vectors.shape[-1]:
        vectors = np.take_along_axis(vectors.mT, places[..., None], axis=-2).mT
    return EighResult(np.take_along_axis(values, places, axis=-1), vectors)


def _places_in_range(values: Array, subset: ByValue) -> Array:
    """Return the places of each matrix's values in the range. A matrix of NaN fits any count."""
    # The ends are compared in float64, since NumPy would round a plain float to float32.
    starts = (values <= np.float64(subset.low)).sum(axis=-1)
    counts = (values <= np.float64(subset.high)).sum(axis=-1) - starts
    known_counts = counts[~np.isnan(values).any(axis=-1)]
    count = known_counts.max(initial=0)
    if (known_counts != count).any():
        raise InputError(
            f"The matrices have from {known_counts.min()} to {count} eigenvalues in that range, "
            "which one array cannot hold. Use subset_by_index, or solve them one at a time."
        )
    return starts[..., None] + np.arange(count)
