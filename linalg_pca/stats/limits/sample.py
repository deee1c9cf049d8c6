"""A fit's spectrum, as the control limits need it.

The dropped variances enter through two sums alone, θ₁ of them and θ₂ of their squares, since those
are known on every route. Here n is the sample size, ν = n − 1, and variances have the divisor ν.
An uncentred fit spends no row on the mean, so it counts as a centred one of one more row.

The biases are first-order derivations for weighted least squares, and are checked by simulation.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.components import Components
from linalg_pca.tables.scale_option import PARETO
from linalg_pca.tables.weights import WeightClasses

#: A deviation this far above the residual is as good as infinite, for any limit.
LARGEST_RATIO = 1e5
#: Pareto scaling divides by √s where standardising divides by s, so it has half the bias.
PARETO_EFFECT = 1 / 2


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
    weights : WeightClasses or None
        If the rows have unequal weights.
    unexplained : float
        The share of a typical column that is residual, if the scale came from the rows. Else 0.
    """

    n: float
    kept: Array
    theta1: float
    theta2: float
    dimension: int
    weights: WeightClasses | None
    unexplained: float
    unit: float

    @classmethod
    def of(cls, fit: Components) -> "Sample":
        deviations = fit.standard_deviations[fit._is_signal].astype(np.float64)
        has_residual = fit._has_residual
        # In this unit the residual has variance 1. Without one, the last component has.
        unit = fit.residual_deviation if has_residual else float(deviations[-1])
        n_rounding = fit.rank - len(deviations)
        # Unequal weights can leave fewer effective rows than the components that they determine.
        min_rows = len(deviations) + 1
        if has_residual:
            min_rows += 1
        n = max(fit.sample_size + (not fit.centered), min_rows)
        return cls(
            n=n,
            kept=(np.minimum(deviations, LARGEST_RATIO * unit) / unit) ** 2,
            theta1=1.0 if has_residual else 0.0,
            theta2=fit._concentration if has_residual else 0.0,
            dimension=int(np.count_nonzero(fit.column_deviations)) - n_rounding,
            weights=fit._uneven_weights,
            unexplained=_unexplained_share(fit),
            unit=unit * math.sqrt(divisor_factor(fit, n)),
        )

    @property
    def freedom(self) -> float:
        """The residual's degrees of freedom. The mean and each kept axis take one."""
        return self.n - 1 - len(self.kept)

    @property
    def sampling_bias(self) -> float:
        """What sampling adds to θ₂, even if the population's variances are all equal."""
        return self.theta1**2 / self.freedom + self.weighting_bias

    @property
    def weighting_bias(self) -> float:
        """The part of `sampling_bias` that arises because the axes fit heavy rows most closely.

        It grows with the k + 1 things that are fitted: the axes and the mean.
        """
        excess = 2 * (len(self.kept) + 1) * (self._weight_skew - 1) / self.n
        return excess * self.theta1**2 / self.freedom if excess else 0.0

    @property
    def _weight_skew(self) -> float:
        """Σw·Σw³/(Σw²)², which is 1 for equal weights.

        It is the mean of the relative weights n·w/Σw, with each row counted by w², which is its
        part in the sampling error.
        """
        if self.weights is None:
            return 1.0
        shares = self.weights.shares
        counts = self.weights.counts
        return float(counts @ shares**3 / (counts @ shares**2) ** 2)

    def as_if_equally_weighted(self) -> "Sample":
        """Move to the residual the extra noise that each axis absorbed from the heavy rows."""
        if self.weights is None:
            return self
        freedom = max(self.freedom, 1)

        # θ₂ loses the bias of the weights, but stays at least what white noise would show.
        theta2_of_white_noise = self.theta1**2 * (1 / freedom + 1 / self.dimension)
        min_theta2 = min(theta2_of_white_noise, self.theta1**2)
        theta2 = max(self.theta2 - self.weighting_bias, min_theta2)

        # Each kept variance loses its extra noise, but falls no lower than the dropped ones.
        extra_noise = (self._weight_skew - 1) * self.theta1 / freedom
        typical_dropped = theta2 / self.theta1
        kept = np.maximum(self.kept - extra_noise, np.minimum(self.kept, typical_dropped))

        # The residual grows by as much, and keeps its concentration.
        theta1 = self.theta1 + float((self.kept - kept).sum())
        theta2 *= (theta1 / self.theta1) ** 2
        return replace(self, kept=kept, theta1=theta1, theta2=theta2, weights=None)


def divisor_factor(fit: Components, n: float) -> float:
    """Return the factor that gives the fit's variances the divisor n − 1."""
    to_mean_squares = (fit.weight - fit.ddof) / fit.weight
    return to_mean_squares * n / (n - 1) if fit.centered else to_mean_squares


def _unexplained_share(fit: Components) -> float:
    """Return the mean share of a column that is residual, weighted by that same share."""
    if not fit.standardized and fit._scale_rule != PARETO:
        return 0.0
    explained = fit.cos2.sum(axis=1, dtype=np.float64)
    varies = fit.column_deviations > 0
    shares = (1 - explained[varies]).clip(0)
    share = float(shares @ shares / shares.sum()) if shares.any() else 0.0
    return share if fit.standardized else PARETO_EFFECT * share
