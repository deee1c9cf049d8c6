"""The decomposition of an array, or of each matrix in a stack of them."""

import math

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.machine import require_room
from linalg_pca.core.matrices import require_finite
from linalg_pca.core.results import Array
from linalg_pca.core.signs import signs
from linalg_pca.eigen.svd.lanes import solve_on_lanes, suits_lanes
from linalg_pca.eigen.svd.triplets import (
    SVDResult,
    largest_entry,
    leading,
    transposed,
    with_conventional_signs,
)
from linalg_pca.products.dense import stacked_product
from linalg_pca.runtime.parallel import follow_thread_limit

# The added vectors, a product, their absolute values for `signs`, and the square result.
_COMPLETING_COPIES = 4


def solve_dense(a: Array, k: int, with_vectors: bool, propagates: bool) -> SVDResult:
    """Return the first k triplets, in float64. Without vectors, U has no rows and Vh no columns.

    If it `propagates`, a matrix that is not finite gets NaN in place of an error.
    """
    *stack_shape, m, n = a.shape
    follow_thread_limit(a.size)
    if not a.size:
        return _allocate(a, k, with_vectors)
    if suits_lanes(m, n):
        return _solve_small(a, k, with_vectors, propagates)
    if not stack_shape:
        return _solve_one(a, k, with_vectors, propagates, place=())

    found = _allocate(a, k, with_vectors)
    for place in np.ndindex(*stack_shape):
        one = _solve_one(a[place], k, with_vectors, propagates, place)
        for whole, part in zip(found, one, strict=True):
            whole[place] = part
    return found


def require_room_for_squares(shape: tuple[int, ...]) -> None:
    """Refuse a matrix or a stack whose square U and Vh would not fit."""
    side = max(shape[-2:])
    numbers = _COMPLETING_COPIES * math.prod(shape[:-2]) * side**2
    require_room(numbers, "The square U and Vh of this SVD", "Pass full_matrices=False.")


def with_square_factors(found: SVDResult) -> SVDResult:
    """Add to a reduced decomposition the vectors that belong to no singular value."""
    if found.U.shape[-2] > found.Vh.shape[-1]:
        return transposed(with_square_factors(transposed(found)))
    *stack_shape, k, n = found.Vh.shape
    if k == n:
        return found
    rows = found.Vh.reshape(math.prod(stack_shape), k, n)
    vh = np.concatenate([rows, _complements(rows)], axis=1)
    return found._replace(Vh=vh.reshape(*stack_shape, n, n))


def _complements(w: Array) -> Array:
    """Return the n − k unit rows that complete each matrix of k orthonormal ones, in n²k steps.

    Let the first k columns of W be UΣVᵀ. The rows of Y = UᵀW + [Vᵀ 0] are orthogonal, with squared
    lengths 2(1 + σ). The reflections along them, I − Yᵀ(I + Σ)⁻¹Y, take the first k coordinate
    axes into the span of W, and so take the other axes to its complement.

    `complete_basis` would take n³ steps for so many rows, and handles one matrix at a time.
    """
    count, k, n = w.shape
    added = np.tile(np.eye(n - k, n, k), (count, 1, 1))
    if not w.size:
        return added
    u, s, vh = solve_dense(w[..., :k], k, with_vectors=True, propagates=True)
    y = stacked_product(u.mT, w)
    y[..., :k] += vh
    added -= stacked_product(y[..., k:].mT / (1 + s[:, None]), y)
    return added * signs(added.reshape(-1, n).T).reshape(count, n - k, 1)


def _allocate(a: Array, k: int, with_vectors: bool) -> SVDResult:
    stack_shape = a.shape[:-2]
    m, n = a.shape[-2:] if with_vectors else (0, 0)
    numbers = math.prod(stack_shape) * k * (m + n + 1) + a.size  # The input may be converted.
    require_room(numbers, "The SVD of this stack", "Pass a part of it at a time.")
    u = np.empty((*stack_shape, m, k))
    vh = np.empty((*stack_shape, k, n))
    return SVDResult(u, np.empty((*stack_shape, k)), vh)


def _solve_small(a: Array, k: int, with_vectors: bool, propagates: bool) -> SVDResult:
    m, n = a.shape[-2:]
    count = a.size // (m * n)
    found = _allocate(a, min(m, n), with_vectors)
    stack = a.astype(np.float64, copy=False).reshape(count, m, n)
    out = SVDResult(*(part.reshape(count, *part.shape[a.ndim - 2 :]) for part in found))
    converged = solve_on_lanes(stack, out)
    if not propagates and math.isnan(out.S[:, 0].max()):
        require_finite(a)
    if not converged:
        message = "Jacobi's method reached its limit of sweeps. Please report this matrix."
        raise ConvergenceError(message, found)
    return leading(found, k)


def _solve_one(
    a: Array, k: int, with_vectors: bool, propagates: bool, place: tuple[int, ...]
) -> SVDResult:
    """Solve the large matrix at this place in a stack."""
    # Imported here, so that the SVD of a small matrix does not load the large solvers.
    from linalg_pca.eigen.svd.large import require_room_for_whole, solve_large
    from linalg_pca.eigen.svd.truncated import try_leading_of_array

    m, n = a.shape
    require_room_for_whole(m, n, "Pass it as a LinearOperator, with k, for the largest triplets.")

    largest = largest_entry(a)
    if not math.isfinite(largest):
        if not propagates:
            require_finite(a, place)
        found = _allocate(a, k, with_vectors)
        for part in found:
            part.fill(np.nan)
        return found

    found = try_leading_of_array(a, largest, k) or leading(solve_large(a, largest, with_vectors), k)
    if not with_vectors:
        return SVDResult(found.U[:0], found.S, found.Vh[:, :0])
    return with_conventional_signs(found)
