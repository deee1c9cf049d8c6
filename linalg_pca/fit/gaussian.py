"""Probabilistic PCA: a Gaussian with the kept variances, and their mean in every other direction.

The model is Tipping and Bishop's (1999). For axes W, variances Λ and the noise variance σ²,

    covariance = W(Λ − σ²I)Wᵀ + σ²I,    precision = WΛ⁻¹Wᵀ + (I − WWᵀ)/σ².

A variance that is only rounding counts as zero. The Gaussian is then degenerate, and lives in the
span of the directions that do vary.
"""

import math

import numpy as np

from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array
from linalg_pca.eigen.full import eigvalsh
from linalg_pca.fit.as_fitted import score_unit
from linalg_pca.fit.components import Components
from linalg_pca.fit.residuals import split
from linalg_pca.products.dense import product, squared_lengths
from linalg_pca.tables.table import Table

#: I − WWᵀ cancels in a column that lies almost within the span of the axes. Projecting the result
#: again shrinks its error by ε each time, so this many serve columns in very different units.
PROJECTIONS = 4
#: The result, and two temporaries of its size.
MATRIX_COPIES = 3


def noise_variance(fit: Components) -> float:
    """Return the mean variance of the dropped components, as scikit-learn counts them."""
    return fit.residual_variance / _n_dropped(fit)


def mean_variance(fit: Components) -> float:
    """Return what the noise variance would be if no component were kept."""
    return fit.total_variance / min(fit.n_rows, _dimension(fit))


def _dimension(fit: Components) -> int:
    return len(fit.axes) - len(fit.empty_columns)


def _n_dropped(fit: Components) -> int:
    return max(min(fit.n_rows, _dimension(fit)) - fit.n_components, 1)


def covariance(fit: Components) -> Array:
    axes = _axes_with_room(fit)
    noise = noise_variance(fit)
    matrix = product(axes * (fit.variances.astype(np.float64) - noise), axes.T)
    matrix += noise * np.eye(len(axes))
    return (matrix * fit.scale * fit.scale[:, None]).astype(fit.axes.dtype, copy=False)


def precision(fit: Components) -> Array:
    axes = _axes_with_room(fit)
    whitening = axes / fit._score_divisors
    matrix = product(whitening, whitening.T)
    if fit._has_residual:
        matrix += _projector_off(axes) / noise_variance(fit)
    return (matrix / fit.scale / fit.scale[:, None]).astype(fit.axes.dtype, copy=False)


def _projector_off(axes: Array) -> Array:
    """Return P = I − WWᵀ. It is formed as PᵀP, which is symmetric and squares its error."""
    projector = np.eye(len(axes))
    for _ in range(PROJECTIONS):
        projector -= product(axes, product(axes.T, projector))
    return product(projector.T, projector)


def _axes_with_room(fit: Components) -> Array:
    """Return the axes in float64, if there is room for a d x d result and its temporaries."""
    d = len(fit.axes)
    require_room(
        MATRIX_COPIES * d * d, f"The covariance of {d:,} columns", "Use the components instead."
    )
    return fit.axes.astype(np.float64)


def log_likelihoods(fit: Components, table: Table) -> Array:
    """Return each row's log density: −(Mahalanobis² + dimension·log 2π)/2 − log √det(covariance).

    A degenerate Gaussian gives its density within its span, and −inf to rows outside. Gaps are
    filled as `project` fills them.
    """
    unit = score_unit(fit)
    rows = split(fit, table)

    # Along the components that are more than rounding.
    deviations = fit.standard_deviations[fit._is_signal].astype(np.float64)
    squared_distances = squared_lengths(rows.scores / (fit._score_divisors / unit))
    dimension = len(deviations)
    log_volume = np.log(deviations).sum() + _log_stretch(fit)

    # Off all the components.
    if fit._has_residual:
        noise_deviation = fit.residual_deviation / math.sqrt(_n_dropped(fit))
        n_outside = _dimension(fit) - fit.n_components
        squared_distances += rows.residuals / (noise_deviation / unit) ** 2
        dimension += n_outside
        log_volume += n_outside * math.log(noise_deviation)
    else:
        squared_distances[rows.residuals > 0] = np.inf

    # Along the components that are only rounding.
    squared_distances[rows.strays > 0] = np.inf
    return -(squared_distances + dimension * math.log(2 * math.pi)) / 2 - log_volume


def _log_stretch(fit: Components) -> float:
    """Return the log of how much undoing the scaling stretches the Gaussian's volume."""
    if not fit._is_scaled:
        return 0.0
    is_signal = fit._is_signal
    fills_the_space = fit._has_residual or is_signal.sum() == _dimension(fit)
    if fills_the_space:
        return float(np.log(fit.scale).sum())

    # The volume that the stretched axes span is the product of their singular values.
    largest = fit.scale.max()
    stretched = fit.axes[:, is_signal].T * (fit.scale / largest)
    singular_values = np.sqrt(eigvalsh(product(stretched, stretched.T))) * largest
    return float(np.log(singular_values).sum())
