"""Bunch and Parlett's factorisation, the counterpart of Cholesky's for an indefinite matrix.

It gives PAPᵀ = GᵀJG, where J is diagonal and holds ±1. The pivot is the largest diagonal entry that
is left, unless an entry off the diagonal is far larger. Then it is the 2 x 2 block around that one.
Either way, no large row is added to a small one, and G with rows of unit length is well
conditioned. So the factors determine even the smallest eigenvalues (Slapničar).
"""

import math

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.factors.cholesky import swap_indices
from linalg_pca.products.vectors import fill, max_abs, rotate, scale, subtract_rows
from linalg_pca.runtime.access import on_stack
from linalg_pca.runtime.jit import inline, kernel
from linalg_pca.runtime.parallel import allow_interrupt

# A diagonal entry is the pivot if it is at least this share of the largest off the diagonal. With
# this value, the entries can grow no faster under one kind of pivot than under the other.
_DIAGONAL_SHARE = (1 + math.sqrt(17)) / 8


def factor_each(stack: Array) -> tuple[Array, Array]:
    """Return G and the diagonal of J, with A = GᵀJG, for each symmetric matrix of a stack.

    The columns of G are in the order of A's. Beyond the rank, G and J hold zeros.
    """
    count, n, _ = stack.shape
    g = stack.copy()
    signs = np.zeros((count, n))
    pivots = np.tile(np.arange(n), (count, 1))
    _factor_in_place(g, signs, pivots, np.empty(n))
    return np.take_along_axis(g, pivots.argsort()[:, None, :], axis=2), signs


@kernel
def _factor_in_place(stack: Array, signs: Array, pivots: Array, row_sizes: Array) -> None:
    """`row_sizes` follows the largest |entry| to the right of the diagonal, in each row."""
    n = stack.shape[1]
    for m in range(len(stack)):
        a = stack[m]
        for i in range(n):
            fill(a[i, :i], 0.0)
            row_sizes[i] = max_abs(a[i, i + 1 :])
        k = 0
        while k < n:
            size = _bring_up_pivot(a, k, pivots[m], row_sizes)
            if size == 0:
                break
            _eliminate(a, k, size, row_sizes)
            _finish_rows(a[k : k + size, k:], signs[m, k:])
            k += size
            allow_interrupt((n - k) * (n - k))


@inline
def _bring_up_pivot(a: Array, k: int, pivots: Array, row_sizes: Array) -> int:
    """Move the pivot to index k. Return its order, or 0 if only zeros are left."""
    on_diagonal = p = k
    for i in range(k, len(a)):
        if abs(a[i, i]) > abs(a[on_diagonal, on_diagonal]):
            on_diagonal = i
        if row_sizes[i] > row_sizes[p]:
            p = i
    if abs(a[on_diagonal, on_diagonal]) >= _DIAGONAL_SHARE * row_sizes[p]:
        swap_indices(a, pivots, k, on_diagonal)
        return 0 if a[k, k] == 0 else 1

    q = p + 1
    while abs(a[p, q]) < row_sizes[p]:
        q += 1
    swap_indices(a, pivots, k, p)
    swap_indices(a, pivots, k + 1, q)
    return 2


@inline
def _eliminate(a: Array, k: int, size: int, row_sizes: Array) -> None:
    """Replace the rows below the pivot E by its Schur complement. Row i loses E⁻¹·a[k:, i]."""
    multipliers = on_stack(1, 2)[0, :size]
    for i in range(k + size, len(a)):
        if size == 1:
            multipliers[0] = a[k, i] / a[k, k]
        else:
            # Cramer's rule. All is divided by the largest entry, so that nothing overflows.
            largest = a[k, k + 1]
            first, second = a[k, k] / largest, a[k + 1, k + 1] / largest
            x, y = a[k, i] / largest, a[k + 1, i] / largest
            determinant = first * second - 1
            multipliers[0] = (second * x - y) / determinant
            multipliers[1] = (first * y - x) / determinant
        subtract_rows(a[i, i:], multipliers, a[k : k + size, i:])
        row_sizes[i] = max_abs(a[i, i + 1 :])


@inline
def _finish_rows(rows: Array, signs: Array) -> None:
    """Turn the pivot's rows into those of G: rotate them to its eigenvectors, and scale them."""
    values = signs[: len(rows)]
    values[0] = rows[0, 0]
    if len(rows) == 2:
        off_diagonal = rows[1, 0] = rows[0, 1]
        angle = math.atan2(2 * off_diagonal, rows[1, 1] - rows[0, 0]) / 2
        values[0] -= math.tan(angle) * off_diagonal
        values[1] = rows[1, 1] + math.tan(angle) * off_diagonal
        rotate(rows[0], rows[1], math.cos(angle), math.sin(angle))
    for i in range(len(rows)):
        scale(rows[i], 1 / math.sqrt(abs(values[i])), rows[i])
        signs[i] = math.copysign(1.0, values[i])
