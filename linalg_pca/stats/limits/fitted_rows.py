"""The limits of T² and Q for the rows that were fitted.

They follow from a row's *leverage* D: its squared distance within the k components, measured by the
scatter of the other rows, which is χ²_k/χ²_(n−1−k). Let a be its weight over the mean weight.

    T² ∝ D/(1 + aD)             as the row's own part of the scatter shrinks it (Sherman–Morrison)
    Q ∝ (1 + D)/(1 + aD)²       times the noise

Errors in the axes make the residual's variance 1 + D times that of the noise. The row also pulls
the axes towards itself, which shortens its residual by the factor 1 + aD.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from linalg_pca.core.results import Array
from linalg_pca.stats.limits.sample import Sample

#: Leverages are averaged over the quantiles of these normal scores, by the trapezoidal rule.
NORMAL_SCORES = np.linspace(-5, 5, 81)
#: Bisection stops at this relative width. The limits' statistical error is far larger.
PRECISION = 1e-9


class Mixture(NamedTuple):
    """A distribution on a few points."""

    values: Array
    probabilities: Array


def fitted_t2_limit(sample: Sample, confidence: float) -> float:
    n = sample.n
    k = len(sample.kept)
    if k == 0 or sample.freedom <= 0:
        return math.inf  # Among k + 1 rows, all have the same T².
    if sample.weights is None:  # Then a = 1, and D/(1 + D) has a beta distribution.
        beta_quantile = special.betaincinv(k / 2, sample.freedom / 2, confidence)
        return float((n - 1) ** 2 / n * beta_quantile)
    a, leverage, probabilities = _weights_and_leverages(sample)
    # A row pulls the mean towards itself too. This is the variance of their difference.
    variance_about_mean = np.maximum(1 + (1 - 2 * a) / n, 0)
    t2 = (n - 1) * variance_about_mean * leverage / (1 + a * leverage)
    return _quantile(Mixture(t2.ravel(), probabilities.ravel()), confidence)


def fitted_q_limit(sample: Sample, confidence: float) -> float:
    if not sample.theta1:
        return 0.0
    n = sample.n
    a, leverage, probabilities = _weights_and_leverages(sample)
    with_mean = (1 + n * leverage) / (n - 1)  # The leverage, with the mean as one more regressor.
    factors = (1 + with_mean) / (1 + a * with_mean) ** 2
    mixture = Mixture(factors.ravel(), probabilities.ravel())
    noise = sample.theta1 * (n - 1) / sample.freedom  # The unbiased estimate of its variance.
    return noise * _quantile_times_noise(mixture, degrees_of_noise(sample), confidence)


def degrees_of_noise(sample: Sample) -> float:
    """Return the h that gives θ₁·χ²_h/h the mean and variance of a squared residual (Box 1954).

    That is θ₁²/θ₂, with the θ₂ of the population. With f degrees of freedom, its unbiased estimate
    is the sample's, less the bias, times f²/((f − 1)(f + 2)). The fitted rows share out one fixed
    sum of squares, which makes theirs vary less, by a factor of (f − 1)/f.
    """
    f = sample.freedom
    estimated_theta2 = (sample.theta2 - sample.sampling_bias) * f / (f + 2)
    n_dropped = max(sample.dimension - len(sample.kept), 1)
    theta2_if_all_equal = sample.theta1**2 / n_dropped
    min_theta2 = theta2_if_all_equal * max(f - 1, 1) / f
    return sample.theta1**2 / max(estimated_theta2, min_theta2)


def _weights_and_leverages(sample: Sample) -> tuple[Array, Array, Array]:
    """Return a column of relative weights, a row of leverages, and each pair's probability."""
    leverage = _leverage(len(sample.kept), sample.freedom)
    if sample.weights is None:
        return np.ones((1, 1)), leverage.values, leverage.probabilities
    a = sample.n * sample.weights.shares
    of_class = sample.weights.counts / sample.weights.counts.sum()
    return a[:, None], leverage.values, np.outer(of_class, leverage.probabilities)


def _leverage(k: int, freedom: float) -> Mixture:
    """Return the distribution of χ²_k/χ²_freedom."""
    if k == 0:
        return Mixture(np.zeros(1), np.ones(1))
    density = np.exp(-(NORMAL_SCORES**2) / 2)
    quantiles = special.fdtri(k, freedom, special.ndtr(NORMAL_SCORES))
    return Mixture(k / freedom * quantiles, density / density.sum())


def _quantile(mixture: Mixture, confidence: float) -> float:
    order = mixture.values.argsort()
    probabilities = mixture.probabilities[order]
    midpoints = probabilities.cumsum() - probabilities / 2
    return float(np.interp(confidence, midpoints, mixture.values[order]))


def _quantile_times_noise(factor: Mixture, degrees: float, confidence: float) -> float:
    """Return the quantile of factor·χ²_h/h for h `degrees`, by bisection."""
    # It lies between the quantiles for the least factor and for the greatest.
    of_noise = float(special.chdtri(degrees, 1 - confidence)) / degrees
    low = of_noise * float(factor.values.min())
    high = of_noise * float(factor.values.max())
    while high > low * (1 + PRECISION):
        middle = math.sqrt(low * high)
        tail_probability = factor.probabilities @ special.chdtrc(
            degrees, degrees * middle / factor.values
        )
        if tail_probability > 1 - confidence:
            low = middle
        else:
            high = middle
    return high
