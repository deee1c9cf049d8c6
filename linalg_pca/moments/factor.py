"""A mean and a scatter that merge, with every digit kept.

A covariance matrix loses the small variances of collinear columns, and a stream cannot be read
again to recover them. So the scatter S is held as a factor: a few rows F with FᵀF = S. Two sets of
rows, with weights a and b and with means δ apart, have the scatter (Chan, Golub and LeVeque, 1979)

    S = S_a + S_b + ab/(a + b)·δδᵀ.

So merging stacks the two factors and one more row, √(ab/(a + b))·δ. A stack that has grown tall is
a table in memory, which can be read twice, and so reduced to d rows.

Each reduction rounds all the rows that it takes. So a long stream is reduced in tiers: 32 results
of one tier are reduced to one of the next, as the digits of a counter in base 32 are carried.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from linalg_pca.accuracy.lost_variance import extreme_cells_error, require_no_extreme_cells
from linalg_pca.accuracy.refine import Estimate, refine
from linalg_pca.accuracy.spectrum import Spectrum, eigenpairs_and_loading_variances, spectrum_of
from linalg_pca.core.errors import InputError
from linalg_pca.core.machine import require_room
from linalg_pca.core.results import EPS, Array
from linalg_pca.core.rounding import two_sum
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.dense import Dense
from linalg_pca.tables.passes.measure import UNSCALED, Scaling, measure_columns, measure_covariance
from linalg_pca.tables.table import Table

#: Rows this many times larger than others, in two columns, leave no digit of the others' variance.
HIDING_RATIO = 1e14
# A reduction has a fixed cost too, which fewer rows than this do not repay however narrow they are.
_MIN_ROWS_TO_REDUCE = 512
# The base of that counter. A row is reduced up to this many times for each digit, and each digit
# holds d rows more in memory.
_COUNTER_BASE = 32
# The errors of those reductions add up, so each must leave this much room within the promise.
_REPEATED_REDUCTION_MARGIN = 32
# The eigenvalues of a given correlation matrix are allowed this many roundings, and √d more.
_GIVEN_ROUNDINGS = 8
# A negative one is put down to rounding up to this many times d times that allowance.
_NEGATIVE_MARGIN = 8


@dataclass(frozen=True, eq=False)
class ScatterFactor:
    """Rows of this total weight, with the mean origin + remainder. F is the `blocks`, stacked.

    The first blocks came from the `n_reductions` of merging: one for each digit that is not zero.
    """

    weight: float
    origin: Array
    remainder: Array
    blocks: tuple[Array, ...]
    n_reductions: int = 0

    @classmethod
    def of(cls, centred: Centred) -> "ScatterFactor":
        if not centred.total_weight:
            factor = np.empty((0, centred.d))
        elif centred.n <= max_unreduced_rows(centred.d):
            factor = _centred_rows(centred)
        else:
            factor = _reduced_rows(centred)
        origin, remainder = centred.mean()
        return cls(centred.total_weight, origin, remainder, (factor,))

    @classmethod
    def of_no_rows(cls, d: int) -> "ScatterFactor":
        return cls(0.0, np.zeros(d), np.zeros(d), ())

    @property
    def n_columns(self) -> int:
        return len(self.origin)

    @property
    def height(self) -> int:
        return sum(map(len, self.blocks))

    def __add__(self, other: "ScatterFactor") -> "ScatterFactor":
        if not isinstance(other, ScatterFactor):
            return NotImplemented
        # The mean is updated from the heavier side, where it moves least.
        heavy, light = (self, other) if self.weight >= other.weight else (other, self)
        if not light.weight:
            return heavy
        _require_not_hidden(heavy, by=light)
        _require_not_hidden(light, by=heavy)
        return _stacked(heavy, light)._reduced_if_tall()

    def _reduced_if_tall(self) -> "ScatterFactor":
        count = self.n_reductions + 1
        n_spared = sum(digit != "0" for digit in np.base_repr(count, _COUNTER_BASE)) - 1
        recent = replace(self, blocks=self.blocks[n_spared:])
        # Twice the limit for a chunk, so that two factors that are within that can just be stacked.
        if recent.height <= 2 * max_unreduced_rows(self.n_columns):
            return self
        reduced = _reduced_rows(recent.as_centred(), _REPEATED_REDUCTION_MARGIN)
        return replace(self, blocks=(*self.blocks[:n_spared], reduced), n_reductions=count)

    def as_centred(self, min_rows: int = 1) -> Centred:
        """Return F as a table that is centred already, with rows of zeros up to `min_rows`."""
        d = self.n_columns
        height = max(self.height, min_rows)
        _require_room_for(2 * height, d)
        padding = np.zeros((height - self.height, d))
        table = Table(np.vstack([*self.blocks, padding]), EPS)
        return Dense(table, known_mean=(self.origin, self.remainder), is_factor=True)

    def about_zero(self) -> "ScatterFactor":
        """Return the factor of Σw·xxᵀ, which is the scatter and one more row, √weight·mean."""
        mean_row = math.sqrt(self.weight) * (self.origin + self.remainder)[None]
        zeros = np.zeros(self.n_columns)
        return ScatterFactor(self.weight, zeros, zeros, (*self.blocks, mean_row))

    def columns(self, positions: list[int]) -> "ScatterFactor":
        blocks = tuple(block[:, positions] for block in self.blocks)
        origin, remainder = self.origin[positions], self.remainder[positions]
        return replace(self, origin=origin, remainder=remainder, blocks=blocks)


def max_unreduced_rows(d: int) -> int:
    """Return how many rows are not worth reducing, which costs about 10d³ and a rounding."""
    return max(2 * d, _MIN_ROWS_TO_REDUCE)


def _stacked(heavy: ScatterFactor, light: ScatterFactor) -> ScatterFactor:
    weight = heavy.weight + light.weight
    delta = (light.origin - heavy.origin) + (light.remainder - heavy.remainder)
    mean_shift = delta * (light.weight / weight)
    origin, remainder = two_sum(heavy.origin, heavy.remainder + mean_shift)
    between_means = math.sqrt(heavy.weight / weight * light.weight) * delta[None]
    blocks = (*heavy.blocks, *light.blocks, between_means)
    return ScatterFactor(weight, origin, remainder, blocks, heavy.n_reductions)


def _centred_rows(centred: Centred) -> Array:
    _require_room_for(4 * centred.n, centred.d)
    measured = measure_columns(centred, UNSCALED)
    require_no_extreme_cells(measured)
    return np.ldexp(centred.whole(), measured.exponent)


def _reduced_rows(centred: Centred, margin: float = 1) -> Array:
    """Return at most d rows, whose variances are `margin` times as accurate as is promised."""
    # Standardised, so that rounding is small beside each column and not just beside the largest.
    measured = measure_covariance(centred, Scaling(divisor=1.0, standardize=True))
    require_no_extreme_cells(measured)
    found, loading_variances = eigenpairs_and_loading_variances(measured.formed_matrix)
    found = refine(measured, Estimate(found, margin * loading_variances))
    return _factor_of_spectrum(found, measured.deviations, zero=0.0)


def factor_of_covariance(covariance: Array, epsilon: float) -> Array:
    """Return F with FᵀF = covariance, for a caller's matrix, which must be positive semidefinite.

    Its entries are taken to be rounded by `epsilon`, and eigenvalues within that are left out.
    """
    d = len(covariance)
    deviations = np.sqrt(np.abs(covariance.diagonal()))
    divisors = np.where(deviations > 0, deviations, 1)
    found = spectrum_of(covariance / divisors / divisors[:, None])
    largest = max(found.variances[0], 0)
    rounding = epsilon * (_GIVEN_ROUNDINGS + math.sqrt(d)) * math.sqrt(largest)

    has_negative_eigenvalue = found.variances[-1] < -_NEGATIVE_MARGIN * d * rounding
    constant_column_covaries = covariance[deviations == 0].any()
    if has_negative_eigenvalue or constant_column_covaries:
        raise InputError(
            "The matrix has a negative eigenvalue, so it is no covariance. Pairwise deletion "
            "and rounding to a few decimals cause this. Use eigh, or fit the rows."
        )
    return _factor_of_spectrum(found, deviations, zero=rounding)


def _factor_of_spectrum(found: Spectrum, deviations: Array, zero: float) -> Array:
    """Return √Λ·W·diag(deviations), from the eigenpairs of a correlation matrix above `zero`."""
    kept = found.variances > zero
    return np.sqrt(found.variances[kept, None]) * found.axes[kept] * deviations


def _require_room_for(rows: int, d: int) -> None:
    require_room(rows * d, f"The moments of {d:,} columns", "Use fewer.")


def _require_not_hidden(ordinary: ScatterFactor, by: ScatterFactor) -> None:
    """Refuse a chunk of nothing but fill values, which looks harmless until it meets others."""
    # What is under this size is lost in the rounding of the other's mean.
    lost_size = np.abs(by.origin) / HIDING_RATIO
    if np.count_nonzero(lost_size > np.abs(ordinary.origin)) < 2:
        return  # The usual case, which needs no look at the blocks.
    deviations = _approximate_deviations(ordinary)
    ordinary_is_lost = (deviations > 0) & (lost_size > deviations + np.abs(ordinary.origin))
    other_is_constant = lost_size > _approximate_deviations(by)
    columns = np.flatnonzero(ordinary_is_lost & other_is_constant)
    if len(columns) >= 2:
        raise extreme_cells_error(by.origin[columns[0]], f"in column {columns[0]} of a chunk")


def _approximate_deviations(factor: ScatterFactor) -> Array:
    """Return the order of size of each column's deviation, without squares that may overflow."""
    sizes = [np.abs(block).max(axis=0, initial=0) for block in factor.blocks]
    return np.max(sizes, axis=0) / math.sqrt(factor.weight)
