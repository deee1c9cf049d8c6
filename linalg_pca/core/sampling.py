"""A sample of many rows that keeps their extremes, since those are what a plot must show."""

import numpy as np

from linalg_pca.core.results import Array


def sample_with_extremes(keys: Array, measures: Array, size: int, extremes: int) -> Array:
    """Return the positions of a sample of rows, and of those farthest from 0 in each measure.

    The sample is the `size` rows with the largest keys, so random keys make it uniform. Samples
    of parts can be joined and sampled again, which gives that of the whole (bottom-k sampling).
    """
    if len(keys) <= size:
        return np.arange(len(keys))
    sampled = np.argpartition(-keys, size)[:size]
    farthest = np.argpartition(-np.abs(measures), extremes, axis=0)[:extremes]
    return np.union1d(sampled, farthest)
