"""Probabilistic PCA: a Gaussian with the kept variances, and their mean in every other direction.

A variance that is only rounding counts as zero. The Gaussian is then degenerate, and lives in the
span of the directions that do vary.
"""

import math

import numpy as np

from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array
from linalg_pca.eigen.full import eigvalsh
from linalg_pca.fit.components import Components
from linalg_pca.fit.projection import score_unit
from linalg_pca.fit.residuals import split
from linalg_pca.products.dense import product, squared_lengths
from linalg_pca.tables.table import Table

#: I − WWᵀ cancels in a column that a component nearly is. Each projection repairs 16 digits.
PROJECTIONS = 4


def noise_variance(fit: Components) -> float:
    """Return the mean variance of the dropped components, as scikit-learn counts them."""
    return fit.residual_variance / _n_dropped(fit)


def _n_dropped(fit: Components) -> int:
    return max(min(fit.n_rows, len(fit.axes)) - fit.n_components, 1)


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
        outside = np.eye(len(axes))
        for _ in range(PROJECTIONS):
            outside -= product(axes, product(axes.T, outside))
        matrix += product(outside.T, outside) / noise_variance(fit)
    return (matrix / fit.scale / fit.scale[:, None]).astype(fit.axes.dtype, copy=False)


def _axes_with_room(fit: Components) -> Array:
    d = len(fit.axes)
    require_room(3 * d * d, f"The covariance of {d:,} columns", "Use the components instead.")
    return fit.axes.astype(np.float64)


def log_likelihoods(fit: Components, table: Table) -> Array:
    """A degenerate Gaussian gives its density within its span, and −inf to rows outside."""
    unit = score_unit(fit)
    rows = split(fit, table)
    deviations = fit.standard_deviations[fit._is_signal].astype(np.float64)
    squares = squared_lengths(rows.scores / (fit._score_divisors / unit))
    dimension = len(deviations)
    log_volume = np.log(deviations).sum() + _log_stretch(fit)
    if fit._has_residual:
        noise = fit.residual_deviation / math.sqrt(_n_dropped(fit))
        n_outside = len(fit.axes) - fit.n_components
        squares += rows.residuals / (noise / unit) ** 2
        dimension += n_outside
        log_volume += n_outside * math.log(noise)
    else:
        squares[rows.residuals > 0] = np.inf
    squares[rows.strays > 0] = np.inf
    return -(squares + dimension * math.log(2 * math.pi)) / 2 - log_volume


def _log_stretch(fit: Components) -> float:
    """Return the log of how much the scale stretches volumes within the Gaussian's span."""
    if not fit.standardized:
        return 0.0
    is_signal = fit._is_signal
    if fit._has_residual or is_signal.sum() == len(fit.axes):
        return float(np.log(fit.scale).sum())
    largest = fit.scale.max()
    span = fit.axes[:, is_signal].T * (fit.scale / largest)
    return float(np.log(np.sqrt(eigvalsh(product(span, span.T))) * largest).sum())
