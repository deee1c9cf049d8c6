"""Beside penalties, and in graded matrices, a small value has its digits or raises an error."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import LinearOperator, aslinearoperator, splu

import linalg_pca as lp
from linalg_pca import gallery, strategies
from tests import exact

FORMS = [np.asarray, sparse.csr_array, aslinearoperator]
GRADED = ["penalty", "graded sparse", "graded indefinite"]


def line(n):
    return sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))


def bar(penalty):
    a = 60 * line(61).toarray()
    a[0, 0] = a[-1, -1] = 60
    a[0, 0] += penalty
    return a


def held_mesh(side, penalty):
    """Return a square mesh whose first row of nodes is held, and the rest's two smallest values."""
    held = sparse.diags_array(penalty * (np.arange(side**2) < side))
    along = 4 * np.sin(np.array([1, 2]) * np.pi / (2 * side + 2)) ** 2
    across = 4 * np.sin(np.pi / (2 * side)) ** 2
    return (sparse.kronsum(line(side), line(side)) + held).tocsr(), along + across


def assert_every_end_has_its_digits(a, k, true, forms=FORMS):
    sizes = np.sort(np.abs(true))[::-1]
    for form in forms:
        for which, expected in ("largest", true[::-1]), ("smallest", true), ("magnitude", sizes):
            found = lp.top_eigenpairs(form(a), k, which).eigenvalues
            found = np.abs(found) if which == "magnitude" else found
            assert exact.relative_errors(found, expected[:k]).max() < 1e-10, which
        assert exact.relative_errors(lp.svd(form(a), k).S, sizes[:k]).max() < 1e-10


@pytest.mark.parametrize("penalty", [1e6, 1e10, 1e16, 1e20])
def test_a_penalty_costs_a_bar_no_digits(penalty):
    assert_every_end_has_its_digits(bar(penalty), 2, exact.eigenvalues(bar(penalty), bits=200))


@pytest.mark.parametrize("family", GRADED)
@pytest.mark.parametrize(
    ("n", "k"),
    [(12, 12), *(pytest.param(n, 2, marks=pytest.mark.slow) for n in (32, 33, 136, 137))],
)
def test_graded_matrices_keep_their_digits_on_each_route(family, n, k):
    a = gallery.matrix(family, n).matrix
    assert_every_end_has_its_digits(a, k, exact.eigenvalues(a, bits=300))


