"""From complete rows to a result: choose a route, solve, cut to k, restore the units."""

from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.checks import flag
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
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
from linalg_pca.tables.passes.dispatch import as_centred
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
    """Fit any table that `pca` takes, once any imputing has been done."""
    centred, description = _centred_rows(data, weights, missing)
    centred.epsilon = description.epsilon
    scaling = Scaling(description.divisor(settings.ddof), settings.standardize)
    most = _most_components(centred, description)
    goal = checked_goal(settings.n_components, most)

    solution = decompose(Job(centred, scaling, goal, settings.solver))

    variances = solution.spectrum.variances[:most]
    k = min(count_for(goal, variances, centred.total_variance), len(variances))
    fit = _result(centred, description, settings, solution, k)
    if isinstance(settings.n_components, str):  # It is "mle", so all have been kept until now.
        signal_variances = np.where(fit._is_signal, variances, 0)
        fit = fit.leading(most_likely_count(signal_variances, centred.d, fit.sample_size))
    return Analysis(fit, solution.spectrum, centred.exponent, description)


def _centred_rows(data: Any, weights: Any, missing: str) -> tuple[Centred, Description]:
    """Return the rows to fit or, for a stream, a few rows with the same mean and scatter."""
    if isinstance(data, Moments):
        if weights is not None:
            raise InputError("Moments are weighted already. Pass the weights to Moments.of.")
        return data._as_centred(), data._description
    source = open_source(data)
    if isinstance(source, Table):
        table, weights, description = rows_to_fit(source, weights, missing)
        return as_centred(table, weights), description
    moments = Moments.of(source, weights, missing=missing)
    return moments._as_centred(), moments._description


def _most_components(centred: Centred, description: Description) -> int:
    return min(description.tally.n_counted, centred.d)


def _dropped_sums(centred: Centred, spectrum: Spectrum, k: int, most: int) -> tuple[float, float]:
    """Return the sum of the variances after the first k, and its concentration."""
    residual = dropped_variance(centred, spectrum, k) if k < most else 0.0
    if not residual:
        return residual, 1.0
    if len(spectrum.variances) >= most:
        return residual, concentration_of(spectrum.variances[k:most])
    kept_variances = spectrum.variances[:k]
    return residual, concentration_beyond(centred, kept_variances, spectrum.axes[:k], residual)


def _rescaled(values: Array, exponent: int, dtype: Any) -> Array:
    return np.ldexp(values, exponent).astype(dtype, copy=False)


def _result(
    centred: Centred, description: Description, settings: Settings, solution: Solution, k: int
) -> PCAResult:
    """Cut the solution to k components, and give it the table's units and type."""
    spectrum = solution.spectrum
    most = _most_components(centred, description)
    variances = spectrum.variances[:most]
    found_all = len(variances) == most
    residual, concentration = _dropped_sums(centred, spectrum, k, most)

    axes = spectrum.axes[:k].T
    axes = axes * signs(axes)
    deviations = np.sqrt(variances[:k])
    ratios = variances[:k] / (centred.total_variance or 1)

    # Deviations and ratios were taken first, since they fit the type even where variances do not.
    dtype = description.dtype
    if centred.exponent or dtype is np.float32:
        with np.errstate(over="ignore", under="ignore"):
            residual = float(np.ldexp(residual, 2 * centred.exponent))
            variances = _rescaled(variances, 2 * centred.exponent, dtype)
            deviations = _rescaled(deviations, centred.exponent, dtype)
            ratios = ratios.astype(dtype, copy=False)
            axes = axes.astype(dtype, copy=False)

    tally = description.tally
    origin, remainder = centred.mean()
    return PCAResult(
        variances=variances[:k],
        standard_deviations=deviations,
        axes=axes,
        ratios=ratios,
        residual_variance=residual,
        dropped_variances=variances[k:] if found_all else None,
        origin=origin,
        remainder=remainder,
        column_deviations=centred.deviations,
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
