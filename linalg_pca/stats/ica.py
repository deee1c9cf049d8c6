"""Independent component analysis: the rotation of white scores that is least Gaussian.

PCA whitens the table to z, which fixes the sources up to a rotation. Each row w of that rotation
is a fixed point of Hyvärinen's iteration, with g = tanh:

    w ← E[z·g(wᵀz)] − E[g′(wᵀz)]·w,    then the rows are made orthonormal again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import ConvergenceError, InputError
from linalg_pca.core.results import EPS, Array
from linalg_pca.core.signs import signs
from linalg_pca.eigen.full import eigh
from linalg_pca.fit.pca import pca
from linalg_pca.fit.projection import divided_scores, mixed_rows
from linalg_pca.fit.result import PCAResult
from linalg_pca.tables.adapters import as_table, open_source
from linalg_pca.tables.table import Table

# A block of this many numbers and its tanh stay in the cache together.
BLOCK = 2**15
# A run this long is often circling a fixed point, and half steps settle it.
FULL_STEPS = 30

Update = Callable[[Array], Array]


@dataclass(frozen=True, eq=False, repr=False)
class ICAResult:
    """k sources of unit variance, ordered by how much of the table's variance each explains.

    Attributes
    ----------
    whitening : PCAResult
    rotation : (k, k) array
        Orthonormal columns, which turn whitened scores into sources. A component that is only
        rounding, if one is kept, has a row of zeros.
    iterations : int
    """

    whitening: PCAResult
    rotation: Array
    iterations: int

    def __post_init__(self) -> None:
        self.rotation.setflags(write=False)

    def __repr__(self) -> str:
        d, k = self.mixing.shape
        return f"<ICA: {k} sources of {d} columns, in {self.iterations} iterations>"

    @property
    def mixing(self) -> Array:
        """The (d, k) matrix with x̂ = mean + mixing·s."""
        return (self.whitening.axes * self.whitening.standard_deviations) @ self.rotation

    @property
    def unmixing(self) -> Array:
        """The (d, k) matrix with s = unmixingᵀ(x − mean)."""
        return (self.whitening.axes / self.whitening._score_divisors) @ self.rotation

    def project(self, table: Any) -> Any:
        """Return the sources of each row. A data frame gives a frame of the same kind."""
        fit = self.whitening
        sources = partial(divided_scores, fit, divisors=fit._score_divisors, turn=self.rotation)
        return open_source(table, fit.feature_names).map_rows(sources, self._names)

    def reconstruct(self, sources: Any) -> Any:
        """Return the rows that these sources stand for. Zero a source to remove it."""
        rows = partial(mixed_rows, self.whitening, mixing=self.mixing, names=self._names)
        return open_source(sources).map_rows(rows, self.whitening.variable_names)

    @property
    def _names(self) -> list[str]:
        return [f"IC{i + 1}" for i in range(self.rotation.shape[1])]


def ica(
    table: Any,
    n_components: int | None = None,
    *,
    method: str = "symmetric",
    tol: float = 1e-6,
    max_iterations: int = 1000,
    seed: int = 0,
) -> ICAResult:
    """Find independent sources of which the columns are mixtures.

    Parameters
    ----------
    table : (N, d) array, data frame, sparse matrix, iterable of chunks or Dask collection
        The iteration needs all the rows in memory.
    n_components : int, optional
        By default, the table's rank, without what is only the rounding of its stored values.
        At most one of the sources may be Gaussian.
    method : {"symmetric", "deflation"}
        Find all the sources at once, or one after another.
    tol : float
        Stop when 1 − |cos| between successive iterates is at most this. At least 1e-10.
    max_iterations : int
    seed : int
        For the first rotation.

    Raises
    ------
    ConvergenceError
        If the iterations run out. Its ``partial`` is the result as it then stood.

    Examples
    --------
    >>> sources = np.random.default_rng(0).uniform(-1, 1, (5000, 2))
    >>> mixed = sources @ [[2, 1], [1, 2]]
    >>> found = ica(mixed, 2).project(mixed)
    >>> np.abs(np.corrcoef(found.T, sources.T)[:2, 2:]).max(axis=1).round(2)
    array([1., 1.])
    """
    if method not in METHODS:
        raise InputError(f"method is {method!r}. Choose 'symmetric' or 'deflation'.")
    if not 1e-10 <= tol < 1:
        raise InputError(f"tol is {tol!r}. Choose a number from 1e-10 to below 1.")
    max_iterations = whole_number(max_iterations, "max_iterations", 1, 10**9)
    table = as_table(table)
    whitening = _whitening(table, n_components)
    is_signal = whitening._is_signal
    k = int(is_signal.sum())
    step = partial(_newton_step, _white_blocks(table, whitening))
    start = np.random.default_rng(seed).standard_normal((k, k))
    w, iterations, change = METHODS[method](step, start, tol, max_iterations)
    rotation = np.zeros((len(is_signal), k))
    rotation[is_signal] = _decorrelated(w).T
    result = ICAResult(whitening, _in_order(rotation, whitening), iterations)
    if not change <= tol:
        raise ConvergenceError(
            f"ICA still moved by {change:.1e} after {max_iterations} iterations. Some sources may "
            "be Gaussian, and those cannot be told apart. Ask for fewer, or raise max_iterations.",
            result,
        )
    return result


def _whitening(table: Table, n_components: int | None) -> PCAResult:
    fit = pca(table, n_components)
    signal = np.flatnonzero(fit._is_signal)
    if not len(signal):
        raise InputError("The table has no variance, so it has no sources. Check its columns.")
    if n_components is None:
        return fit.leading(signal[-1] + 1)
    if len(signal) == fit.n_components:
        return fit
    # Components that are only rounding can lie above others, in a column of large values.
    whole = pca(table)
    signal = np.flatnonzero(whole._is_signal)
    if len(signal) < fit.n_components:
        raise InputError(
            f"n_components is {n_components}, but the table's rank is {len(signal)}. Lower it."
        )
    return whole.leading(signal[fit.n_components - 1] + 1)


def _white_blocks(table: Table, whitening: PCAResult) -> list[Array]:
    """Return the whitened scores, a component to a row, in blocks of observations.

    They are float32, for a faster tanh. Its rounding is far below the sampling error, 1/√N.
    """
    signal = np.eye(whitening.n_components)[:, whitening._is_signal]
    scores = divided_scores(whitening, table, whitening._score_divisors, signal)
    rows = max(BLOCK // scores.shape[1], 512)
    pieces = (scores[i : i + rows].T for i in range(0, len(scores), rows))
    return [piece.astype(np.float32, order="C") for piece in pieces]


def _newton_step(blocks: list[Array], w: Array) -> Array:
    """Return E[z·g(wᵀz)] − E[g′(wᵀz)]·w for each row w, where g′ = 1 − g²."""
    single, moments, squares = w.astype(np.float32), np.zeros(w.shape), np.zeros(len(w))
    for z in blocks:
        g = single @ z
        np.tanh(g, out=g)
        moments += g @ z.T
        squares += np.vecdot(g, g)
    n = sum(z.shape[1] for z in blocks)
    return moments / n - (1 - squares / n)[:, None] * w


def _decorrelated(w: Array) -> Array:
    """Return (WWᵀ)^(−1/2)·W, the orthonormal rows nearest to those of W."""
    values, vectors = eigh(w @ w.T)
    return (vectors / np.sqrt(np.maximum(values, EPS * values[-1]))) @ (vectors.T @ w)


def _deflated(found: Array, w: Array) -> Array:
    """Return the one row w, orthogonal to the rows `found` and of unit length."""
    w = w - (w @ found.T) @ found
    return w / np.sqrt(np.sum(w * w))


def _fixed_point(
    step: Update, normalise: Update, w: Array, tol: float, limit: int
) -> tuple[Array, int, float]:
    """Return the last iterate, how many there were, and how far the last full step moved."""
    w = normalise(w)
    for iteration in range(1, limit + 1):
        new = normalise(step(w))
        cosines = np.vecdot(new, w)
        change = float(1 - np.abs(cosines).min())
        if change <= tol:
            return new, iteration, change
        w = new if iteration < FULL_STEPS else normalise(w + np.sign(cosines)[:, None] * new)
    return w, limit, change


def _symmetric(step: Update, start: Array, tol: float, limit: int) -> tuple[Array, int, float]:
    return _fixed_point(step, _decorrelated, start, tol, limit)


def _deflation(step: Update, start: Array, tol: float, limit: int) -> tuple[Array, int, float]:
    found, runs = start[:0], []
    for first in start:
        w, iterations, change = _fixed_point(
            step, partial(_deflated, found), first[None], tol, limit
        )
        found = np.vstack([found, w])
        runs.append((iterations, change))
    most, worst = np.max(runs, axis=0)
    return found, int(most), float(worst)


METHODS = {"symmetric": _symmetric, "deflation": _deflation}


def _in_order(rotation: Array, whitening: PCAResult) -> Array:
    """Sort the sources by explained variance, and give the mixing matrix the sign convention."""
    deviations = whitening.standard_deviations
    mixing = (whitening.axes * (deviations / deviations[0])) @ rotation
    order = np.argsort(-np.sum(mixing**2, axis=0), kind="stable")
    return (rotation * signs(mixing))[:, order]
