"""A factor F has FᵀF equal to the scatter of its rows, however it was merged or reduced."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from linalg_pca.moments.factor import ScatterFactor, factor_of_covariance
from linalg_pca.tables.adapters import as_table
from linalg_pca.tables.passes import as_centred

X = np.random.default_rng(0).standard_normal((1500, 4)) + np.arange(1500)[:, None] / 500


@pytest.mark.parametrize(
    ("cuts", "height"),
    [([], 4), ([700], 4 + 4 + 1), ([10], 10 + 4 + 1), ([500, 1000], 4)],
    ids=["reduced", "two reduced", "one too short to reduce", "a stack that grows tall"],
)
def test_merged_factors_have_the_mean_and_scatter_of_all_the_rows(cuts, height):
    first, *others = (ScatterFactor.of(as_centred(as_table(part))) for part in np.split(X, cuts))
    merged = sum(others, start=first)
    f = np.vstack(merged.blocks)
    assert merged.height == height
    assert_allclose(merged.origin + merged.remainder, X.mean(axis=0), rtol=1e-13)
    assert_allclose(f.T @ f, len(X) * np.cov(X.T, ddof=0), rtol=1e-12)


def test_the_factor_of_a_covariance_has_a_row_for_each_real_component():
    covariance = np.cov(np.c_[X, X[:, 0] - X[:, 1]].T)
    f = factor_of_covariance(covariance, np.finfo(float).eps)
    assert len(f) == 4
    assert_allclose(f.T @ f, covariance, atol=1e-13)
