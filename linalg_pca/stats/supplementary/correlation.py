"""The weighted correlation of one variable with several others, in a form that merges."""

import math
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array


class Correlation(NamedTuple):
    """Some rows of several columns, of which the first is correlated with each.

    It holds lengths and cosines, and no squares, so that no unit is too large or too small.

    Attributes
    ----------
    weight : float
    means, lengths : arrays
        Each column's mean, and √Σw(x − mean)².
    cosines : array
        Between the first centred column and each. They are the correlations, or 0 for a constant.
    """

    weight: float
    means: Array
    lengths: Array
    cosines: Array

    @classmethod
    def of(cls, columns: Array, weights: Array) -> "Correlation":
        weight = float(weights.sum())
        shifted = columns - columns[0]  # A constant becomes exactly zero.
        mean_shift = (weights / weight) @ shifted
        centred = (shifted - mean_shift) * np.sqrt(weights)[:, None]
        max_abs = np.abs(centred).max(axis=0)
        lengths = max_abs * np.sqrt(np.square(_over(centred, max_abs)).sum(axis=0))
        directions = _over(centred, lengths)
        return cls(weight, columns[0] + mean_shift, lengths, directions[:, 0] @ directions)

    def merged(self, other: "Correlation") -> "Correlation":
        """The scatter of all is that within each part, and that between their two means."""
        weight = self.weight + other.weight
        share = other.weight / weight
        step = other.means - self.means
        between = math.sqrt(self.weight * share) * step
        lengths = np.hypot(np.hypot(self.lengths, other.lengths), between)

        cosines = np.zeros(len(lengths))
        for part, own in (self.lengths, self.cosines), (other.lengths, other.cosines), (between, 1):
            shares = _over(part, lengths)
            cosines += shares[0] * shares * own
        return Correlation(weight, self.means + share * step, lengths, cosines)


def _over(values: Array, lengths: Array) -> Array:
    """Divide by lengths. Where one is zero, so are its values."""
    return values / np.where(lengths > 0, lengths, 1)
