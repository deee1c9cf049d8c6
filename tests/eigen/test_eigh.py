"""`eigh` stands in for NumPy's, and keeps its promises at every size."""

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import linalg_pca as lp
from linalg_pca import gallery, strategies
from linalg_pca.core.results import EPS
from linalg_pca.core.signs import signs
from linalg_pca.eigen.jacobi import stacks
from linalg_pca.eigen.preconditioned import one_sided
from linalg_pca.eigen.preconditioned import solve as preconditioned
from linalg_pca.eigen.tridiagonal import workspace
from tests import exact
from tests.eigen.steps import enlarged, run_as_python

seeds = st.integers(0, 2**32)
either_path = pytest.mark.parametrize("n", [5, 45])


def symmetric(*shape):
    x = np.random.default_rng(shape).standard_normal((*shape, shape[-1]))
    return x + x.mT


def graded(n, decades, seed, condition=4):
    rng = np.random.default_rng(seed)
    d = 10 ** rng.uniform(-decades, decades, n)
    a = gallery.with_spectrum(np.geomspace(1, condition, n), rng) * np.outer(d, d)
    return np.tril(a) + np.tril(a, -1).T


@either_path
@pytest.mark.parametrize("stack", [(), (0,), (1,), (11,), (2, 3)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_shapes_types_and_values_are_numpys(n, stack, dtype):
    a = (10 * symmetric(*stack, n)).astype(dtype)
    ours, theirs = lp.eigh(a), np.linalg.eigh(a)
    for name in theirs._fields:
        mine, reference = getattr(ours, name), getattr(theirs, name)
        assert (mine.shape, mine.dtype) == (reference.shape, reference.dtype)
    limit = 100 * n * np.finfo(ours.eigenvalues.dtype).eps
    assert_allclose(ours.eigenvalues, theirs.eigenvalues, rtol=0, atol=limit)
    assert_allclose(lp.eigvalsh(a), theirs.eigenvalues, rtol=0, atol=limit)


def test_a_matrix_without_rows_has_no_eigenpairs():
    values, vectors = lp.eigh(np.empty((3, 0, 0)))
    assert (values.shape, vectors.shape) == ((3, 0), (3, 0, 0))


@either_path
def test_strides_and_byte_order_do_not_matter_and_the_input_is_untouched(n):
    a = symmetric(2, n)
    spaced = np.zeros((2, 2 * n, 3 * n))
    spaced[:, ::-2, ::3] = a
    for view in spaced[:, ::-2, ::3], np.asfortranarray(a), a.astype(">f8"), a.copy():
        view.setflags(write=False)
        assert_array_equal(lp.eigh(view).eigenvectors, lp.eigh(a).eigenvectors)
        assert_array_equal(view, a)


@either_path
@pytest.mark.parametrize("triangle", "LU")
def test_uplo_reads_one_triangle_alone(n, triangle):
    a = symmetric(n)
    half = np.where(np.tri(n, dtype=bool), a, np.nan)
    assert_array_equal(lp.eigvalsh(half if triangle == "L" else half.T, triangle), lp.eigvalsh(a))


@either_path
@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "nan at"), (np.inf, "inf at"), (99, "not symmetric: entry")]
)
def test_a_bad_entry_is_named_by_its_place(n, value, message):
    a = symmetric(20, n)
    a[17, 1, 3] = value
    with pytest.raises(np.linalg.LinAlgError, match=message + r" \[17, 1, 3\]"):
        lp.eigh(a)


@pytest.mark.parametrize(
    ("a", "message"),
    [
        ([[1j]], "not Hermitian"),
        ([["1", "x"], ["x", "1"]], r"'x' at \[0, 1\]"),
        ([1, 2], "square"),
        (np.ones((2, 3)), "square"),
        ([[1, 2], [2]], "differ in length"),
        (np.ma.masked_equal([[1, 2], [2, 3]], 3), r"nan at \[1, 1\]"),
        (1e-30 * np.tri(3), "not symmetric"),
        ([[1e20, 0, 0], [0, 1, 0.5], [0, -0.5, 1]], "not symmetric"),
        (np.broadcast_to(1.0, (10**6, 10**6)), r"64,000\.0 GB"),
    ],
)
def test_what_is_no_symmetric_matrix_is_refused(a, message):
    with pytest.raises(lp.InputError, match=message):
        lp.eigh(a)


