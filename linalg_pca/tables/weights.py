"""How many observations some weighted rows stand for, in a form that merges."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.rounding import two_sum

#: A weight's class is its bits shifted right by this much, which leaves the exponent and two bits
#: of the fraction. So there are four classes to a doubling, in rising order.
CLASS_SHIFT = 50


class WeightClasses(NamedTuple):
    """A histogram of positive weights: each class's mean weight, rising, and its number of rows."""

    levels: Array
    counts: Array

    @classmethod
    def of(cls, weights: Array, counts: Array | None = None) -> "WeightClasses":
        """Group the weights of single rows, or of `counts` rows each."""
        labels = weights.view(np.int64) >> CLASS_SHIFT
        rows = np.bincount(labels, counts).astype(np.float64)
        totals = np.bincount(labels, weights if counts is None else weights * counts)
        is_used = rows > 0
        return cls(totals[is_used] / rows[is_used], rows[is_used])

    @property
    def shares(self) -> Array:
        """The share of the whole weight that one row of each class has."""
        return self.levels / (self.levels @ self.counts)


@dataclass(frozen=True, eq=False)
class Tally:
    """The rows and their weights."""

    n_rows: int
    #: The rows whose weight is not zero.
    n_counted: int
    #: Σw and √Σw².
    total: float
    norm: float
    #: Whether every weight is a whole number.
    are_counts: bool = True
    #: None if no weights were given.
    classes: WeightClasses | None = None
    #: The rounding error that merging left in `total`. The next merge adds it back.
    total_error: float = 0.0

    @classmethod
    def of(cls, n_rows: int, weights: Array | None = None) -> "Tally":
        if weights is None:
            return cls(n_rows, n_rows, float(n_rows), math.sqrt(n_rows))
        positive = weights[weights > 0]
        largest = float(positive.max(initial=0))  # Squares in this unit do not underflow.
        return cls(
            n_rows=n_rows,
            n_counted=len(positive),
            total=float(weights.sum()),
            norm=largest * math.sqrt(np.square(positive / largest).sum()),
            are_counts=bool((positive == np.floor(positive)).all()),
            classes=WeightClasses.of(positive),
        )

    def __add__(self, other: "Tally") -> "Tally":
        classes = None
        if self.classes or other.classes:
            levels, counts = np.hstack([self._classes_or_ones(), other._classes_or_ones()])
            classes = WeightClasses.of(levels, counts)
        total, error = two_sum(self.total, other.total)
        total, error = two_sum(total, error + self.total_error + other.total_error)
        return Tally(
            n_rows=self.n_rows + other.n_rows,
            n_counted=self.n_counted + other.n_counted,
            total=total,
            norm=math.hypot(self.norm, other.norm),
            are_counts=self.are_counts and other.are_counts,
            classes=classes,
            total_error=error,
        )

    def _classes_or_ones(self) -> Array:
        """Return a row of levels over a row of counts. Rows without weights have a weight of 1."""
        return np.array(self.classes or ([1.0], [self.n_rows]))

    @property
    def sample_size(self) -> float:
        """How many observations the rows stand for.

        Whole weights count rows. Other weights only say which rows matter more, and then it is
        Kish's effective sample size, (Σw)²/Σw².
        """
        if self.are_counts:
            return self.total
        effective_size = (self.total / self.norm) ** 2
        return min(effective_size, self.n_counted)  # Rounding could take it above.

    @property
    def uneven(self) -> WeightClasses | None:
        """The classes, if the rows are single observations of unequal weight."""
        is_even = self.are_counts or self.classes is None or len(self.classes.levels) == 1
        return None if is_even else self.classes
