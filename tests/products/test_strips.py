import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linalg_pca.products.gram import add_strip_products, empty_strips, transpose_into
from linalg_pca.products.sums import sum_of_parts


# Under half a strip; whole strips; a last strip of one column; and too many strips to be halved.
@pytest.mark.parametrize("d", [5, 192, 193, 1201])
@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.parametrize("has_transpose", [False, True])
def test_the_products_of_the_strips_add_up_to_the_upper_triangle(d, parts, has_transpose):
    x = np.random.default_rng(d).integers(-9, 10, (d, 131)).astype(float)
    strips = empty_strips(131, d)
    strips.fill(np.nan)
    transpose_into(strips, x)
    sums = np.ones((parts, d, d))
    add_strip_products(sums, strips, x if has_transpose else x[:0])
    assert_array_equal(np.triu(sum_of_parts(sums)), np.triu(x @ x.T + parts))
