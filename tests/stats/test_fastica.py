"""The steps of FastICA."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.linalg import polar

from linalg_pca.stats import fastica

W = np.random.default_rng(0).standard_normal((3, 3))


def test_a_newton_step_over_blocks_is_hyvarinens_formula():
    z = np.random.default_rng(1).uniform(-1, 1, (25_000, 3))
    blocks = fastica.in_blocks(z)
    assert len(blocks) > 1
    g = np.tanh(W @ z.T)
    expected = g @ z / len(z) - (1 - g**2).mean(axis=1, keepdims=True) * W
    assert_allclose(fastica._newton_step(blocks, W), expected, atol=1e-5)


def test_decorrelation_gives_the_nearest_orthogonal_matrix():
    assert_allclose(fastica.decorrelated(W), polar(W)[0], atol=1e-12)
