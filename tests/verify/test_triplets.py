import numpy as np
import pytest
from hypothesis import given

from linalg_pca import strategies, verify

A = np.random.default_rng(0).standard_normal((6, 4))
U, S, VH = np.linalg.svd(A, full_matrices=False)
SWAPPED = [1, 0, 2, 3]


@given(strategies.rectangular_matrices(max_exponent=300))
def test_lapack_passes(a):
    assert verify.svd(a, *np.linalg.svd(a, full_matrices=False))


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("orthonormal U", (U * 2, S / 2, VH)),
        ("orthonormal V", (U, S / 2, VH * 2)),
        ("right residual", (U[:, SWAPPED], S, VH)),
        ("left residual", (U, S, VH[SWAPPED])),
        ("order", (U[:, SWAPPED], S[SWAPPED], VH[SWAPPED])),
        ("order", (U * [1, 1, 1, -1], S * [1, 1, 1, -1], VH)),
        ("singular values", (U[:, 1:], S[1:], VH[1:])),
        ("reconstruction", (U, S * (1 + 1e-11), VH)),
    ],
)
def test_each_check_can_fail(name, answer):
    assert not verify.svd(A, *answer)[name].passed


def test_a_malformed_answer_fails_with_the_reason():
    assert "shapes" in verify.svd(A, *np.linalg.svd(A)).reason
    assert "NaN" in verify.svd(A, U, S * np.nan, VH).reason


def test_a_tolerance_widens_the_limits():
    assert verify.svd(A, U, S * (1 + 1e-11), VH, tol=1e-10)
