"""Each sparse row's distance from some axes, in time that follows its entries.

With scores y = Wᵀz, the squared distance expands as ‖z‖² − 2yᵀWᵀz + yᵀWᵀWy, and each term needs
only the row's entries. The terms cancel in columns that the axes explain almost wholly. So the
columns that the axes load on most are left out of the expansion, and taken cell by cell.
"""

from typing import Any

import numpy as np
from scipy.sparse import diags_array

from linalg_pca.core.results import Array
from linalg_pca.products.dense import product, squared_lengths
from linalg_pca.tables.passes.tiles import REMAINDER, SCALE

#: The squared loadings sum to k, so at most k/LOUD columns have more than this.
LOUD = 0.25
#: A distance under this share of the terms that gave it has fewer than ten digits.
CANCELLED = 1e-6


def expanded_residuals(rows: Any, axes: Array) -> tuple[Array, Array]:
    """Return ‖z − WWᵀz‖² for each row of a `Sparse`, and whether it has lost its digits."""
    is_loud = np.einsum("kj,kj->j", axes, axes) > LOUD
    uncentred = rows.shifted @ diags_array(rows.frame[SCALE])
    mean = rows.frame[REMAINDER] * rows.frame[SCALE]
    scores = rows.scores(axes.T, slice(0, rows.n))

    loud_cells = uncentred[:, is_loud].toarray() - mean[is_loud]
    of_loud = squared_lengths(loud_cells - scores @ axes[:, is_loud])

    quiet, quiet_mean, quiet_axes = uncentred[:, ~is_loud], mean * ~is_loud, axes * ~is_loud
    sizes = quiet.power(2).sum(axis=1) + np.square(quiet_mean).sum()
    lengths = sizes - 2 * (uncentred @ quiet_mean)
    quiet_scores = rows.scores(quiet_axes.T, slice(0, rows.n))
    fitted = np.vecdot(scores, product(scores, product(quiet_axes, quiet_axes.T)))
    squares = of_loud + lengths - 2 * np.vecdot(scores, quiet_scores) + fitted
    return squares, squares < CANCELLED * (sizes + fitted)
