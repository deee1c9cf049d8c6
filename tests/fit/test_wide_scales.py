"""Columns on scales far apart give the right variances, or an error whose remedy does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import linalg_pca as lp
from tests import exact


def redundant_beside_small(power, n_small=3):
    """Four rows, whose three large columns have rank two. The third component is a small one."""
    rng = np.random.default_rng(power)
    large = np.array([[1, 2], [-3, 1], [2, 2], [0, -1]]) @ np.array([[1, 2, -1], [3, -1, 2]])
    return np.hstack([large * 2.0**power, rng.integers(-3, 4, (4, n_small)) * 2.0**-power])


@pytest.mark.parametrize("power", [10, 20, 26, 28, 30, 36, 60, 150])
@pytest.mark.parametrize("fit_of", [lp.pca, lp.pca_stack, lambda x: lp.pca(sparse.csr_array(x))])
def test_a_wide_table_keeps_the_component_that_redundant_columns_could_hide(power, fit_of):
    x = redundant_beside_small(power)
    true = exact.variances(x, bits=1400)
    assert np.count_nonzero(true) == 3
    assert_allclose(fit_of(x).variances, true, rtol=1e-11)


@pytest.mark.parametrize("power", [28, 30, 33])
def test_so_does_a_table_too_wide_for_its_covariance(power):
    x = redundant_beside_small(power, 1200)
    assert_allclose(lp.pca(x).variances, exact.variances(x), rtol=1e-11)


def test_beyond_its_reach_it_is_refused_and_each_remedy_works():
    x = redundant_beside_small(60, 1200)
    with pytest.raises(lp.ConvergenceError, match="Standardise, leave the redundant columns out"):
        lp.pca(x)
    assert_allclose(lp.pca(x, standardize=True).variances, exact.variances(x, True), rtol=1e-11)
    assert_allclose(lp.pca(x[:, 1:]).variances, exact.variances(x[:, 1:]), rtol=1e-11)
    assert_allclose(lp.pca(x, 2).variances, exact.variances(x)[:2], rtol=1e-11)


@pytest.mark.parametrize("fit_of", [lp.pca, lp.pca_stack, lambda x, *k: lp.pca(iter([x]), *k)])
def test_a_variance_that_would_underflow_beside_the_largest_is_refused(fit_of):
    x = np.random.default_rng(0).standard_normal((20, 2))
    with pytest.raises(lp.InputError, match=r"column 1 is under 1e-300 of the largest"):
        fit_of(x * [1e200, 1e-140])
    largest = fit_of(x * [1e200, 1e-140], 1).standard_deviations
    assert_allclose(largest, 1e200 * x[:, 0].std(ddof=1), rtol=1e-13)
    standardised = lp.pca(x * [1e200, 1e-140], standardize=True)
    assert_allclose(standardised.variances, exact.variances(x, True), rtol=1e-11)
