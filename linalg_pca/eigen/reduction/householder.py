"""Householder's reduction of a symmetric matrix to tridiagonal form, and the way back.

Reflection k, H = I − τvvᵀ, zeroes row k of A beyond the off-diagonal. It changes the rest by

    A ← HAH = A − vwᵀ − wvᵀ,    where w = τAv − (τ²·vᵀAv/2)·v.

As in LAPACK's dsytrd, these updates wait until there is a panel of them, for one matrix product.
The waiting vectors are the rows v₀, w₀, v₁, w₁, … of `pending`. So row r ^ 1 is the partner of row
r, and the up-to-date matrix is A − Σ pending[r ^ 1]·pending[r]ᵀ.
"""

import math
from typing import NamedTuple

from linalg_pca.core.results import Array
from linalg_pca.products.dense import ADD, B_LOWER, B_UPPER, UPPER, multiply
from linalg_pca.products.symmetric import MAX_BANDS, band, count_bands, multiply_symmetric
from linalg_pca.products.vectors import ceil_div, copy_row, dot, fill, scale, subtract_rows
from linalg_pca.runtime.access import load, on_stack, padded, store
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.scratch import scratch
from linalg_pca.runtime.simd import W, fma, mask_first, where, zeros

# The reflections in one update of A. More make that product efficient, and each reflection dearer.
# It is a multiple of W.
_PANEL = 16
_PENDING_ROWS = 2 * _PANEL
# A sum of squares below this may have lost digits to underflow. In a matrix scaled far above 1, its
# terms are also much too small to matter.
_NEGLIGIBLE_SQUARE = 1e-280

# The way back applies a block of reflections at once. Larger blocks make better products, but take
# longer to set up, which only a larger matrix repays.
_LARGEST_BLOCK = 128
_HALF_BLOCKS_UP_TO, _QUARTER_BLOCKS_UP_TO = 800, 300
# A task takes at most this many eigenvectors. Up to the second figure, one task takes them all.
_ROWS_PER_TASK = 192
_ONE_TASK_UP_TO = 48
# A block's coefficients lie in rows of an odd number of cache lines, for the reason in `padded`.
_PADDED_BLOCK = _LARGEST_BLOCK + 8
_COEFFICIENT_ROWS = 2 * _ROWS_PER_TASK

# For `pending` and `partners`.
_SCRATCH_ROWS = 2 * _PENDING_ROWS


class Reduction(NamedTuple):
    """A tridiagonal matrix, and the reflections that led to it."""

    #: The diagonal, and the off-diagonal with a zero after it.
    d: Array
    e: Array
    #: Row k holds the v of reflection k.
    reflectors: Array
    tau: Array


def tridiagonalise(a: Array) -> Reduction:
    """Reduce A, and overwrite it with the reflectors.

    A is an upper triangle whose diagonal blocks of W x W are whole, as `multiply` leaves one.
    """
    n = len(a)
    rows = padded(3 + MAX_BANDS + _SCRATCH_ROWS, n)
    d, e, tau = rows[0, :n], rows[1, :n], rows[2, :n]
    partial_sums = rows[3:-_SCRATCH_ROWS]
    scratch = rows[-_SCRATCH_ROWS:]
    _reduce(a, d, e, tau, scratch, partial_sums)
    return Reduction(d, e, a, tau)


@kernel
def _reduce(a: Array, d: Array, e: Array, tau: Array, scratch: Array, partial_sums: Array) -> None:
    n = len(a)
    width = ceil_div(n, W) * W
    pending = scratch[:_PENDING_ROWS, :width]
    partners = scratch[_PENDING_ROWS : 2 * _PENDING_ROWS, :width]
    weights = on_stack(1, _PENDING_ROWS)[0]

    for top in range(0, n, _PANEL):
        end = min(top + _PANEL, n)
        for k in range(top, end):
            # Bring row k alone up to date.
            waiting = 2 * (k - top)
            for r in range(waiting):
                weights[r] = pending[r ^ 1, k]
            subtract_rows(a[k, k:], weights[:waiting], pending[:, k:])
            d[k] = a[k, k]

            # Replace it by v, with zeros as far left as `back_transform` will read.
            block_start = k // _LARGEST_BLOCK * _LARGEST_BLOCK
            fill(a[k, block_start : k + 1], 0.0)
            e[k], tau[k] = _make_reflector(a[k, k + 1 :])
            if k + 1 < n:
                _append_update(a, k, tau[k], pending[: waiting + 2], weights, partial_sums)

        # Apply the panel's updates to the rest of A.
        if end < n:
            for r in range(_PENDING_ROWS):
                copy_row(partners[r, end:], pending[r ^ 1, end:])
            rest = n - end
            arguments = (a[end:, end:], pending[:, end:n], partners[:, end:])
            parallel_for(_update_band, arguments, count_bands(rest), _PANEL * rest * rest)


@inline
def _make_reflector(x: Array) -> tuple[float, float]:
    """Overwrite x with v, and return β and τ, so that (I − τvvᵀ)x = βe₁."""
    if len(x) == 0:
        return 0.0, 0.0
    alpha = x[0]
    tail = x[1:]
    sigma = dot(tail, tail)
    x[0] = 1.0
    if sigma < _NEGLIGIBLE_SQUARE:
        return alpha, 0.0
    # With this sign, α − β cannot cancel.
    beta = -math.copysign(math.sqrt(alpha * alpha + sigma), alpha)
    scale(tail, 1 / (alpha - beta), tail)
    return beta, (beta - alpha) / beta


