"""Unit vectors for the directions in which a matrix of low rank has nothing."""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.preconditioned.one_sided import orthogonalise
from linalg_pca.products.dense import product, squared_lengths


def complete_basis(axes: Array, rank: int) -> None:
    """Replace the rows after the first `rank` by unit vectors orthogonal to all the others.

    They start as random rows, less their parts along the real axes, which are not changed.

    `eigh` starts its null space from a d x d projector, since it needs all of that space. Here only
    a few vectors may be needed, and d may be far too large for such a matrix.
    """
    real_axes = axes[:rank]
    # The real axes may span the rows of a common seed, or those of an earlier completion.
    rows = np.random.default_rng([rank, *axes.shape]).uniform(-1, 1, axes[rank:].shape)
    # A row that is shortened by cancellation has its rounding magnified. A second pass removes it.
    for _ in range(2):
        rows -= product(product(rows, real_axes.T), real_axes)
        orthogonalise(rows)
        rows /= np.sqrt(squared_lengths(rows))[:, None]
    axes[rank:] = rows
