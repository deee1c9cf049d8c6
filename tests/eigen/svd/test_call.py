from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import coo_array, csr_array
from scipy.sparse.linalg import LinearOperator
from threadpoolctl import threadpool_limits

import linalg_pca as lp
from linalg_pca import verify
from linalg_pca.core.signs import signs
from linalg_pca.eigen.svd import lanes
from tests.eigen.svd.test_accuracy import hard_matrices, normal

each_route = pytest.mark.parametrize("shape", [(5, 3), (3, 5), (60, 40), (40, 60)], ids=str)


def assert_same_bits(found, expected):
    for part, other in zip(found, expected, strict=True):
        assert part.shape == other.shape
        assert part.tobytes() == other.tobytes()


@each_route
def test_the_largest_entry_of_each_right_vector_is_positive_on_every_route(shape):
    a = normal(*shape)
    u, s, vh = lp.svd(a)
    assert (signs(vh.T) == 1).all()
    for form in np.asarray, csr_array:
        for part, expected in zip(lp.svd(form(a), 2), (u[:, :2], s[:2], vh[:2]), strict=True):
            np.testing.assert_allclose(part, expected, atol=1e-12)


@each_route
def test_a_matrix_gets_the_same_bits_alone_as_in_a_stack(shape):
    matrices = np.array([a for _, a in hard_matrices(*shape)][:10])
    stacked = lp.svd(matrices.reshape(2, 5, *shape))
    for place, a in zip(np.ndindex(2, 5), matrices, strict=True):
        assert_same_bits([part[place] for part in stacked], lp.svd(a))


@pytest.mark.parametrize("shape", [(3000, 3, 3), (6000, 36)], ids=str)
@pytest.mark.parametrize("offset", [0, 1e6])
def test_the_bits_do_not_depend_on_the_threads(shape, offset):
    a = normal(*shape) * np.arange(1, shape[-1] + 1) + offset
    with threadpool_limits(1):
        alone = lp.svd(a)
    assert_same_bits(lp.svd(a), alone)


@each_route
def test_any_type_and_strides_will_do_and_the_input_is_kept(shape):
    whole = np.round(normal(*shape) * 9)
    for dtype in "f8", ">f8", "f4", "f2", "i1", "u1", "?", np.longdouble:
        given = np.abs(whole).astype(dtype).repeat(2, axis=1)[::-1, ::2]
        given.flags.writeable = False
        found = lp.svd(given)
        assert {part.dtype.name for part in found} == {
            "float32" if dtype in ("f4", "f2") else "float64"
        }
        assert verify.svd(given, *found)
    for a in whole.copy(), np.asfortranarray(whole):
        lp.svd(a)
        assert (a == whole).all()


def test_a_sparse_matrix_keeps_its_type_and_its_entries():
    a = csr_array(normal(9, 5).astype("f4") * 100)
    before = a.toarray()
    for given in a, coo_array(a):
        found = lp.svd(given, 2)
        assert found.U.dtype == found.S.dtype == found.Vh.dtype == np.float32
        assert verify.svd(before, *found)
    assert (a.toarray() == before).all()


@pytest.mark.parametrize("shape", [(0, 0), (4, 0), (0, 4), (0, 3, 2), (2, 0, 3), (0, 60, 50)])
def test_empty_input_has_the_shapes_that_numpy_gives(shape):
    a = np.empty(shape)
    assert_same_bits(lp.svd(a), np.linalg.svd(a, full_matrices=False))
    assert_same_bits(lp.svd(a, full_matrices=True), np.linalg.svd(a))


@each_route
def test_a_gap_is_an_error_or_spoils_only_its_own_matrix(shape):
    a = normal(3, *shape)
    clean = lp.svd(a[1])
    a[0, 1, 2] = np.nan
    a[2, 0, 0] = -np.inf
    with pytest.raises(lp.InputError, match=r"nan at \[0, 1, 2\]"):
        lp.svd(a)
    found = lp.svd(a, nan_policy="propagate")
    assert all(np.isnan(part[::2]).all() for part in found)
    assert_same_bits([part[1] for part in found], clean)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_calls_written_for_numpy_run():
    a = normal(4, 3)
    square = a.T @ a
    assert_same_bits(lp.svd(a, False), lp.svd(a, full_matrices=False))
    assert_same_bits(lp.svd(square, full_matrices=True, hermitian=True), lp.svd(square))
    assert (lp.svd(a, full_matrices=True, compute_uv=False) == lp.svd(a).S).all()
    assert list(map(type, lp.svd(np.matrix(a)))) == [np.matrix, np.ndarray, np.matrix]


@pytest.mark.parametrize("shape", [(8, 9), (9, 2), (3, 32), (33, 3), (40, 60)], ids=str)
def test_full_matrices_adds_the_null_spaces_to_the_reduced_decomposition(shape):
    m, n = shape
    k = min(shape)
    stack = np.array([a for _, a in hard_matrices(m, n)])
    u, s, vh = lp.svd(stack, full_matrices=True)
    assert_same_bits((u[..., :k], s, vh[..., :k, :]), lp.svd(stack))
    for square, side in (u.mT, m), (vh, n):
        assert np.abs(square @ square.mT - np.eye(side)).max() < 1e-14
        assert all((signs(rows[k:].T) == 1).all() for rows in square)
    assert_same_bits(lp.svd(stack[2], True), (u[2], s[2], vh[2]))


