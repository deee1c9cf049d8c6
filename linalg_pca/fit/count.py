"""How many components to keep: a count, a fraction of the variance, or Minka's estimate."""

import math
from typing import Any

import numpy as np

from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EPS, Array


def wanted(n_components: Any, most: int) -> int | float:
    """Return a checked count, or a fraction. "mle" needs every variance first."""
    if n_components is None or (isinstance(n_components, str) and n_components == "mle"):
        return most
    if isinstance(n_components, float | np.floating):
        if 0 < n_components < 1:
            return float(n_components)
        raise InputError(
            f"n_components is {n_components}. A fraction of the variance lies between 0 and 1, "
            "a count is an int, and None keeps all."
        )
    why = " (the fewer of the rows and columns), a fraction, 'mle' or None"
    return whole_number(n_components, "n_components", 1, most, why)


def count_for(goal: int | float, variances: Array, total: float) -> int:
    """Return how many leading variances meet the goal, or one more than there are if all do not."""
    if isinstance(goal, int):
        return goal
    return 1 + int(variances.clip(0).cumsum().searchsorted((goal - 16 * EPS) * total))


def most_likely_count(variances: Array, d: int, n: float) -> int:
    """Return the k with the most evidence under probabilistic PCA (Minka, NIPS 2000).

    The noise of that model cannot be zero, so a table without full rank gets its rank.
    """
    rank = len(np.trim_zeros(variances, "b"))
    if len(variances) < d:
        raise InputError("'mle' needs at least as many rows as columns. Use parallel_analysis.")
    if not variances.all() or d == 1:
        return max(rank, 1)
    logs, k = np.log(variances), np.arange(1, d)
    noise = variances[::-1].cumsum()[::-1][1:] / (d - k)
    halves = (d - k + 1) / 2
    prior = np.cumsum([math.lgamma(h) - h * math.log(math.pi) - math.log(2) for h in halves])
    likelihood = -n / 2 * (logs.cumsum()[:-1] + (d - k) * np.log(noise))
    angles = d * k - k * (k + 1) / 2
    # The Hessian has a factor (λ_i − λ_j)(1/λ̂_j − 1/λ̂_i) for each kept i and each j after it.
    after = np.cumsum([_log_gaps(variances[i], variances[i + 1 :]).sum() for i in k - 1])
    among = np.cumsum(
        [(_log_gaps(variances[:j], variances[j]) - logs[:j] - logs[j]).sum() for j in k - 1]
    )
    to_noise = np.array(
        [
            (_log_gaps(variances[:i], v) - logs[:i] - math.log(v)).sum()
            for i, v in enumerate(noise, 1)
        ]
    )
    hessian = after + among + (d - k) * to_noise + angles * math.log(n)
    evidence = prior + likelihood + (angles + k) / 2 * math.log(2 * math.pi) - hessian / 2
    # Laplace's approximation diverges at a tie, so a cut there is not considered.
    splits_a_tie = variances[:-1] - variances[1:] <= 1e-10 * variances[:-1]
    return 1 + int(np.where(splits_a_tie, -np.inf, evidence - k / 2 * math.log(n)).argmax())


def _log_gaps(larger: Any, smaller: Any) -> Array:
    """log(λ_i − λ_j). Tied variances count as apart by their own size, which favours no k."""
    gaps = larger - smaller
    return np.log(np.where(gaps > 1e-10 * larger, gaps, larger))
