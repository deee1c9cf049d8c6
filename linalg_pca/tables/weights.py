"""How many observations some weighted rows stand for, in a form that merges."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array

#: Weights are grouped by their exponent and the next two bits: four classes to a doubling.
CLASS_SHIFT = 50


class Profile(NamedTuple):
    """Positive weights in classes of nearly equal size: each class's mean, and its rows."""

    levels: Array
    counts: Array

    @classmethod
    def of(cls, weights: Array, counts: Array | None = None) -> "Profile":
        classes = weights.view(np.int64) >> CLASS_SHIFT
        rows = np.bincount(classes, counts).astype(np.float64)
        totals = np.bincount(classes, weights if counts is None else weights * counts)
        used = rows > 0
        return cls(totals[used] / rows[used], rows[used])

    @property
    def shares(self) -> Array:
        """The share of the whole weight that one row of each class has."""
        return self.levels / (self.levels @ self.counts)


@dataclass(frozen=True, eq=False)
class Tally:
    """The rows and their weights.

    Attributes
    ----------
    n_rows, n_counted : int
        All the rows, and those of them whose weight is not zero.
    total, length : float
        Σw and √Σw².
    are_counts : bool
        Whether every weight is a whole number.
    profile : Profile or None
        None if no weights were given.
    """

    n_rows: int
    n_counted: int
    total: float
    length: float
    are_counts: bool = True
    profile: Profile | None = None

    @classmethod
    def of(cls, n_rows: int, weights: Array | None = None) -> "Tally":
        if weights is None:
            return cls(n_rows, n_rows, float(n_rows), math.sqrt(n_rows))
        positive = weights[weights > 0]
        largest = float(positive.max(initial=0))
        return cls(
            n_rows=n_rows,
            n_counted=len(positive),
            total=float(weights.sum()),
            length=largest * math.sqrt(np.square(positive / largest).sum()),
            are_counts=bool((positive == np.floor(positive)).all()),
            profile=Profile.of(positive),
        )

    def __add__(self, other: "Tally") -> "Tally":
        profile = None
        if self.profile or other.profile:
            levels, counts = np.hstack([self._classes(), other._classes()])
            profile = Profile.of(levels, counts)
        return Tally(
            n_rows=self.n_rows + other.n_rows,
            n_counted=self.n_counted + other.n_counted,
            total=self.total + other.total,
            length=math.hypot(self.length, other.length),
            are_counts=self.are_counts and other.are_counts,
            profile=profile,
        )

    def _classes(self) -> Array:
        return np.array(self.profile or ([1.0], [self.n_rows]))

    @property
    def sample_size(self) -> float:
        """Whole weights count rows. Others only rank them, and Kish's (Σw)²/Σw² is their worth."""
        kish = (self.total / self.length) ** 2 if self.length else 0.0
        return self.total if self.are_counts else min(kish, self.n_counted)

    @property
    def uneven(self) -> Profile | None:
        """The profile, if the rows are single observations of unequal weight."""
        is_even = self.are_counts or self.profile is None or len(self.profile.levels) == 1
        return None if is_even else self.profile
