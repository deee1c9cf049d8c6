"""Each operation on rows matches NumPy, at lengths that end within a vector and between two."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linalg_pca.products import vectors
from linalg_pca.runtime.jit import kernel
from tests.products.whole_numbers import whole_numbers

pytestmark = pytest.mark.parametrize("n", [1, 7, 8, 32, 77])

# Only kernels can call a step, so each is compiled here as a kernel.
copy = kernel(vectors.copy.py_func)
dot = kernel(vectors.dot.py_func)
fill = kernel(vectors.fill.py_func)
max_abs = kernel(vectors.max_abs.py_func)
rotate = kernel(vectors.rotate.py_func)
scale = kernel(vectors.scale.py_func)
sort_order = kernel(vectors.sort_order.py_func)
subtract_rows = kernel(vectors.subtract_rows.py_func)


@pytest.fixture
def rng(n):
    return np.random.default_rng(n)


def test_reductions_read_nothing_beyond_the_row(n, rng):
    rows = whole_numbers(rng, 2, n + 1)
    rows[:, n] = 1000
    x, y = rows[:, :n]
    assert dot(x, y) == x @ y
    assert max_abs(x) == np.abs(x).max()


def test_filling_and_scaling_write_nothing_beyond_the_row(n, rng):
    x = whole_numbers(rng, n)
    out = np.full(n + 1, 0.5)
    fill(out[:n], 3.0)
    assert_array_equal(out, np.r_[np.full(n, 3), 0.5])
    scale(out[:n], -2.0, x)
    assert_array_equal(out, np.r_[-2 * x, 0.5])


def test_a_combination_of_rows_is_subtracted(n, rng):
    y = whole_numbers(rng, n)
    rows = whole_numbers(rng, 5, n)
    weights = whole_numbers(rng, 10)[::2]
    expected = y - weights @ rows
    subtract_rows(y, weights, rows)
    assert_array_equal(y, expected)


def test_the_sort_is_stable(n, rng):
    x = whole_numbers(rng, n)
    order = np.empty(n, np.intp)
    sort_order(x, order)
    assert_array_equal(order, np.argsort(x, kind="stable"))


def test_two_rows_are_rotated(n, rng):
    rows = whole_numbers(rng, 2, n)
    expected = np.array([[0.8, -0.6], [0.6, 0.8]]) @ rows
    rotate(rows[0], rows[1], 0.8, 0.6)
    assert_allclose(rows, expected, rtol=0, atol=1e-14)


def test_a_matrix_of_any_strides_is_copied(n, rng):
    a = whole_numbers(rng, 19, n)
    for source in a, np.asfortranarray(a), a[::-1, ::-1]:
        out = np.full(a.shape, np.nan)
        copy(out, source)
        assert_array_equal(out, source)


def test_the_upper_triangle_is_mirrored(n, rng):
    a = whole_numbers(rng, n, n)
    expected = np.triu(a) + np.triu(a, 1).T
    vectors.mirror(a)
    assert_array_equal(a, expected)
