"""The option `seed`."""

from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError


def seeded_generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed is {seed!r:.60}. Choose a whole number, 0 or more.") from None
