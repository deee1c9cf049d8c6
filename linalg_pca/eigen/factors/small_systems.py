"""Many small positive definite matrices, eliminated in place. Such a matrix needs no pivoting.

`solve_each` takes k³/6 multiply-adds for order k, and leaves the pivots for a determinant. `invert`
takes k³, and is for a caller that needs the whole inverse. They share no elimination, since the
inverse from triangular factors was measured to be up to 30% slower at orders 8 to 32, whose short
rows do not fill the vectors.
"""

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import load, load_part, store, store_part
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.simd import W, fma


@kernel
def solve_each(matrices: Array, vectors: Array) -> None:
    """Replace each vector b by A⁻¹b, by Gaussian elimination. The rows of A must be contiguous.

    Each A is left with its pivots on the diagonal. It stays symmetric, so only its upper triangle
    is updated.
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


@kernel
def invert(a: Array) -> None:
    """Replace A by A⁻¹, by Gauss–Jordan elimination."""
    order = len(a)
    # The last order % W entries of a row are quicker one at a time than as a partial vector.
    whole_vectors_end = order // W * W
    for p in range(order):
        reciprocal = 1 / a[p, p]
        a[p, p] = 1.0
        for j in range(order):
            a[p, j] *= reciprocal
        for i in range(order):
            if i == p:
                continue
            multiplier = a[i, p]
            for j in range(0, whole_vectors_end, W):
                store(a, (i, j), fma(-multiplier, load(a, (p, j)), load(a, (i, j))))
            for j in range(whole_vectors_end, order):
                a[i, j] -= multiplier * a[p, j]
            a[i, p] = -multiplier * reciprocal
