"""The kernels' screen measures a matrix, and clears none that the rule of symmetry would refuse."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linalg_pca.core.matrices import require_symmetric
from linalg_pca.core.symmetry import asymmetry_limit
from linalg_pca.eigen.check_symmetric import LOWER_ONLY, screen_matrix
from tests.eigen.steps import randoms

LIMIT = asymmetry_limit(np.dtype(float))
# In a tile on the diagonal, in a whole tile off it, and in the short last band; and their mirrors.
PLACES = [(5, 3), (100, 7), (149, 70), (3, 5), (7, 100), (70, 149)]
LAYOUTS = [np.ascontiguousarray, np.asfortranarray, lambda a: a.repeat(2, axis=1)[:, ::2]]


@given(st.integers(1, 150), st.sampled_from(LAYOUTS), randoms)
def test_a_matrix_that_the_screen_clears_is_measured_and_the_rule_accepts_it(n, layout, rng):
    scales = 10 ** rng.uniform(-10, 10, n)
    x = rng.standard_normal((n, n))
    a = (x + x.T) * np.outer(scales, scales)
    # Every entry is as far from its mirror as the screen allows.
    roots = np.sqrt(abs(a.diagonal()))
    a += np.triu(0.999 * LIMIT * np.maximum(abs(a), np.outer(roots, roots)), 1)
    assert screen_matrix(layout(a), LIMIT) == (abs(np.tril(a)).max(), abs(a - a.T).max())
    assert screen_matrix(layout(a), LOWER_ONLY) == (abs(np.tril(a)).max(), 0)
    require_symmetric(a)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("entry", [np.nan, np.inf, 1 + 2 * LIMIT])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_bad_entry_needs_a_check_wherever_it_is_read(place, entry, layout):
    a = layout(np.ones((150, 150)))
    a[place] = entry
    assert np.isnan(screen_matrix(a, LIMIT)[1])
    row, column = place
    spoils_lower_triangle = row > column and not np.isfinite(entry)
    assert np.isnan(screen_matrix(a, LOWER_ONLY)[1]) == spoils_lower_triangle
