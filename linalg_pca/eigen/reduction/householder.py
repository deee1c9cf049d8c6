"""Householder's reduction of a symmetric matrix to tridiagonal form, and the way back."""

import math

from linalg_pca.core.results import Array
from linalg_pca.products.dense import ADD, UPPER, multiply
from linalg_pca.products.symmetric import band, count_bands, multiply_symmetric
from linalg_pca.products.vectors import ceil_div, copy, copy_row, dot, fill, scale, subtract_rows
from linalg_pca.runtime.access import load, on_stack, store
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, fma, mask_first, where, zeros

PANEL = 16  # Reflections gathered for one update of the matrix. A multiple of W.
MOST_AT_ONCE = 64  # Reflections applied to the eigenvectors in one product.
_PAIRS, _ROWS = 2 * PANEL, 96


@kernel
def tridiagonalise(a: Array, d: Array, e: Array, tau: Array, room: Array, sums: Array) -> None:
    """Reduce the upper triangle of A to the diagonal d and the off-diagonal e.

    Row k of A is left holding the v of the k-th reflection, H = I − τvvᵀ. That changes A by
    −vwᵀ − wvᵀ; a panel of such pairs waits in `room` (4·PANEL rows) to be applied in one product.
    `sums` is room for `multiply_symmetric`.
    """
    n, width = len(a), ceil_div(len(a), W) * W
    pairs, swapped = room[:_PAIRS, :width], room[_PAIRS : 2 * _PAIRS, :width]
    weights = on_stack(1, _PAIRS)[0]
    for top in range(0, n, PANEL):
        end = min(top + PANEL, n)
        for k in range(top, end):
            waiting = 2 * (k - top)
            for r in range(waiting):
                weights[r] = pairs[r ^ 1, k]
            subtract_rows(a[k, k:], weights[:waiting], pairs[:, k:])
            d[k] = a[k, k]
            fill(a[k, k // MOST_AT_ONCE * MOST_AT_ONCE : k + 1], 0.0)
            e[k], tau[k] = _reflection(a[k, k + 1 :])
            if k + 1 < n:
                _add_pair(a, k, tau[k], pairs[: waiting + 2], weights, sums)
        if end < n:
            for r in range(_PAIRS):
                copy_row(swapped[r, end:], pairs[r ^ 1, end:])
            m, arguments = n - end, (a[end:, end:], pairs[:, end:n], swapped[:, end:])
            parallel_for(_update_band, arguments, count_bands(m), PANEL * m * m)


@step
def _update_band(part: int, a: Array, pairs: Array, swapped: Array) -> None:
    """The bands are those of the symmetric product, so that each stays in one core's cache."""
    top, bottom = band(part, count_bands(len(a)), len(a))
    multiply(a[top:bottom, top:], pairs[:, top:bottom].T, swapped[:, top:], -1.0, ADD | UPPER)


@inline
def _reflection(x: Array) -> tuple[float, float]:
    """Overwrite x with v, and return β and τ, so that (I − τvvᵀ)x = βe₁."""
    if len(x) == 0:
        return 0.0, 0.0
    alpha, tail = x[0], x[1:]
    sigma = dot(tail, tail)
    x[0] = 1.0
    if sigma < 1e-280:  # Too small to square accurately, and far too small to matter.
        return alpha, 0.0
    beta = -math.copysign(math.sqrt(alpha * alpha + sigma), alpha)
    scale(tail, 1 / (alpha - beta), tail)
    return beta, (beta - alpha) / beta


@inline
def _add_pair(a: Array, k: int, tau: float, pairs: Array, weights: Array, sums: Array) -> None:
    """Put v and w = τAv − (τ²vᵀAv/2)v in the last two rows of `pairs`."""
    start, waiting = (k + 1) // W * W, len(pairs) - 2  # From a whole vector, with zeros up to k.
    v, w, y = pairs[waiting, start:], pairs[waiting + 1, start:], sums[0]
    fill(v[len(v) - W :], 0.0)
    copy_row(v, a[k, start:])
    multiply_symmetric(sums, a[start:, start:], v, zeros(W), 1)
    for r in range(waiting):
        weights[r ^ 1] = dot(pairs[r, start:], v)
    subtract_rows(y[: len(v)], weights[:waiting], pairs[:, start:])
    store(y, 0, where(mask_first(k + 1 - start), 0.0, load(y, 0)))
    along = -0.5 * tau * dot(y[: len(v)], v)
    for j in range(0, len(v), W):
        store(w, j, tau * fma(along, load(v, j), load(y, j)))


@kernel
def reflect_back(z: Array, a: Array, tau: Array, room: Array, tall: Array, block: int) -> None:
    """Turn the rows of Z, eigenvectors of the tridiagonal matrix, into those of A.

    A block of reflections, last first, is I − VᵀU for a U that a short recurrence finds.
    `block` divides MOST_AT_ONCE. `room` has that many rows, and `tall` that many columns.
    """
    n = len(a)
    for top in range((n - 2) // block * block, -1, -block):
        v = a[top : min(top + block, n - 1), top:]
        u, vt = room[: len(v), : n - top], tall[: n - top]
        overlaps = on_stack(MOST_AT_ONCE, MOST_AT_ONCE)
        copy(vt, v.T)
        multiply(overlaps[: len(v), : len(v)], v, vt, 1.0, UPPER)
        for j in range(len(v)):
            copy_row(u[j], v[j])
            subtract_rows(u[j], overlaps[:j, j], u)
            scale(u[j], tau[top + j], u[j])
        tasks = 2 * ceil_div(n, 2 * _ROWS) if n > 48 else 1
        parallel_for(_reflect_rows, (z[:, top:], vt, u, tasks), tasks, 2 * n * u.size)


@step
def _reflect_rows(task: int, z: Array, vt: Array, u: Array, tasks: int) -> None:
    rows = z[len(z) * task // tasks : len(z) * (task + 1) // tasks]
    scores = on_stack(_ROWS, MOST_AT_ONCE)[: len(rows), : len(u)]
    multiply(scores, rows, vt, 1.0, 0)
    multiply(rows, scores, u, -1.0, ADD)
