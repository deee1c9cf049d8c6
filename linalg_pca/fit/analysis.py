"""From complete rows to a result: choose a route, solve, cut to k, restore the units."""

from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.checks import flag
from linalg_pca.core.errors import InputError
from linalg_pca.core.signs import signs
from linalg_pca.fit.concentration import concentration_beyond, concentration_of
from linalg_pca.fit.count import checked_goal, count_for
from linalg_pca.fit.dropped import dropped_variance
from linalg_pca.fit.minka import most_likely_count
from linalg_pca.fit.result import PCAResult
from linalg_pca.fit.routes.decompose import Job, Solution, decompose
from linalg_pca.fit.solvers import solver_name
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.description import Description, rows_to_fit
from linalg_pca.tables.moments.mergeable import Moments
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.dispatch import centred
from linalg_pca.tables.passes.measure import Scaling
from linalg_pca.tables.spectrum import Spectrum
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


def analyse(data: Any, settings: Settings, weights: Any = None, missing: str = "raise") -> Analysis:
    rows, description = _rows(data, weights, missing)
    rows.epsilon = description.epsilon
    scaling = Scaling(description.divisor(settings.ddof), settings.standardize)
    most = min(description.tally.n_counted, rows.d)
    goal = checked_goal(settings.n_components, most)
    solution = decompose(Job(rows, scaling, goal, settings.solver))

    variances = solution.spectrum.variances[:most]
    k = min(count_for(goal, variances, rows.total_variance), len(variances))
    fit = _result(rows, description, settings, solution, k)
    if isinstance(settings.n_components, str):
        fit = fit.leading(most_likely_count(variances * fit._is_signal, rows.d, fit.sample_size))
    return Analysis(fit, solution.spectrum, rows.exponent, description)


def _rows(data: Any, weights: Any, missing: str) -> tuple[Centred, Description]:
    """Return the rows to fit or, for a stream, a few rows with the same mean and scatter."""
    if isinstance(data, Moments):
        if weights is not None:
            raise InputError("Moments are weighted already. Pass the weights to Moments.of.")
        return data._as_centred(), data._description
    table = open_source(data)
    if not isinstance(table, Table):
        return _rows(Moments.of(table, weights, missing=missing), None, missing)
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
    residual = dropped_variance(rows, spectrum, k) if k < most else 0.0
    if not residual:
        concentration = 1.0
    elif found_all:
        concentration = concentration_of(variances[k:])
    else:
        concentration = concentration_beyond(rows, variances[:k], spectrum.axes[:k], residual)

    axes = spectrum.axes[:k].T
    axes = axes * signs(axes)
    deviations = np.sqrt(variances[:k])
    ratios = variances[:k] / (rows.total_variance or 1)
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
        _imputation=description.imputation,
    )
