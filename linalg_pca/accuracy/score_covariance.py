"""The covariance YᵀY of the scores Y = Z·axesᵀ, a slab at a time. It is the second pass's reading.

In exact arithmetic it equals axes·(ZᵀZ)·axesᵀ. But here the columns cancel before anything is
squared, so each entry is rounded beside its own two components and not beside their columns.
"""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.exact_scores import exact_scores
from linalg_pca.tables.passes.measure import centre_and_scale
from linalg_pca.tables.passes.scatter import upper_scatter
from linalg_pca.tables.passes.transform import NO_WEIGHTS, SUM, identity_transform


def score_covariance(centred: Centred, axes: Array, exactly: bool) -> Array:
    """Return YᵀY for these axes, which are rows. `exactly` sums Y in twice the precision."""
    k = len(axes)
    loadings = np.ascontiguousarray(axes.T)
    transform = identity_transform(k)
    covariance = np.zeros((k, k))
    sums = np.zeros(k)
    slab_width = centred.d if exactly else k  # Exact scores make a sparse table's slab dense.
    for rows in centred.slabs(slab_width):
        if exactly:
            scores = exact_scores(centred, loadings, rows)
            stats, scatter = upper_scatter(scores, transform.packed, centred.sqrt_weights[rows])
        else:
            weighted_scores = centred.scores(loadings, rows)
            stats, scatter = upper_scatter(weighted_scores, transform.packed, NO_WEIGHTS)
        covariance += scatter
        sums += stats[SUM]
    if exactly and not centred.is_precentred:
        # At this precision even the mean's rounding shows, so the scores are centred again.
        transform.remainder[:] = sums / centred.total_weight
    centre_and_scale(covariance, transform.packed, centred.total_weight)
    return covariance
