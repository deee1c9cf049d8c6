import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from linalg_pca.products.sparse import first_not_finite, sparse_product
from tests.products.whole_numbers import whole_numbers


def mostly_zeros(rng, m, n):
    return np.where(rng.random((m, n)) < 0.05, whole_numbers(rng, m, n), 0)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 8, 9, 32, 45])
def test_the_product_is_exact_on_whole_numbers(width):
    rng = np.random.default_rng(width)
    a = mostly_zeros(rng, 700, 40)
    block = whole_numbers(rng, 40, width)
    assert_array_equal(sparse_product(sparse.csr_array(a), block), a @ block)


def test_a_range_of_rows_is_multiplied_and_centred():
    rng = np.random.default_rng(0)
    a = mostly_zeros(rng, 700, 40)
    block = whole_numbers(rng, 40, 3)
    offset = whole_numbers(rng, 3)
    out = np.empty((300, 3))
    sparse_product(sparse.csr_array(a), block, out, top=100, offset=offset)
    assert_array_equal(out, a[100:400] @ block + offset)


@pytest.mark.parametrize("length", [128, 129, 256, 300_001])
@pytest.mark.parametrize("width", [1, 9])
def test_a_long_row_of_equal_terms_keeps_its_digits(length, width):
    found = sparse_product(sparse.csr_array(np.ones((1, length))), np.full((length, width), 0.7))
    assert np.abs(found / (0.7 * length) - 1).max() < 1e-14


def test_the_first_entry_that_is_not_finite_is_located_past_empty_rows():
    a = np.zeros((5, 4))
    a[0, 1] = 1
    assert first_not_finite(sparse.csr_array(a)) is None
    a[3, 2] = np.inf
    a[4, 0] = np.nan
    assert first_not_finite(sparse.csr_array(a)) == (3, 2, np.inf)
