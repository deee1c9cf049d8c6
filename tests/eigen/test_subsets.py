"""Subsets, values alone and stacks with gaps give what the whole solve gives."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import linalg_pca as lp
from linalg_pca import gallery, strategies, verify
from linalg_pca.core.results import EPS
from linalg_pca.core.signs import signs
from linalg_pca.eigen.tridiagonal.inverse_iteration import eigenvectors_at
from tests.awkward import correlated
from tests.eigen.steps import enlarged, tridiagonal


def covariance(n, decades=0):
    x = np.random.default_rng(n).normal(size=(3 * n, n)) * np.logspace(0, decades, n)
    return x.T @ x


def assert_eigenpairs(a, values, vectors):
    size = abs(a).max() or 1
    residuals = a / size @ vectors - vectors * (values / size)
    assert abs(residuals).max(initial=0) <= 3 * len(a) * EPS * np.linalg.norm(a / size, 1)
    assert_allclose(vectors.T @ vectors, np.eye(len(values)), rtol=0, atol=2 * len(a) * EPS)


@pytest.mark.parametrize("n", [7, 40, 130])
def test_every_subset_of_the_gallery_is_that_of_the_whole(n):
    for name, a, _ in gallery.matrices([n]):
        whole = lp.eigh(a).eigenvalues
        rounding = n * EPS * abs(whole).max()
        assert_allclose(lp.eigvalsh(a), whole, rtol=0, atol=rounding, err_msg=name)
        for first, last in (0, 0), (n // 2, n // 2 + 2), (n - 5, n - 1), (1, n - 2):
            values, vectors = lp.eigh(a, subset_by_index=(first, last))
            assert_allclose(values, whole[first : last + 1], rtol=0, atol=rounding, err_msg=name)
            assert_eigenpairs(a, values, vectors)
            assert (signs(vectors) == 1).all(), name


@pytest.mark.parametrize("decades", [0, 0.5, 1, 2, 12])
@pytest.mark.parametrize("sign", [1, -1])
def test_subsets_and_values_alone_keep_their_relative_accuracy(decades, sign):
    a = sign * covariance(60, decades)
    whole = lp.eigh(a).eigenvalues
    assert_allclose(lp.eigvalsh(a), whole, rtol=1e-13)
    for first in range(0, 60, 6):
        wanted = whole[first : first + 6]
        assert_allclose(lp.eigvalsh(a, subset_by_index=(first, first + 5)), wanted, rtol=1e-13)
        ends = wanted[[0, -1]] + 1e-6 * abs(wanted[[0, -1]])
        assert_allclose(lp.eigh(a, subset_by_value=ends).eigenvalues, wanted[1:], rtol=1e-13)


@pytest.mark.parametrize("options", [{"subset_by_index": (3, 9)}, {"subset_by_value": (50, 100)}])
def test_subsets_are_scipys(options):
    a = covariance(50)
    values, vectors = lp.eigh(a, **options)
    expected = scipy.linalg.eigh(a, **options)
    assert_allclose(values, expected[0], rtol=1e-13)
    assert_allclose(abs(vectors), abs(expected[1]), atol=1e-11)
    assert verify.subset(a, values, vectors, **options).passed


def test_the_judge_of_subsets_sees_a_pair_that_is_missing_or_misplaced():
    a = np.diag([1.0, 2, 3, 4])

    def passes(places, **options):
        return verify.subset(a, a.diagonal()[places], np.eye(4)[:, places], **options).passed

    assert passes([1, 2], subset_by_index=(1, 2))
    assert not passes([2, 3], subset_by_index=(1, 2))
    assert not passes([1], subset_by_index=(1, 2))
    assert passes([], subset_by_value=(2.1, 2.9))
    assert not passes([1], subset_by_value=(1.5, 3.5))
    assert not passes([0, 1], subset_by_value=(1.5, 2.5))
    # Rounding may put a value at an end on either side.
    assert passes([2], subset_by_value=(2, 3))
    assert passes([1, 2], subset_by_value=(2, 3))


@given(strategies.symmetric_matrices(max_size=12), st.data())
def test_any_subset_passes_the_judge_on_either_route(small, data):
    for a in small, enlarged(small):
        places = data.draw(strategies.index_ranges(len(a)))
        found = lp.eigh(a, subset_by_index=places)
        assert verify.subset(a, *found, subset_by_index=places).passed


@pytest.mark.parametrize("n", [8, 48])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_value_at_an_end_belongs_to_the_range_below_it(n, dtype):
    a = covariance(n).astype(dtype)
    whole = lp.eigh(a).eigenvalues
    for i in range(n - 2):
        assert_array_equal(lp.eigh(a, subset_by_value=whole[[i, i + 2]])[0], whole[i + 1 : i + 3])
    empty = lp.eigh(a, subset_by_value=(-np.inf, -1))
    assert (empty.eigenvectors.shape, empty.eigenvalues.dtype) == ((n, 0), dtype)


@pytest.mark.parametrize("width", [0, 1e-15, 1e-14, 1e-12])
def test_a_subset_may_cut_through_a_cluster(width):
    a = gallery.with_spectrum(np.repeat([1.0, 2, 3], 40) + width * np.arange(120))
    values, vectors = lp.eigh(a, subset_by_index=(30, 70))
    assert_allclose(values, np.repeat([1, 2], [10, 31]), atol=200 * width + 1e-14)
    assert_eigenpairs(a, values, vectors)


def test_if_inverse_iteration_fails_the_vectors_come_from_divide_and_conquer(monkeypatch):
    monkeypatch.setattr("linalg_pca.eigen.tridiagonal.solve.eigenvectors_at", lambda *_: False)
    a = covariance(50)
    assert_eigenpairs(a, *lp.eigh(a, subset_by_index=(2, 4)))


def test_inverse_iteration_does_not_pass_a_value_that_is_no_eigenvalue():
    d, e = np.arange(9.0), np.zeros(9)
    assert eigenvectors_at(d, e, np.array([4.0]), np.empty((1, 9)))
    assert not eigenvectors_at(d, e, np.array([4 + 1e-12]), np.empty((1, 9)))


def test_the_tridiagonal_form_returns_nothing_unconverged(monkeypatch):
    monkeypatch.setattr("linalg_pca.eigen.jacobi.stacks.MAX_SWEEPS", 0)
    for solve, a in (lp.eigvalsh, covariance(50)), (lp.eigh, covariance(50) - 100 * np.eye(50)):
        with pytest.raises(lp.ConvergenceError):
            solve(a)


def test_a_singular_matrix_has_its_exact_zeros_on_every_route():
    x = np.random.default_rng(0).normal(size=(30, 50))
    a = x.T @ x
    zeros = np.count_nonzero(lp.eigh(a).eigenvalues == 0)
    assert zeros >= 18
    for values in lp.eigvalsh(a), lp.eigh(a, subset_by_index=(0, 24)).eigenvalues:
        assert not values[:zeros].any()
        assert (values >= 0).all()


@pytest.mark.parametrize("n", [3, 40])
def test_each_matrix_of_a_stack_gets_its_subset(n):
    stack = covariance(n) * np.array([1, 1.001, 1.002, 1.003]).reshape(2, 2, 1, 1)
    whole = lp.eigh(stack)
    between = whole.eigenvalues[0, 0, :2].mean()
    for options in {"subset_by_index": (1, n - 1)}, {"subset_by_value": (between, np.inf)}:
        values, vectors = lp.eigh(stack, **options)
        assert_allclose(values, whole.eigenvalues[..., 1:], rtol=1e-13)
        assert_allclose(vectors, whole.eigenvectors[..., 1:], atol=1e-11)
        assert_allclose(lp.eigvalsh(stack, **options), values, rtol=1e-13)
    with pytest.raises(lp.InputError, match="from 0 to 1 eigenvalues"):
        lp.eigh(stack, subset_by_value=(0, whole.eigenvalues[0, 0, 0]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subset_by_index": (0, 3)}, "from 0 to 2"),
        ({"subset_by_index": (2, 1)}, "from 2 to 2"),
        ({"subset_by_index": (-1, 1)}, "from 0 to 2"),
        ({"subset_by_index": 1}, "two ends"),
        ({"subset_by_value": (1, 1)}, "first below the second"),
        ({"subset_by_value": (0, np.nan)}, "first below the second"),
        ({"subset_by_value": (0, 1), "subset_by_index": (0, 1)}, "Choose one"),
        ({"nan_policy": "omit"}, "'raise' or 'propagate'"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(lp.InputError, match=message):
        lp.eigh(np.eye(3), **options)


@pytest.mark.parametrize(("count", "n"), [(2, 3), (70, 3), (9, 12), (3, 40)])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("asymmetry", [0, 1e-9])
def test_a_matrix_that_is_not_finite_gets_nan_and_changes_no_other(count, n, bad, asymmetry):
    x = correlated(count * n, n).reshape(count, n, n)
    stack = x.mT @ x
    stack[:, 0, 1] = asymmetry  # Beside a mirror of zero, it needs the full test of symmetry.
    stack[:, 1, 0] = 0
    expected = lp.eigh(stack)
    stack[1, 0, 2] = bad
    for found, clean in zip(lp.eigh(stack, nan_policy="propagate"), expected, strict=True):
        assert np.isnan(found[1]).all()
        assert_array_equal(np.delete(found, 1, axis=0), np.delete(clean, 1, axis=0))
    assert np.isnan(lp.eigvalsh(stack, subset_by_index=(0, 1), nan_policy="propagate")[1]).all()
    assert np.isfinite(lp.eigvalsh(stack, "L", nan_policy="propagate")).all()

    stack[0, 0, 1] = 1e3
    with pytest.raises(lp.InputError, match="not symmetric"):
        lp.eigh(stack, nan_policy="propagate")


@pytest.mark.parametrize("seed", [6559, 6748, 8452])
def test_vectors_are_orthogonal_where_inverse_iteration_returns_to_the_earlier_ones(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(33, 140)
    a = tridiagonal(rng.integers(-1, 2, n), rng.choice([1, 1e-8, 1e-16, 0], n - 1))
    for first in range(n - 4):
        assert_eigenpairs(a, *lp.eigh(a, subset_by_index=(first, first + 4)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_few_eigenvalues_that_are_repeated_many_times_always_converge(dtype):
    rng = np.random.default_rng(0)
    for _ in range(60):
        expected = np.sort(rng.integers(-1, 3, 130))
        q = np.linalg.qr(rng.standard_normal((130, 130))).Q
        a = (q * expected @ q.T).astype(dtype)
        assert_allclose(lp.eigvalsh(a), expected, rtol=0, atol=130 * np.finfo(dtype).eps)


@pytest.mark.parametrize("kind", ["definite", "graded", "indefinite", "complex", "pair", "stack"])
def test_an_end_may_come_from_eigh_or_from_eigvalsh(kind):
    a = covariance(50, 6 if kind == "graded" else 0)
    options = {"b": covariance(50)[::-1, ::-1]} if kind == "pair" else {}
    if kind == "indefinite":
        a = a - np.eye(50) * a.diagonal().mean()
    if kind == "complex":
        a = a + 1j * (np.tril(a, -1) - np.triu(a, 1))
    if kind == "stack":
        a = np.stack([a, a])
    for whole in lp.eigh(a, **options).eigenvalues, lp.eigvalsh(a, **options):
        for i in range(0, 45, 4):
            ends = whole.ravel()[[i, i + 5]]
            wanted = whole[..., i + 1 : i + 6]
            assert_allclose(lp.eigvalsh(a, subset_by_value=ends, **options), wanted, rtol=1e-11)
            assert_allclose(lp.eigh(a, subset_by_value=ends, **options)[0], wanted, rtol=1e-11)
