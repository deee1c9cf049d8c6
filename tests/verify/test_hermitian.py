"""The judge of complex pairs passes LAPACK's, and each of its checks can fail."""

import numpy as np
import pytest
from hypothesis import given

import linalg_pca as lp
from linalg_pca import strategies, verify
from linalg_pca.core.signs import fix_phases

A = np.array([[2, 1j, 0.5], [-1j, 3, 1 + 1j], [0.5, 1 - 1j, -1]])
VALUES, VECTORS = np.linalg.eigh(A)


@given(strategies.hermitian_matrices(max_size=5))
def test_drawn_matrices_are_hermitian_and_lapack_passes_on_them(a):
    assert (a == a.conj().T).all()
    assert verify.hermitian_eigenpairs(a, *np.linalg.eigh(a))


@pytest.mark.parametrize(
    ("check", "values", "vectors"),
    [
        ("orthonormality", VALUES, 2 * VECTORS),
        ("residual", VALUES, VECTORS.conj()),
        ("diagonality", VALUES, np.eye(3)),
        ("eigenvalues", VALUES + 1e-9, VECTORS),
        ("subspaces", VALUES, VECTORS[:, ::-1]),
        ("trace", VALUES + 1e-9, VECTORS),
        ("reconstruction", VALUES, VECTORS.real),
        ("optimality", VALUES[:1], VECTORS[:, :1]),
        ("phase", VALUES, VECTORS * np.exp(1j)),
    ],
)
def test_each_check_can_fail(check, values, vectors):
    assert not verify.hermitian_eigenpairs(A, values, vectors, phase=True)[check].passed


def test_z_and_iz_are_not_two_vectors():
    report = verify.hermitian_eigenpairs(np.eye(2), [1, 1], [[1, 1j], [0, 0]])
    assert not report["orthonormality"].passed


def test_the_first_of_tied_entries_must_lead():
    vectors = np.array([[1j, 1j], [1, -1]]) / np.sqrt(2)
    assert not verify.hermitian_eigenpairs(np.eye(2), [1, 1], vectors, phase=True)
    fix_phases(vectors)
    assert verify.hermitian_eigenpairs(np.eye(2), [1, 1], vectors, phase=True)


@pytest.mark.parametrize(
    ("values", "vectors", "fault"),
    [
        (VALUES + 0j, VECTORS, "complex"),
        (VALUES[:2], VECTORS, r"shape (2,)"),
        (VALUES, VECTORS + complex(0, np.nan), "NaN"),
    ],
)
def test_a_malformed_answer_fails_with_its_fault(values, vectors, fault):
    assert fault in verify.hermitian_eigenpairs(A, values, vectors, phase=True).fault


def test_either_triangle_of_a_rounded_matrix_may_be_read():
    a = A + 1e-7j * np.tri(3)
    assert verify.hermitian_eigenpairs(a, *np.linalg.eigh(a))


def test_a_matrix_that_is_not_hermitian_is_refused():
    with pytest.raises(lp.InputError, match="not Hermitian"):
        verify.hermitian_eigenpairs(1j * A, VALUES, VECTORS)