@pytest.mark.parametrize(("form", "k"), [(np.asarray, None), (csr_array, 8)])
def test_the_last_row_of_a_full_vh_is_a_null_vector(form, k):
    a = normal(8, 9)
    assert np.abs(a @ lp.svd(form(a), k, full_matrices=True).Vh[-1]).max() < 1e-14
    assert lp.svd(form(a.astype("f4")), k, full_matrices=True).Vh.dtype == np.float32


def test_a_seeded_random_matrix_gets_orthonormal_null_vectors():
    a = np.random.default_rng(0).uniform(-1, 1, (40, 60))
    assert verify.orthonormality(lp.svd(a, full_matrices=True).Vh) < 1e-14


@each_route
def test_a_gap_spoils_the_whole_of_its_own_full_factors(shape):
    a = normal(2, *shape)
    a[0, 1, 2] = np.nan
    found = lp.svd(a, full_matrices=True, nan_policy="propagate")
    assert all(np.isnan(part[0]).all() for part in found)
    assert_same_bits([part[1] for part in found], lp.svd(a[1], full_matrices=True))


def operator(rmatvec):
    return LinearOperator((3, 3), lambda v: np.triu(np.ones((3, 3))) @ v, rmatvec, dtype=float)


@pytest.mark.parametrize(
    ("a", "options", "message"),
    [
        (np.ones(3), {}, "rows by columns"),
        ([[1j]], {}, "complex"),
        (csr_array([[1j]]), {"k": 1}, "complex"),
        (np.ones((3, 2)), {"k": 3}, "from 1 to 2"),
        (np.ones((10**5, 2)), {"k": True}, "GB of memory.*full_matrices=False"),
        (np.ones((3, 3)), {"k": 2, "full_matrices": True}, "full_matrices=False"),
        (np.ones((3, 2)), {"hermitian": True}, "not Hermitian"),
        (np.tri(3), {"hermitian": True, "nan_policy": "propagate"}, "not symmetric"),
        (np.ones((3, 2)), {"nan_policy": "omit"}, "nan_policy"),
        (csr_array(np.eye(3)), {}, "Pass k"),
        (csr_array((0, 3)), {"k": 1}, "rows and columns"),
        (csr_array([[1, np.inf]]), {"k": 1}, r"inf at \[0, 1\]"),
        (operator(None), {"k": 1}, "no rmatvec"),
        (SimpleNamespace(shape=(2, 2), matvec=np.negative), {"k": 1}, "no rmatvec"),
        (operator(np.negative), {"k": 1}, "not the transpose"),
        (np.broadcast_to(1.0, (10**6, 10**6)), {}, "GB of memory"),
        (np.broadcast_to(1.0, (10**12, 3, 3)), {}, "GB of memory"),
        (np.broadcast_to(1.0, (10**12, 3, 3)), {"hermitian": True}, "GB of memory"),
        (np.broadcast_to(np.float16(1), (10**6, 10**6)), {"k": 1}, "GB of memory"),
        (np.broadcast_to(np.longdouble(1), (10**6, 10**6)), {}, "GB of memory"),
        (coo_array((10**13, 10**13)), {"k": 1}, "GB of memory"),
        (SimpleNamespace(shape=(3, 10**13), matvec=np.copy), {"k": 1}, "GB of memory"),
        (SimpleNamespace(shape=(3, 10**400), matvec=np.copy), {"k": 1}, "A side of the matrix"),
        (np.ones((3, 2)), {"k": 10**400}, "from 1 to 2"),
    ],
)
def test_bad_input_gets_an_error_that_names_the_cause(a, options, message):
    with pytest.raises(lp.InputError, match=message):
        lp.svd(a, **options)


def test_inexact_products_give_an_error_and_no_answer():
    a = normal(12, 8)
    rounded = LinearOperator(a.shape, lambda v: (a @ v).round(8), lambda u: u @ a, dtype=float)
    with pytest.raises(lp.ConvergenceError):
        lp.svd(rounded, 2)


def test_sweeps_that_run_out_give_an_error(monkeypatch):
    monkeypatch.setattr(lanes, "MAX_SWEEPS", 1)
    with pytest.raises(lp.ConvergenceError, match="limit of sweeps"):
        lp.svd(normal(5, 5))


def test_a_few_triplets_of_an_array_do_not_take_the_whole_decomposition():
    # Triplets that are cut from the whole decomposition have its bits. Those of Lanczos do not.
    a = normal(90, 64)
    whole = lp.svd(a)
    assert (lp.svd(a, 9).Vh == whole.Vh[:9]).all()
    few = lp.svd(a, 8)
    assert verify.svd(a, *few)
    assert (few.Vh != whole.Vh[:8]).any()


def test_the_repr_names_every_field():
    assert repr(lp.svd([[2.0]])) == "SVDResult(U=array([[1.]]), S=array([2.]), Vh=array([[1.]]))"
