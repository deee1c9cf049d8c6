"""T² and Q of rows that a fit has not seen, by leave-one-out trials that need no rows.

A fit flatters its own rows: each axis leans towards their noise. A row that is left out shows by
how much. In the basis of the axes the scatter is diagonal, L, and a Gaussian row is x = √L·u for a
unit vector u in a random direction. Without that row the scatter is L − xxᵀ, whose eigenvectors are
the axes that the other rows would have given. So the spectrum is all that the trials need.

Nearly equal variances are pooled into one *level*, which makes each trial a small eigenproblem.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from linalg_pca.core.results import Array
from linalg_pca.eigen.full import eigh
from linalg_pca.stats.sample import Sample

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
    kept = _pooled(sample.kept)
    dropped = _stand_in_for_dropped(sample, min(nu, sample.dimension) - len(sample.kept))
    variances, counts = np.hstack([kept, dropped])
    rows = np.sqrt(variances * _squared_directions(counts, nu))

    others, axes = eigh(np.diag(variances) - rows[:, :, None] * rows[:, None, :], "L")
    squared_scores = np.einsum("tij,ti->tj", axes, rows) ** 2
    cut = len(dropped.counts)  # The eigenvalues ascend, so the dropped ones come first.
    t2 = (squared_scores[:, cut:] / others[:, cut:]).sum(axis=1) * (nu - 1) * (nu + 1) / nu
    q = squared_scores[:, :cut].sum(axis=1) * (nu + 1)

    if sample.freedom >= 2:
        # Q is measured against the other rows' θ₁, so that the limit allows for the error of θ₁.
        unmoved = (dropped.counts - 1) @ dropped.variances
        of_others = (others[:, :cut].sum(axis=1) + unmoved) / (sample.freedom - 1)
        q *= sample.theta1 / sample.freedom / of_others
    return Trials(t2, q)


def _pooled(variances: Array) -> Levels:
    """Pool by distance from the last variance, finely near it, where the axes mix most."""
    if not len(variances):
        return Levels(np.empty(0), np.empty(0))
    distance = np.sqrt(1 - variances[-1] / variances)
    level = (LEVELS * (1 - distance)).astype(int)
    counts = np.bincount(level)
    used = counts > 0
    harmonic_means = counts[used] / np.bincount(level, 1 / variances)[used]
    return Levels(harmonic_means, counts[used])


def _stand_in_for_dropped(sample: Sample, m: int) -> Levels:
    """Return m variances with the sums θ₁ and θ₂, beta-distributed below the last kept one."""
    m = max(m, 1)
    mean = sample.theta1 / m
    deviation = math.sqrt(max(sample.theta2 / m - mean**2, TINY * mean**2))
    bottom = max(mean - 2 * deviation, 0)  # Where a semicircle of this spread would end.
    top = max(float(sample.kept.min(initial=sample.theta1)), mean + deviation)
    centre = (mean - bottom) / (top - bottom)
    size = max((mean - bottom) * (top - mean) / deviation**2 - 1, TINY)
    a = centre * size
    b = (1 - centre) * size

    # The largest matter most, so they get a level each, and later levels hold more and more.
    firsts = np.unique(np.geomspace(1, m + 1, LEVELS + 1).round()) - 1
    bounds = special.betaincinv(a, b, 1 - firsts / m)
    shares = np.maximum(-np.diff(special.betainc(a + 1, b, bounds)), TINY)
    counts = np.diff(firsts)
    return Levels(bottom + m * (mean - bottom) * shares / shares.sum() / counts, counts)


def _squared_directions(counts: Array, nu: int) -> Array:
    """Return the squared length that random unit vectors in ν dimensions have in each level."""
    rng = np.random.default_rng(0)
    squares = rng.chisquare(counts, (TRIALS, len(counts)))
    squares *= counts / squares.mean(axis=0)  # With exact means, fewer trials are enough.
    beyond = nu - counts.sum()
    elsewhere = rng.chisquare(beyond, TRIALS) if beyond > 0 else 0
    return squares / (squares.sum(axis=1) + elsewhere)[:, None]


def _with_estimated_scales(trials: Trials, sample: Sample) -> Trials:
    """Standardising flatters too: a column's deviation is small just where its residuals were.

    By Stein's lemma that raises a new row's variances by the factor below, and their spread by
    about its square.
    """
    factor = 1 + 2 * sample.unexplained / max(sample.freedom - 2, 1)
    t2 = trials.t2 * factor**T2_POWER
    mean_q = trials.q.mean()
    return Trials(t2, mean_q * factor + (trials.q - mean_q) * factor**2)
