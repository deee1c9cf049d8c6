"""Recognising columns that sample a curve, such as a spectrum, and their positions along it."""

import re
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from linalg_pca.core.results import Array
from linalg_pca.fit.result import PCAResult

# A number with any words round it: "400", "400.5 nm", "X400", "1,5", "4e+03", "1700 cm-1".
_NUMBERED = re.compile(
    r"(?P<before>\D*?)(?P<number>(?:(?<!\w)-)?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)(?P<after>.*)"
)
# Fewer columns than this are read one by one, whatever their names.
MIN_POINTS = 10
# In a regular grid, this share of the steps lie within this factor of the step before.
REGULAR_SHARE = 0.9
REGULAR_FACTOR = 1.5
# Σ(wⱼ₊₁ − wⱼ)² of a unit axis is about 2 for unrelated neighbours, 0.1 for 40 items in two
# blocks, and 0.02 for a Gaussian band whose standard deviation is five columns.
SMOOTH = 0.05
# A few columns can look smooth by chance.
MIN_SMOOTH_POINTS = 30
# A peak must be the highest within d/60 columns, since closer ones would overlap in a plot.
NEIGHBOURHOODS = 60


class Positions(NamedTuple):
    """The numbers in the columns' names, and the words that all have before and after them."""

    values: Array
    before: str
    after: str


def column_positions(fit: PCAResult) -> Positions | None:
    """Return the numbers that name the columns, if they only rise or only fall."""
    matches = [_NUMBERED.fullmatch(name.strip()) for name in fit.variable_names]
    numbered = [match for match in matches if match]
    words = {match.group("before", "after") for match in numbered}
    if len(numbered) < len(matches) or len(words) > 1:
        return None
    values = np.array([float(match["number"].replace(",", ".")) for match in numbered])
    if not np.isfinite(values).all():
        return None
    steps = np.diff(values)
    before, after = words.pop()
    return Positions(values, before, after) if (steps > 0).all() or (steps < 0).all() else None


def columns_sample_a_curve(fit: PCAResult) -> bool:
    """Return whether the columns sample a curve.

    Wavelengths show it by their names. "Q1" to "Q40", sorted ids and columns with no names may be
    anything, so their leading axes must be smooth too.
    """
    positions = column_positions(fit)
    if positions is None or len(fit.axes) < MIN_POINTS:
        return False
    return _has_regular_steps(positions) or _has_smooth_axes(fit)


def peaks(heights: Array) -> Array:
    """Return a mask of the heights that are the greatest nearby. They run down the first axis."""
    radius = max(1, len(heights) // NEIGHBOURHOODS)
    return heights == maximum_filter1d(heights, 2 * radius + 1, axis=0)


def _has_regular_steps(positions: Positions) -> bool:
    steps = np.abs(np.diff(positions.values))
    counts_the_columns = positions.values.min() in (0, 1) and (steps == 1).all()
    has_words = positions.before not in ("", "X")  # R puts an X before a numeric name.
    if counts_the_columns or has_words:
        return False
    changes = np.abs(np.diff(np.log(steps)))
    return bool(np.mean(changes < np.log(REGULAR_FACTOR)) >= REGULAR_SHARE)


def _has_smooth_axes(fit: PCAResult) -> bool:
    if len(fit.axes) < MIN_SMOOTH_POINTS or fit.rank == 0:
        return False
    roughness = np.square(np.diff(fit.axes[:, : min(2, fit.rank)], axis=0)).sum(axis=0)
    return bool((roughness < SMOOTH).all())