@inline
def _append_update(
    a: Array, k: int, tau: float, pending: Array, weights: Array, partial_sums: Array
) -> None:
    """Put the v and w of reflection k in the last two rows of `pending`."""
    start = (k + 1) // W * W  # The product needs whole vectors. Up to entry k, v is zero.
    waiting = len(pending) - 2
    v = pending[waiting, start:]
    w = pending[waiting + 1, start:]
    fill(v[len(v) - W :], 0.0)  # The padding beyond n.
    copy_row(v, a[k, start:])

    # y = Av for the up-to-date A: the stored matrix's product, less those of the waiting updates.
    multiply_symmetric(partial_sums, a[start:, start:], v, zeros(W), 1)
    y = partial_sums[0, : len(v)]
    for r in range(waiting):
        weights[r ^ 1] = dot(pending[r, start:], v)
    subtract_rows(y, weights[:waiting], pending[:, start:])
    is_finished_row = mask_first(k + 1 - start)
    store(y, 0, where(is_finished_row, 0.0, load(y, 0)))

    along_v = -0.5 * tau * dot(y, v)
    for j in range(0, len(v), W):
        store(w, j, tau * fma(along_v, load(v, j), load(y, j)))


@step
def _update_band(part: int, a: Array, pending: Array, partners: Array) -> None:
    """The bands are those of the symmetric product, so that each stays in one core's cache."""
    top, bottom = band(part, count_bands(len(a)), len(a))
    multiply(a[top:bottom, top:], pending[:, top:bottom].T, partners[:, top:], -1.0, ADD | UPPER)


def back_transform(z: Array, reduction: Reduction, square: Array) -> None:
    """Turn the rows of Z, eigenvectors of the tridiagonal matrix, into those of A.

    `square` is workspace, at least as large as A.
    """
    _apply_blocks(z, reduction.reflectors, reduction.tau, _block_size(z.shape[1]), square)


def _block_size(n: int) -> int:
    if n <= _QUARTER_BLOCKS_UP_TO:
        return _LARGEST_BLOCK // 4
    if n <= _HALF_BLOCKS_UP_TO:
        return _LARGEST_BLOCK // 2
    return _LARGEST_BLOCK


@kernel
def _apply_blocks(z: Array, reflectors: Array, tau: Array, block: int, triangles: Array) -> None:
    """Z ← Z·H_last ⋯ H₁H₀, a block of reflections at a time.

    If the rows of V are a block's reflectors, their product is I − VᵀTV, with a lower triangular T.
    This is the compact WY form of Schreiber and Van Loan. The Ts go one below another in
    `triangles`. Once they are known, each row of Z can go all the way without the others.
    """
    n = len(reflectors)
    blocks = ceil_div(n - 1, block)
    parallel_for(_form_triangle, (reflectors, tau, block, triangles), blocks, n * n * block)

    # A power of two divides well among threads.
    tasks = 1 if len(z) <= _ONE_TASK_UP_TO else 2
    while tasks * _ROWS_PER_TASK < len(z):
        tasks *= 2
    parallel_for(_reflect_rows, (z, reflectors, block, triangles, tasks), tasks, z.size * n)


@inline
def _block_at(top: int, block: int, reflectors: Array, triangles: Array) -> tuple[Array, Array]:
    """Return the V and T of the block that starts with reflection `top`."""
    size = min(block, len(reflectors) - 1 - top)
    return reflectors[top : top + size, top:], triangles[top : top + size, :size]


@step
def _form_triangle(task: int, reflectors: Array, tau: Array, block: int, triangles: Array) -> None:
    """Form one block's T. Its row j is τ_j·(e_j − Σ (v_i·v_j)·t_i), over i < j."""
    top = task * block
    v, t = _block_at(top, block, reflectors, triangles)
    overlaps = scratch(_LARGEST_BLOCK, _PADDED_BLOCK)[: len(v), : len(v)]
    multiply(overlaps, v, v.T, 1.0, UPPER | B_LOWER)
    for j in range(len(v)):
        fill(t[j], 0.0)
        t[j, j] = 1.0
        subtract_rows(t[j, :j], overlaps[:j, j], t)
        scale(t[j], tau[top + j], t[j])


@step
def _reflect_rows(
    task: int, z: Array, reflectors: Array, block: int, triangles: Array, tasks: int
) -> None:
    """Z ← Z − ZVᵀTV for every block, in this task's share of the rows."""
    rows = z[len(z) * task // tasks : len(z) * (task + 1) // tasks]
    workspace = scratch(_COEFFICIENT_ROWS, _PADDED_BLOCK)
    last_top = (len(reflectors) - 2) // block * block
    for top in range(last_top, -1, -block):
        v, t = _block_at(top, block, reflectors, triangles)
        overlaps = workspace[: len(rows), : len(v)]
        coefficients = workspace[len(rows) : 2 * len(rows), : len(v)]
        multiply(overlaps, rows[:, top:], v.T, 1.0, B_LOWER)
        multiply(coefficients, overlaps, t, 1.0, B_LOWER)
        multiply(rows[:, top:], coefficients, v, -1.0, ADD | B_UPPER)
