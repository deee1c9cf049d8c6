"""Many small positive definite matrices, eliminated in place. Such a matrix needs no pivoting.

`solve` takes k³/6 multiply-adds for order k, and leaves the pivots for a determinant. `invert`
takes k³, and is for a caller that needs the whole inverse. They share no elimination, since the
inverse from triangular factors was measured to be up to 30% slower at orders 8 to 32, whose short
rows do not fill the vectors.
"""

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import entry, load, store
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.simd import W, fma


@kernel
def solve(a: Array, b: Array) -> None:
    """Replace b by A⁻¹b, by Gaussian elimination. The rows of A are padded to whole vectors.

    A is left with its pivots on the diagonal. It stays symmetric, so only its upper triangle is
    needed. Whole, aligned vectors are updated, since a load has to wait for a partial store.
    """
    order = len(b)
    for p in range(order):
        pivot = entry(a, (p, p))
        for i in range(p + 1, order):
            multiplier = entry(a, (p, i)) / pivot
            b[i] -= multiplier * b[p]
            for j in range(i - i % W, order, W):
                store(a, (i, j), fma(-multiplier, load(a, (p, j)), load(a, (i, j))))
    for p in range(order - 1, -1, -1):
        b[p] /= entry(a, (p, p))
        for i in range(p):
            b[i] -= entry(a, (i, p)) * b[p]


@kernel
def solve_each(matrices: Array, vectors: Array) -> None:
    for m in range(len(matrices)):
        solve(matrices[m], vectors[m])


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
