"""Models in format 1, which lack some of what a fit now records."""

from dataclasses import replace

import numpy as np

from linalg_pca.core.rounding import storage_epsilon
from linalg_pca.fit.result import PCAResult
from linalg_pca.fitting.concentration import concentration_of
from linalg_pca.io.models.schema import Arrays, Header


def with_placeholders(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """Stand in for what format 1 lacks, so that the same checks serve both formats."""
    axes = arrays.get("axes", np.empty(0))  # The file is not checked yet, and may have none.
    placeholders = {"epsilon": np.zeros(axes.shape[:1]), "concentration": np.ones(())}
    return header | {"sample_size": header.get("n_rows")}, arrays | placeholders


def completed(fit: PCAResult) -> PCAResult:
    """Replace the placeholders by what can be inferred. None of it changes a score."""
    return replace(
        fit,
        sample_size=_likely_sample_size(fit),
        _epsilon=storage_epsilon(fit.axes.dtype),
        _concentration=_safe_concentration(fit),
    )


def _likely_sample_size(fit: PCAResult) -> float:
    """Guess whether the weights counted rows, or were shares. Format 1 kept only their sum.

    It takes k + 1 observations to determine k components. Weights that add up to fewer than that
    are taken for shares, and then each row is one observation.
    """
    were_shares = fit.weight < fit.n_components + 1
    return float(fit.n_rows if were_shares else fit.weight)


def _safe_concentration(fit: PCAResult) -> float:
    dropped = fit.dropped_variances
    if dropped is not None and fit.squares_are_safe and dropped.any():
        return concentration_of(dropped.astype(np.float64))
    # No dropped variance exceeds the last kept one. That bound gives the widest Q limit.
    last = float(fit.standard_deviations[-1])
    if 0 < last < fit.residual_deviation:
        return (last / fit.residual_deviation) ** 2
    return 1.0
