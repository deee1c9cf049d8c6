"""`pca`: a table in, its principal components out."""

from typing import Any, NamedTuple

import numpy as np

from linalg_pca.analysis.concentration import concentration_beyond, concentration_of
from linalg_pca.analysis.count import count_for, most_likely_count, wanted
from linalg_pca.analysis.result import PCAResult
from linalg_pca.analysis.routes import Solution, decompose, rest_of
from linalg_pca.analysis.solvers import solver_name
from linalg_pca.foundations.checks import flag
from linalg_pca.foundations.conventions import signs
from linalg_pca.foundations.errors import InputError
from linalg_pca.moments.centred import Centred
from linalg_pca.moments.intake import centred
from linalg_pca.moments.mergeable import Moments
from linalg_pca.moments.second_pass import Spectrum
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.description import Description, rows_to_fit
from linalg_pca.tables.table import Table


class Settings(NamedTuple):
    """The options of `pca` that do not bear on reading the rows."""

    n_components: Any
    standardize: bool
    ddof: float
    solver: Any

    def checked(self) -> "Settings":
        """Refuse a bad option before a long stream is read."""
        solver_name(self.solver)
        return self._replace(standardize=flag(self.standardize, "standardize"))


class Analysis(NamedTuple):
    """A fit, and all the components that were found for it, in float64 and units of 2^exponent."""

    fit: PCAResult
    spectrum: Spectrum
    exponent: int
    description: Description


def pca(
    table: Any,
    n_components: int | float | str | None = None,
    standardize: bool = False,
    ddof: float = 1,
    solver: Any = "auto",
    *,
    weights: Any = None,
    missing: str = "raise",
    whiten: bool = False,
) -> PCAResult:
    """Return the principal components of a table whose rows are observations.

    Parameters
    ----------
    table : array, data frame, sparse matrix, iterable of chunks, Dask collection or Moments
        It is never modified. An array, which may be memory-mapped, is not copied either.
    n_components : int, float, "mle" or None
        A count; the fraction of the variance to reach; Minka's estimate; or all.
    standardize : bool
        Divide each column by its standard deviation. One that is constant, but for the rounding of
        its stored values, is left at zero.
    ddof : float
        The divisor is N − ddof, for both the scaling and the variances.
    solver : str or function
        "auto" takes the cheapest exact route. The others are "jacobi", "power",
        "textbook-jacobi", "textbook-power", and any ``f(S) -> (values, vectors)``.
    weights : (N,) array, optional
        How many times each row counts. N is then their sum.
    missing : {"raise", "drop", "impute"}
        What to do about NaN and masked cells: see `impute` for the last.
    whiten : bool
        Give the scores unit variance. A component that is only rounding gets scores of zero.

    Returns
    -------
    PCAResult
        In float32 for a float32 table, though the work is in float64.

    Examples
    --------
    >>> fit = pca(np.array([[2, 1], [-2, -1], [1, 2], [-1, -2]]) + 1e9)
    >>> fit.ratios
    array([0.9, 0.1])
    >>> fit.axes[:, 0].round(4)
    array([0.7071, 0.7071])
    """
    settings = Settings(n_components, standardize, ddof, solver).checked()
    whiten = flag(whiten, "whiten")
    return analyse(table, settings, weights, missing).fit._with_whitening(whiten)


def analyse(data: Any, settings: Settings, weights: Any = None, missing: str = "raise") -> Analysis:
    rows, description = _rows(data, settings, weights, missing)
    rows.epsilon = description.epsilon
    divisor = description.divisor(settings.ddof)
    most = min(description.tally.n_counted, rows.d)
    goal = wanted(settings.n_components, most)
    solution = decompose(rows, divisor, settings.standardize, goal, settings.solver)

    variances = solution.spectrum.variances[:most]
    k = min(count_for(goal, variances, float(rows.variances.sum())), len(variances))
    fit = _result(rows, description, settings, solution, k)
    if isinstance(settings.n_components, str):
        fit = fit.leading(most_likely_count(variances * fit._is_signal, rows.d, fit.sample_size))
    return Analysis(fit, solution.spectrum, rows.exponent, description)


def _rows(data: Any, settings: Settings, weights: Any, missing: str) -> tuple[Centred, Description]:
    """Return the rows to fit or, for a stream, a few rows with the same mean and scatter."""
    if isinstance(data, Moments):
        if weights is not None:
            raise InputError("Moments are weighted already. Pass the weights to Moments.of.")
        return data._as_centred(), data._description
    table = open_source(data)
    if not isinstance(table, Table):
        return _rows(Moments.of(table, weights, missing=missing), settings, None, missing)
    if missing == "impute" and not table.is_sparse:
        from linalg_pca.analysis.missing import imputed

        table = imputed(table, settings.n_components, settings.standardize, weights)
        missing = "raise"
    table, weights, description = rows_to_fit(table, weights, missing)
    return centred(table, weights), description


def _result(
    rows: Centred, description: Description, settings: Settings, solution: Solution, k: int
) -> PCAResult:
    """Cut the solution to k components, and give it the table's units and type."""
    spectrum, tally, dtype = solution.spectrum, description.tally, description.dtype
    most = min(tally.n_counted, rows.d)
    variances = spectrum.variances[:most]
    found_all = len(variances) == most
    residual = rest_of(rows, spectrum, k) if k < most else 0.0
    if not residual:
        concentration = 1.0
    elif found_all:
        concentration = concentration_of(variances[k:])
    else:
        concentration = concentration_beyond(rows, variances[:k], spectrum.axes[:k], residual)

    axes = spectrum.axes[:k].T
    axes = axes * signs(axes)
    deviations = np.sqrt(variances[:k])
    ratios = variances[:k] / (float(rows.variances.sum()) or 1)
    if rows.exponent or dtype is np.float32:
        # Axes and ratios fit the type even where variances do not.
        with np.errstate(over="ignore", under="ignore"):
            residual = float(np.ldexp(residual, 2 * rows.exponent))
            variances = np.ldexp(variances, 2 * rows.exponent).astype(dtype, copy=False)
            deviations = np.ldexp(deviations, rows.exponent).astype(dtype, copy=False)
            ratios = ratios.astype(dtype, copy=False)
            axes = axes.astype(dtype, copy=False)
    origin, remainder = rows.mean()
    return PCAResult(
        variances=variances[:k],
        standard_deviations=deviations,
        axes=axes,
        ratios=ratios,
        residual_variance=residual,
        dropped_variances=variances[k:] if found_all else None,
        origin=origin,
        remainder=remainder,
        column_deviations=rows.deviations,
        standardized=settings.standardize,
        n_rows=tally.n_rows,
        weight=tally.total,
        sample_size=tally.sample_size,
        ddof=settings.ddof,
        feature_names=description.names,
        frame_library=description.library,
        route=solution.route,
        solver=solution.solver,
        refined=spectrum.refined,
        _epsilon=description.epsilon,
        _concentration=concentration,
        _uneven_weights=tally.uneven,
    )
