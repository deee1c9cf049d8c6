"""Groups of rows: their weighted sums, gathered block by block, and their ellipses."""

import math
from collections.abc import Sequence

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.result import PCAResult
from linalg_pca.stats.labels import group_name
from linalg_pca.stats.plane import plane

# A column with more different values than this names rows, and not groups.
MAX_GROUPS = 1000
#: An ellipse holds this share of a Gaussian with its group's mean and covariance.
COVERAGE = 0.95
# Two rows lie on a line, so it takes three to span a plane.
MIN_ROWS = 3
# A variance under this share of the mean square it was subtracted from is only rounding.
FLAT = 1e-12
OUTLINE_POINTS = 120


class GroupSums:
    """For each group, its number of rows, their summed weight, and Σ w·v of their values v."""

    def __init__(self) -> None:
        self.rows: dict[str, int] = {}
        self.weights: dict[str, float] = {}
        self.sums: dict[str, Array] = {}
        self.too_many = False

    def add(self, groups: Sequence[str], values: Array, weights: Array) -> None:
        """Add some rows. Those with no group or no weight do not count."""
        members: dict[str, list[int]] = {}
        for i in np.flatnonzero(weights).tolist():
            members.setdefault(groups[i], []).append(i)
        members.pop("", None)
        self.too_many |= len(members.keys() | self.rows.keys()) > MAX_GROUPS
        if self.too_many:
            return
        for name, rows in members.items():
            self.rows[name] = self.rows.get(name, 0) + len(rows)
            self.weights[name] = self.weights.get(name, 0) + float(weights[rows].sum())
            self.sums[name] = self.sums.get(name, 0) + weights[rows] @ values[rows]

    def mean(self, name: str) -> Array:
        return self.sums[name] / self.weights[name]


class Ellipses:
    """The ellipse of each group in a plane. It comes from all the rows, not from those drawn."""

    def __init__(self, fit: PCAResult, components: tuple[int, int]) -> None:
        deviations = plane(fit, fit.standard_deviations[None, :], components)[0]
        self._units = np.where(deviations > 0, deviations, 1)  # Squares in these stay in range.
        self._sums = GroupSums()
        self._weights_are_counts = True

    @property
    def too_many(self) -> bool:
        return self._sums.too_many

    def add(self, groups: Array, xy: Array, weights: Array) -> None:
        if self.too_many:
            return
        x, y = (xy / self._units).T
        terms = np.column_stack([x, y, x * x, x * y, y * y, weights])
        self._sums.add(list(map(group_name, groups)), terms, weights)
        self._weights_are_counts &= bool((weights == np.floor(weights)).all())

    def outline(self, name: str) -> Array | None:
        """Return points round the ellipse, or None if the group does not span the plane.

        With the covariance as LLᵀ, the ellipse is mean + r·Lu for unit vectors u. In two
        dimensions, a Gaussian lies beyond the distance r with probability exp(−r²/2).
        """
        if self.too_many or self._sums.rows.get(name, 0) < MIN_ROWS:
            return None
        x, y, xx, xy, yy, mean_weight = self._sums.mean(name)
        variance_x = xx - x * x
        if variance_x <= FLAT * xx:
            return None
        slope = (xy - x * y) / variance_x
        variance_y_given_x = yy - y * y - slope * slope * variance_x
        if variance_y_given_x <= FLAT * (yy + slope * slope * xx):
            return None
        deviation_x = math.sqrt(variance_x)
        factor = np.array([[deviation_x, 0], [slope * deviation_x, math.sqrt(variance_y_given_x)]])

        # As in a fit, whole weights count rows, and others give Kish's effective size.
        size = self._sums.weights[name] / (1 if self._weights_are_counts else mean_weight)
        if size <= 1:  # One row has all the weight, to rounding.
            return None
        radius = math.sqrt(-2 * math.log(1 - COVERAGE) * size / (size - 1))
        angles = np.linspace(0, 2 * np.pi, OUTLINE_POINTS, endpoint=False)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        return (np.array([x, y]) + radius * circle @ factor.T) * self._units
