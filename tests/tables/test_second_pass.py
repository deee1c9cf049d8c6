"""The second pass, step by step: what is in doubt, and how it is settled."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linalg_pca as lp
from linalg_pca.accuracy.eigenpairs import eigenpairs_and_loading_variances
from linalg_pca.accuracy.resolution import ERROR_BOUND, gets_exact_scores, is_resolved
from linalg_pca.accuracy.second_pass import rayleigh_ritz, second_pass
from linalg_pca.eigen.preconditioned.reorthogonalise import reorthogonalise
from linalg_pca.tables.adapters import as_table
from linalg_pca.tables.passes.dispatch import as_centred
from linalg_pca.tables.passes.measure import Scaling, measure_covariance
from tests import exact

A, B, C = np.random.default_rng(0).standard_normal((3, 50))


def first_pass(*columns):
    """Return a measured table, the eigenpairs of its covariance, and their spreads."""
    table = as_centred(as_table(np.column_stack(columns)))
    covariance = measure_covariance(table, Scaling(divisor=len(A) - 1, standardize=False))
    found, spreads = eigenpairs_and_loading_variances(covariance)
    return table, found, spreads


@pytest.mark.parametrize("gap", [1, 1e-4, 1e-6])
def test_the_covariance_errs_by_a_few_roundings_of_each_spread(gap):
    table, found, spreads = first_pass(A, A + gap * B, 1e-12 * C)
    errors = np.abs(found.variances - exact.variances(table.x))
    assert (errors <= ERROR_BOUND * spreads).all()


def test_units_alone_need_no_second_pass():
    table, found, spreads = first_pass(1e20 * A, B, 1e-20 * C)
    assert second_pass(table, found, spreads) is found


def test_only_the_component_in_which_columns_cancel_is_refined():
    table, found, spreads = first_pass(A, A + 1e-4 * B, C)
    assert_array_equal(is_resolved(found.variances, spreads), [True, True, False])
    refined = second_pass(table, found, spreads)
    assert refined.refined
    assert_array_equal(refined.axes[:2], found.axes[:2])

    true = exact.variances(table.x)
    assert exact.relative_errors(found.variances, true).max() > 1e-10
    assert_allclose(refined.variances, true, rtol=1e-12)


def test_rayleigh_ritz_finds_the_components_from_any_basis_of_their_span():
    table, _, _ = first_pass(A, A + 1e-4 * B, C)
    found = rayleigh_ritz(table, np.eye(3), exactly=False)
    assert_allclose(found.variances, exact.variances(table.x), rtol=1e-11)
    assert_allclose(found.axes @ found.axes.T, np.eye(3), atol=1e-14)


def test_a_component_that_feels_the_rounding_of_its_scores_gets_exact_ones():
    table, found, spreads = first_pass(A, 3 * A + 1e-9 * B)
    true = exact.variances(table.x)
    rounded = rayleigh_ritz(table, found.axes, exactly=False)
    assert_array_equal(gets_exact_scores(table, rounded), [False, True])
    assert exact.relative_errors(rounded.variances, true).max() > 1e-10
    assert_allclose(second_pass(table, found, spreads).variances, true, rtol=1e-12)


def test_a_possible_zero_that_proves_real_is_parted_from_a_column_on_its_own_scale():
    table, found, spreads = first_pass(A, A + 1e-12 * B, 1e-12 * (B + C))
    true = exact.variances(table.x)
    assert exact.relative_errors(found.variances, true)[1:].min() > 1e-3
    assert_allclose(second_pass(table, found, spreads).variances, true, rtol=1e-11)


def test_zeros_on_two_scales_are_exact_and_drown_nothing_between_or_below():
    table, found, spreads = first_pass(A, 2 * A, 1e-15 * B, 2e-15 * B, 1e-30 * C)
    variances = second_pass(table, found, spreads).variances
    assert_allclose(variances[:3], exact.variances(table.x)[:3], rtol=1e-12)
    assert_array_equal(variances[3:], 0)


def test_a_far_smaller_column_meets_the_others_only_once_a_zero_is_settled(monkeypatch):
    table, found, spreads = first_pass(A, 2 * A, 1e-30 * B)
    steps = Mock(wraps=rayleigh_ritz)
    monkeypatch.setattr("linalg_pca.accuracy.second_pass.rayleigh_ritz", steps)
    variances = second_pass(table, found, spreads).variances

    groups = [call.args[1] for call in steps.call_args_list]
    assert [len(axes) for axes in groups] == [2, 2]
    assert [abs(axes[:, 2]).max() > 0.5 for axes in groups] == [False, True]
    assert_allclose(variances, exact.variances(table.x), rtol=1e-12)


def test_variances_that_do_not_settle_are_an_error(monkeypatch):
    monkeypatch.setattr("linalg_pca.accuracy.second_pass._MAX_STEPS", 1)
    table, _, _ = first_pass(A, A + 1e-4 * B)
    with pytest.raises(lp.ConvergenceError, match="did not settle"):
        rayleigh_ritz(table, np.eye(2), exactly=False)


def test_reorthogonalising_takes_a_large_column_out_of_a_small_axis():
    axes = np.array([[1, 0], [1e-16, 1]])
    reorthogonalise(axes, column_variances=np.array([1e40, 1]))
    assert_array_equal(axes, np.eye(2))
