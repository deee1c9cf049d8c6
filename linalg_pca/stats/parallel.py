"""Horn's parallel analysis: keep the components that beat those of uncorrelated columns."""

from dataclasses import dataclass

import numpy as np

from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array
from linalg_pca.eigen.full import eigvalsh
from linalg_pca.fit.result import PCAResult, require_fit
from linalg_pca.stats.limits import probability
from linalg_pca.tables.weights import Profile

#: Of rows with unequal weights, the heaviest are drawn one by one: about this many, and two for
#: each column. The others matter only through their effective number.
HEAVY_ROWS = 50


@dataclass(frozen=True, eq=False)
class ParallelAnalysis:
    """How many components stand out from noise.

    Attributes
    ----------
    n_components : int
        How many leading ratios exceed their thresholds. Zero means that none does.
    ratios, thresholds : arrays
        Each component's share of the variance, and the share that noise gives at that place.
    """

    n_components: int
    ratios: Array
    thresholds: Array


def parallel_analysis(
    fit: PCAResult, *, confidence: float = 0.95, draws: int = 100, seed: int | None = 0
) -> ParallelAnalysis:
    """Choose the number of components by comparing the fit with simulated noise.

    The noise has the table's size, weights and column variances, and independent Gaussian
    columns. No rows are read, so the cost does not grow with their number.

    Parameters
    ----------
    fit : PCAResult
        Best standardised, unless the columns share their units.
    confidence : float
        The quantile of the simulated ratios that a component must exceed.
    draws : int
        How many tables to simulate.
    seed : int or None

    Examples
    --------
    >>> import linalg_pca as lp
    >>> from sklearn.datasets import load_wine
    >>> lp.parallel_analysis(lp.pca(load_wine().data, standardize=True)).n_components
    3
    """
    require_fit(fit)
    confidence = probability(confidence, "confidence")
    draws = whole_number(draws, "draws", 1, 10**6)
    ratios = _known_ratios(fit)
    thresholds = np.zeros(len(ratios))
    if fit.rank:
        rng = np.random.default_rng(seed)
        noise = np.quantile([_noise_ratios(fit, rng) for _ in range(draws)], confidence, axis=0)
        thresholds[: len(noise)] = noise[: len(ratios)]
    above = ratios > thresholds + 16 * np.finfo(fit.ratios.dtype).eps
    above[: fit.n_components] &= fit._is_signal
    if above.all() and fit._has_residual:
        raise InputError(
            f"All {len(ratios)} fitted components beat noise, and later ones may too. Fit more."
        )
    return ParallelAnalysis(int(np.cumprod(above).sum()), ratios, thresholds)


def _known_ratios(fit: PCAResult) -> Array:
    ratios = fit.ratios.astype(np.float64)
    if fit.dropped_variances is None or not fit.squares_are_safe:
        return ratios
    return np.concatenate([ratios, fit.dropped_variances / fit.total_variance])


def _noise_ratios(fit: PCAResult, rng: np.random.Generator) -> Array:
    """Return the ratios of one table of noise, largest first."""
    deviations = fit.scaled_deviations[fit.column_deviations > 0]
    if fit._uneven_weights is None:
        r = _triangular_factor(max(1, round(fit.sample_size) - 1), len(deviations), rng)
    else:
        r = _weighted_factor(fit._uneven_weights, len(deviations), rng)
    r *= deviations / deviations.max() / np.sqrt((r * r).sum(axis=0))
    values = eigvalsh(r @ r.T if len(r) <= r.shape[1] else r.T @ r, UPLO="L")[::-1].clip(0)
    return values / values.sum()


def _weighted_factor(weights: Profile, d: int, rng: np.random.Generator) -> Array:
    """Draw a few rows with the scatter of weighted noise. One heavy row can make a component."""
    shares, counts = weights.shares[::-1], weights.counts[::-1]
    heavy_counts = np.diff(np.minimum(counts.cumsum(), HEAVY_ROWS + 2 * d), prepend=0).astype(int)
    group_shares = shares.repeat(heavy_counts)
    require_room(3 * len(group_shares) * d, "Parallel analysis", "Use the scree plot.")
    means = rng.standard_normal((len(group_shares), d))
    within = np.empty((0, d))
    light_counts = counts - heavy_counts
    if light_counts.any():  # They form one more group, which has a mean and a scatter about it.
        share = light_counts @ shares
        n = share**2 / (light_counts @ shares**2)
        group_shares = np.append(group_shares, share)
        means = np.vstack([means, rng.standard_normal(d) / np.sqrt(n)])
        within = _triangular_factor(round(n) - 1, d, rng) * np.sqrt(share / n)
    between = (means - group_shares @ means) * np.sqrt(group_shares)[:, None]
    return np.vstack([between, within])


def _triangular_factor(n: int, d: int, rng: np.random.Generator) -> Array:
    """Draw the R in X = QR for an n × d Gaussian X, without drawing X (Bartlett's decomposition).

    Its entries are independent: Gaussian above the diagonal, and χ with n, n − 1, ... degrees of
    freedom on it.
    """
    m = min(n, d)
    require_room(3 * m * d, "Parallel analysis", "Choose the components from the scree plot.")
    r = np.triu(rng.standard_normal((m, d)))
    np.fill_diagonal(r, np.sqrt(rng.chisquare(float(n) - np.arange(m))))
    return r