def test_a_second_matrix_in_scipys_place_is_pointed_to_b():
    with pytest.raises(lp.InputError, match="second matrix as b="):
        lp.eigh(np.eye(2), np.eye(2))


@either_path
def test_asymmetry_from_rounding_is_accepted(n):
    a = np.corrcoef(np.random.default_rng(0).standard_normal((n, 99)))
    assert (a != a.T).any()
    assert_allclose(lp.eigvalsh(a), np.linalg.eigvalsh(a), rtol=1e-12)


@given(st.integers(2, 12), st.integers(0, 25), st.sampled_from([4, 1e3, 1e8]), seeds)
def test_every_eigenvalue_of_a_graded_matrix_keeps_its_digits(n, decades, condition, seed):
    a = graded(n, decades, seed, condition)
    errors = exact.relative_errors(lp.eigvalsh(a), exact.eigenvalues(a))
    assert errors.max() < 4 * n * EPS * condition


@pytest.mark.parametrize(("n", "decades"), [(33, 25), (48, 8), (40, 70), (36, 140)])
def test_preconditioning_keeps_those_digits(n, decades):
    a = graded(n, decades, seed=n)
    true = exact.eigenvalues(a, bits=200 + 14 * decades)
    assert exact.relative_errors(lp.eigh(a).eigenvalues, true).max() < 1e-14
    assert exact.relative_errors(-lp.eigvalsh(-a)[::-1], true).max() < 1e-14


def test_both_paths_agree_on_a_large_graded_matrix():
    a = graded(260, 25, seed=0)
    assert_allclose(lp.eigvalsh(a), lp.eigvalsh(a, precondition=False), rtol=1e-13)


def test_the_whole_range_of_floats_fits_in_one_matrix():
    assert_allclose(lp.eigvalsh([[1e300, 0.5], [0.5, 1e-300]]), [7.5e-301, 1e300], rtol=1e-15)


@given(strategies.symmetric_matrices(max_size=12, max_exponent=296))
def test_lapacks_ratios_stay_small_below_and_above_order_32(small):
    for a, method in (small, "auto"), (enlarged(small), "auto"), (enlarged(small), "jacobi"):
        assert max(exact.lapack_ratios(a, *lp.eigh(a, method=method))) < 10


def test_lapacks_ratios_stay_small_after_each_correction_of_one_sided_jacobi():
    cluster = gallery.with_spectrum(np.r_[np.ones(10), np.linspace(1e-12, 2e-12, 60)])
    names = set()
    for a in [cluster, *(case.matrix for case in gallery.matrices([70]))]:
        explanation = lp.explain(a, method="jacobi")
        names |= {step.name for step in explanation.steps}
        assert max(exact.lapack_ratios(a, *explanation.result)) < 10
    assert names >= {"3. Precondition a cluster", "3. Rotate together", "3. Rotate one by one"}


@pytest.mark.parametrize("n", [33, 71, 170])
@pytest.mark.parametrize("method", ["auto", "jacobi"])
def test_the_gallery_is_solved_above_order_32(n, method):
    for name, a, _ in gallery.matrices([n]):
        values, vectors = lp.eigh(a, method=method)
        assert max(exact.lapack_ratios(a, values, vectors)) < 3, name
        assert (np.diff(values) >= 0).all(), name
        assert (signs(vectors) == 1).all(), name


def test_jacobis_test_has_the_last_word(monkeypatch):
    """With a preconditioner that does nothing, rotations alone still give the answer."""

    def write_identity(gram, workspace):
        workspace.transform[: len(gram), : len(gram)] = np.eye(len(gram))

    monkeypatch.setattr(preconditioned, "find_preconditioner", write_identity)
    monkeypatch.setattr(one_sided, "list_new_clusters", lambda *_: 0)
    a = graded(50, 3, seed=1)
    with run_as_python():
        values = lp.eigvalsh(a)
    assert_allclose(values, lp.eigvalsh(a, precondition=False), rtol=1e-13)


def test_a_diagonal_matrix_is_solved_exactly():
    d = np.random.default_rng(0).permutation(np.arange(-20.0, 30))
    values, vectors = lp.eigh(np.diag(d))
    assert_array_equal(values, np.sort(d))
    assert_array_equal(vectors, np.eye(50)[:, d.argsort()])


