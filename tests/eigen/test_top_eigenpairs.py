"""`top_eigenpairs` misses nothing, and says so when it has not converged."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import linalg_pca as lp
from linalg_pca import gallery, verify
from linalg_pca.core.signs import signs
from linalg_pca.eigen.lanczos import basis

FORMS = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.coo_matrix, aslinearoperator]


def check(a, k, form=None, **options):
    """Solve by Lanczos. Compare the values with LAPACK's, and the residuals with the true ones."""
    if form is None:  # A small array would go to `eigh`.
        form = np.asarray if len(a) > 128 + 4 * k else sparse.csr_array
    explanation = lp.explain(form(a), k, **options)
    assert explanation.route.startswith("block Lanczos")
    found = explanation.result
    size = np.abs(a).max() or 1
    true = np.linalg.eigvalsh(a / size)[::-1]
    norm = np.abs(true).max()
    assert_allclose(found.eigenvalues / size, true[:k], rtol=0, atol=1e-10 * norm)
    assert verify.eigenpairs(a, *found, tol=1e-10)
    errors = a / size @ found.eigenvectors - found.eigenvectors * (found.eigenvalues / size)
    assert_allclose(found.residuals / size, np.linalg.norm(errors, axis=0), atol=1e-13 * norm)
    return found


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.slow
def test_the_gallery_is_solved_in_every_form(form):
    for case in gallery.matrices([153]):
        check(case.matrix, 6, form)


@given(
    st.integers(1, 40),
    st.integers(1, 50),
    st.sampled_from([0, 1e-13, 1e-9, 1e-6]),
    st.integers(0, 999),
)
def test_every_copy_of_a_repeated_eigenvalue_is_found(copies, k, gap, seed):
    rng = np.random.default_rng(seed)
    values = np.r_[3, 2 + gap * rng.random(copies), rng.uniform(-1, 1, 400)]
    found = lp.top_eigenpairs(sparse.diags_array(rng.permutation(values)), k)
    assert_allclose(found.eigenvalues, np.sort(values)[::-1][:k], rtol=0, atol=3e-10)
    assert verify.orthonormality(found.eigenvectors) < 1e-13


@pytest.mark.parametrize(
    ("a", "k"),
    [
        (np.diag([1.0, -1]), 2),
        (np.array([[2.0, -1], [-1, 2]]), 1),
        (np.eye(21) - 1 / 21, 2),
        (np.diag(np.r_[1, -np.logspace(0, 8, 300)]), 1),
        (-np.diag(np.logspace(0, -8, 100)), 1),
        (np.diag(1 - 0.9 ** np.arange(400)), 3),
        (np.ones((300, 300)), 7),
        (np.zeros((300, 300)), 30),
        (np.eye(300), 30),
        (gallery.matrix("random", 61).matrix, 61),
    ],
)
def test_matrices_that_defeat_plain_power_iteration_are_solved(a, k):
    check(a, k)


def test_a_gap_of_a_millionth_is_resolved():
    q = gallery.orthogonal(200)
    a = gallery.compose(np.r_[1, 1 - 1e-6, np.linspace(0.9, 0, 198)], q)
    assert_allclose(abs(check(a, 2).eigenvectors.T @ q[:, :2]), np.eye(2), atol=1e-7)


def test_large_negative_eigenvalues_do_not_blur_the_top():
    a = gallery.with_spectrum(np.r_[-1e9, -1e8, np.linspace(0, 1, 198)])
    assert_allclose(check(a, 3).eigenvalues, np.linspace(0, 1, 198)[:-4:-1], atol=1e-5)


def test_a_misleading_start_costs_only_time():
    a = np.diag(np.arange(200.0))
    check(a, 3, start=np.eye(200)[:, 100:110])
    check(a, 3, start=np.zeros(200))


@pytest.mark.parametrize("seed", range(25))
def test_a_start_within_a_small_invariant_subspace_gives_the_same_pairs(seed):
    block = gallery.matrix("random", 5, seed).matrix
    copies = np.eye(3 + seed)
    k = 2 + seed % 3
    a = np.kron(copies, block)
    eigenvectors = np.kron(copies, np.linalg.eigh(block).eigenvectors)
    check(a, k, start=eigenvectors[:, :k])
    check(a, k, start=np.eye(len(a), k))


def second_difference(v):
    return -np.diff(v, 2, prepend=0, append=0)


def into_its_argument(v):
    v[:] = second_difference(v)
    return v


def into_one_buffer(v, buffer=np.empty(50)):  # noqa: B008
    buffer[:] = second_difference(v)
    return buffer


@pytest.mark.parametrize(
    "matvec",
    [
        second_difference,
        into_its_argument,
        into_one_buffer,
        lambda v: second_difference(v).tolist(),
        lambda v: second_difference(v)[:, None],
    ],
)
@pytest.mark.parametrize("kind", [LinearOperator, SimpleNamespace])
def test_an_operator_needs_only_a_shape_and_a_product_with_flat_vectors(kind, matvec):
    found = lp.top_eigenpairs(kind(shape=(50, 50), matvec=matvec), 2)
    assert_allclose(found.eigenvalues, 2 + 2 * np.cos(np.pi * np.array([1, 2]) / 51), rtol=1e-12)


@pytest.mark.parametrize("parts", [{"matvec": np.diff, "shape": (9, 9)}, {"matvec": np.copy}])
def test_an_operator_of_the_wrong_shape_is_refused(parts):
    with pytest.raises(lp.InputError, match="has shape"):
        lp.top_eigenpairs(SimpleNamespace(**parts), 1)


