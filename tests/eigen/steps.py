"""What the tests of the solvers' steps share."""

import numpy as np
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from linalg_pca import gallery
from linalg_pca.eigen.notes import listening

randoms = st.integers(0, 2**32).map(np.random.default_rng)


def run_as_python():
    """A test that patches a procedure or its constants needs this, or they would be compiled in."""
    return listening(lambda *_: None)


def enlarged(a):
    """Return A ⊗ B, above order 32. B is definite, with unit norm and repeated eigenvalues."""
    spectrum = np.resize([1.0, 1.0, 0.5], 32 // len(a) + 1)
    return np.kron(a, gallery.with_spectrum(spectrum))


def assert_orthonormal(rows):
    assert_allclose(rows @ rows.T, np.eye(len(rows)), rtol=0, atol=1e-14)


def unit_rows(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def tridiagonal(d, e):
    off_diagonal = e[: len(d) - 1]
    return np.diag(d) + np.diag(off_diagonal, 1) + np.diag(off_diagonal, -1)
