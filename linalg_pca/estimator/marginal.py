"""The likelihood of a row with gaps: the marginal density of its known cells.

Whatever the gaps are filled with,

    p(known) = p(known, gaps) / p(gaps | known).

At their expected values the divisor is the peak of a Gaussian, so it needs only a determinant, and
estimating the gaps gives that. A degenerate model has no such peak. It is cut down to the known
columns instead, once for each pattern of gaps, which is slower.
"""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.estimator import gaussian
from linalg_pca.fit.as_fitted import require_fitted_width
from linalg_pca.fit.components import Components
from linalg_pca.fit.conditional import GapModel
from linalg_pca.fit.incomplete import Completed, estimated_blocks, gap_places
from linalg_pca.fitting.pca import pca_of_factor
from linalg_pca.tables.passes.dispatch import as_centred
from linalg_pca.tables.table import Fill, Table


def log_likelihoods(fit: Components, table: Table) -> Array:
    """Return the log density of each row's known cells. A fit that refuses gaps does so here."""
    if fit.missing == "raise" or not table.has_gaps():
        return gaussian.log_likelihoods(fit, table)
    require_fitted_width(fit, table)
    if fit._has_residual:
        noise = gaussian.noise_deviation(fit)
    elif np.count_nonzero(fit._is_signal) == gaussian.n_columns_in_use(fit):
        noise = fit._score_divisors.min() / 2  # With every axis, any σ² below λ gives one model.
    else:
        return _pattern_by_pattern(fit, table)

    blocks = estimated_blocks(fit, GapModel.with_noise(fit, noise), table)
    parts = [
        gaussian.log_likelihoods(fit, block.table) - _log_peaks(fit, block, noise)
        for block in blocks
    ]
    return np.concatenate(parts)


def _log_peaks(fit: Components, block: Completed, noise_deviation: float) -> Array:
    """Return log p(gaps | known) for each row, at the gaps' expected values."""
    log_widths = np.log(fit.scale) + math.log(noise_deviation) + math.log(2 * math.pi) / 2
    of_gaps = log_widths[block.gap_columns]
    log_volumes = np.bincount(block.gap_rows, of_gaps, minlength=block.table.n_rows)
    return block.log_determinants / 2 - log_volumes


def _pattern_by_pattern(fit: Components, table: Table) -> Array:
    zeros = np.zeros(table.n_columns)
    # A bad cell is named now, while its row still has its number.
    as_centred(replace(table, fill=Fill(zeros, zeros))).require_finite()
    rows, columns = gap_places(table)
    starts = rows.searchsorted(np.arange(1, table.n_rows))
    rows_with = defaultdict(list)
    for row, gaps in enumerate(np.split(columns, starts)):
        rows_with[tuple(gaps.tolist())].append(row)

    likelihoods = np.zeros(table.n_rows)  # That of a row with no known cell stays zero.
    for pattern, alike in rows_with.items():
        unknown = tuple(sorted({*pattern, *fit.empty_columns}))
        if len(unknown) < table.n_columns:
            marginal = _without_columns(fit, unknown)
            likelihoods[alike] = gaussian.log_likelihoods(marginal, table.rows(alike))
    return likelihoods


def _without_columns(fit: Components, unknown: tuple[int, ...]) -> Components:
    """Return the model of the other columns, for a fit that has no residual."""
    if unknown == fit.empty_columns:
        return fit
    factor = (fit.axes.astype(np.float64) * fit.standard_deviations).T[fit._is_signal]
    of_factor = pca_of_factor(factor, unknown)
    return replace(
        fit,
        axes=of_factor.axes.astype(fit.axes.dtype),
        variances=of_factor.variances,
        standard_deviations=of_factor.standard_deviations,
        ratios=of_factor.ratios,
        residual_variance=0.0,
        empty_columns=unknown,
    )