@settings(max_examples=settings().max_examples // 3)
@given(strategies.graded_matrices(sparse=True) | strategies.penalised_matrices(), st.data())
def test_any_graded_sparse_matrix_keeps_its_digits(a, data):
    k = data.draw(st.integers(1, len(a)))
    assert_every_end_has_its_digits(a, k, exact.eigenvalues(a), [sparse.csr_array])


def test_a_dense_matrix_above_the_order_for_eigh_keeps_its_digits():
    a = gallery.matrix("penalty", 200).matrix
    explanation = lp.explain(a, 2, which="smallest")
    assert explanation.route == "block Lanczos and eigh of the whole matrix"
    true = 4 * np.sin(np.array([1, 3]) * np.pi / (2 * 399)) ** 2
    assert_allclose(explanation.result.eigenvalues, true, rtol=1e-10)


def test_scaling_a_dense_matrix_loses_no_small_row():
    assert lp.top_eigenpairs(np.diag([1e200, 1e-200]), 1, "smallest").eigenvalues == [1e-200]


def test_every_product_is_counted_and_the_limit_on_them_holds():
    a = bar(1e16)
    seen = []
    counting = LinearOperator(a.shape, lambda v: seen.append(v) or a @ v, dtype=float)
    explanation = lp.explain(counting, 2, which="smallest")
    assert explanation.result.products == explanation.total("products") == len(seen)
    with pytest.raises(lp.ConvergenceError, match="cannot resolve"):
        lp.top_eigenpairs(counting, 2, "smallest", max_products=100)


@pytest.mark.parametrize("form", FORMS)
def test_a_penalty_does_not_hide_that_the_other_rows_are_not_symmetric(form):
    a = bar(1e20)
    a[30, 31] /= 2
    with pytest.raises(lp.InputError, match="not symmetric"):
        lp.top_eigenpairs(form(a), 2, "smallest")


@pytest.mark.slow
def test_the_largest_order_for_eigh_is_solved():
    a, true = held_mesh(64, 1e20)
    assert_allclose(lp.top_eigenpairs(a, 2, "smallest").eigenvalues, true, rtol=1e-10)


@pytest.mark.parametrize("form", FORMS[1:])
@pytest.mark.parametrize("penalty", [1e12, 1e20, 1e300])
def test_a_larger_order_is_refused(form, penalty):
    a, true = held_mesh(65, penalty)
    with pytest.raises(lp.ConvergenceError, match="cannot resolve") as caught:
        lp.top_eigenpairs(form(a), 2, "smallest")
    partial = caught.value.partial
    assert (np.abs(partial.eigenvalues - true) <= partial.residuals).all()


def test_the_remedies_for_a_larger_order_work():
    a, true = held_mesh(65, 1e20)
    with pytest.raises(lp.ConvergenceError, match=r"delete them and their columns.*splu"):
        lp.top_eigenpairs(a, 2, "smallest")
    assert_allclose(lp.top_eigenpairs(a[65:, 65:], 2, "smallest").eigenvalues, true, rtol=1e-10)
    inverse = LinearOperator(a.shape, splu(a.tocsc()).solve)
    assert_allclose(1 / lp.top_eigenpairs(inverse, 2).eigenvalues, true, rtol=1e-10)


def test_a_mild_penalty_is_solved_at_a_larger_order():
    a, _ = held_mesh(65, 1e7)
    inverse = LinearOperator(a.shape, splu(a.tocsc()).solve)
    true = 1 / lp.top_eigenpairs(inverse, 2).eigenvalues
    assert_allclose(lp.top_eigenpairs(a, 2, "smallest").eigenvalues, true, rtol=1e-10)


def test_a_penalty_that_ties_two_unknowns_excuses_no_error():
    a, _ = held_mesh(65, 0.0)
    ends = ([2000, 2000, 2001, 2001], [2000, 2001, 2000, 2001])
    tie = sparse.csr_array((1e15 * np.array([1, -1, -1, 1]), ends), a.shape)
    with pytest.raises(lp.ConvergenceError, match="cannot resolve"):
        lp.top_eigenpairs(a + tie, 2, "smallest")


def test_a_large_svd_names_the_k_that_it_can_resolve():
    a = sparse.diags_array(np.r_[1e20, 1e19, 1 / np.arange(1, 5000)])
    with pytest.raises(lp.ConvergenceError, match="cannot resolve") as caught:
        lp.svd(a, 4)
    k = int(re.search(r"k=(\d+)", str(caught.value))[1])
    assert_allclose(lp.svd(a, k).S, [1e20, 1e19], rtol=1e-14)


@pytest.mark.parametrize("form", FORMS[1:])
def test_true_zeros_are_not_refused_at_a_larger_order(form):
    empty_rows = form(sparse.diags_array(np.r_[3, 2, np.zeros(5000)]))
    assert_allclose(lp.top_eigenpairs(empty_rows, 3).eigenvalues, [3, 2, 0], atol=1e-14)
    assert_allclose(lp.svd(empty_rows, 3).S, [3, 2, 0], atol=1e-14)

    leaves = np.arange(1, 50_000)
    spokes = sparse.csr_array((np.ones(len(leaves)), (0 * leaves, leaves)), (50_000, 50_000))
    star = form(laplacian(spokes + spokes.T))
    assert_allclose(lp.top_eigenpairs(star, 2, "smallest").eigenvalues, [0, 1], atol=1e-10)
