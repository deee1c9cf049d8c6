"""Cuppen's divide and conquer, for the eigenvectors of a tridiagonal matrix.

Cutting at an off-diagonal entry β leaves two halves and the rank-one matrix |β|·vvᵀ. The smallest
pieces go to Jacobi's sweeps as one stack, and each merge solves D + zzᵀ. Eigenvectors are rows.
"""

import math

import numpy as np

from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.check_symmetric import LOWER_ONLY
from linalg_pca.eigen.jacobi.stacks import rotate_stack
from linalg_pca.eigen.reduction.secular import TASK, find_roots, form_vectors, refit_weights
from linalg_pca.products.dense import multiply
from linalg_pca.products.vectors import ceil_div, copy_row, fill, rotate, sort_order
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for

LEAF = 8
# Which half of the columns a row reaches. Sorted by this, rows let the products skip the zeros.
_LEFT, _BOTH, _RIGHT = range(3)


def conquer(d: Array, e: Array, room: Array) -> Array:
    """Return the eigenvectors, largest eigenvalue first, in the first of three square `room`s.

    The eigenvalues replace d. The matrix's entries must be under 2^500.
    """
    n, count = len(d), -(-len(d) // LEAF)
    leaves, vectors = np.zeros((count, LEAF, LEAF)), np.empty((count, LEAF, LEAF))
    values = np.empty((count, LEAF))
    _divide(d, e, leaves)
    rotate_stack(leaves, values, vectors, LOWER_ONLY)
    _merge_all(d, e, values, vectors, room, np.empty((4, n)), np.empty((4, n), np.intp))
    return room[0, :n, :n]


@kernel
def _divide(d: Array, e: Array, leaves: Array) -> None:
    for i in range(len(leaves) * LEAF):
        leaf, k = leaves[i // LEAF], i % LEAF
        leaf[k, k] += d[i] if i < len(d) else 2.0**600  # Padding sorts last, and is dropped.
        if i + 1 < len(d) and k + 1 < LEAF:
            leaf[k + 1, k] = e[i]
        elif i + 1 < len(d):
            leaf[k, k] -= abs(e[i])
            leaves[i // LEAF + 1, 0, 0] -= abs(e[i])


@kernel
def _merge_all(
    d: Array, e: Array, values: Array, vectors: Array, room: Array, reals: Array, indices: Array
) -> None:
    n, q = len(d), room[1]
    for i in range(n):
        leaf, k = i // LEAF, i % LEAF
        d[i] = values[leaf, k]
        fill(q[i, :n], 0.0)
        copy_row(q[i, i - k :], vectors[leaf, k])
    merges = 1
    while 2 * merges < len(values):
        merges *= 2
    while merges and len(values) > 1:
        # Many small merges are shared whole. Each of a few large ones shares its own steps.
        work = 0 if n > 200 * merges else 500 * n * n // merges
        parallel_for(_merge, (merges, d, e, room, reals, indices), merges, work)
        merges //= 2
    sort_order(d, indices[0])
    for i in range(n):
        source = indices[0, n - 1 - i]
        reals[0, i] = d[source]
        copy_row(room[0, i], q[source, :n])
    copy_row(d, reals[0])


@step
def _merge(
    task: int, merges: int, all_d: Array, e: Array, room: Array, reals: Array, indices: Array
) -> None:
    leaves = ceil_div(len(all_d), LEAF)
    low, middle = leaves * task // merges * LEAF, leaves * (2 * task + 1) // (2 * merges) * LEAF
    padded_high = leaves * (task + 1) // merges * LEAF
    high = min(padded_high, len(all_d))
    if not low < middle < high:
        return
    d, q, cut, beta = all_d[low:high], room[1, low:high, low:high], middle - low, e[middle - 1]
    z, poles, weights, offset = reals[0, low:high], reals[1, low:], reals[2, low:], reals[3, low:]
    order, side, kept, row_of = (
        indices[0, low:],
        indices[1, low:],
        indices[2, low:],
        indices[3, low:],
    )
    for i in range(len(d)):
        side[i] = _LEFT if i < cut else _RIGHT
        z[i] = q[i, cut - 1] if i < cut else math.copysign(1.0, beta) * q[i, cut]
    sort_order(d, order)
    k = _deflate(d, z, abs(beta), q, order, side, kept)
    for j in range(k):  # In units of |β|.
        poles[j], weights[j] = d[kept[j]] / abs(beta), z[kept[j]]
    rows, u = room[0, low:high, low:high], room[2, low:high, low:padded_high]
    only_left, not_right = _gather(rows, q, d, side, kept[:k], row_of)
    secular, tasks = (poles[:k], weights[:k], z[:k], offset[:k]), ceil_div(k, TASK)
    parallel_for(find_roots, secular, tasks, 60 * k * k)
    parallel_for(refit_weights, secular, tasks, 12 * k * k)
    parallel_for(form_vectors, (*secular, row_of, u), tasks, 16 * k * k)
    for i in range(k):
        d[i] = (z[i] + offset[i]) * abs(beta)
    multiply(q[:k, :cut], u[:not_right, :k].T, rows[:not_right, :cut], 1.0, 0)
    multiply(q[:k, cut:], u[only_left:k, :k].T, rows[only_left:k, cut:], 1.0, 0)


@inline
def _deflate(
    d: Array, z: Array, rho: float, q: Array, order: Array, side: Array, kept: Array
) -> int:
    """List the poles that D + ρzzᵀ really moves, and return how many there are.

    A pole with no weight is an eigenvalue already. Of two that coincide, a rotation takes the
    weight from one. Both tests are relative to the poles, which keeps a graded matrix's digits.
    """
    k, floor = 0, max(1e-40 * rho, 1e-290)
    for j in order[: len(d)]:
        if rho * z[j] * z[j] <= EPS * EPS * max(abs(d[j]), floor) or rho < 1e-280:
            continue
        if k:
            i = kept[k - 1]
            square, gap = z[i] * z[i] + z[j] * z[j], d[j] - d[i]
            size = math.sqrt(max(abs(d[i]), floor)) * math.sqrt(max(abs(d[j]), floor))
            if gap * abs(z[i] * z[j]) <= 2 * EPS * size * square:
                length = math.copysign(math.sqrt(square), z[j])
                c, s = z[j] / length, z[i] / length
                rotate(q[i], q[j], c, s)
                d[i], d[j], z[j] = d[i] + gap * s * s, d[j] - gap * s * s, length
                side[j] = side[j] if side[j] == side[i] else _BOTH
                k -= 1
        kept[k] = j
        k += 1
    return k


@inline
def _gather(
    rows: Array, q: Array, d: Array, side: Array, kept: Array, row_of: Array
) -> tuple[int, int]:
    """Copy the kept rows out, sorted by side, and move the finished ones to the end of q.

    Returns how many reach the left half only, and how many reach it at all.
    """
    only_left = not_right = 0
    for i in kept:
        only_left, not_right = only_left + (side[i] == _LEFT), not_right + (side[i] != _RIGHT)
    left, both, right = 0, only_left, not_right
    for j, i in enumerate(kept):
        where = side[i]
        row_of[j] = left if where == _LEFT else both if where == _BOTH else right
        left, both = left + (where == _LEFT), both + (where == _BOTH)
        right += where == _RIGHT
        copy_row(rows[row_of[j]], q[i])
        side[i] = -1
    vacant = len(kept)
    for i in range(len(kept)):
        if side[i] >= 0:
            while side[vacant] >= 0:
                vacant += 1
            copy_row(q[vacant], q[i])
            d[vacant] = d[i]
            vacant += 1
    return only_left, not_right
