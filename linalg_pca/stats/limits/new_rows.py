"""The limits of T² and Q for new rows, by leave-one-out trials that need only the variances.

Each axis is fitted partly to the noise of the fitted rows, so new rows have a larger Q than those.
Leaving a row out measures by how much. In the basis of the axes the scatter is a diagonal matrix L,
and a Gaussian row is x = √L·u, for a random unit vector u. Without that row the scatter is L − xxᵀ,
whose eigenvectors are the axes that the other rows would have given.

Here L is the scatter over ν = n − 1, and x is the row's deviation from the mean, times √n/ν. The
row lies n/ν times as far from the mean of the others, which is at √n·x. Their covariance has the
divisor ν − 1, so it is (L − xxᵀ)·ν/(ν − 1). If L − xxᵀ has eigenvalues μ, and x has the scores y,

    T² = n·(ν − 1)/ν·Σ y²/μ over the kept axes,    Q = n·Σ y² over the dropped ones.

Similar variances are pooled into a few bins. Within a bin of equal variances, removing x changes
only the eigenvalue along x. So each trial is an eigenproblem with one dimension for each bin.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from linalg_pca.core.results import Array
from linalg_pca.eigen.full import eigh
from linalg_pca.fit.components import Components
from linalg_pca.stats.limits.sample import Sample

#: Hotelling's classical limit is used if, at this confidence, its rate of false alarms in the
#: trials is within this range. Otherwise the limit is a quantile of the trials.
TEST_CONFIDENCE = 0.95
MIN_RATE = 0.038
MAX_RATE = 0.065
#: Beyond this quantile the trials are too few, and their tail is continued as an exponential.
MAX_EMPIRICAL_QUANTILE = 0.98

#: With this many, a rate of 5% has a standard error of 0.35%. They take some tens of milliseconds.
TRIALS = 4000
#: Bins for the kept variances, and for the dropped ones. More changed no rate in simulations.
BINS = 10
#: With estimated scales, a new row's variances rise by a factor, and its T² by this power of that
#: factor: the axes favour columns whose deviations came out small. Simulations gave from 2 to 3.
T2_POWER = 2.5
#: Keeps the shapes of the beta distribution, and the smallest bin, away from zero.
TINY = 1e-9


def limits_of_new_rows(sample: Sample, confidence: float) -> tuple[float, float]:
    """Return the limits of T² and Q."""
    k = len(sample.kept)
    t2 = _hotelling(sample.n, k, confidence)
    if not sample.theta1:
        had_room_for_residual = sample.freedom >= 1
        if had_room_for_residual or k >= sample.dimension:
            return t2, 0.0
        # There is no residual only because the rows are so few. The last component stands for it.
        sample = replace(sample, kept=sample.kept[:-1], theta1=1.0, theta2=1.0)

    trials = _leave_one_out(sample)
    rate = float(np.mean(trials.t2 > _hotelling(sample.n, k, TEST_CONFIDENCE)))
    if len(sample.kept) and not MIN_RATE <= rate <= MAX_RATE:
        t2 = _quantile_of_trials(trials.t2, confidence)
    return t2, _quantile_of_trials(trials.q, confidence)


def with_noise_of_imputed_cells(
    fit: Components, k: int, t2: float, q: float
) -> tuple[float, float]:
    """Raise both limits, since a new row has the noise that the imputed cells lacked.

    The first `rank` components filled the gaps. All later variances are low by `noise_factor`.
    """
    if fit._imputation is None:
        return t2, q
    rank, noise_factor = fit._imputation

    # Each of the k components adds about as much to T².
    low_share_of_t2 = max(k - rank, 0) / max(k, 1)
    t2_factor = 1 + low_share_of_t2 * (noise_factor - 1)

    # If some of the first `rank` were dropped, their part of Q is right as it is.
    right_share_of_q = 0.0
    if fit.dropped_variances is not None and fit.squares_are_safe and fit.residual_variance:
        right_variances = fit.dropped_variances[: max(rank - k, 0)]
        right_share_of_q = float(right_variances.sum()) / fit.residual_variance
    q_factor = right_share_of_q + (1 - right_share_of_q) * noise_factor
    return t2 * t2_factor, q * q_factor


def _hotelling(n: float, k: int, confidence: float) -> float:
    """Return the quantile of a new row's T², if the k directions did not depend on the sample."""
    if k == 0:
        return math.inf
    f_quantile = special.fdtri(k, n - k, confidence)
    return float((n + 1) * (n - 1) * k / (n * (n - k)) * f_quantile)


def _quantile_of_trials(values: Array, confidence: float) -> float:
    quantile = float(np.quantile(values, min(confidence, MAX_EMPIRICAL_QUANTILE)))
    if confidence <= MAX_EMPIRICAL_QUANTILE:
        return max(quantile, 0.0)
    mean_excess = float(values[values >= quantile].mean()) - quantile
    return quantile + mean_excess * math.log((1 - MAX_EMPIRICAL_QUANTILE) / (1 - confidence))


class Bins(NamedTuple):
    """Variances, descending, and how many components have each."""

    variances: Array
    counts: Array


class Trials(NamedTuple):
    t2: Array
    q: Array


def _leave_one_out(sample: Sample) -> Trials:
    """Return T² and Q of seeded rows, each against a fit of all the others."""
    even = sample.as_if_equally_weighted()
    trials = _trials(even)
    if len(sample.kept):  # T² divides by the variances as they were fitted.
        trials = trials._replace(t2=trials.t2 * np.mean(even.kept / sample.kept))
    return _with_estimated_scales(trials, sample)


