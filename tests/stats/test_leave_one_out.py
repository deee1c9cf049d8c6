"""The bins that stand for a spectrum in the leave-one-out trials."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import linalg_pca as lp
from linalg_pca.stats.limits.new_rows import _beta_shapes, _model_of_dropped, _pooled
from linalg_pca.stats.limits.sample import Sample


def test_pooling_is_coarse_far_above_the_cut_and_keeps_the_sum_of_reciprocals():
    variances = np.array([1e6, 100, 6, 2, 1.1, 1])
    bins = _pooled(variances)
    assert_array_equal(bins.counts, [3, 1, 1, 1])
    assert_allclose((bins.counts / bins.variances).sum(), (1 / variances).sum())


def test_the_beta_distribution_has_the_moments_asked_for():
    beta = stats.beta(*_beta_shapes(mean=3, deviation=0.5, bottom=2, top=7), loc=2, scale=5)
    assert_allclose([beta.mean(), beta.std()], [3, 0.5])


def test_the_stand_in_has_both_sums_of_the_dropped_variances():
    sample = Sample.of(lp.pca(np.random.default_rng(0).standard_normal((100, 40)), 2))
    variances, counts = _model_of_dropped(sample, 38)
    assert counts.sum() == 38
    assert counts @ variances == pytest.approx(sample.theta1)
    assert counts @ variances**2 == pytest.approx(sample.theta2, rel=0.03)
