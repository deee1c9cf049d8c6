"""Kaiser's varimax: turn the components until each variable loads on few of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from linalg_pca.core.checks import flag
from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.grids import Grid, grid_html, grid_text
from linalg_pca.core.results import Array
from linalg_pca.core.signs import signs
from linalg_pca.fit.projection import divided_scores
from linalg_pca.fit.result import PCAResult, require_fit
from linalg_pca.fit.summary import variable_grid
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.adapters.frames import labelled_frame

TOLERANCE = 1e-10
MOST_SWEEPS = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Varimax:
    """Rotated components, the largest first.

    Attributes
    ----------
    fit : PCAResult
    rotation : (k, k) array
        R: orthogonal. It leaves components that are zero or only rounding as they are.
    """

    fit: PCAResult
    rotation: Array

    @property
    def component_names(self) -> list[str]:
        return [f"RC{i + 1}" for i in range(len(self.rotation))]

    @property
    def loadings(self) -> Array:
        """(d, k): W·diag(σ)·R. For a standardised fit, the correlations with the new scores."""
        return (self.fit.axes * self.fit.standard_deviations) @ self.rotation

    @property
    def ratios(self) -> Array:
        """Each rotated component's share of the whole variance."""
        return self.fit.ratios @ self.rotation**2

    def project(self, table: Any) -> Any:
        """Return the rotated scores, which are uncorrelated and have unit variance."""
        fit = self.fit
        rotated = partial(divided_scores, fit, divisors=fit._score_divisors, turn=self.rotation)
        return open_source(table, fit.feature_names).map_rows(rotated, self.component_names)

    def to_frame(self, *, library: str | None = None) -> Any:
        """Return the loadings as a labelled data frame of the kind that was fitted."""
        columns = dict(zip(self.component_names, self.loadings.T, strict=True))
        library = library or self.fit.frame_library
        return labelled_frame(library, "variable", self.fit.variable_names, columns)

    def __repr__(self) -> str:
        return grid_text(self._grid())

    def _repr_html_(self) -> str:
        return grid_html(self._grid())

    def _grid(self) -> Grid:
        correlations = self.loadings / self.fit._column_divisors[:, None]
        grid = variable_grid(self.fit, "Correlations after varimax", correlations)
        names = self.component_names[: len(grid.header) - 1]
        ratios = ["(ratio)", *(f"{ratio:.4f}" for ratio in self.ratios[: len(names)])]
        return Grid(grid.caption, ["", *names], [*grid.rows, ratios])


def varimax(fit: PCAResult, *, normalize: bool = True) -> Varimax:
    """Rotate the loadings W·diag(σ) to maximise the variance of their squares.

    Parameters
    ----------
    fit : PCAResult
        All its components are rotated. Use ``fit.leading(k)`` for fewer.
    normalize : bool
        Give each variable the same say (Kaiser's normalisation), as R and SPSS do.

    Examples
    --------
    >>> import linalg_pca as lp
    >>> from sklearn.datasets import load_wine
    >>> lp.varimax(lp.pca(load_wine().data, 2, standardize=True)).ratios.round(2)
    array([0.36, 0.2 ])
    """
    normalize = flag(normalize, "normalize")
    rotation = np.eye(require_fit(fit).n_components)
    if len(turned := np.flatnonzero(fit._is_signal)) > 1:
        sigma = fit.standard_deviations[turned].astype(np.float64)
        loadings = fit.axes[:, turned] * (sigma / sigma[0])
        turn = _maximise(_unit_rows(fit, loadings) if normalize else loadings)
        turn = turn[:, np.argsort(-((loadings @ turn) ** 2).sum(axis=0), kind="stable")]
        rotation[np.ix_(turned, turned)] = turn * signs(loadings @ turn)
    return Varimax(fit, rotation.astype(fit.axes.dtype))


def _unit_rows(fit: PCAResult, loadings: Array) -> Array:
    """Scale each row to length 1, leaving out those that hold only rounding noise."""
    explained = fit.cos2.sum(axis=1) > np.finfo(fit.axes.dtype).eps
    kept = loadings[explained]
    return kept / np.hypot.reduce(kept, axis=1, keepdims=True)


def _maximise(loadings: Array) -> Array:
    """Return the best rotation, by turning each pair of columns in turn, as Jacobi does."""
    d, k = loadings.shape
    columns = np.hstack([loadings.T, np.eye(k)])  # The identity records the turns.
    for _ in range(MOST_SWEEPS):
        turned = False
        for p, q in _disjoint_pairs(k):
            z = columns[p] + 1j * columns[q]
            angles = _best_angles(z[:, :d])
            z *= np.exp(-1j * angles)[:, None]
            columns[p], columns[q] = z.real, z.imag
            turned |= bool(angles.any())
        if not turned:
            return columns[:, d:].T
    raise ConvergenceError(
        f"Varimax did not settle in {MOST_SWEEPS} sweeps: the loadings have no simple structure. "
        "Rotate fewer components, with fit.leading(k)."
    )


def _best_angles(z: Array) -> Array:
    """Return the angle φ that is best for each pair of columns, held as z = x + iy.

    A turn by φ makes the criterion a constant plus Re(c·e^(−4iφ)), where c = Σz⁴ − (Σz²)²/d.
    """
    w = z * z
    c = (w * w).sum(axis=1) - w.sum(axis=1) ** 2 / z.shape[1]
    settled = np.abs(c - np.abs(c)) <= TOLERANCE * np.vecdot(w, w).real
    return np.where(settled, 0, np.angle(c) / 4)


def _disjoint_pairs(k: int) -> Iterator[tuple[Array, Array]]:
    """Yield every pair p < q once, in k rounds whose pairs share no column."""
    p = np.arange(k)
    for total in range(k):
        q = (total - p) % k
        yield p[p < q], q[p < q]
