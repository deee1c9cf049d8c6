"""Control limits: how large T² and Q get when the rows are Gaussian. They depend on the fit alone.

For fitted rows they follow from a row's *leverage* D: its squared distance within the k components,
measured by the scatter of the other rows, which is χ²_k/χ²_(n−1−k). Errors in the axes make its
residual 1 + D times the noise. A row of relative weight a also pulls the axes towards itself, which
shortens its residual by the factor 1 + aD. For new rows, see `leave_one_out`.
"""

import math
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import special

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.components import Components
from linalg_pca.stats.leave_one_out import leave_one_out
from linalg_pca.stats.sample import Sample, unbiasing

#: Leverages are averaged over the quantiles of these normal scores, by the trapezoidal rule.
NORMAL_SCORES = np.linspace(-5, 5, 81)
#: Hotelling's limit is the familiar one. It stands if, at 95%, its rate of alarms is in this range.
ACCEPTABLE_RATES = (0.038, 0.065)
#: Beyond this quantile the trials are too few, and their tail is continued as an exponential.
LAST_COUNTED = 0.98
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


# A monitor judges one row at a time, and must not wait for the same trials again.
_known: WeakKeyDictionary[Components, dict[tuple[float, bool], Limits]] = WeakKeyDictionary()


def probability(value: Any, name: str) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} is {value!r}. Choose a number between 0 and 1, such as 0.95.")
    return float(value)


def control_limits(fit: Components, confidence: float, new_rows: bool) -> Limits:
    known = _known.setdefault(fit, {})
    if (confidence, new_rows) not in known:
        known[confidence, new_rows] = _limits(fit, confidence, new_rows)
    return known[confidence, new_rows]


def _limits(fit: Components, confidence: float, new_rows: bool) -> Limits:
    if fit.sample_size <= 1 or not (fit._is_signal.any() or fit._has_residual):
        return Limits(math.inf, 0.0)
    sample = Sample.of(fit)
    if new_rows:
        t2, q = _of_new_rows(sample, confidence)
        t2, q = _with_lost_noise(fit, len(sample.kept), t2, q)
    else:
        t2 = _fitted_t2(sample, confidence)
        q = _fitted_q(sample, confidence)
    return Limits(t2 * unbiasing(fit, sample.n), sample.unit * math.sqrt(q))


def _of_new_rows(sample: Sample, confidence: float) -> tuple[float, float]:
    k = len(sample.kept)
    t2 = _hotelling(sample.n, k, confidence)
    if not sample.theta1:
        if sample.freedom >= 1 or k >= sample.dimension:
            return t2, 0.0
        # There is no residual only because the rows are so few. The last component stands for it.
        sample = replace(sample, kept=sample.kept[:-1], theta1=1.0, theta2=1.0)
    trials = leave_one_out(sample)
    rate = float(np.mean(trials.t2 > _hotelling(sample.n, k, 0.95)))
    if len(sample.kept) and not ACCEPTABLE_RATES[0] <= rate <= ACCEPTABLE_RATES[1]:
        t2 = _quantile_of_trials(trials.t2, confidence)
    return t2, _quantile_of_trials(trials.q, confidence)


def _with_lost_noise(fit: Components, k: int, t2: float, q: float) -> tuple[float, float]:
    """Imputed cells carry no noise, so the variances after those that filled them are low."""
    if fit._imputation is None:
        return t2, q
    rank, noise_factor = fit._imputation
    share_of_noise = max(k - rank, 0) / max(k, 1)
    kept_noise = 1 + share_of_noise * (noise_factor - 1)
    whole = 0.0  # The share of the residual that lies in those components, if some were dropped.
    if fit.dropped_variances is not None and fit.squares_are_safe and fit.residual_variance:
        whole = float(fit.dropped_variances[: max(rank - k, 0)].sum()) / fit.residual_variance
    return t2 * kept_noise, q * (whole + (1 - whole) * noise_factor)


def _hotelling(n: float, k: int, confidence: float) -> float:
    """Return the quantile of a new row's T², if the k directions did not depend on the sample."""
    if k == 0:
        return math.inf
    return float((n + 1) * (n - 1) * k / (n * (n - k)) * special.fdtri(k, n - k, confidence))


def _quantile_of_trials(values: Array, confidence: float) -> float:
    quantile = float(np.quantile(values, min(confidence, LAST_COUNTED)))
    if confidence <= LAST_COUNTED:
        return max(quantile, 0.0)
    mean_excess = float(values[values >= quantile].mean()) - quantile
    return quantile + mean_excess * math.log((1 - LAST_COUNTED) / (1 - confidence))


def _fitted_t2(sample: Sample, confidence: float) -> float:
    n, k = sample.n, len(sample.kept)
    if k == 0 or sample.freedom <= 0:
        return math.inf  # Among k + 1 rows, all have the same T².
    if sample.weights is None:
        return float((n - 1) ** 2 / n * special.betaincinv(k / 2, sample.freedom / 2, confidence))
    a, leverage, probabilities = _weights_and_leverages(sample)
    from_mean = np.maximum(1 + (1 - 2 * a) / n, 0)
    t2 = (n - 1) * from_mean * leverage / (1 + a * leverage)
    return _quantile(Mixture(t2.ravel(), probabilities.ravel()), confidence)


def _fitted_q(sample: Sample, confidence: float) -> float:
    if not sample.theta1:
        return 0.0
    n = sample.n
    a, leverage, probabilities = _weights_and_leverages(sample)
    with_mean = (1 + n * leverage) / (n - 1)
    factors = (1 + with_mean) / (1 + a * with_mean) ** 2
    mixture = Mixture(factors.ravel(), probabilities.ravel())
    noise = sample.theta1 * (n - 1) / sample.freedom
    return noise * _quantile_times_noise(mixture, _degrees_of_noise(sample), confidence)


def _degrees_of_noise(sample: Sample) -> float:
    """Return the h that gives θ₁·χ²_h/h the mean and variance of a squared residual (Box 1954)."""
    freedom = sample.freedom
    of_population = (sample.theta2 - sample.spread_of_sampling) * freedom / (freedom + 2)
    most_even = sample.theta1**2 / max(sample.dimension - len(sample.kept), 1)
    # The fitted rows share out one fixed sum, which leaves them a little less spread.
    return sample.theta1**2 / max(of_population, most_even * max(freedom - 1, 1) / freedom)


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
