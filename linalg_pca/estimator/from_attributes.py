"""What the attributes describe, whatever has been done to them since the fit.

For components C, variances Λ and the noise variance σ², scikit-learn defines

    scores = C(x − mean),    covariance = Cᵀ·max(Λ − σ², 0)·C + σ²I,

for any C, orthonormal or not. Each is put here into the form of a fit, so that the package's own
projection and likelihood serve. A number that still has its fitted value keeps its fitted digits.
"""

from dataclasses import replace

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EPS, Array
from linalg_pca.estimator.attributes import (
    Attributes,
    read_components,
    read_mean,
    read_noise,
    read_scale,
    read_variances,
)
from linalg_pca.estimator.gaussian import n_columns_in_use, noise_variance
from linalg_pca.fit.result import PCAResult
from linalg_pca.fitting.pca import pca_of_factor


def blank_fit(d: int, missing: str) -> PCAResult:
    """Return what stands for the fit if attributes are set by hand: d columns, and no component."""
    return PCAResult(
        variances=np.empty(0),
        standard_deviations=np.empty(0),
        axes=np.empty((d, 0)),
        ratios=np.empty(0),
        residual_variance=0.0,
        dropped_variances=None,
        origin=np.zeros(d),
        remainder=np.zeros(d),
        column_deviations=np.zeros(d),
        standardized=False,
        centered=True,
        missing=missing,
        empty_columns=(),
        n_rows=0,
        weight=0.0,
        sample_size=0.0,
        ddof=0,
        feature_names=None,
        frame_library=None,
        route="",
        solver="",
        refined=False,
        _epsilon=EPS,
        _concentration=1.0,
        _uneven_weights=None,
        _imputation=None,
        _scale_rule=None,
        _divisors=None,
        _column_means=None,
    )


def linear_map(fit: PCAResult, attributes: Attributes, whiten: bool) -> PCAResult:
    """Return a fit that serves only to project. Its axes are a view of `components_`."""
    components = _components_for(fit, attributes)
    k = len(components)
    deviations = np.ones(k)
    divisors = None
    if whiten and k:
        deviations, divisors = _whitening(fit, read_variances(attributes, k))
    return replace(
        _with_scale(_with_mean(fit, attributes), attributes),
        axes=components.T,
        _axes_may_change=True,
        variances=np.ones(k),  # Only their number is used.
        standard_deviations=deviations,
        _whitening=divisors,
    )


def _whitening(fit: PCAResult, variances: Array) -> tuple[Array, Array]:
    """Return the deviations, and the divisors: the same, but infinite where there is no signal."""
    deviations = np.sqrt(variances)
    divisors = np.where(deviations > 0, deviations, np.inf)
    in_both = slice(min(len(variances), fit.n_components))
    as_fitted = np.flatnonzero(variances[in_both] == fit.variances[in_both])
    if len(as_fitted):
        deviations[as_fitted] = fit.standard_deviations[as_fitted]
        divisors[as_fitted] = np.asarray(fit._with_whitening(True)._whitening)[as_fitted]
    return deviations, divisors


def rebuilt_gaussian(fit: PCAResult, attributes: Attributes) -> PCAResult:
    """Return a fit, with orthonormal axes, whose Gaussian has the attributes' covariance."""
    components = _components_for(fit, attributes)
    k, d = components.shape
    variances = read_variances(attributes, k)
    noise = read_noise(attributes)
    if not all(np.isfinite(part).all() for part in (components, variances, noise)):
        raise InputError(
            "components_, explained_variance_ or noise_variance_ is not finite, so they give no "
            "covariance. Correct them, or fit the table in smaller units."
        )

    # The covariance is FᵀF + σ²I, whose axes are those of F.
    factor = np.sqrt(np.maximum(variances - noise, 0))[:, None] * components
    of_factor = pca_of_factor(factor, fit.empty_columns)

    rebuilt_variances = of_factor.variances + noise
    residual = noise * (n_columns_in_use(fit) - of_factor.n_components)
    column_deviations = np.where(fit._is_empty, 0, np.sqrt(of_factor.column_deviations**2 + noise))
    scale = read_scale(attributes, d)
    return replace(
        _with_mean(fit, attributes),
        axes=of_factor.axes,
        variances=rebuilt_variances,
        standard_deviations=np.sqrt(rebuilt_variances),
        ratios=rebuilt_variances / (rebuilt_variances.sum() + residual or 1),
        residual_variance=residual,
        n_rows=d + 2,  # Enough that no direction lacks noise for want of rows.
        column_deviations=column_deviations * scale,
        standardized=False,
        _divisors=scale,
        _whitening=None,
    )


def obstacle_to_result(fit: PCAResult, attributes: Attributes) -> str | None:
    """Return why no `PCAResult` has these attributes, or None if one has."""
    components = _components_for(fit, attributes)
    k = len(components)
    if not fit.n_components:
        return "its attributes were set by hand"
    if not k:
        return "it has no components"
    if fitted_signs(fit, components) is None:
        return "components_ is no longer the leading components, with either sign"
    variances = attributes.get("explained_variance_", ())
    if not any(np.array_equal(variances, same) for same in (fit.variances, fit.variances[:k])):
        return "explained_variance_ was changed"
    if read_noise(attributes) != noise_variance(fit):
        return "noise_variance_ was changed"
    if not _has_fitted_scale(fit, attributes):
        return "scale_ was changed"
    return None


def changed_result(fit: PCAResult, attributes: Attributes) -> PCAResult:
    """Return the fit with the attributes' count, signs and mean. There must be no obstacle."""
    axes = read_components(attributes).T
    k = axes.shape[1]
    if k < fit.n_components:
        fit = fit.leading(k)
    if not np.array_equal(axes, fit.axes):
        fit = replace(fit, axes=axes.astype(fit.axes.dtype))
    return _with_mean(fit, attributes)


def fitted_signs(fit: PCAResult, components: Array) -> Array | None:
    """Return the signs that make these components of the fit's leading axes, if any do."""
    leading = fit.axes.T[: len(components)]
    if components.shape != leading.shape or components.dtype != leading.dtype:
        return None
    is_same = (components == leading).all(axis=1)
    if not np.array_equal(components[~is_same], -leading[~is_same]):
        return None
    return np.where(is_same, 1, -1).astype(np.int8)


def _components_for(fit: PCAResult, attributes: Attributes) -> Array:
    components = read_components(attributes)
    if components.shape[1] != len(fit.axes):
        raise InputError(
            f"components_ has {components.shape[1]} columns, and {len(fit.axes)} were fitted. "
            "For other columns, set components_ and mean_ on a new PCA()."
        )
    return components


def _with_mean(fit: PCAResult, attributes: Attributes) -> PCAResult:
    mean = read_mean(attributes, fit._is_empty)
    as_fitted = (mean == fit.mean) | fit._is_empty
    if as_fitted.all():
        return fit
    origin = np.where(as_fitted, fit.origin, mean)
    return replace(fit, origin=origin, remainder=np.where(as_fitted, fit.remainder, 0))


def _with_scale(fit: PCAResult, attributes: Attributes) -> PCAResult:
    if _has_fitted_scale(fit, attributes):
        return fit
    return replace(fit, standardized=False, _divisors=read_scale(attributes, len(fit.axes)))


def _has_fitted_scale(fit: PCAResult, attributes: Attributes) -> bool:
    return np.array_equal(read_scale(attributes, len(fit.axes)), fit.scale)
