"""How many components to keep: a count, a fraction of the variance, or Minka's estimate ("mle").

Minka's is the k with the most evidence under probabilistic PCA, in Laplace's approximation
("Automatic choice of dimensionality for PCA", NIPS 2000). For variances λ of N rows and d columns,

    p(D | k) ≈ p(U)·(λ_1···λ_k)^(−N/2)·v^(−N(d − k)/2)·(2π)^((m + k)/2)·|A|^(−1/2)·N^(−k/2)

where v is the mean of the dropped variances, U holds the k axes, m = dk − k(k + 1)/2 counts their
degrees of freedom, and A is the Hessian in those. Each term is found for all k from 1 to d − 1.
"""

import math
from typing import Any

import numpy as np

from linalg_pca.accuracy.resolution import PROMISED_ERROR
from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EPS, Array

#: An int is a number of components. A float is the fraction of the total variance to reach.
Goal = int | float

# A cumulative ratio that falls short of a fraction by only this much rounding has reached it.
_FRACTION_SLACK = 16 * EPS
# Two variances within this share of each other may be equal, for all that is promised of them.
_TIE_SHARE = 10 * PROMISED_ERROR


def is_fraction(goal: Goal) -> bool:
    return isinstance(goal, float)


def is_count(n_components: Any) -> bool:
    return isinstance(n_components, int | np.integer) and not isinstance(n_components, bool)


def require_valid_request(n_components: Any, min_count: int = 1) -> None:
    """Refuse an `n_components` that would suit no table."""
    is_name = isinstance(n_components, str) and n_components in ("mle", "cv")
    is_share = isinstance(n_components, float | np.floating) and 0 < n_components < 1
    is_enough = is_count(n_components) and n_components >= min_count
    if not (n_components is None or is_name or is_share or is_enough):
        raise InputError(
            f"n_components is {n_components!r:.60}. A fraction of the variance lies between 0 and "
            f"1, a count is an int from {min_count} up, and None keeps all. Or pass 'mle' or 'cv'."
        )


def checked_goal(n_components: Any, n_all: int) -> Goal:
    """Return the goal that a valid request sets, where there are `n_all` components in all."""
    if n_components is None or isinstance(n_components, str):  # "mle" needs every variance first.
        return n_all
    if not is_count(n_components):
        return float(n_components)
    alternatives = (
        " (the fewer of the rows and the non-empty columns), a fraction, 'mle', 'cv' or None"
    )
    return whole_number(n_components, "n_components", 1, n_all, alternatives)


def count_for(goal: Goal, variances: Array, total: float) -> int:
    """Return how many leading variances meet the goal, or one more than there are if all do not."""
    if not is_fraction(goal):
        return int(goal)
    cumulative = variances.clip(0).cumsum()
    falling_short = int(cumulative.searchsorted((goal - _FRACTION_SLACK) * total))
    return falling_short + 1


def most_likely_count(variances: Array, d: int, n: float) -> int:
    """Return the k with the most evidence.

    The noise of the model cannot be zero, so a table without full rank gets its rank.
    """
    if len(variances) < d:
        raise InputError("'mle' needs at least as many rows as columns. Use parallel_analysis.")
    if not variances.all() or d == 1:
        rank = len(np.trim_zeros(variances, "b"))
        return max(rank, 1)
    evidence = log_evidence(variances, n)
    # Laplace's approximation diverges at a tie, so a cut there is not considered.
    splits_a_tie = variances[:-1] - variances[1:] <= _TIE_SHARE * variances[:-1]
    evidence[splits_a_tie] = -np.inf
    return 1 + int(evidence.argmax())


def log_evidence(variances: Array, n: float) -> Array:
    """Return log p(D | k), for k from 1 to d − 1."""
    d = len(variances)
    k = np.arange(1, d)
    m = d * k - k * (k + 1) / 2
    tail_sums = variances[::-1].cumsum()[::-1]
    v = tail_sums[1:] / (d - k)

    log_kept_product = np.log(variances).cumsum()[:-1]
    log_likelihood = -n / 2 * (log_kept_product + (d - k) * np.log(v))
    log_hessian = _log_hessian_factors(variances, v) + m * math.log(n)
    return (
        _log_prior(d)
        + log_likelihood
        + (m + k) / 2 * math.log(2 * math.pi)
        - log_hessian / 2
        - k / 2 * math.log(n)
    )


def _log_prior(d: int) -> Array:
    """Return log p(U): uniform over all sets of k orthonormal axes, whatever their signs."""
    halves = (d - np.arange(1, d) + 1) / 2
    return np.cumsum([math.lgamma(h) - h * math.log(math.pi) - math.log(2) for h in halves])


def _log_hessian_factors(variances: Array, v: Array) -> Array:
    """Return log |A|/N^m: the sum of log (λ_i − λ_j)(1/λ̂_j − 1/λ̂_i), for kept i and all j > i.

    λ̂_j is λ_j if j is kept, and v if it is dropped.
    """
    d = len(variances)
    logs = np.log(variances)

    def log_reciprocal_gaps(count: int, smaller: float) -> float:
        """Return Σ log(1/smaller − 1/λ_i) over the first `count` variances."""
        return (_log_gaps(variances[:count], smaller) - logs[:count] - math.log(smaller)).sum()

    gaps = np.cumsum([_log_gaps(variances[i], variances[i + 1 :]).sum() for i in range(d - 1)])
    among_kept = np.cumsum([log_reciprocal_gaps(j, variances[j]) for j in range(d - 1)])
    to_dropped = [(d - k) * log_reciprocal_gaps(k, v[k - 1]) for k in range(1, d)]
    return gaps + among_kept + to_dropped


def _log_gaps(larger: Any, smaller: Any) -> Array:
    """Return log(λ_i − λ_j). Tied variances count as apart by their own size, favouring no k."""
    gaps = larger - smaller
    return np.log(np.where(gaps > _TIE_SHARE * larger, gaps, larger))
