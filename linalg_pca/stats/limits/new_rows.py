"""The limits of T² and Q for rows that took no part in the fit."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from linalg_pca.core.results import Array
from linalg_pca.fit.components import Components
from linalg_pca.stats.limits.leave_one_out import leave_one_out
from linalg_pca.stats.limits.sample import Sample

#: Hotelling's limit is the familiar one. It stands if, at this confidence, its rate of alarms in
#: the trials is within this range.
TEST_CONFIDENCE = 0.95
LOWEST_RATE = 0.038
HIGHEST_RATE = 0.065
#: Beyond this quantile the trials are too few, and their tail is continued as an exponential.
LAST_COUNTED = 0.98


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

    trials = leave_one_out(sample)
    rate = float(np.mean(trials.t2 > _hotelling(sample.n, k, TEST_CONFIDENCE)))
    if len(sample.kept) and not LOWEST_RATE <= rate <= HIGHEST_RATE:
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
    quantile = float(np.quantile(values, min(confidence, LAST_COUNTED)))
    if confidence <= LAST_COUNTED:
        return max(quantile, 0.0)
    mean_excess = float(values[values >= quantile].mean()) - quantile
    return quantile + mean_excess * math.log((1 - LAST_COUNTED) / (1 - confidence))
