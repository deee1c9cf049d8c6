"""From complete rows to a result: choose a route, solve, cut to k, restore the units."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.accuracy.dropped_variance import dropped_variance
from linalg_pca.accuracy.spectrum import Spectrum
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.signs import signs
from linalg_pca.fit.dominant_rows import DominantRows, dominant_rows, named_row
from linalg_pca.fit.result import PCAResult
from linalg_pca.fit.scree import AllRatios
from linalg_pca.fitting.concentration import concentration_beyond, concentration_of
from linalg_pca.fitting.count import checked_goal, count_for
from linalg_pca.fitting.minka import most_likely_count
from linalg_pca.fitting.routes.decompose import Job, Solution, decompose
from linalg_pca.fitting.settings import Settings
from linalg_pca.moments.mergeable import Moments
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.description import Description, incomplete_rows, rows_to_fit
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.dispatch import as_centred
from linalg_pca.tables.passes.measure import Scaling, mean_of
from linalg_pca.tables.table import Source, Table


class Analysis(NamedTuple):
    """A fit, and all the components that were found for it, in float64 and units of 2^exponent."""

    fit: PCAResult
    spectrum: Spectrum
    exponent: int
    description: Description


def analyse(data: Any, settings: Settings, weights: Any = None, missing: str = "raise") -> Analysis:
    """Fit any table that `pca` takes, once any imputing has been done."""
    rows = data if isinstance(data, Moments) else open_source(data)
    centred, description, means = _centred_rows(rows, weights, missing, settings.center)
    centred.epsilon = description.epsilon
    scale = settings.scale_of(centred.d, description.names)
    scaling = Scaling(description.divisor(settings.ddof), settings.standardize, scale)
    most = _most_components(centred, description)
    goal = checked_goal(settings.n_components, most)

    solution = decompose(Job(centred, scaling, goal, settings.solver))

    variances = solution.spectrum.variances[:most]
    k = min(count_for(goal, variances, centred.total_variance), len(variances))
    name_of_row = partial(_name_of_row, rows, description)
    dominant = dominant_rows(centred, solution.spectrum.axes[0], variances[0], name_of_row)
    fit = _result(centred, description, settings, solution, k, means, dominant)
    if isinstance(settings.n_components, str):  # It is "mle", so all have been kept until now.
        signal_variances = np.where(fit._is_signal, variances, 0)
        d = centred.d - len(fit.empty_columns)
        fit = fit.leading(most_likely_count(signal_variances, d, fit.sample_size))
    return Analysis(fit, solution.spectrum, centred.exponent, description)


class _Rows(NamedTuple):
    """What is fitted. `means` is what goes into the gaps, if centring does not record that."""

    centred: Centred
    description: Description
    means: Array | None


def _centred_rows(rows: Source | Moments, weights: Any, missing: str, center: bool) -> _Rows:
    """Return the rows to fit or, for a stream, a few rows with the same mean and scatter."""
    centring: Callable[..., Centred]
    if isinstance(rows, Table):
        table, weights, description = rows_to_fit(rows, weights, missing)
        centring = partial(as_centred, table, weights)
    else:
        moments = _moments_of(rows, weights, missing)
        description = moments._description
        centring = moments._as_centred
    means = None
    if description.missing == "mean" and not center:
        means = np.add(*mean_of(centring(center=True)))
    return _Rows(centring(center=center), description, means)


def _moments_of(rows: Source | Moments, weights: Any, missing: str) -> Moments:
    if not isinstance(rows, Moments):
        return Moments.of(rows, weights, missing=missing)
    if weights is not None:
        raise InputError("Moments are weighted already. Pass the weights to Moments.of.")
    return rows


def _name_of_row(rows: Source | Moments, description: Description, i: int) -> str:
    """Return what a message calls fitted row i, so that the caller can find it."""
    if description.n_dropped_rows:
        if not isinstance(rows, Table):  # A stream does not record which rows it dropped.
            return f"complete row {i} (from 0)"
        i = int(np.flatnonzero(~incomplete_rows(rows))[i])
    label = str(rows.index[i]) if isinstance(rows, Table) and rows.index is not None else str(i)
    return f"row {i} (from 0)" if label == str(i) else named_row(label)


def _most_components(centred: Centred, description: Description) -> int:
    n_columns = centred.d - len(description.empty_columns)
    if not n_columns:
        raise InputError("The table has no known cell. Pass one with some numbers in it.")
    return min(description.tally.n_counted, n_columns)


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
    centred: Centred,
    description: Description,
    settings: Settings,
    solution: Solution,
    k: int,
    means: Array | None,
    dominant: DominantRows | None,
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
        centered=settings.center,
        missing=description.missing,
        empty_columns=description.empty_columns,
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
        _scale_rule=settings.scale_rule,
        _divisors=centred.divisors,
        _column_means=means,
        n_dropped_rows=description.n_dropped_rows,
        n_filled_cells=description.n_filled_cells,
        _dominant_rows=dominant,
        _all_ratios=None if found_all else AllRatios.of(centred),
    )