def _trials(sample: Sample) -> Trials:
    nu = math.ceil(sample.n) - 1  # Rounded up, since each trial is a row short of the fit.
    n = nu + 1
    n_dropped = min(nu, sample.dimension) - len(sample.kept)
    kept = _pooled(sample.kept)
    dropped = _model_of_dropped(sample, n_dropped)
    variances = np.concatenate([kept.variances, dropped.variances])
    counts = np.concatenate([kept.counts, dropped.counts])

    # One x in each row, and a stack of the matrices L − xxᵀ.
    x = np.sqrt(variances * _squared_directions(counts, nu))
    mu, axes = eigh(np.diag(variances) - x[:, :, None] * x[:, None, :], "L")
    squared_scores = np.einsum("tij,ti->tj", axes, x) ** 2

    cut = len(dropped.counts)  # The eigenvalues ascend, so the dropped ones come first.
    t2 = (squared_scores[:, cut:] / mu[:, cut:]).sum(axis=1) * (nu - 1) * n / nu
    q = squared_scores[:, :cut].sum(axis=1) * n

    if sample.freedom >= 2:
        # Q is measured against the other rows' θ₁, so that the limit allows for the error of θ₁.
        unmoved = (dropped.counts - 1) @ dropped.variances
        theta1_of_others = mu[:, :cut].sum(axis=1) + unmoved
        noise_of_others = theta1_of_others / (sample.freedom - 1)
        q *= sample.theta1 / sample.freedom / noise_of_others
    return Trials(t2, q)


def _pooled(variances: Array) -> Bins:
    """Bin the kept variances: finely near the last, where the axes mix most with dropped ones.

    Bins are even in the square root of the relative gap to the last, so they end at gaps of 1%,
    4%, 9% and so on. All variances above about five times the last share one bin, however unequal
    they are. That does no harm, since their axes hardly mix with the dropped ones.

    The mixing is proportional to 1/variance, and a bin's harmonic mean keeps the sum of those.
    """
    if not len(variances):
        return Bins(np.empty(0), np.empty(0))
    relative_gaps = 1 - variances[-1] / variances
    bin_of = (BINS * (1 - np.sqrt(relative_gaps))).astype(int)
    counts = np.bincount(bin_of)
    is_used = counts > 0
    harmonic_means = counts[is_used] / np.bincount(bin_of, 1 / variances)[is_used]
    return Bins(harmonic_means, counts[is_used])


def _model_of_dropped(sample: Sample, m: int) -> Bins:
    """Return m variances with the sums θ₁ and θ₂, beta-distributed below the last kept one."""
    m = max(m, 1)
    mean = sample.theta1 / m
    deviation = math.sqrt(max(sample.theta2 / m - mean**2, TINY * mean**2))
    bottom = max(mean - 2 * deviation, 0)  # Where a semicircle of this deviation would end.
    last_kept = float(sample.kept.min(initial=sample.theta1))  # Or θ₁, which none can exceed.
    top = max(last_kept, mean + deviation)
    a, b = _beta_shapes(mean, deviation, bottom, top)

    # The largest matter most, so they get a bin each, and later bins hold more and more.
    # Counting from the largest, bin i holds the variances from edges[i] up to edges[i + 1].
    edges = np.unique(np.geomspace(1, m + 1, BINS + 1).round()) - 1
    counts = np.diff(edges)
    quantiles = special.betaincinv(a, b, 1 - edges / m)

    # t times the density of Beta(a, b) is a multiple of that of Beta(a + 1, b). So the latter's
    # probability between two quantiles is that bin's share of the sum of all the variances.
    shares = np.maximum(-np.diff(special.betainc(a + 1, b, quantiles)), TINY)
    sum_above_bottom = m * (mean - bottom)
    return Bins(bottom + sum_above_bottom * shares / shares.sum() / counts, counts)


def _beta_shapes(mean: float, deviation: float, bottom: float, top: float) -> tuple[float, float]:
    """Return a and b of the beta distribution from `bottom` to `top` that has these two moments."""
    relative_mean = (mean - bottom) / (top - bottom)
    a_plus_b = max((mean - bottom) * (top - mean) / deviation**2 - 1, TINY)
    return relative_mean * a_plus_b, (1 - relative_mean) * a_plus_b


def _squared_directions(counts: Array, nu: int) -> Array:
    """Return the squared length that random unit vectors in ν dimensions have in each bin."""
    rng = np.random.default_rng(0)
    squares = rng.chisquare(counts, (TRIALS, len(counts)))
    squares *= counts / squares.mean(axis=0)  # With exact means, fewer trials are enough.
    in_no_bin = nu - counts.sum()  # Positive if there are more rows than columns.
    elsewhere = rng.chisquare(in_no_bin, TRIALS) if in_no_bin > 0 else 0
    return squares / (squares.sum(axis=1) + elsewhere)[:, None]


def _with_estimated_scales(trials: Trials, sample: Sample) -> Trials:
    """Allow for estimated scales: a column whose residuals came out small got a small divisor.

    By Stein's lemma that raises a new row's variances by the factor below, and the deviation
    of its Q by about the square of that.
    """
    factor = 1 + 2 * sample.unexplained / max(sample.freedom - 2, 1)
    t2 = trials.t2 * factor**T2_POWER
    mean_q = trials.q.mean()
    return Trials(t2, mean_q * factor + (trials.q - mean_q) * factor**2)
