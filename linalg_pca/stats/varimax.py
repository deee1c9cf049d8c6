"""Kaiser's varimax (1958): rotate the components until each variable loads on few of them.

The criterion is the variance of the squared loadings in each column, summed over the columns. For
two columns, the best angle has a closed form. So pairs are rotated in sweeps, as Jacobi's are.
"""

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
from linalg_pca.fit.incomplete import gap_rule
from linalg_pca.fit.projection import rotated_scores
from linalg_pca.fit.result import PCAResult, require_fit
from linalg_pca.fit.summary import MAX_AXES, NAME_WIDTH, grid_of_variables
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.adapters.frames import labelled_frame

# A pair has converged when its angle is about this small. `_best_angles` has the exact test.
TOLERANCE = 1e-10
# Sweeps converge slowly if the criterion is nearly flat. This limit makes that an error.
MAX_SWEEPS = 5000
# The printed table shows which variables group, so it has room for a whole questionnaire.
MAX_VARIABLES = 60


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
        """The names RC1, RC2 and so on, for the k rotated components."""
        return [f"RC{i + 1}" for i in range(len(self.rotation))]

    @property
    def loadings(self) -> Array:
        """(d, k): W·diag(σ)·R. For a standardised fit, the correlations with the new scores."""
        return (self.fit.axes * self.fit.standard_deviations) @ self.rotation

    @property
    def correlations(self) -> Array:
        """(d, k): each variable's correlation with each rotated score."""
        return self.fit.correlations @ self.rotation

    @property
    def order(self) -> Array:
        """(d,): the variables grouped by the component they load on most, the strongest first."""
        strengths = np.abs(self.correlations).max(axis=1)
        return np.lexsort((-strengths, self._main_components))

    @property
    def _main_components(self) -> Array:
        """The component that each variable loads on most."""
        return np.abs(self.correlations).argmax(axis=1)

    @property
    def ratios(self) -> Array:
        """Each rotated component's share of the whole variance."""
        return self.fit.ratios @ self.rotation**2

    def project(self, table: Any, *, missing: str | None = None) -> Any:
        """Return the rotated scores, which are uncorrelated and have unit variance.

        Parameters
        ----------
        table : array, data frame, sparse matrix, iterable of chunks or Dask collection
        missing : {"raise", "estimate", "mean"}, optional
            As for `PCAResult.project`.

        Returns
        -------
        (N, k) array, or a data frame of the table's kind

        Examples
        --------
        >>> import linalg_pca as lp
        >>> table = [[1, 2], [2, 1], [4, 5], [5, 4]]
        >>> lp.varimax(lp.pca(table)).project(table).var(axis=0, ddof=1).round(6)
        array([1., 1.])
        """
        rule = gap_rule(self.fit, missing)
        of_block = partial(rotated_scores, self.fit, rotation=self.rotation, missing=rule)
        return open_source(table, self.fit.feature_names).map_rows(of_block, self.component_names)

    def to_frame(self, *, sort: bool = False, library: str | None = None) -> Any:
        """Return the loadings as a data frame, with a row for each variable.

        Parameters
        ----------
        sort : bool
            Whether to put the rows in `order`.
        library : str, optional
            Such as "pandas" or "polars". By default, that of the fitted table.

        Returns
        -------
        data frame

        Examples
        --------
        >>> import linalg_pca as lp
        >>> table = [[1, 2], [2, 1], [4, 5], [5, 4]]
        >>> list(lp.varimax(lp.pca(table)).to_frame(library="pandas"))
        ['RC1', 'RC2']
        """
        rows = self.order if flag(sort, "sort") else np.arange(len(self.fit.axes))
        columns = dict(zip(self.component_names, self.loadings[rows].T, strict=True))
        names = self.fit.variable_names
        library = library or self.fit.frame_library
        return labelled_frame(library, "variable", [names[j] for j in rows], columns)

    def __repr__(self) -> str:
        return grid_text(self._grid())

    def _repr_html_(self) -> str:
        return grid_html(self._grid())

    def _shown(self, max_variables: int, max_axes: int) -> tuple[Array, int]:
        """Return the variables that a table has room for, in `order`, and how many components.

        Each component gives its strongest variable in turn, so that none is crowded out.
        """
        k = min(max_axes, max(self.fit.rank, 1))
        order = self.order
        if len(order) <= max_variables:
            return order, k
        main = self._main_components[order]
        place_in_group = np.arange(len(order)) - np.searchsorted(main, main)
        first_choices = np.lexsort((place_in_group, main >= k))[:max_variables]
        return order[np.sort(first_choices)], k

    def _grid(
        self,
        max_variables: int = MAX_VARIABLES,
        max_axes: int = MAX_AXES,
        name_width: int = NAME_WIDTH,
    ) -> Grid:
        variables, k = self._shown(max_variables, max_axes)
        caption = "Correlations after varimax, sorted"
        grid = grid_of_variables(self.fit, caption, self.correlations[:, :k], variables, name_width)
        ratios = ["(ratio)", *(f"{ratio:.4f}" for ratio in self.ratios[:k])]
        return Grid(grid.caption, ["", *self.component_names[:k]], [*grid.rows, ratios])