def test_products_are_counted_and_the_bits_repeat():
    a = gallery.matrix("random", 300).matrix
    seen = []

    def matvec(x):
        seen.append(x)
        return a @ x

    counting = LinearOperator(a.shape, matvec, dtype=float)
    assert lp.top_eigenpairs(counting, 5).products == len(seen)
    assert_array_equal(lp.top_eigenpairs(a, 5).eigenvectors, lp.top_eigenpairs(a, 5).eigenvectors)


def test_float32_gives_the_float64_answer_rounded():
    a = gallery.matrix("random", 150).matrix.astype(np.float32)
    expected = lp.top_eigenpairs(a.astype(float), 3).eigenvalues.astype(np.float32)
    assert_array_equal(lp.top_eigenpairs(a, 3).eigenvalues, expected, strict=True)


def test_running_out_of_products_raises_with_the_best_so_far():
    with pytest.raises(lp.ConvergenceError, match="max_products") as caught:
        lp.top_eigenpairs(sparse.diags_array(np.linspace(0, 1, 5000)), 2, max_products=50)
    assert caught.value.partial.residuals.min() > 1e-10
    assert 0.9 < caught.value.partial.eigenvalues[0] < 1


def test_a_partial_result_has_the_signs_and_type_of_a_whole_one():
    a = gallery.matrix("random", 300).matrix.astype(np.float32)
    with pytest.raises(lp.ConvergenceError) as caught:
        lp.top_eigenpairs(a, 8, max_products=20)
    values, vectors = caught.value.partial
    assert (values.dtype, vectors.dtype) == (np.float32, np.float32)
    assert (signs(vectors) == 1).all()
    errors = np.linalg.norm(a @ vectors - vectors * values, axis=0)
    assert_allclose(caught.value.partial.residuals, errors, rtol=1e-4)


@pytest.mark.parametrize("scale", [2.0**-600, 2.0**600])
def test_a_partial_result_is_in_the_units_of_the_matrix(scale):
    a = gallery.matrix("random", 300).matrix
    with pytest.raises(lp.ConvergenceError) as plain:
        lp.top_eigenpairs(a, 2, max_products=20)
    with pytest.raises(lp.ConvergenceError) as scaled:
        lp.top_eigenpairs(a * scale, 2, max_products=20)
    assert_allclose(scaled.value.partial.eigenvalues / scale, plain.value.partial.eigenvalues)
    assert_allclose(scaled.value.partial.residuals / scale, plain.value.partial.residuals)


def test_the_partial_result_of_an_inner_step_is_not_passed_on(monkeypatch):
    def give_up(h, triangle):
        raise lp.ConvergenceError("No luck.", np.linalg.eigh(h))

    monkeypatch.setattr(basis, "eigh", give_up)
    with pytest.raises(lp.ConvergenceError, match="No luck") as caught:
        lp.top_eigenpairs(gallery.matrix("random", 300).matrix, 2)
    assert caught.value.partial.eigenvectors.shape == (300, 0)


def test_inexact_products_are_not_passed_off_as_converged():
    a = gallery.matrix("random", 200).matrix.astype(np.float32)
    single = LinearOperator(a.shape, lambda x: a @ x.astype(np.float32), dtype=np.float32)
    assert 1e-8 < lp.top_eigenpairs(single, 2).residuals.max() < 1e-4
    disguised = LinearOperator(a.shape, lambda x: (single @ x).astype(float), dtype=float)
    with pytest.raises(lp.ConvergenceError, match="Raise"):
        lp.top_eigenpairs(disguised, 2)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("entry", "message"), [(5, "not symmetric"), (np.nan, "(?i)nan")])
def test_a_bad_matrix_is_refused_in_every_form(form, entry, message):
    a = np.eye(50)
    a[3, 7] = entry
    with pytest.raises(lp.InputError, match=message):
        lp.top_eigenpairs(form(a), 2)


@pytest.mark.parametrize(
    "a",
    [
        np.broadcast_to(1.0, (10**6, 10**6)),
        np.broadcast_to(np.float16(1), (10**6, 10**6)),
        sparse.coo_array((10**13, 10**13)),
        SimpleNamespace(shape=(10**13, 10**13), matvec=np.copy),
    ],
)
def test_a_matrix_too_large_for_memory_is_refused(a):
    with pytest.raises(lp.TooLargeError, match="GB of memory"):
        lp.top_eigenpairs(a, 1)


@pytest.mark.parametrize(
    "huge",
    [
        {"a": np.broadcast_to(1.0, (10**12, 3, 3))},
        {"a": SimpleNamespace(shape=(10**400, 10**400), matvec=np.copy)},
        {"k": 10**400},
        {"tol": 10**400},
        {"max_products": 10**400},
        {"start": np.broadcast_to(1.0, (3, 10**12))},
    ],
)
def test_any_other_huge_argument_is_refused(huge):
    with pytest.raises(lp.InputError):
        lp.top_eigenpairs(**{"a": np.eye(3), "k": 1, **huge})


@pytest.mark.parametrize(
    "options", [{"k": 0}, {"k": 4}, {"k": 1.5}, {"k": 1, "tol": -1}, {"k": 1, "start": [1]}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(lp.InputError):
        lp.top_eigenpairs(np.eye(3), **options)
