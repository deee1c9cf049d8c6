"""Which tables get a second pass, and what it recovers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linalg_pca as lp
from linalg_pca.accuracy.resolution import ERROR_BOUND, is_resolved
from linalg_pca.accuracy.second_pass import gets_exact_scores, rayleigh_ritz
from linalg_pca.accuracy.spectrum import eigenpairs_and_loading_variances
from linalg_pca.eigen.preconditioned.reorthogonalise import reorthogonalise
from linalg_pca.tables.adapters import as_table
from linalg_pca.tables.passes import as_centred
from linalg_pca.tables.passes.measure import Scaling, measure_covariance
from tests import exact

A, B, C = np.random.default_rng(0).standard_normal((3, 50))


def table_of(*columns):
    return np.column_stack(columns)


def first_pass(x):
    """Return the measured table, the eigenpairs of its covariance, and their loading variances."""
    scaling = Scaling(divisor=len(x) - 1, standardize=False)
    measured = measure_covariance(as_centred(as_table(x)), scaling)
    return measured, *eigenpairs_and_loading_variances(measured.formed_matrix)


@pytest.mark.parametrize("gap", [1, 1e-4, 1e-6])
def test_the_covariance_errs_by_a_few_roundings_of_each_loading_variance(gap):
    x = table_of(A, A + gap * B, 1e-12 * C)
    _, found, loading_variances = first_pass(x)
    errors = np.abs(found.variances - exact.variances(x))
    assert (errors <= ERROR_BOUND * loading_variances).all()


def test_units_alone_need_no_second_pass():
    assert not lp.pca(table_of(1e20 * A, B, 1e-20 * C)).refined


def test_an_unresolved_variance_that_is_dropped_needs_no_second_pass():
    x = table_of(A, A + 1e-4 * B, C)
    fit = lp.pca(x, 1)
    assert not fit.refined
    assert_allclose(fit.residual_variance, exact.variances(x)[1:].sum(), rtol=1e-12)


def test_only_the_component_in_which_columns_cancel_is_refined():
    x = table_of(A, A + 1e-4 * B, C)
    _, found, loading_variances = first_pass(x)
    assert_array_equal(is_resolved(found.variances, loading_variances), [True, True, False])
    fit = lp.pca(x)
    assert fit.refined
    assert_array_equal(abs(fit.axes.T[:2]), abs(found.axes[:2]))

    true = exact.variances(x)
    assert exact.relative_errors(found.variances, true).max() > 1e-10
    assert_allclose(fit.variances, true, rtol=1e-12)


def test_rayleigh_ritz_finds_the_components_from_any_basis_of_their_span():
    x = table_of(A, A + 1e-4 * B, C)
    measured, _, _ = first_pass(x)
    found = rayleigh_ritz(measured, np.eye(3), exactly=False)
    assert_allclose(found.variances, exact.variances(x), rtol=1e-11)
    assert_allclose(found.axes @ found.axes.T, np.eye(3), atol=1e-14)


def test_a_tiny_component_gets_exact_scores():
    x = table_of(A, 3 * A + 1e-9 * B)
    measured, found, _ = first_pass(x)
    true = exact.variances(x)
    rounded = rayleigh_ritz(measured, found.axes, exactly=False)
    assert_array_equal(gets_exact_scores(measured, rounded), [False, True])
    assert exact.relative_errors(rounded.variances, true).max() > 1e-10
    assert_allclose(lp.pca(x).variances, true, rtol=1e-12)


def test_a_possible_zero_that_proves_real_is_separated_from_a_column_on_its_own_scale():
    x = table_of(A, A + 1e-12 * B, 1e-12 * (B + C))
    _, found, _ = first_pass(x)
    true = exact.variances(x)
    assert exact.relative_errors(found.variances, true)[1:].min() > 1e-3
    assert_allclose(lp.pca(x).variances, true, rtol=1e-11)


def test_zeros_on_two_scales_are_exact_and_spoil_no_variance_between_or_below():
    x = table_of(A, 2 * A, 1e-15 * B, 2e-15 * B, 1e-30 * C)
    variances = lp.pca(x).variances
    assert_allclose(variances[:3], exact.variances(x)[:3], rtol=1e-12)
    assert_array_equal(variances[3:], 0)


def test_a_column_far_below_the_rounding_of_a_zero_keeps_its_variance():
    x = table_of(A, 2 * A, 1e-30 * B)
    assert_allclose(lp.pca(x).variances, exact.variances(x), rtol=1e-12)


def test_variances_that_do_not_converge_are_an_error(monkeypatch):
    monkeypatch.setattr("linalg_pca.accuracy.second_pass._MAX_STEPS", 1)
    measured, _, _ = first_pass(table_of(A, A + 1e-4 * B))
    with pytest.raises(lp.ConvergenceError, match="did not converge"):
        rayleigh_ritz(measured, np.eye(2), exactly=False)


def test_reorthogonalising_takes_a_large_column_out_of_a_small_axis():
    axes = np.array([[1, 0], [1e-16, 1]])
    reorthogonalise(axes, column_variances=np.array([1e40, 1]))
    assert_array_equal(axes, np.eye(2))
