"""The options of `eigh` with a second matrix, and its errors."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from threadpoolctl import threadpool_limits

import linalg_pca as lp
from linalg_pca.core.signs import ties_with_largest
from linalg_pca.eigen.jacobi import stacks
from tests.eigen.generalized.examples import covariance, grading, normal, with_spectrum

both_kinds = pytest.mark.parametrize("kind", [float, complex])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def same_bits(found, expected):
    return all(map(np.array_equal, found, expected))


@both_kinds
def test_the_leader_of_each_final_vector_is_positive(rng, kind):
    a, b = covariance(rng, 5, 2, 20, kind=kind) * grading(rng, 5, 1)
    vectors = lp.eigh(a, b=b).eigenvectors
    is_tied = ties_with_largest(vectors, np.abs(vectors).max(axis=-2, keepdims=True))
    leaders = np.take_along_axis(vectors, is_tied.argmax(axis=-2, keepdims=True), axis=-2)
    assert (leaders.real > 0).all()
    assert not leaders.imag.any()


def test_of_tied_entries_the_first_leads():
    assert (lp.eigh([[2, 1], [1, 2]], b=[[3, -1], [-1, 3]]).eigenvectors[0] > 0).all()


@both_kinds
@pytest.mark.parametrize(
    ("of_a", "of_b"), [((3,), (3,)), ((4,), ()), ((), (4,)), ((2, 1), (3,)), ((1,), ())]
)
def test_a_pencil_has_the_same_bits_alone_as_in_a_broadcast_stack(rng, kind, of_a, of_b):
    a = covariance(rng, 3, *of_a, kind=kind)
    b = covariance(rng, 3, *of_b)
    values, vectors = lp.eigh(a, b=b)
    each_a, each_b = np.broadcast_arrays(a, b)
    assert vectors.shape == each_a.shape
    for place in np.ndindex(each_a.shape[:-2]):
        assert same_bits((values[place], vectors[place]), lp.eigh(each_a[place], b=each_b[place]))


@pytest.mark.parametrize(("n", "count"), [(3, 700), (260, 1)])
def test_the_bits_do_not_depend_on_the_threads(rng, n, count):
    a, b = covariance(rng, n, 2, count)
    with threadpool_limits(1):
        alone = lp.eigh(a, b=b)
    assert same_bits(lp.eigh(a, b=b), alone)
    assert np.abs(a @ alone[1] - b @ alone[1] * alone[0][:, None]).max() < 1e-13


@both_kinds
def test_any_strides_will_do_and_no_input_is_changed(rng, kind):
    a, b = covariance(rng, 18, 2, kind=kind)
    a, b = a[::-2, ::-2], np.asfortranarray(b[:9, :9])
    copies = a.copy(), b.copy()
    assert same_bits(lp.eigh(a, b=b), lp.eigh(copies[0], b=copies[1]))
    assert same_bits((a, b), copies)


@both_kinds
@pytest.mark.parametrize(("uplo", "is_read"), [("L", np.tri(9) == 1), ("U", np.tri(9).T == 1)])
def test_uplo_reads_one_triangle_of_both(rng, kind, uplo, is_read):
    pencil = covariance(rng, 9, 2, kind=kind)
    halves = np.where(is_read, pencil, np.nan)
    if kind is complex:
        halves += 5j * np.eye(9)
    assert same_bits(lp.eigh(halves[0], uplo, b=halves[1]), lp.eigh(pencil[0], b=pencil[1]))


@both_kinds
def test_rounded_asymmetry_is_averaged(rng, kind):
    pencil = covariance(rng, 5, 2, kind=kind)
    noise = 1e-7 * normal(rng, (5, 5), kind)
    a, b = pencil + noise - noise.T.conj()
    assert lp.eigvalsh(a, b=b) == pytest.approx(lp.eigvalsh(pencil[0], b=pencil[1]), rel=1e-13)


@pytest.mark.parametrize("of_a", ["f2", "f4", "f8", "g", "i1", "i4", "?", "c8", "c16"])
@pytest.mark.parametrize("of_b", ["f4", "f8", "u1", "i8", "c8"])
def test_the_types_are_scipys(of_a, of_b):
    a = np.array([[1, 1], [1, 0]], of_a)
    b = np.array([[2, 1], [1, 2]], of_b)
    for found, expected in zip(lp.eigh(a, b=b), scipy.linalg.eigh(a, b), strict=True):
        assert found.dtype == expected.dtype
        assert abs(found) == pytest.approx(abs(expected), abs=1e-6)


@both_kinds
@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)])
def test_empty_input_gives_empty_results(kind, shape):
    values, vectors = lp.eigh(np.zeros(shape), b=np.eye(shape[-1], dtype=kind))
    assert (values.shape, vectors.shape, vectors.dtype) == (shape[:-1], shape, kind)


@pytest.mark.parametrize("dtype", ["f8", "f4", "c16"])
def test_a_subset_is_a_part_of_the_whole(rng, dtype):
    a, b = covariance(rng, 8, 2, kind=complex if dtype == "c16" else float).astype(dtype)
    values, vectors = lp.eigh(a, b=b)
    for subset in {"subset_by_index": (2, 5)}, {"subset_by_value": values[[1, 5]].tolist()}:
        found = lp.eigh(a, b=b, **subset)
        assert np.array_equal(found.eigenvalues, values[2:6])
        assert found.eigenvectors == pytest.approx(vectors[:, 2:6], abs=1e-14)
    assert lp.eigh(a, b=b, subset_by_value=(-2, -1)).eigenvectors.shape == (8, 0)


@both_kinds
@pytest.mark.parametrize("n", [3, 34])
def test_a_pencil_with_nan_in_either_matrix_does_not_stop_its_stack(rng, kind, n):
    a, b = covariance(rng, n, 2, 4, kind=kind)
    whole = lp.eigh(a[2], b=b[2])
    a[0, 0, 1] = np.nan
    b[1, 2, 2] = np.inf
    a[3] = np.nan
    b[3] = np.triu(-b[3])  # Whatever else is wrong with a masked pencil.
    values, vectors = lp.eigh(a, b=b, nan_policy="propagate")
    assert np.isnan(values[[0, 1, 3]]).all()
    assert np.isnan(vectors[[0, 1, 3]]).all()
    assert same_bits((values[2], vectors[2]), whole)


@pytest.mark.parametrize("name", ["a", "b"])
@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.nan, r"matrix NAME holds nan at \[1, 0, 2\]"),
        (0.5, r"matrix NAME is not symmetric: entry \[1, 0, 2\]"),
        (0.5j, r"matrix NAME is not Hermitian: entry \[1, 0, 2\]"),
    ],
)
def test_a_bad_entry_is_named_with_its_matrix(name, value, message):
    pencil = {key: np.tile(np.eye(3, dtype=type(value)), (2, 1, 1)) for key in "ab"}
    pencil[name][1, 0, 2] = value
    with pytest.raises(lp.InputError, match=message.replace("NAME", name)):
        lp.eigh(**pencil)


@pytest.mark.parametrize("nan_policy", ["raise", "propagate"])
@pytest.mark.parametrize(
    ("b", "message"),
    [
        ([[1, 2], [2, 1]], "it is indefinite.*from -1 to 3.*exchange the two"),
        ([[1, 2j], [-2j, 1]], "it is indefinite.*from -1 to 3"),
        ([[1e-300, 1e300], [1e300, 1e-300]], "it is indefinite"),
        ([[1, 1], [1, 1]], "it is singular.*within its range"),
        ([[1, 1j], [-1j, 1]], "it is singular"),
        ([[1, 0], [0, 0]], r"entry \[2, 1, 1\] is 0.0.*within its range"),
        ([[-1, 0], [0, 1]], r"entry \[2, 0, 0\] is -1.0"),
    ],
)
def test_a_b_that_is_not_definite_is_refused_with_its_own_place(b, message, nan_policy):
    a = np.ones((5, 1, 2, 2))
    with pytest.raises(lp.InputError, match=rf"b at \[2\] is not positive definite: {message}"):
        lp.eigh(a, b=[np.eye(2), np.eye(2), b], nan_policy=nan_policy)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "c16"])
@pytest.mark.parametrize("n", [2, 5, 12])
def test_a_scatter_of_one_row_too_few_is_refused_whatever_its_rounding(rng, dtype, n):
    for x in normal(rng, (15, n - 1, n), complex if dtype == "c16" else float):
        a = covariance(rng, n) * grading(rng, n, 5)  # This decides the order of the pivots.
        with pytest.raises(lp.InputError, match="b is not positive definite: it is singular"):
            lp.eigvalsh(a, b=(x.T.conj() @ x).astype(dtype))


@pytest.mark.parametrize(("dtype", "condition"), [("f8", 1e13), ("f4", 1e4), ("f2", 100)])
def test_a_b_that_is_only_ill_conditioned_is_solved(rng, dtype, condition):
    b = with_spectrum(rng, np.repeat([1, 1 / condition], 10)).astype(dtype)
    assert lp.eigvalsh(b.astype(float), b=b) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_eigenvalues_that_no_float_holds_are_refused(rng, size):
    a, b = covariance(rng, 3, 2)
    with pytest.raises(lp.InputError, match=r"eigenvalues at \[1\] are too large or too small"):
        lp.eigh([b / size, a * size], b=b / size)


@pytest.mark.parametrize(
    ("b", "message"),
    [
        (np.eye(2), "of the same order"),
        (np.ones((4, 3, 3)), "leading axes broadcast"),
        (np.ones(3), r"matrix b has shape \(3,\)"),
        (scipy.sparse.eye_array(3), r"b\.toarray"),
        ([["x"]], "matrix b holds 'x'"),
    ],
)
def test_a_b_of_the_wrong_form_is_refused(b, message):
    with pytest.raises(lp.InputError, match=message):
        lp.eigh(np.ones((2, 3, 3)), b=b)


def test_a_stack_that_cannot_fit_is_refused_at_once():
    many = np.broadcast_to(np.eye(3), (10**6, 3, 3))
    with pytest.raises(lp.TooLargeError):
        lp.eigh(many[:, None], b=many)


def test_unconverged_eigenpairs_are_those_of_the_callers_problem(rng, monkeypatch):
    a, b = covariance(rng, 6, 2)
    monkeypatch.setattr(stacks, "MAX_SWEEPS", 1)
    with pytest.raises(lp.ConvergenceError) as caught:
        lp.eigh(a, b=b)
    vectors = caught.value.partial.eigenvectors
    assert vectors.T @ b @ vectors == pytest.approx(np.eye(6), abs=1e-13)


@both_kinds
def test_explain_tells_of_the_reduction(rng, kind):
    a, b = covariance(rng, 34, 2, 2, kind=kind)
    explanation = lp.explain(a, b=b)
    assert explanation.reasons[0].startswith("With a second matrix")
    names = [step.name for step in explanation.steps]
    assert (names[0], names[-2]) == ("Reduce the pencil", "Transform the vectors back")
    assert explanation.steps[0].figures["pencils"] == 2
    assert same_bits(explanation.result, lp.eigh(a, b=b))


@pytest.mark.slow
def test_one_matrix_does_not_import_the_reduction():
    program = "import sys, linalg_pca as lp; lp.eigh([[1.0]]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=300)
    assert "linalg_pca.eigen.full" in modules
    assert "linalg_pca.eigen.generalized" not in modules
