"""What a sample's components say about the rows that it has not seen.

A fit flatters its own rows. Each kept axis leans towards their noise, so its variance is too large
and their residuals are too small. The *spiked covariance model* undoes that (Johnstone 2001; Paul
2007). It takes the population as a few large variances, the spikes, above noise. The noise enters
through two sums alone: θ₁ of its variances, and θ₂ of their squares.

Here n is the sample size, ν = n − 1, and all variances have the divisor ν.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.result import PCAResult
from linalg_pca.tables.weights import Profile

#: A variance further above the residual than this is as good as infinite, and must not overflow.
LARGEST_RATIO = 1e50


class Noise(NamedTuple):
    """The population's θ₁ and θ₂, and the degrees of freedom that they were estimated from."""

    theta1: float
    theta2: float
    freedom: float

    @property
    def typical_variance(self) -> float:
        """σ²: the noise acts as θ₁²/θ₂ directions, each of this variance."""
        return self.theta2 / self.theta1


@dataclass(frozen=True)
class Sample:
    """A fit's spectrum, in units of the deviation `unit`.

    Attributes
    ----------
    variances : (k,) array
        Of the kept components that are more than rounding.
    dropped, dropped_squares : float
        The sum of the other variances, and of their squares.
    dimension : int
        How many directions the rows can vary in.
    weights : Profile or None
        If the rows have unequal weights.
    unexplained : float
        For a standardised fit, the share of a typical column that is residual. Otherwise 0.
    """

    n: float
    variances: Array
    dropped: float
    dropped_squares: float
    dimension: int
    weights: Profile | None
    unexplained: float
    unit: float

    @classmethod
    def of(cls, fit: PCAResult) -> "Sample":
        deviations = fit.standard_deviations[fit._is_signal].astype(np.float64)
        residual = fit.residual_deviation if fit._has_residual else 0.0
        unit = residual or float(deviations[-1])
        ratios = np.minimum(deviations, min(LARGEST_RATIO * unit, np.finfo(float).max)) / unit
        n_rounding = fit.rank - len(deviations)
        dimension = int(np.count_nonzero(fit.column_deviations)) - n_rounding
        # Unequal weights can leave fewer effective rows than the components that they determine.
        n = max(fit.sample_size, len(deviations) + 1 + bool(residual))
        return cls(
            n=n,
            variances=ratios**2,
            dropped=float(residual > 0),
            dropped_squares=fit._concentration * (residual > 0),
            dimension=dimension,
            weights=fit._uneven_weights,
            unexplained=_unexplained_share(fit) if fit.standardized else 0.0,
            unit=unit * math.sqrt(unbiasing(fit, n)),
        )

    def noise_after(self, r: int) -> Noise:
        """Estimate the noise from all but the first r components, which took r of the ν degrees."""
        nu = self.n - 1
        freedom = nu - r
        scatter = nu * (self.dropped + float(self.variances[r:].sum()))
        squares = nu**2 * (self.dropped_squares + float(np.square(self.variances[r:]).sum()))
        theta1 = scatter / freedom
        most_even = theta1**2 / max(self.dimension - r, 1)
        if freedom < 2:
            return Noise(theta1, most_even, freedom)
        # A sample's eigenvalues are more spread out than the population's, by scatter²/freedom.
        spreading = (1 + 2 * (r + 1) * (self._weight_skew - 1) / self.n) * scatter**2 / freedom
        theta2 = (squares - spreading) / ((freedom - 1) * (freedom + 2))
        return Noise(theta1, min(max(theta2, most_even), theta1**2), freedom)

    def count_spikes(self) -> int:
        """Return how many kept components lie above the largest variance that noise would give."""
        r = len(self.variances) - (self.dropped == 0)
        while r and self.variances[r - 1] <= self._edge(self.noise_after(r)):
            r -= 1
        return r

    def _edge(self, noise: Noise) -> float:
        """The upper edge of Marchenko and Pastur's law, σ²(1 + √γ)², where γσ² = θ₁/ν."""
        from_sampling = self._weight_skew * noise.theta1 / (self.n - 1)
        return (math.sqrt(noise.typical_variance) + math.sqrt(from_sampling)) ** 2

    @property
    def _weight_skew(self) -> float:
        """Σw·Σw³/(Σw²)², which is 1 for equal weights. The axes take most from heavy rows."""
        if self.weights is None:
            return 1.0
        shares, counts = self.weights.shares, self.weights.counts
        return float(counts @ shares**3 / (counts @ shares**2) ** 2)


class NewRow(NamedTuple):
    """A row that took no part in the fit.

    Attributes
    ----------
    n_spikes : int
    score_variances : (k,) array
        Its variance along each kept axis.
    residual : Noise
        What it would have outside the axes, if the spikes' axes and the mean were exact.
    leak : float
        What their error adds to that, as a share of the amount for very large spikes.
    """

    n_spikes: int
    score_variances: Array
    residual: Noise
    leak: float

    @classmethod
    def of(cls, sample: Sample) -> "NewRow":
        r = sample.count_spikes()
        noise = sample.noise_after(r)
        sigma2 = noise.typical_variance
        lean = noise.theta1 / (sample.n - 1)  # What noise adds to the variance of a large spike.
        spikes = _population_spikes(sample.variances[:r], sigma2, lean)
        leaks = spikes / (spikes - sigma2 + lean)

        # A small spike takes more than `lean` from the noise. A kept axis of noise takes σ².
        theta1 = noise.theta1 + float((lean * sigma2 / (spikes - sigma2)).sum())
        n_noise = len(sample.variances) - r
        outside = max(theta1 - n_noise * sigma2, sigma2)
        # A column's estimated deviation is small just where its fitted residuals were.
        inflation = 1 + 2 * sample.unexplained / max(noise.freedom - 2, 1)
        residual = Noise(outside * inflation, outside * sigma2 * inflation**4, noise.freedom)
        variances = np.append(spikes - lean * leaks, np.full(n_noise, sigma2 * inflation))
        leak = float(leaks.mean()) * theta1 / outside if r else 0.0
        return cls(r, variances, residual, leak)


def unbiasing(fit: PCAResult, n: float) -> float:
    """Return the factor that gives the fit's variances the divisor n − 1."""
    return (fit.weight - fit.ddof) / fit.weight * n / (n - 1)


def _population_spikes(variances: Array, sigma2: float, lean: float) -> Array:
    """Solve λ = ℓ + lean·ℓ/(ℓ − σ²) for each spike ℓ, given its sample variance λ."""
    half_sum = (variances + sigma2 - lean) / 2
    spikes = half_sum + np.sqrt(np.maximum(half_sum**2 - variances * sigma2, 0))
    least_visible = sigma2 + math.sqrt(lean * sigma2)
    return np.maximum(spikes, least_visible)


def _unexplained_share(fit: PCAResult) -> float:
    """Average over the columns, each counted by its part in the residual."""
    shares = (1 - fit.cos2.sum(axis=1, dtype=np.float64))[fit.column_deviations > 0].clip(0)
    return float(shares @ shares / shares.sum()) if shares.any() else 0.0
