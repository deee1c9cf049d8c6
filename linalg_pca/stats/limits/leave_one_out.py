"""T² and Q of rows that a fit has not seen, by leave-one-out trials that need no rows.

A fit flatters its own rows: each axis leans towards their noise. A row that is left out shows by
how much. In the basis of the axes the scatter is diagonal, L, and a Gaussian row is x = √L·u for a
unit vector u in a random direction. Without that row the scatter is L − xxᵀ, whose eigenvectors are
the axes that the other rows would have given. So the spectrum is all that the trials need.

Here L is the scatter over ν = n − 1, and x is the row's deviation from the mean, times √n/ν. The
row lies n/ν times as far from the mean of the others, which is at √n·x. Their covariance has the
divisor ν − 1, so it is (L − xxᵀ)·ν/(ν − 1). If L − xxᵀ has eigenvalues μ, and x has the scores y,

    T² = n·(ν − 1)/ν·Σ y²/μ over the kept axes,    Q = n·Σ y² over the dropped ones.

Variances are pooled into a few *levels*. Among the equal variances of a level, only the direction
of the row itself moves. So each trial is an eigenproblem with one dimension for each level.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from linalg_pca.core.results import Array
from linalg_pca.eigen.full import eigh
from linalg_pca.stats.limits.sample import Sample

#: With this many, a rate of 5% has a standard error of 0.35%. They take some tens of milliseconds.
TRIALS = 4000
#: About the most levels on each side of the cut. More changed no rate in simulations.
LEVELS = 10
#: The axes favour columns whose deviations came out small, so a new row's T² rises by more than its
#: variances do. In simulations it rose by that factor to a power from 2 to 3.
T2_POWER = 2.5
#: Keeps the shapes of the beta distribution, and the smallest level, away from zero.
TINY = 1e-9


class Levels(NamedTuple):
    """Variances, descending, and how many components have each."""

    variances: Array
    counts: Array


class Trials(NamedTuple):
    t2: Array
    q: Array


def leave_one_out(sample: Sample) -> Trials:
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
    dropped = _stand_in_for_dropped(sample, n_dropped)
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


def _pooled(variances: Array) -> Levels:
    """Pool the kept variances: finely near the last, where the axes mix most with dropped ones.

    Levels are even in the square root of the relative gap to the last, so they end at gaps of 1%,
    4%, 9% and so on. All variances above about five times the last share one level, however unequal
    they are. That does no harm, since their axes hardly mix with the dropped ones.

    What mixing there is goes as 1/variance. The harmonic mean of a level keeps the sum of those.
    """
    if not len(variances):
        return Levels(np.empty(0), np.empty(0))
    relative_gaps = 1 - variances[-1] / variances
    level = (LEVELS * (1 - np.sqrt(relative_gaps))).astype(int)
    counts = np.bincount(level)
    is_used = counts > 0
    harmonic_means = counts[is_used] / np.bincount(level, 1 / variances)[is_used]
    return Levels(harmonic_means, counts[is_used])


def _stand_in_for_dropped(sample: Sample, m: int) -> Levels:
    """Return m variances with the sums θ₁ and θ₂, beta-distributed below the last kept one."""
    m = max(m, 1)
    mean = sample.theta1 / m
    deviation = math.sqrt(max(sample.theta2 / m - mean**2, TINY * mean**2))
    bottom = max(mean - 2 * deviation, 0)  # Where a semicircle of this deviation would end.
    last_kept = float(sample.kept.min(initial=sample.theta1))  # Or θ₁, which none can exceed.
    top = max(last_kept, mean + deviation)
    a, b = _beta_shapes(mean, deviation, bottom, top)

    # The largest matter most, so they get a level each, and later levels hold more and more.
    # Counting from the largest, level i holds the variances from edges[i] up to edges[i + 1].
    edges = np.unique(np.geomspace(1, m + 1, LEVELS + 1).round()) - 1
    counts = np.diff(edges)
    quantiles = special.betaincinv(a, b, 1 - edges / m)

    # t times the density of Beta(a, b) is a multiple of that of Beta(a + 1, b). So the latter's
    # probability between two quantiles is that level's share of the sum of all the variances.
    shares = np.maximum(-np.diff(special.betainc(a + 1, b, quantiles)), TINY)
    sum_above_bottom = m * (mean - bottom)
    return Levels(bottom + sum_above_bottom * shares / shares.sum() / counts, counts)


def _beta_shapes(mean: float, deviation: float, bottom: float, top: float) -> tuple[float, float]:
    """Return a and b of the beta distribution from `bottom` to `top` that has these two moments."""
    relative_mean = (mean - bottom) / (top - bottom)
    a_plus_b = max((mean - bottom) * (top - mean) / deviation**2 - 1, TINY)
    return relative_mean * a_plus_b, (1 - relative_mean) * a_plus_b


def _squared_directions(counts: Array, nu: int) -> Array:
    """Return the squared length that random unit vectors in ν dimensions have in each level."""
    rng = np.random.default_rng(0)
    squares = rng.chisquare(counts, (TRIALS, len(counts)))
    squares *= counts / squares.mean(axis=0)  # With exact means, fewer trials are enough.
    in_no_level = nu - counts.sum()  # With more rows than columns, some dimensions are.
    elsewhere = rng.chisquare(in_no_level, TRIALS) if in_no_level > 0 else 0
    return squares / (squares.sum(axis=1) + elsewhere)[:, None]


def _with_estimated_scales(trials: Trials, sample: Sample) -> Trials:
    """Standardising flatters too: a column's deviation is small just where its residuals were.

    By Stein's lemma that raises a new row's variances by the factor below, and the deviation
    of its Q by about the square of that.
    """
    factor = 1 + 2 * sample.unexplained / max(sample.freedom - 2, 1)
    t2 = trials.t2 * factor**T2_POWER
    mean_q = trials.q.mean()
    return Trials(t2, mean_q * factor + (trials.q - mean_q) * factor**2)
