"""The judge of Av = λBv passes SciPy, and each of its checks can fail."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given

from linalg_pca import InputError, strategies, verify
from tests.eigen.generalized.examples import covariance, grading


@given(strategies.definite_pairs())
def test_scipy_passes(pair):
    assert verify.generalized_eigenpairs(*pair, *scipy.linalg.eigh(*pair))


@pytest.fixture(params=[float, complex])
def solved(request):
    rng = np.random.default_rng(0)
    a, b = covariance(rng, 5, 2, kind=request.param) * grading(rng, 5, 50)
    return a, b, *scipy.linalg.eigh(a, b)


FAULTS = {
    "orthonormality": lambda w, v: (w, v * (1 + 1e-9)),
    "residual": lambda w, v: (w, v[:, ::-1]),
    "diagonality": lambda w, v: (w[::-1], v),
    "eigenvalues": lambda w, v: (w * (1 + 1e-9), v),
    "subspaces": lambda w, v: (w, np.roll(v, 1, axis=1)),
    "trace": lambda w, v: (w + 1e-9, v),
    "reconstruction": lambda w, v: (w, v * [1, 1, 1, 1, 0]),
    "optimality": lambda w, v: (w[:2], v[:, :2]),
}


@pytest.mark.parametrize("name", FAULTS)
def test_each_check_can_fail_whatever_the_units(solved, name):
    a, b, values, vectors = solved
    assert verify.generalized_eigenpairs(a, b, values, vectors)
    assert not verify.generalized_eigenpairs(a, b, *FAULTS[name](values, vectors))[name].passed


def test_any_subset_passes_unless_the_top_is_required(solved):
    a, b, values, vectors = solved
    assert verify.generalized_eigenpairs(a, b, values[:2], vectors[:, :2], top=False)


def test_a_malformed_answer_is_a_fault(solved):
    a, b, values, vectors = solved
    assert "shape" in verify.generalized_eigenpairs(a, b, values, vectors[0]).fault
    assert "NaN" in verify.generalized_eigenpairs(a, b, values, vectors * np.nan).fault


@pytest.mark.parametrize("b", [[[1, 2], [2, 1]], [[0, 0], [0, 1]], np.eye(3)])
def test_a_pair_that_cannot_be_judged_is_refused(b):
    with pytest.raises(InputError, match=r"not positive definite|of one order"):
        verify.generalized_eigenpairs(np.eye(2), b, [1, 1], np.eye(2))
