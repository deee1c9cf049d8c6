"""Adding a few vectors to an orthonormal set, for the zero singular values of a low rank."""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.preconditioned.one_sided import orthogonalise
from linalg_pca.products.dense import projected_onto, squared_lengths


def complete_basis(axes: Array, rank: int) -> None:
    """Replace the rows after the first `rank` by unit vectors orthogonal to all the others.

    The first `rank` rows must be orthonormal, and are not changed. The new rows start as random
    ones, less their components along those. For r new rows of length d, that takes r·(rank + r)·d
    steps and no d x d matrix, so d may be very large.

    Where the whole complement is wanted, r is nearly d and that cost is d³. So `full_matrices=True`
    uses reflections (svd/dense.py), in d²·rank steps. They cannot serve here: they need an SVD of
    order `rank` even for one new row, and that SVD itself calls this function.
    """
    given = axes[:rank]
    # The seed varies, since the given rows may span those of seed 0, or of an earlier completion.
    rows = np.random.default_rng([rank, *axes.shape]).uniform(-1, 1, axes[rank:].shape)
    # A row that is shortened by cancellation has its rounding magnified. A second pass removes it.
    for _ in range(2):
        rows -= projected_onto(given, rows)
        orthogonalise(rows)
        rows /= np.sqrt(squared_lengths(rows))[:, None]
    axes[rank:] = rows
