"""Products of small whole numbers are exact in any order, so the tests here need no tolerance."""

import numpy as np
from hypothesis import strategies as st

# Small sizes meet the edges of a tile, and large ones the edges of a block.
sizes = st.integers(1, 40) | st.integers(1, 600)
randoms = st.integers(0, 2**32).map(np.random.default_rng)


def whole_numbers(rng, *shape):
    return rng.integers(-9, 9, shape).astype(float)
