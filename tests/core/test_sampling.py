import numpy as np
from numpy.testing import assert_array_equal

from linalg_pca.core.sampling import sample_with_extremes

RNG = np.random.default_rng(0)
KEYS = RNG.random(1000)
MEASURES = RNG.normal(size=(1000, 2))


def sampled(rows):
    return rows[sample_with_extremes(KEYS[rows], MEASURES[rows], size=50, extremes=3)]


def test_a_sample_is_the_largest_keys_and_the_extremes_of_each_measure():
    extremes = np.argsort(np.abs(MEASURES), axis=0)[-3:]
    assert set(sampled(np.arange(1000))) == {*np.argsort(KEYS)[-50:], *extremes.flat}


def test_sampling_the_samples_of_parts_gives_the_sample_of_the_whole():
    rows = np.arange(1000)
    parts = [sampled(part) for part in np.split(rows, [10, 400])]
    assert_array_equal(sampled(np.concatenate(parts)), sampled(rows))
