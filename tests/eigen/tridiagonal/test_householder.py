"""Householder's reflections make a tridiagonal matrix, and lead back from it."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from linalg_pca import gallery
from linalg_pca.eigen.tridiagonal import householder
from linalg_pca.products.symmetric import MAX_BANDS
from linalg_pca.runtime.simd import W
from tests.eigen.steps import assert_orthonormal, randoms, tridiagonal


def reduce_after_panels(a, panels):
    """Only a very large matrix would start with panels of its own accord."""
    stop = min(panels, (len(a) - 1) // householder._PANEL) * householder._PANEL
    d, e, tau = np.empty((3, len(a)))
    scratch = np.full((householder.SCRATCH_ROWS, len(a) + W), np.nan)
    partial_sums = np.full((MAX_BANDS, len(a) + W), np.nan)
    householder._reduce_in_panels(a, stop, d, e, tau, scratch, partial_sums)
    householder._reduce_one_by_one(a, stop, d, e, tau, scratch, partial_sums)
    return householder.Reduction(d, e, a, tau, scratch)


@given(st.integers(2, 200), st.sampled_from([1, 2, 16, 64]), st.integers(0, 12), randoms)
def test_reflections_make_a_similar_tridiagonal_matrix(n, block, panels, rng):
    a = gallery.matrix("random", n, rng).matrix
    reduction = reduce_after_panels(a.copy(), panels)
    q = np.eye(n)
    workspace = np.empty((n, max(n, block)))
    householder.apply_blocks(
        q, reduction.reflectors, reduction.tau, block, reduction.scratch, workspace
    )
    assert_orthonormal(q)
    assert_allclose(q @ a @ q.T, tridiagonal(reduction.d, reduction.e), rtol=0, atol=1e-15 * n)


def test_a_tridiagonal_matrix_needs_no_reflection():
    d, e = np.random.default_rng(0).standard_normal((2, 40))
    reduction = reduce_after_panels(tridiagonal(d, e), panels=0)
    assert not reduction.tau.any()
    assert_array_equal(tridiagonal(reduction.d, reduction.e), tridiagonal(d, e))
