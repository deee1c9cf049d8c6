"""The fitted attributes. They are the caller's to change, so they are checked when read back."""

import math
from typing import Any

import numpy as np

from linalg_pca.core.arrays import float_type, real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.estimator import gaussian
from linalg_pca.fit.result import PCAResult
from linalg_pca.tables.adapters.row_order import labels_of
from linalg_pca.tables.table import column_names, column_positions

#: An estimator's `vars`, or a part of them.
Attributes = dict[str, Any]

#: The attributes that the methods read.
OF_THE_MODEL = ("components_", "mean_", "scale_", "explained_variance_", "noise_variance_")
#: The attributes that only describe the fit.
_REPORTS = ("explained_variance_ratio_", "singular_values_", "n_components_", "rank_", "n_samples_")
NAMES = OF_THE_MODEL + _REPORTS


def attributes_of(fit: PCAResult, k: int) -> Attributes:
    """Return writable copies. k is the fit's number of components, or 0, which no fit can have."""
    return {
        "components_": fit.axes.T[:k].copy(),
        "mean_": fit.mean,
        "scale_": fit.scale.copy(),
        "explained_variance_": fit.variances[:k].copy(),
        "noise_variance_": gaussian.noise_variance(fit) if k else gaussian.mean_variance(fit),
        "explained_variance_ratio_": fit.ratios[:k].copy(),
        "singular_values_": fit.standard_deviations[:k] * math.sqrt(fit.weight - fit.ddof),
        "n_components_": k,
        "rank_": min(fit.rank, k),
        "n_samples_": fit.n_rows,
    }


def read_components(attributes: Attributes) -> Array:
    """Return `components_`. It is the very same array, if that holds float32 or float64."""
    components = _read(attributes, "components_")
    if components.ndim != 2 or not components.shape[1]:
        raise InputError(
            f"components_ has shape {components.shape}. Give it a row for each component, "
            "and a column for each of the table's."
        )
    return components.astype(float_type(components.dtype), copy=False)


def read_mean(attributes: Attributes, is_empty: Array) -> Array:
    mean = _by_column(attributes, "mean_", len(is_empty))
    _require(np.isfinite(mean) | is_empty, mean, "mean_", "finite")
    return mean


def read_scale(attributes: Attributes, d: int) -> Array:
    if "scale_" not in attributes:
        return np.ones(d)
    scale = _by_column(attributes, "scale_", d)
    _require(np.isfinite(scale) & (scale > 0), scale, "scale_", "finite and positive")
    return scale


def read_variances(attributes: Attributes, k: int) -> Array:
    variances = _read(attributes, "explained_variance_").astype(np.float64)
    if variances.shape != (k,):
        raise InputError(
            f"explained_variance_ has shape {variances.shape}, and components_ has {k} rows. "
            "Give it one variance for each."
        )
    _require(variances >= 0, variances, "explained_variance_", "zero or more")
    return variances


def read_noise(attributes: Attributes) -> float:
    noise = _read(attributes, "noise_variance_")
    if noise.size != 1 or not noise.item() >= 0:
        raise InputError(f"noise_variance_ is {noise!s:.60}. Make it one number, zero or more.")
    return float(noise.item())


def _read(attributes: Attributes, name: str) -> Array:
    if attributes.get(name) is None:
        raise InputError(f"This PCA has no {name}, which is needed here. Set it, or call fit.")
    return real_array(attributes[name], f"attribute {name}")


def _by_column(attributes: Attributes, name: str, d: int) -> Array:
    values = _read(attributes, name)
    if values.shape not in ((), (d,), (1, d)):
        raise InputError(
            f"{name} has shape {values.shape}, and components_ has {d} columns. "
            "Give it one number for each."
        )
    names = attributes.get("feature_names_in_")
    labels = labels_of(attributes[name]) if values.ndim == 1 else None
    if labels is not None and names is not None and set(map(str, labels)) == set(names):
        values = values[column_positions(column_names(labels), names)]
    return np.full(d, values.ravel(), np.float64)


def _require(is_valid: Array, values: Array, name: str, rule: str) -> None:
    if not is_valid.all():
        j = int(is_valid.argmin())
        raise InputError(f"{name}[{j}] is {values[j]}. Make it {rule}.")
