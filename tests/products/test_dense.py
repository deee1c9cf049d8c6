import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from linalg_pca.products.dense import ADD, B_LOWER, B_UPPER, UPPER, multiply, product
from linalg_pca.runtime.parallel import follow_thread_limit
from tests.products.whole_numbers import randoms, sizes, whole_numbers

SHAPES_OF_B = {0: np.asarray, B_UPPER: np.triu, B_LOWER: np.tril}


@pytest.mark.parametrize("b_flag", SHAPES_OF_B)
@given(sizes, sizes, sizes, st.sampled_from([0, ADD, UPPER, ADD | UPPER]), randoms)
def test_the_product_is_exact_on_whole_numbers(b_flag, m, depth, n, c_flags, rng):
    a = np.array(whole_numbers(rng, m, depth), order=rng.choice(["C", "F"]))
    b = np.array(SHAPES_OF_B[b_flag](whole_numbers(rng, depth, n)), order=rng.choice(["C", "F"]))
    c = whole_numbers(rng, m, n)
    expected = -2 * a @ b
    if c_flags & ADD:
        expected += c
    follow_thread_limit(np.inf)
    multiply(c, a, b, -2.0, c_flags | b_flag)
    wanted_part = np.triu if c_flags & UPPER else np.asarray
    assert_array_equal(wanted_part(c), wanted_part(expected))


@given(sizes, sizes, sizes, randoms)
def test_the_factors_may_have_any_strides(m, depth, n, rng):
    a = whole_numbers(rng, m, 2 * depth)[::-1, ::2]
    b = whole_numbers(rng, depth, 3 * n)[::-1, ::3]
    assert_array_equal(product(a, b), a @ b)


def test_an_empty_sum_is_zero():
    c = np.full((7, 300), np.nan)
    multiply(c, np.empty((7, 0)), np.empty((0, 300)), 1.0, 0)
    assert_array_equal(c, 0)


@given(sizes, sizes, randoms)
def test_nothing_is_written_beyond_the_result(m, n, rng):
    surround = np.full((m + 2, n + 2), 0.5)
    a = whole_numbers(rng, m, 5)
    b = whole_numbers(rng, 5, n)
    multiply(surround[1:-1, 1:-1], a, b, 1.0, 0)
    assert_array_equal(surround, np.pad(a @ b, 1, constant_values=0.5))


@pytest.mark.parametrize(
    "shape", [(1, 300, 70), (7, 5, 3), (100, 600, 300), (45, 192, 45)], ids=str
)
@pytest.mark.parametrize("flags", [0, ADD, UPPER])
def test_float32_factors_are_summed_into_float64(shape, flags):
    m, depth, n = shape
    rng = np.random.default_rng(0)
    a = rng.integers(-255, 256, (m, depth))
    b = rng.integers(-255, 256, (depth, n))
    c = np.full((m, n), 2.0**40)
    multiply(c, a.astype("f4"), b.astype("f4"), 1.0, flags)
    expected = a @ b + (2**40 if flags == ADD else 0)
    wanted = np.triu if flags == UPPER else np.asarray
    assert_array_equal(wanted(c), wanted(expected))
