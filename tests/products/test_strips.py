import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linalg_pca.products.gram import (
    RUN_PAIRS,
    STRIP_WIDTH,
    add_rounded_strip_products,
    add_strip_products,
    empty_strips,
)
from linalg_pca.products.sums import sum_of_parts

# Under half a strip; whole strips; a last strip of one column; and too many strips to be halved.
pytestmark = [
    pytest.mark.parametrize("d", [5, 192, 193, 1201]),
    pytest.mark.parametrize("parts", [1, 3]),
]


def in_strips(z):
    strips = empty_strips(*z.shape, z.dtype.type)
    strips.fill(np.nan if z.dtype.kind == "f" else 12345)
    for strip, left in zip(strips, range(0, z.shape[1], STRIP_WIDTH), strict=True):
        columns = z[:, left : left + STRIP_WIDTH]
        strip[:, : columns.shape[1]] = columns
    return strips


def test_the_products_of_the_strips_add_up_to_the_upper_triangle(d, parts):
    z = np.random.default_rng(d).integers(-9, 10, (131, d)).astype(float)
    sums = np.ones((parts, d, d))
    add_strip_products(sums, in_strips(z))
    assert_array_equal(np.triu(sum_of_parts(sums)), np.triu(z.T @ z + parts))


def test_pairs_of_int16_are_multiplied_exactly_and_then_by_their_steps(d, parts):
    rng = np.random.default_rng(d)
    whole = rng.integers(-4000, 4000, (4 * RUN_PAIRS, d), np.int16)
    pairs = np.stack([whole[::2], whole[1::2]], axis=2).view(np.int32)[..., 0]
    strips = in_strips(pairs)
    steps = 2.0 ** rng.integers(-3, 4, (2, len(strips) * STRIP_WIDTH))
    sums = np.ones((parts, d, d))
    add_rounded_strip_products(sums, strips, steps)
    z = whole * steps[:, :d].repeat(2 * RUN_PAIRS, axis=0)
    assert_array_equal(np.triu(sum_of_parts(sums)), np.triu(z.T @ z + parts))