@pytest.mark.slow
def test_the_corpus_is_solved_with_ratios_below_numpys_worst(corpus):
    matrices = {path.name: scipy.io.mmread(path).toarray() for path in corpus.glob("*/*.mtx")}
    for path in corpus.glob("*/*.dat"):
        rows = [line.split()[1:3] for line in path.read_text().replace("D", "E").splitlines()[1:]]
        d, e = np.array([row for row in rows if row], float).T
        matrices[path.name] = np.diag(d) + np.diag(e[:-1], 1) + np.diag(e[:-1], -1)
    assert len(matrices) == 118
    for name, a in matrices.items():
        assert max(exact.lapack_ratios(a, *lp.eigh(a))) < 1.5, name


@given(st.integers(1, 33), st.integers(1, 70), seeds)
def test_a_matrix_gets_the_same_bits_alone_and_in_any_stack(n, count, seed):
    rng = np.random.default_rng(seed)
    a = symmetric(count, n) * 10.0 ** rng.integers(-200, 200, (count, 1, 1))
    i = rng.integers(count)
    a[i] = gallery.matrix(rng.choice(list(gallery.FAMILIES)), n, seed).matrix
    for together, alone in zip(lp.eigh(a), lp.eigh(a[i]), strict=True):
        assert together[i].tobytes() == alone.tobytes()


@given(st.floats(0.01, 10), st.sampled_from([-1, 1]))
def test_a_tie_between_loadings_goes_to_the_first(b, sign):
    assert (lp.eigh([[1, sign * b], [sign * b, 1]]).eigenvectors[0] > 0).all()


@either_path
@pytest.mark.filterwarnings("ignore:the matrix subclass:PendingDeprecationWarning")
def test_a_numpy_matrix_gets_a_matrix_of_eigenvectors(n):
    a = symmetric(n).view(np.matrix)
    values, vectors = lp.eigh(a)
    assert (type(values), type(vectors)) == (np.ndarray, np.matrix)
    assert_allclose(vectors * np.diag(values) * vectors.T, a, atol=1e-12)


def unfinished_pairs(a):
    with pytest.raises(lp.ConvergenceError) as caught:
        lp.eigh(a, method="jacobi")
    return caught.value.partial


def test_running_out_of_sweeps_raises_with_the_rayleigh_quotients_so_far(monkeypatch):
    monkeypatch.setattr(stacks, "MAX_SWEEPS", 1)
    a = symmetric(300, 9)
    values, vectors = unfinished_pairs(a)
    assert_allclose(vectors.mT @ vectors, np.broadcast_to(np.eye(9), a.shape), atol=1e-14)
    assert_allclose(np.einsum("mik,mij,mjk->mk", vectors, a, vectors), values, atol=1e-13)


def test_a_bad_entry_is_reported_though_an_earlier_matrix_did_not_converge(monkeypatch):
    monkeypatch.setattr(stacks, "MAX_SWEEPS", 1)
    a = symmetric(300, 9)
    a[-1, 0, 0] = np.nan
    with pytest.raises(lp.InputError, match=r"nan at \[299, 0, 0\]"):
        lp.eigh(a)


@pytest.mark.parametrize("kind", ["definite", "negative", "singular", "with a row apart"])
def test_running_out_of_rounds_raises_with_the_pairs_of_every_matrix(monkeypatch, kind):
    monkeypatch.setattr(workspace, "MAX_ROUNDS", 0)
    # Matrices that no other test solves, so that stale memory cannot hold their answers.
    rng = np.random.default_rng(list(kind.encode()))
    spectra = rng.uniform(1, 2, (2, 40)) * (-1 if kind == "negative" else 1)
    if kind == "singular":
        spectra[:, :9] = 0
    a = np.array([gallery.with_spectrum(spectrum, rng) for spectrum in spectra])
    if kind == "with a row apart":
        a[:, 0, 1:] = a[:, 1:, 0] = 0
    values, vectors = unfinished_pairs(a)
    assert_allclose(vectors.mT @ vectors, [np.eye(40)] * 2, atol=1e-9)
    assert_allclose(a @ vectors, vectors * values[:, None], atol=1e-9)
