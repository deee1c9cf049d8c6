"""The one transform of the columns, which every pass applies to the cells as it reads them.

    z = (x·prescale − origin − remainder)·scale

prescale    A power of two. It is 1 unless the squares of x would overflow or underflow.
origin      A float near the mean. Subtracting it first removes a large offset without error.
remainder   The rest of the mean. In one float with the origin, it would be rounded away.
scale       1/√(N − ddof), and also 1/divisor if the column is standardised or otherwise scaled.

Without centring, the origin and the remainder are zero. If the table has a `Fill`, that is read in
place of each NaN.

Each row is then multiplied by the square root of its weight, so that ZᵀZ is the covariance.
"""

from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import padded
from linalg_pca.tables.table import Fill

#: The rows of a packed transform. The last two are there only if the table has a `Fill`.
PRESCALE, ORIGIN, REMAINDER, SCALE, FILL, FILL_REMAINDER = range(6)

#: The rows of the column statistics that a pass can gather on its way: Σ√w·z, Σz² and max |z|.
SUM, SQUARES, MAX_ABS = range(3)
N_STATS = 3

# A kernel is compiled again for each type of argument, so an empty array stands in for None.
NO_WEIGHTS = np.empty(0)


class ColumnTransform(NamedTuple):
    """The four vectors, as views of the rows of `packed`. Change them in place.

    Kernels take `packed`, which is quicker to pass, and gives a tile's columns in one slice.
    """

    packed: Array
    prescale: Array
    origin: Array
    remainder: Array
    scale: Array


def identity_transform(d: int, fill: Fill | None = None) -> ColumnTransform:
    """Return the transform that leaves the known cells of d columns as they are."""
    packed = np.zeros((FILL, d))
    if fill is not None:
        packed = np.vstack([packed, *fill])
    transform = ColumnTransform(
        packed, packed[PRESCALE], packed[ORIGIN], packed[REMAINDER], packed[SCALE]
    )
    transform.prescale.fill(1.0)
    transform.scale.fill(1.0)
    return transform


def stats_for_parts(parts: int, d: int) -> Array:
    """Return zero statistics for each part of the rows. No two parts share a cache line."""
    part_stats = padded(parts, N_STATS, d)[..., :d]
    part_stats.fill(0.0)
    return part_stats


def merged_stats(part_stats: Array) -> Array:
    """Return the statistics of all the rows, from those of their parts."""
    if len(part_stats) == 1:
        return part_stats[0]
    with np.errstate(all="ignore"):  # The caller looks for overflow in the statistics.
        stats = part_stats.sum(axis=0)
    stats[MAX_ABS] = part_stats[:, MAX_ABS].max(axis=0)
    return stats
