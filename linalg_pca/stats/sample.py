"""A fit's spectrum, as the control limits need it.

The dropped variances enter through two sums alone, θ₁ of them and θ₂ of their squares, since those
are known on every route. Here n is the sample size, ν = n − 1, and variances have the divisor ν.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.components import Components
from linalg_pca.tables.weights import Profile

#: A deviation this far above the residual is as good as infinite, for any limit.
LARGEST_RATIO = 1e5


@dataclass(frozen=True)
class Sample:
    """Variances in units of `unit` squared.

    Attributes
    ----------
    kept : (k,) array
        The variances of the kept components that are more than rounding.
    theta1, theta2 : float
        Of the dropped variances. Both are zero if there is no residual.
    dimension : int
        How many directions the rows can vary in.
    weights : Profile or None
        If the rows have unequal weights.
    unexplained : float
        For a standardised fit, the share of a typical column that is residual. Otherwise 0.
    """

    n: float
    kept: Array
    theta1: float
    theta2: float
    dimension: int
    weights: Profile | None
    unexplained: float
    unit: float

    @classmethod
    def of(cls, fit: Components) -> "Sample":
        deviations = fit.standard_deviations[fit._is_signal].astype(np.float64)
        has_residual = fit._has_residual
        unit = fit.residual_deviation if has_residual else float(deviations[-1])
        n_rounding = fit.rank - len(deviations)
        # Unequal weights can leave fewer effective rows than the components that they determine.
        least_rows = len(deviations) + (2 if has_residual else 1)
        n = max(fit.sample_size, least_rows)
        return cls(
            n=n,
            kept=(np.minimum(deviations, LARGEST_RATIO * unit) / unit) ** 2,
            theta1=1.0 if has_residual else 0.0,
            theta2=fit._concentration if has_residual else 0.0,
            dimension=int(np.count_nonzero(fit.column_deviations)) - n_rounding,
            weights=fit._uneven_weights,
            unexplained=_unexplained_share(fit) if fit.standardized else 0.0,
            unit=unit * math.sqrt(unbiasing(fit, n)),
        )

    @property
    def freedom(self) -> float:
        """The residual's degrees of freedom. The mean and each kept axis take one."""
        return self.n - 1 - len(self.kept)

    @property
    def spread_of_sampling(self) -> float:
        """What sampling adds to θ₂, even if the population's variances are all equal."""
        return self.theta1**2 / self.freedom + self.spread_of_weights

    @property
    def spread_of_weights(self) -> float:
        """The part of that which is due to the axes taking most from the heavy rows."""
        excess = 2 * (len(self.kept) + 1) * (self._skew - 1) / self.n
        return excess * self.theta1**2 / self.freedom if excess else 0.0

    @property
    def _skew(self) -> float:
        """Σw·Σw³/(Σw²)², which is 1 for equal weights."""
        if self.weights is None:
            return 1.0
        shares, counts = self.weights.shares, self.weights.counts
        return float(counts @ shares**3 / (counts @ shares**2) ** 2)

    def as_if_equally_weighted(self) -> "Sample":
        """Give back to the residual the extra noise that each axis took from the heavy rows."""
        if self.weights is None:
            return self
        most_even = self.theta1**2 * (1 / max(self.freedom, 1) + 1 / self.dimension)
        theta2 = max(self.theta2 - self.spread_of_weights, min(most_even, self.theta1**2))
        taken = (self._skew - 1) * self.theta1 / max(self.freedom, 1)
        kept = np.maximum(self.kept - taken, np.minimum(self.kept, theta2 / self.theta1))
        theta1 = self.theta1 + float((self.kept - kept).sum())
        theta2 *= (theta1 / self.theta1) ** 2
        return replace(self, kept=kept, theta1=theta1, theta2=theta2, weights=None)


def unbiasing(fit: Components, n: float) -> float:
    """Return the factor that gives the fit's variances the divisor n − 1."""
    return (fit.weight - fit.ddof) / fit.weight * n / (n - 1)


def _unexplained_share(fit: Components) -> float:
    """Average over the columns, each counted by its part in the residual."""
    explained = fit.cos2.sum(axis=1, dtype=np.float64)
    shares = (1 - explained[fit.column_deviations > 0]).clip(0)
    return float(shares @ shares / shares.sum()) if shares.any() else 0.0
