"""Gram-Schmidt leaves orthonormal rows, and loses no direction that it was given."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from linalg_pca.eigen.lanczos.gram_schmidt import orthonormalise, project_out

randoms = st.integers(0, 2**32).map(np.random.default_rng)


def assert_orthonormal(rows):
    assert_allclose(rows @ rows.T, np.eye(len(rows)), rtol=0, atol=1e-14)


@given(st.integers(1, 3000) | st.just(20_001), st.integers(1, 5), st.integers(0, 19), randoms)
def test_a_projection_subtracts_the_overlaps_that_it_returns(n, width, size, rng):
    # On whole numbers the formula holds exactly, whether or not the basis is orthonormal.
    basis = rng.integers(-9, 9, (size, n)).astype(float)
    original = rng.integers(-9, 9, (width, n)).astype(float)
    block = original.copy()
    overlaps = project_out(block, basis)
    assert_array_equal(overlaps, original @ basis.T)
    assert_array_equal(block, original - overlaps @ basis)


@given(st.integers(8, 3000), st.integers(0, 4), randoms)
def test_rows_that_hold_nothing_new_are_replaced(n, rank, rng):
    space = np.linalg.qr(rng.standard_normal((n, 4 + rank))).Q.T
    basis = space[:4].copy()
    original = rng.standard_normal((4, rank)) @ space[4:]
    block = original.copy()
    factor = orthonormalise(block, basis, rng)
    assert_orthonormal(np.vstack([basis, block]))
    assert_allclose(factor @ factor.T, original @ original.T, rtol=0, atol=1e-13)
    assert_allclose(original @ block.T @ block, original, rtol=0, atol=1e-13)


def test_nearly_parallel_rows_come_out_orthonormal():
    rng = np.random.default_rng(0)
    original = rng.standard_normal(50) + 1e-10 * rng.standard_normal((4, 50))
    block = original.copy()
    factor = orthonormalise(block, np.empty((0, 50)), rng)
    assert_orthonormal(block)
    assert not np.triu(factor, 1).any()
    assert_allclose(factor @ block, original, rtol=0, atol=1e-14)


def test_the_row_that_follows_one_within_the_basis_is_kept():
    basis = np.eye(8)[:2]
    noise = 1e-16 * np.array([1, 0, 1e-15, 0, 0, 0, 0, 0])
    real = np.array([0, 0, 1.0, 1, 0, 0, 0, 0])
    block = np.array([noise, real])
    orthonormalise(block, basis, np.random.default_rng(0))
    assert_orthonormal(np.vstack([basis, block]))
    assert_allclose(real @ block.T @ block, real, rtol=0, atol=1e-14)
