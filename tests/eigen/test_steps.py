"""Each step of the tuned solvers does what its formula says."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from linalg_pca import gallery
from linalg_pca.core.results import EPS
from linalg_pca.eigen.jacobi.one_sided import orthogonalise
from linalg_pca.eigen.jacobi.precondition import squares
from linalg_pca.eigen.lanczos.operators import dense_operator
from linalg_pca.eigen.lanczos.orthogonal import orthonormalise
from linalg_pca.eigen.reduction import cholesky, householder
from linalg_pca.eigen.reduction.divide import conquer
from linalg_pca.products.dense import ADD, B_LOWER, B_UPPER, UPPER, multiply
from linalg_pca.runtime.access import padded
from linalg_pca.runtime.parallel import follow_thread_limit

sizes = st.integers(1, 40) | st.integers(1, 600)
randoms = st.integers(0, 2**32).map(np.random.default_rng)


def assert_orthonormal(rows):
    assert_allclose(rows @ rows.T, np.eye(len(rows)), rtol=0, atol=1e-14)


@pytest.mark.parametrize("b_shape", [0, B_UPPER, B_LOWER])
@given(sizes, sizes, sizes, st.sampled_from([0, ADD, UPPER, ADD | UPPER]), randoms)
def test_the_product_is_exact_on_whole_numbers(b_shape, m, depth, n, flags, rng):
    a, b, c = (1.0 * rng.integers(-9, 9, shape) for shape in [(m, depth), (depth, n), (m, n)])
    b = {0: b, B_UPPER: np.triu(b), B_LOWER: np.tril(b)}[b_shape]
    a, b = (np.array(x, order=rng.choice(["C", "F"])) for x in (a, b))
    expected = c * (flags & ADD) - 2 * a @ b
    follow_thread_limit(np.inf)
    multiply(c, a, b, -2.0, flags | b_shape)
    assert not (np.triu(c - expected) if flags & UPPER else c - expected).any()


@given(sizes | st.just(1301), st.integers(1, 5), randoms)
def test_one_triangle_gives_the_symmetric_product(n, width, rng):
    half, x = 1.0 * rng.integers(-9, 9, (n, n)), 1.0 * rng.integers(-9, 9, (width, n))
    assert (dense_operator(half + half.T).apply(x) == x @ (half + half.T)).all()


@given(st.integers(1, 60), st.integers(1, 70), st.sampled_from([8, 16, 32]), randoms)
def test_cholesky_factors_a_semidefinite_matrix(n, rows, panel, rng):
    x = rng.standard_normal((rows, n)) * 10 ** rng.uniform(-5, 5, n)
    a, order = x.T @ x, np.empty(n, np.intp)
    r = a.copy()
    rank = cholesky.factor(r, order, np.empty((2, n)), panel)
    lengths = np.sqrt(a.diagonal())[order]
    assert rank >= min(n, rows)
    assert not np.tril(r[:rank], -1).any()
    # What is left unfactored completes A, to within rounding on the scale of each row.
    rest = np.zeros((n, n))
    rest[rank:, rank:] = r[rank:, rank:]
    scales = np.outer(lengths, lengths)
    errors = (r[:rank].T @ r[:rank] + rest - a[np.ix_(order, order)]) / scales
    assert np.abs(np.triu(errors)).max() <= (n + 2) * EPS
    # It stops only when no pivot stands clear of its rounding, and uses none that does not.
    noise = 2 * np.sqrt(n) * EPS
    assert (rest.diagonal() <= (noise + n * EPS) * lengths**2).all()
    assert (r.diagonal()[:rank] ** 2 > noise / 2 * lengths[:rank] ** 2).all()
    assert np.abs(np.triu(rest) / scales).max() < 1e-9


@given(st.integers(2, 200), st.sampled_from([1, 2, 16, 64]), randoms)
def test_reflections_make_a_similar_tridiagonal_matrix(n, block, rng):
    a = gallery.matrix("random", n, rng).matrix
    work, (d, e, tau), q, room = a.copy(), np.empty((3, n)), np.eye(n), padded(64, n)
    householder.tridiagonalise(work, d, e, tau, room, padded(2, n))
    householder.reflect_back(q, work, tau, room, np.empty((n, 64)), block)
    assert_orthonormal(q)
    t = np.diag(d) + np.diag(e[:-1], 1) + np.diag(e[:-1], -1)
    assert_allclose(q @ a @ q.T, t, rtol=0, atol=1e-15 * n)


@given(st.integers(1, 150), st.sampled_from(["random", "glued", "graded", "constant"]), randoms)
def test_divide_and_conquer_diagonalises_a_tridiagonal_matrix(n, kind, rng):
    i = np.arange(n)
    d, e = {
        "random": rng.uniform(-1, 1, (2, n)),
        "glued": (abs(i % 11 - 5) / 5, np.where(i % 11 == 10, 1e-9, 0.2)),
        "graded": (0.3**i, 0.2 * 0.3**i),
        "constant": (np.ones(n), rng.choice([0, 0.5], n)),
    }[kind]
    t = np.diag(d) + np.diag(e[:-1], 1) + np.diag(e[:-1], -1)
    q = conquer(d, e, squares(3, n))
    assert_orthonormal(q)
    assert (np.diff(d) <= 0).all()
    assert_allclose(q @ t @ q.T, np.diag(d), rtol=0, atol=1e-14)


@given(st.integers(1, 50), st.integers(0, 1500), randoms)
def test_one_sided_rotations_make_rows_orthogonal_and_keep_their_scatter(m, more, rng):
    x = rng.standard_normal((m, m + more))
    rotated = x.copy()
    orthogonalise(rotated)
    assert_orthonormal(rotated / np.linalg.norm(rotated, axis=1)[:, None])
    assert_allclose(rotated[:, :9].T @ rotated, x[:, :9].T @ x, rtol=0, atol=1e-13 * m)


@given(st.integers(8, 3000), st.integers(0, 4), randoms)
def test_gram_schmidt_replaces_rows_that_hold_nothing_new(n, rank, rng):
    space = np.linalg.qr(rng.standard_normal((n, 4 + rank)))[0].T
    basis, given_rows = space[:4].copy(), rng.standard_normal((4, rank)) @ space[4:]
    block = given_rows.copy()
    factor = orthonormalise(block, basis, rng)
    assert_orthonormal(np.vstack([basis, block]))
    assert_allclose(factor @ factor.T, given_rows @ given_rows.T, rtol=0, atol=1e-13)
    assert_allclose(given_rows @ block.T @ block, given_rows, rtol=0, atol=1e-13)


def test_gram_schmidt_keeps_the_row_that_follows_one_within_the_basis():
    basis = np.eye(8)[:2]
    noise = 1e-16 * np.array([1, 0, 1e-15, 0, 0, 0, 0, 0])
    real = np.array([0, 0, 1.0, 1, 0, 0, 0, 0])
    block = np.array([noise, real])
    orthonormalise(block, basis, np.random.default_rng(0))
    assert_orthonormal(np.vstack([basis, block]))
    assert_allclose(real @ block.T @ block, real, rtol=0, atol=1e-14)
