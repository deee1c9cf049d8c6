"""Whether a run can have overlooked an eigenvalue that lies beyond its Ritz values.

Let Au = λu. Multiplying the Lanczos relation QA = HQ + Bⱼ·Qⱼ₊₁ by u gives (λ − H)·Qu = Bⱼ·Qⱼ₊₁·u,
with the right side in the last block. So u's overlap with the first block that a cycle multiplied
is a small matrix G(λ) times its overlap with the block that the cycle left pending. After a
restart, that block is the first of the next cycle. And no overlap exceeds 1. Therefore

    ‖start·u‖ ≤ ‖G₁(λ)·G₂(λ)⋯‖.

This falls quickly as λ moves away from the Ritz values, whether or not those have converged. Once
it is far below the overlap that a random start has with any vector, there is no such u.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.dense import product


class Cycle(NamedTuple):
    """The steps since the start or a restart. Each array has a row for each Ritz pair."""

    values: Array
    #: The Ritz vectors' coordinates in the first block that the cycle multiplied.
    in_first_block: Array
    #: Their residuals' coordinates in the pending block, sⱼ·Bⱼ.
    in_pending_block: Array


def overlap_bound(cycles: Sequence[Cycle], value: float) -> float:
    """Bound the overlap of a run's start with an eigenvector of this value, if there is one.

    At a Ritz value there is no bound, and the result is infinity or NaN.
    """
    transfer = np.eye(cycles[0].in_first_block.shape[1])
    with np.errstate(all="ignore"):
        for cycle in cycles:
            solved = cycle.in_pending_block / (value - cycle.values)[:, None]
            transfer = product(transfer, product(cycle.in_first_block.T, solved))
    return math.hypot(*transfer.ravel().tolist())
