"""`top_eigenpairs` finds the smallest pairs, or the largest in magnitude, by either route."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import aslinearoperator

import linalg_pca as lp
from linalg_pca import gallery, strategies, verify
from linalg_pca.eigen import top
from tests import exact

CHOICES = ["largest", "smallest", "magnitude"]
FORMS = [np.asarray, sparse.csr_array, aslinearoperator]
SMALL = np.diag([3.0, -9.0, 2.0, -1.0])


def check(a, k, which, form=sparse.csr_array, **options):
    found = lp.top_eigenpairs(form(a), k, which, **options)
    assert verify.top_pairs(a, *found, which, tol=1e-10)
    return found


def diagonal(*parts):
    return sparse.diags_array(np.hstack(parts))


def paths(*lengths):
    edges = sparse.block_diag([sparse.eye_array(length, k=1) for length in lengths])
    return (edges + edges.T).toarray()


def assert_every_zero_is_found(components, k, normed, form):
    lengths = np.linspace(1, 300 / components, components).astype(int)  # The first is a lone node.
    values, _ = check(laplacian(paths(*lengths), normed=normed), k, "smallest", form)
    assert (np.abs(values) < 1e-13).sum() == min(k, components)


@pytest.mark.parametrize(
    ("components", "k", "normed", "form"),
    [
        (2, 3, False, sparse.csr_array),
        (12, 5, True, aslinearoperator),
        (24, 3, False, np.asarray),
        (12, 12, False, sparse.csr_array),
        (50, 52, True, sparse.csr_array),
    ],
)
def test_a_laplacian_has_a_zero_for_each_component(components, k, normed, form):
    assert_every_zero_is_found(components, k, normed, form)


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("normed", [False, True])
@pytest.mark.parametrize("components", [2, 3, 5, 9, 17, 33, 50, 80])
def test_every_zero_is_found_for_k_below_at_and_above_their_number(components, normed, form):
    for k in components // 2, components - 1, components, components + 1, components + 5:
        assert_every_zero_is_found(components, k, normed, form)


@settings(max_examples=settings().max_examples // 3)
@given(st.integers(1, 20).flatmap(strategies.graphs), st.integers(1, 12))
def test_any_forest_gives_its_zeros_and_its_pairs_of_opposite_sign(graph, k):
    k = min(k, len(graph))
    check(laplacian(graph), k, "smallest")
    check(graph, k, "magnitude")


@pytest.mark.parametrize("k", [1, 2, 3])
def test_a_bipartite_graph_gives_both_signs_and_either_at_a_tie(k):
    values, _ = check(paths(60), k, "magnitude")
    assert np.sign(values[: k // 2 * 2]).sum() == 0


def test_copies_at_both_ends_are_found():
    a = diagonal([3.0] * 5, [-3.0] * 4, [-2.5] * 3, np.linspace(-1, 1, 300), np.linspace(1, 2, 9))
    values, _ = lp.top_eigenpairs(a, 13, "magnitude")
    assert_allclose(np.sort(values), [-3] * 4 + [-2.5] * 3 + [2] + [3] * 5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_crowded_end_that_converges_late_still_wins(sign):
    crowd = -1.0001 * np.linspace(0, 1, 300) ** 0.5
    a = sign * diagonal([1.0], crowd)
    assert_allclose(lp.top_eigenpairs(a, 1, "magnitude").eigenvalues, [-1.0001 * sign])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("shift", [0, 0.01])
def test_a_crowded_end_that_is_far_behind_costs_no_products(sign, shift):
    # At this order convergence is tested after nearly every step, so the counts are sharp.
    a = diagonal(1 / np.arange(1, 100_000) - shift)
    one_end = lp.top_eigenpairs(a, 4)
    both_ends = lp.top_eigenpairs(sign * a, 4, "magnitude")
    assert_allclose(both_ends.eigenvalues, sign * one_end.eigenvalues)
    assert both_ends.products <= 1.2 * one_end.products


def test_magnitude_keeps_the_digits_that_squaring_would_lose():
    values = np.array([1, -1e-4, 1e-8, -1e-9])
    found = lp.top_eigenpairs(diagonal(values, np.linspace(-1e-10, 1e-10, 200)), 4, "magnitude")
    assert_allclose(found.eigenvalues, values, rtol=1e-6)


X = np.random.default_rng(0).integers(-9, 10, (12, 12)).astype(float)
GRADES = 10.0 ** -np.arange(12)
HARD = {
    "graded": (X + X.T) * np.outer(GRADES, GRADES),
    "singular": X[:5].T @ X[:5],
    "repeated": np.kron(np.eye(3), (X + X.T)[:4, :4]),
    "huge": (X + X.T) * 1e298,
    "tiny": (X + X.T) * 1e-300,
}


@pytest.mark.parametrize("name", HARD)
def test_the_values_agree_with_exact_arithmetic(name):
    a = HARD[name]
    unit = 2.0 ** np.frexp(np.abs(a).max())[1]
    true = exact.eigenvalues(a / unit) * unit
    wanted = {"smallest": true[:4], "magnitude": true[np.argsort(-np.abs(true))][:4]}
    for which, expected in wanted.items():
        for form in np.asarray, sparse.csr_array:
            values, _ = check(a, 4, which, form)
            assert_allclose(values, expected, rtol=0, atol=1e-14 * np.abs(true).max())


@pytest.mark.slow
@pytest.mark.parametrize("which", CHOICES)
@pytest.mark.parametrize("form", FORMS)
def test_the_gallery_is_solved_for_each_choice(which, form):
    for case in gallery.matrices([5, 160]):
        check(case.matrix, 4, which, form)


@pytest.mark.parametrize("which", ["smallest", "magnitude"])
def test_a_start_at_the_wrong_end_costs_only_time(which):
    a = np.diag(np.r_[-3, -2, np.linspace(-1, 1, 60), 1.5, 1.6])
    check(a, 2, which, start=np.eye(64)[:, -2:])


@pytest.mark.parametrize("which", ["smallest", "magnitude"])
def test_a_partial_result_has_the_most_wanted_first_and_its_true_residuals(which):
    a = diagonal(np.linspace(-2, 1, 2000))
    with pytest.raises(lp.ConvergenceError, match="max_products") as caught:
        lp.top_eigenpairs(a, 2, which, max_products=30)
    values, vectors = caught.value.partial
    assert -2 < values[0] < values[1] < -1.8
    errors = np.linalg.norm(a @ vectors - vectors * values, axis=0)
    assert_allclose(caught.value.partial.residuals, errors)


@pytest.mark.parametrize("which", CHOICES)
def test_a_whole_solve_measures_its_residuals_and_rounds_float32_last(which):
    a = gallery.matrix("random", 40).matrix.astype(np.float32)
    double = check(a.astype(float), 3, which, np.asarray)
    assert double.products == 3
    assert 0 < double.residuals.max() < 1e-13
    single = lp.top_eigenpairs(a, 3, which)
    assert_array_equal(single.eigenvalues, double.eigenvalues.astype(np.float32), strict=True)


def test_a_whole_solve_that_fails_leaves_top_pairs_as_its_partial_result(monkeypatch):
    def give_up(a, triangle):
        raise lp.ConvergenceError("No luck.", lp.eigh(a))

    monkeypatch.setattr(top, "eigh", give_up)
    with pytest.raises(lp.ConvergenceError, match="No luck") as caught:
        lp.top_eigenpairs(SMALL, 2, "smallest")
    assert_array_equal(caught.value.partial.eigenvalues, [-9, -1])


def test_a_matrix_too_large_for_eigh_is_left_to_lanczos(monkeypatch):
    monkeypatch.setattr(top, "fits", lambda numbers: False)
    assert lp.explain(SMALL, 2).route == "block Lanczos"


@pytest.mark.parametrize(("which", "values"), [("LA", [3, 2]), ("SA", [-9, -1]), ("LM", [-9, 3])])
def test_eigshs_names_mean_the_same(which, values):
    assert_array_equal(lp.top_eigenpairs(SMALL, 2, which=which).eigenvalues, values)


def test_a_looser_tol_takes_fewer_products():
    a = diagonal(np.linspace(1, 2, 100))
    by_name = lp.top_eigenpairs(a, 1, which="smallest", tol=1e-3)
    assert by_name.products < lp.top_eigenpairs(a, 1, "smallest").products
    assert lp.top_eigenpairs(a, 1, "smallest", tol=1e-3).eigenvalues == by_name.eigenvalues


@pytest.mark.parametrize(
    ("which", "remedy"),
    [
        ("SM", "semidefinite matrix, choose 'smallest'"),
        ("BE", "once with 'largest' and once"),
        ("lowest", "Choose 'largest'"),
        (["LA"], "Choose 'largest'"),
        (1e-3, "write tol="),
        (0, "write tol="),
        (np.float32(1e-3), "write tol="),
    ],
)
def test_a_choice_that_is_not_offered_is_refused_with_a_remedy(which, remedy):
    with pytest.raises(lp.InputError, match=remedy):
        lp.top_eigenpairs(SMALL, 1, which)


def test_the_repr_names_every_field():
    text = repr(lp.top_eigenpairs(SMALL, 1))
    assert text.startswith("TopEigenpairs(eigenvalues=array([3.]), eigenvectors=array(")
    assert text.endswith("residuals=array([0.]), products=1)")
