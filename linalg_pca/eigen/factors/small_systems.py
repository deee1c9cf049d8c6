"""Many small positive definite systems, each solved by Gaussian elimination."""

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import load_part, store_part
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.simd import W, fma


@kernel
def solve_each(matrices: Array, vectors: Array) -> None:
    """Replace each vector b by A⁻¹b. Each A, whose rows are contiguous, is left with its pivots.

    A definite matrix needs no pivoting, and stays symmetric, so only its upper triangle is updated.
    """
    order = matrices.shape[1]
    for m in range(len(matrices)):
        a = matrices[m]
        b = vectors[m]
        for p in range(order):
            for i in range(p + 1, order):
                multiplier = a[p, i] / a[p, p]
                b[i] -= multiplier * b[p]
                for j in range(i, order, W):
                    updated = fma(-multiplier, load_part(a, (p, j)), load_part(a, (i, j)))
                    store_part(a, (i, j), updated)
        for p in range(order - 1, -1, -1):
            for j in range(p + 1, order):
                b[p] -= a[p, j] * b[j]
            b[p] /= a[p, p]
