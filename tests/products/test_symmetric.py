import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from linalg_pca.products.symmetric import symmetric_product
from linalg_pca.runtime.simd import W
from tests.products.whole_numbers import randoms, sizes, whole_numbers


def symmetric(rng, n):
    half = whole_numbers(rng, n, n)
    return half + half.T


@given(sizes, st.integers(1, 9), randoms)
def test_the_product_is_exact_on_whole_numbers(n, count, rng):
    a = symmetric(rng, n)
    x = whole_numbers(rng, count, n)
    assert_array_equal(symmetric_product(a, x), x @ a)


@pytest.mark.parametrize("n", [37, 161, 602, 901, 2403])  # One order for each number of bands.
def test_nothing_below_the_diagonal_blocks_is_read(n):
    rng = np.random.default_rng(n)
    a = symmetric(rng, n)
    x = whole_numbers(rng, 7, n)
    block = np.arange(n) // W
    upper_part = np.where(block[:, None] <= block, a, np.nan)
    assert_array_equal(symmetric_product(upper_part, x), x @ a)
