"""Missing cells filled by regularised iterative PCA.

Fit components to the filled table, predict each missing cell from the rest of its row, and
repeat. The prediction shrinks each component by its share of noise, which stops overfitting.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from linalg_pca.analysis.labels import row_weights
from linalg_pca.analysis.pca import pca
from linalg_pca.analysis.result import PCAResult
from linalg_pca.foundations.checks import float_type
from linalg_pca.foundations.errors import ConvergenceError, InputError
from linalg_pca.foundations.results import EPS, Array
from linalg_pca.foundations.sparse import is_sparse
from linalg_pca.tables.adapters import as_table
from linalg_pca.tables.table import Names

TOLERANCE = 1e-7  # Of a cell's last change, in standard deviations of its column.
MOST_ROUNDS = 1000
# Choosing the number of components needs only a sample of the rows, and rough fits.
TRIAL_ROWS, TRIAL_CELLS, TRIAL_ROUNDS, TRIAL_TOLERANCE = 2000, 200, 6, 2e-2
# A column this many times wider than most takes a component for itself. Its cells would then be
# predicted worse than by its mean, so such a table is standardised.
DOMINANCE = 3


def impute(
    table: Any, n_components: Any = None, *, standardize: bool = False, weights: Any = None
) -> Any:
    """Return a copy of the table with every missing cell predicted from the rest of its row.

    Parameters
    ----------
    table : array, masked array or data frame
        NaN, null and masked cells are missing. The others are returned unchanged.
    n_components : int, fraction or None
        How many components make the prediction. For None, a fraction, or more than the known
        cells determine (such as all), it is the number that best predicts some known cells.
    standardize : bool
        Predict from standardised columns. That is done anyway if one column dominates the rest.
    weights : (n,) array, optional
        As for `pca`.

    Raises
    ------
    ConvergenceError
        If the predictions do not settle.

    Examples
    --------
    >>> import linalg_pca as lp
    >>> lp.impute([[1, 2], [2, 4], [3, np.nan], [4, 8], [7, 14]], 1)[2].round(4)
    array([3., 6.])
    """
    table = as_table(table)
    values, names = table.values, table.names
    _require_imputable(values, names)
    completed = values.astype(float_type(values.dtype))
    if (missing := np.isnan(completed)).any():
        centre, unit, standardize = _units(completed, standardize)
        x = (completed - centre) / unit
        np.copyto(x, np.nanmean(x, axis=0), where=missing)
        filling = _Filling(x, missing, row_weights(weights, len(x)), standardize)
        np.copyto(completed, centre + _complete(filling, n_components) * unit, where=missing)
    return table.like(completed, names or ())


def _require_imputable(values: Any, names: Names) -> None:
    if is_sparse(values):
        raise InputError("A sparse table cannot be imputed. Pass table.toarray().")
    if np.isinf(values).any():
        place = np.argwhere(np.isinf(values))[0].tolist()
        raise InputError(f"The table holds infinity at {place}. Make it NaN to have it imputed.")
    if len(empty := np.flatnonzero(np.isnan(values).all(axis=0))):
        name = names[empty[0]] if names else int(empty[0])
        raise InputError(f"Column {name!r} has no values to impute from. Leave it out.")


def _units(values: Array, standardize: bool) -> tuple[Array, Array, bool]:
    """Return a centre and unit that bring the table into [−1, 1], and whether to standardise."""
    low, high = (end(values, axis=0).astype(np.float64) for end in (np.nanmin, np.nanmax))
    half = high / 2 - low / 2
    centre, unit = low + half, np.where(half > 0, half, 1)
    deviations = (np.nanstd((values - centre) / unit, axis=0) * unit)[half > 0]
    if standardize or not half.any() or deviations.max() / DOMINANCE > np.median(deviations):
        return centre, unit, True
    return centre, np.full_like(unit, half.max()), False


@dataclass
class _Filling:
    """A table `x` whose `missing` cells hold the predictions so far."""

    x: Array
    missing: Array
    weights: Array
    standardize: bool

    def __post_init__(self) -> None:
        varying = np.ptp(self.x, axis=0) > 0
        self.d, self.known = int(varying.sum()), (varying & ~self.missing).sum(axis=1)

    def fit(self, n_components: Any) -> PCAResult:
        return pca(self.x, n_components, standardize=self.standardize, weights=self.weights, ddof=0)

    def evidence(self, k: int) -> Array:
        """Return how many known cells each row has beyond the k that fix its scores."""
        return np.maximum(self.known - k, 0)

    def unknowns(self, k: int) -> int:
        """Return how many numbers fix a k-dimensional plane."""
        return (k + 1) * (self.d - k)

    def determines(self, k: int, times: int = 1) -> bool:
        return 0 < times * self.unknowns(k) <= self.evidence(k)[self.weights > 0].sum()

    def noise(self, fit: PCAResult, k: int) -> float:
        """Return σ², the variance of a component of pure noise: the residual over its freedom."""
        n = fit.sample_size
        freedom = n * (self.evidence(k) @ self.weights) / fit.weight - self.unknowns(k)
        return n * fit.residual_variance / max(freedom, 1) * max(1, self.d / max(n - 1, 1))

    def settle(self, k: int, tolerance: float, rounds: int) -> bool:
        """Improve the predictions from k components. Return whether they stopped changing."""
        return any(self._improve(k) <= tolerance for _ in range(rounds))

    def _improve(self, k: int) -> float:
        fit = self.fit(max(k, 1))
        noise, mean, scale = self.noise(fit, k), fit.mean, fit.scale
        loadings = fit.axes[:, :k] * np.sqrt(np.maximum(fit.variances[:k] - noise, 0))
        deviations = np.where(fit.column_deviations > 0, fit.column_deviations, np.inf)
        incomplete, change = np.flatnonzero(self.missing.any(axis=1)), 0.0
        for rows in np.array_split(incomplete, 1 + len(incomplete) * len(mean) // 2**17):
            old, gaps = self.x[rows], self.missing[rows]
            z = _ridge_scores(loadings, noise, (old - mean) / scale, ~gaps)
            self.x[rows] = new = np.where(gaps, mean + (z @ loadings.T) * scale, old)
            change = max(change, (np.abs(new - old) / deviations).max(initial=0))
        return change


def _complete(filling: _Filling, request: Any) -> Array:
    filling.fit(1 if request is None else request)  # Let pca name any fault in the arguments.
    if isinstance(request, Integral) and filling.determines(int(request)):
        counts = [int(request)]
    else:
        counts = _best_counts(filling)
    for k in counts:
        attempt = replace(filling, x=filling.x.copy())
        if attempt.settle(k, TOLERANCE, MOST_ROUNDS):
            return attempt.x
    raise ConvergenceError(
        f"Imputation with {k} components did not settle in {MOST_ROUNDS} rounds. "
        "Use fewer components, or leave out the emptiest columns."
    )


def _best_counts(filling: _Filling) -> list[int]:
    """Return the count that best predicts known cells hidden for the purpose, then smaller ones."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(filling.weights))[:TRIAL_ROWS]
    truth, missing, weights = filling.x[rows], filling.missing[rows], filling.weights[rows]
    sample = _Filling(truth, missing, weights, filling.standardize)
    scale = sample.fit(1).scale
    fold = np.where(missing, -1, rng.permutation(truth.size).reshape(truth.shape) % 10)
    folds = [fold == i for i in range(min(10, 1 + 10 * TRIAL_CELLS // truth.size))]
    means = truth.mean(axis=0)
    trials = [replace(sample, x=np.where(f, means, truth), missing=missing | f) for f in folds]
    errors: dict[int, float] = {}
    for k in _candidates(sample):
        for trial in trials:
            trial.settle(k, TRIAL_TOLERANCE, TRIAL_ROUNDS)
        misses = (((t.x - truth) / scale)[hidden] for t, hidden in zip(trials, folds, strict=True))
        errors[k] = sum(miss @ miss for miss in misses)
        # A further component must earn its place, since it slows and loosens the final fit.
        enough = 1.02 * min(errors.values()) + 1e-4 * errors[0]
        best = next(j for j, error in errors.items() if error <= enough)
        if sum(j > best for j in errors) >= 3:
            break
    return [best >> halvings for halvings in range(max(best.bit_length(), 1))]


def _candidates(sample: _Filling) -> Iterator[int]:
    """Yield 0, 1, 2, ... while the known cells amply determine them, from 10 on in larger steps."""
    k = 0
    while k == 0 or sample.determines(k, times=2):
        yield k
        k += max(1, k // 5)


def _ridge_scores(a: Array, noise: float, x: Array, known: Array) -> Array:
    """Solve (AᵀMA + σ²I)z = AᵀMx for every row at once, where M picks that row's known cells.

    This is the method of conjugate gradients. A has orthogonal columns, so each system is nearly
    diagonal, and a few steps are enough.
    """

    def ratio(top: Array, bottom: Array) -> Array:
        return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)

    diagonal = known @ a**2 + noise
    residual = (x * known) @ a
    z, direction = np.zeros_like(residual), ratio(residual, diagonal)
    size = np.vecdot(residual, direction)[:, None]
    goal = 1e-8 * EPS * size
    for _ in range(2 * a.shape[1] + 10):
        if not (active := size > goal).any():
            break
        image = (direction @ a.T * known) @ a + noise * direction
        step = ratio(size * active, np.vecdot(direction, image)[:, None])
        z += step * direction
        residual -= step * image
        scaled = ratio(residual, diagonal)
        previous, size = size, np.vecdot(residual, scaled)[:, None]
        direction = scaled + ratio(size, previous) * direction
    return z
