"""The factor that lets one limit serve the Q of a row with gaps.

An estimated cell leaves almost no residual. So if a row's known cells hold the share s of the
noise, its Q has s times the mean and about s times the degrees of freedom. Dividing by s alone
would leave it too variable, and so the factor matches the upper quantiles instead.
"""

import numpy as np
from scipy import special

from linalg_pca.core.results import Array
from linalg_pca.fit.components import Components
from linalg_pca.fit.incomplete import Completed
from linalg_pca.stats.limits.fitted_rows import degrees_of_noise
from linalg_pca.stats.limits.sample import Sample

#: The quantiles are matched at this rate of alarms. A row's Q must not depend on the confidence.
MATCHED_RATE = 0.05


def q_factors(fit: Components, block: Completed) -> Array:
    """Return a factor for each row, which is 1 if it has no gaps."""
    sample = Sample.of(fit)
    degrees = degrees_of_noise(sample)
    shares = _known_shares(fit, block, len(sample.kept))
    known_degrees = np.maximum(shares * degrees, 1)  # Any residual that is left has one at least.
    return _upper_quantile(degrees) / (shares * _upper_quantile(known_degrees))


def _upper_quantile(degrees: Array | float) -> Array:
    """Return that of χ²_h/h."""
    return special.chdtri(degrees, MATCHED_RATE) / degrees


def _known_shares(fit: Components, block: Completed, k: int) -> Array:
    """Return the share of a complete row's expected Q that each row's known cells leave."""
    n = block.table.n_rows
    varies = fit.column_deviations > 0
    d = int(varies.sum())
    n_known = d - np.bincount(block.gap_rows, varies[block.gap_columns], n)

    # Columns differ in their noise. Where rounding hides it, all are taken to have the same.
    unexplained = (1 - fit.cos2.sum(axis=1, dtype=np.float64)).clip(np.finfo(fit.axes.dtype).eps)
    noise = (fit.scaled_deviations / fit.scaled_deviations.max()) ** 2 * unexplained
    noise_known = 1 - np.bincount(block.gap_rows, noise[block.gap_columns], n) / noise.sum()

    # The k scores absorb more of the noise in fewer cells.
    left_in_known = np.maximum(n_known - k, 1) / np.maximum(n_known, 1)
    left_in_all = max(d - k, 1) / d
    least_share = 1 / d**2  # It keeps the factor finite for a row that has no residual anyway.
    return (noise_known * left_in_known / left_in_all).clip(least_share, 1)
