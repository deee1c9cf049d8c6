"""Each sparse row's distance from some axes W, in time that follows its entries.

With scores y = Wᵀz, the squared distance ‖z − Wy‖² expands as ‖z‖² − 2yᵀWᵀz + yᵀWᵀWy, and each
term needs only the row's entries. The terms cancel in columns that the axes explain almost wholly.
So the columns of high leverage, which the axes load on most, are taken cell by cell instead.
"""

from typing import Any

import numpy as np
from scipy.sparse import diags_array

from linalg_pca.core.results import Array
from linalg_pca.products.dense import product, squared_lengths

#: A column's leverage is the sum of its squared loadings. The leverages sum to k, so fewer than
#: 4k columns have more than this, and making those dense costs little.
HIGH_LEVERAGE = 0.25
#: A distance under this share of the terms that gave it has fewer than ten digits.
CANCELLED = 1e-6


def expanded_residuals(centred: Any, axes: Array) -> tuple[Array, Array]:
    """Return ‖z − WWᵀz‖² for each row of a `Sparse`, and whether it has lost its digits."""
    is_high = np.einsum("kj,kj->j", axes, axes) > HIGH_LEVERAGE
    all_rows = slice(0, centred.n)
    scores = centred.scores(axes.T, all_rows)
    # Each row z is a sparse row of `uncentred`, less the mean.
    uncentred = centred.shifted @ diags_array(centred.transform.scale)
    mean = centred.transform.remainder * centred.transform.scale

    # The columns of high leverage, cell by cell.
    high_cells = uncentred[:, is_high].toarray() - mean[is_high]
    high_squares = squared_lengths(high_cells - scores @ axes[:, is_high])

    # The others, by the expansion.
    low_mean = np.where(is_high, 0.0, mean)
    low_axes = np.where(is_high, 0.0, axes)
    positive_terms = uncentred[:, ~is_high].power(2).sum(axis=1) + np.square(low_mean).sum()
    row_squares = positive_terms - 2 * (uncentred @ low_mean)  # ‖z‖²
    cross_terms = np.vecdot(scores, centred.scores(low_axes.T, all_rows))  # yᵀWᵀz
    overlaps = product(low_axes, low_axes.T)
    fitted_squares = np.vecdot(scores, product(scores, overlaps))  # yᵀWᵀWy

    squares = high_squares + row_squares - 2 * cross_terms + fitted_squares
    return squares, squares < CANCELLED * (positive_terms + fitted_squares)
