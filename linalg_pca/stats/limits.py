"""Control limits: how large T² and Q get when the rows are Gaussian. They depend on the fit alone.

Both follow from a row's *leverage* D: its squared distance within the k components, measured by the
scatter of the other rows, which is χ²_k/χ²_(n−k). Errors in the axes make its residual 1 + D times
the noise. A fitted row of relative weight a then pulls the axes towards itself, and that shortens
its residual by the factor 1 + aD. For a new row, a is 0.
"""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.result import PCAResult
from linalg_pca.stats.noise import NewRow, Sample, unbiasing

#: Leverages are averaged over the quantiles of these normal scores, by the trapezoidal rule.
NORMAL_SCORES = np.linspace(-5, 5, 81)
#: Hotelling's limit is the familiar one. It stands if it gives this share of the promised alarms.
NEARLY = 0.8
#: Bisection stops at this relative width. The limits' statistical error is far larger.
PRECISION = 1e-9


class Limits(NamedTuple):
    """What T² and √Q of a Gaussian row stay within."""

    t2: float
    distance: float


class Mixture(NamedTuple):
    """A distribution on a few points."""

    values: Array
    probabilities: Array


def probability(value: Any, name: str) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} is {value!r}. Choose a number between 0 and 1, such as 0.95.")
    return float(value)


def control_limits(fit: PCAResult, confidence: float, new_rows: bool) -> Limits:
    k = int(fit._is_signal.sum())
    if fit.sample_size <= 1 or not (k or fit._has_residual):
        return Limits(math.inf, 0.0)
    sample = Sample.of(fit)
    if not new_rows:
        t2 = _fitted_t2(sample, confidence)
        q = _fitted_q(sample, confidence)
    elif sample.dropped or sample.n - 2 < k < sample.dimension:
        # In the second case, the fitted rows have no residual only because they are so few.
        row = NewRow.of(sample)
        t2 = _new_t2(sample, row, confidence)
        q = _new_q(sample, row, confidence)
    else:
        t2 = _hotelling(sample.n, k, confidence)
        q = 0.0
    return Limits(t2 * unbiasing(fit, sample.n), sample.unit * math.sqrt(q))


def _hotelling(n: float, k: int, confidence: float) -> float:
    """Return the quantile of a new row's T², if the k directions did not depend on the sample."""
    if k == 0:
        return math.inf
    return float((n + 1) * (n - 1) * k / (n * (n - k)) * special.fdtri(k, n - k, confidence))


def _fitted_t2(sample: Sample, confidence: float) -> float:
    n, k = sample.n, len(sample.variances)
    if k == 0 or n <= k + 1:
        return math.inf  # Among k + 1 rows, all have the same T².
    if sample.weights is None:
        return float((n - 1) ** 2 / n * special.betaincinv(k / 2, (n - k - 1) / 2, confidence))
    a, leverage, probabilities = _fitted_rows(sample)
    from_mean = np.maximum(1 + (1 - 2 * a) / n, 0)
    t2 = (n - 1) * from_mean * leverage / (1 + a * leverage)
    return _quantile(Mixture(t2.ravel(), probabilities.ravel()), confidence)


def _new_t2(sample: Sample, row: NewRow, confidence: float) -> float:
    """A new row varies less along the axes than the fitted rows did, so its T² is smaller."""
    n, k, r = sample.n, len(sample.variances), row.n_spikes
    usual = _hotelling(n, k, confidence)
    if k == 0:
        return usual
    terms = np.minimum(row.score_variances / sample.variances, 1)
    # Only the spikes' variances are uncertain, as in Hotelling's case. Noise pools many.
    from_spikes = terms[:r].sum()
    mean = (1 + 1 / n) * (from_spikes * (n - 1) / (n - r) + terms[r:].sum())
    numerator = terms.sum() ** 2 / np.square(terms).sum()
    denominator = (n - r) / max(from_spikes / terms.sum(), 1 / n) ** 2
    if special.fdtrc(numerator, denominator, usual / mean) >= NEARLY * (1 - confidence):
        return usual
    return float(mean * special.fdtri(numerator, denominator, confidence))


def _fitted_q(sample: Sample, confidence: float) -> float:
    if not sample.dropped:
        return 0.0
    n = sample.n
    noise = sample.noise_after(len(sample.variances))
    a, leverage, probabilities = _fitted_rows(sample)
    with_mean = (1 + n * leverage) / (n - 1)
    factors = (1 + with_mean) / (1 + a * with_mean) ** 2
    # The noise was estimated from these very rows, which leaves them a little less spread.
    degrees = noise.theta1**2 / noise.theta2 * (1 + 1 / max(noise.freedom - 1, 1))
    mixture = Mixture(factors.ravel(), probabilities.ravel())
    return noise.theta1 * _quantile_times_noise(mixture, degrees, confidence)


def _new_q(sample: Sample, row: NewRow, confidence: float) -> float:
    n, noise = sample.n, row.residual
    leverage = _leverage(row.n_spikes, n - row.n_spikes)
    factors = 1 + 1 / n + row.leak * leverage.values
    # The error of θ₁ widens the spread, as an F distribution is wider than a χ².
    degrees = noise.theta1**2 / noise.theta2 / (1 + 1 / noise.freedom)
    mixture = Mixture(factors, leverage.probabilities)
    return noise.theta1 * _quantile_times_noise(mixture, degrees, confidence)


def _fitted_rows(sample: Sample) -> tuple[Array, Array, Array]:
    """Return a column of relative weights, a row of leverages, and each pair's probability."""
    k = len(sample.variances)
    leverage = _leverage(k, sample.n - 1 - k)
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
    """Return the quantile of factor·χ²_h/h, by bisection.

    With h = θ₁²/θ₂ degrees, θ₁·χ²_h/h has the mean and variance of the squared noise (Box 1954).
    """
    of_noise = float(special.chdtri(degrees, 1 - confidence)) / degrees
    low = of_noise * float(factor.values.min())
    high = of_noise * float(factor.values.max())
    while high > low * (1 + PRECISION):
        middle = math.sqrt(low * high)
        beyond = factor.probabilities @ special.chdtrc(degrees, degrees * middle / factor.values)
        if beyond > 1 - confidence:
            low = middle
        else:
            high = middle
    return high