def varimax(fit: PCAResult, *, normalize: bool = True) -> Varimax:
    """Rotate the loadings W·diag(σ) to maximise the variance of their squares.

    Parameters
    ----------
    fit : PCAResult
        All its components are rotated. Use ``fit.leading(k)`` for fewer.
    normalize : bool
        Give each variable equal weight (Kaiser's normalisation), as R and SPSS do.

    Returns
    -------
    Varimax

    Raises
    ------
    ConvergenceError
        If the criterion is so flat that the sweeps do not converge.

    Examples
    --------
    >>> import linalg_pca as lp
    >>> from sklearn.datasets import load_wine
    >>> lp.varimax(lp.pca(load_wine().data, 2, standardize=True)).ratios.round(2)
    array([0.36, 0.2 ])
    """
    normalize = flag(normalize, "normalize")
    fit = require_fit(fit)
    rotation = np.eye(fit.n_components)
    signal = np.flatnonzero(fit._is_signal)
    if len(signal) > 1:
        rotation[np.ix_(signal, signal)] = _rotation_of(fit, signal, normalize)
    return Varimax(fit, rotation.astype(fit.axes.dtype))


def _rotation_of(fit: PCAResult, components: Array, normalize: bool) -> Array:
    """Return the best rotation of these components, with the largest first and the usual signs."""
    deviations = fit.standard_deviations[components].astype(np.float64)
    relative_deviations = deviations / deviations[0]  # Their fourth powers cannot overflow.
    loadings = fit.axes[:, components] * relative_deviations
    rotation = _maximise(_unit_rows(fit, loadings) if normalize else loadings)

    variances = ((loadings @ rotation) ** 2).sum(axis=0)
    rotation = rotation[:, np.argsort(-variances, kind="stable")]
    return rotation * signs(loadings @ rotation)


def _unit_rows(fit: PCAResult, loadings: Array) -> Array:
    """Scale each row to length 1, leaving out those that hold only rounding noise."""
    communalities = fit.cos2.sum(axis=1)
    rows = loadings[communalities > np.finfo(fit.axes.dtype).eps]
    return rows / np.hypot.reduce(rows, axis=1, keepdims=True)


def _maximise(loadings: Array) -> Array:
    """Return the rotation that maximises the criterion."""
    d, k = loadings.shape
    # Row p holds column p of the loadings and then of the rotation, so one product rotates both.
    columns = np.hstack([loadings.T, np.eye(k)])
    for _ in range(MAX_SWEEPS):
        if not _sweep(columns, d):
            return columns[:, d:].T
    raise ConvergenceError(
        f"Varimax did not converge in {MAX_SWEEPS} sweeps: the loadings have no simple structure. "
        "Rotate fewer components, with fit.leading(k)."
    )


def _sweep(columns: Array, d: int) -> bool:
    """Rotate every pair of columns by its best angle, in place. Return whether any needed it."""
    has_rotated = False
    for p, q in _disjoint_pairs(len(columns)):
        # With a pair of columns as z = x + iy, a rotation by φ is a product with e^(−iφ).
        z = columns[p] + 1j * columns[q]
        angles = _best_angles(z[:, :d])
        z *= np.exp(-1j * angles)[:, None]
        columns[p] = z.real
        columns[q] = z.imag
        if angles.any():
            has_rotated = True
    return has_rotated


def _best_angles(z: Array) -> Array:
    """Return the best angle for each pair of columns z, or 0 if the pair has converged.

    A rotation by φ makes the criterion a constant plus a multiple of Re(c·e^(−4iφ)), where
    c = Σz⁴ − (Σz²)²/d. That is greatest for 4φ = arg c, so c is real and positive at the maximum.
    """
    d = z.shape[1]
    squares = z * z
    c = (squares * squares).sum(axis=1) - squares.sum(axis=1) ** 2 / d
    distance_from_maximum = np.abs(c - np.abs(c))
    fourth_powers = np.vecdot(squares, squares).real  # Σ|z|⁴
    has_converged = distance_from_maximum <= TOLERANCE * fourth_powers
    return np.where(has_converged, 0, np.angle(c) / 4)


def _disjoint_pairs(k: int) -> Iterator[tuple[Array, Array]]:
    """Yield every pair p < q once, in k rounds whose pairs share no column.

    In each round, p + q has one value modulo k, which gives each column one partner.
    """
    p = np.arange(k)
    for total in range(k):
        q = (total - p) % k
        yield p[p < q], q[p < q]
