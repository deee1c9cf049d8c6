"""Householder's reduction of a symmetric matrix to tridiagonal form, and the way back.

Reflection k, H = I − τvvᵀ, zeroes row k of A beyond the off-diagonal. It changes the rest by

    A ← HAH = A − vwᵀ − wvᵀ,    where w = τAv − (τ²·vᵀAv/2)·v.

These updates wait, as the rows v₀, w₀, v₁, w₁, … of `pending`. So row r ^ 1 is the partner of row
r, and the up-to-date matrix is A − Σ pending[r ^ 1]·pending[r]ᵀ. How long they wait depends on the
order of what is left:

    beyond the cache   until there is a panel of them, for one matrix product, as in LAPACK's dsytrd
    within it          until the next reflection's Av, which applies the update as it reads A
"""

import math
from typing import NamedTuple

from linalg_pca.core.results import Array
from linalg_pca.products.dense import ADD, B_LOWER, B_UPPER, UPPER, multiply
from linalg_pca.products.symmetric import MAX_BANDS, band, count_bands, multiply_symmetric
from linalg_pca.products.vectors import ceil_div, copy_row, dot, fill, scale, subtract_rows
from linalg_pca.runtime.access import load, on_stack, store
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import even_share, parallel_for
from linalg_pca.runtime.procedures import procedure
from linalg_pca.runtime.scratch import scratch
from linalg_pca.runtime.simd import W, fma, mask_first, where, zeros

# The reflections in one update of A. More make that product efficient, and each reflection dearer.
# It is a multiple of W.
_PANEL = 16
_PENDING_ROWS = 2 * _PANEL
# Up to this order, 16 MB in one triangle, A stays in a level-3 cache. Writing it at every
# reflection then costs less than panels do.
_PANELS_ABOVE_ORDER = 2000
# A sum of squares below this may have lost digits to underflow. In a matrix scaled far above 1, its
# terms are also much too small to matter.
_NEGLIGIBLE_SQUARE = 1e-280

# The way back applies a block of reflections at once. Larger blocks make better products, but take
# longer to set up, which only a larger matrix repays.
_LARGEST_BLOCK = 64
_HALF_BLOCKS_UP_TO = 400
# A task takes at most this many eigenvectors. Up to _ONE_TASK_UP_TO, one takes them all.
_ROWS_PER_TASK = 192
_ONE_TASK_UP_TO = 48
# A block's coefficients lie in rows of an odd number of cache lines, for the reason in `padded`.
_PADDED_BLOCK = _LARGEST_BLOCK + 8
_COEFFICIENT_ROWS = 2 * _ROWS_PER_TASK

#: Enough for the partial sums of Av, and `pending` and `partners`. Later it holds the blocks' Ts.
SCRATCH_ROWS = MAX_BANDS + max(2 * _PENDING_ROWS, _LARGEST_BLOCK)


class Reduction(NamedTuple):
    """A tridiagonal matrix, and the reflections that led to it."""

    #: The diagonal, and the off-diagonal with a zero after it.
    d: Array
    e: Array
    #: Row k holds the v of reflection k.
    reflectors: Array
    tau: Array
    scratch: Array


@kernel
def tridiagonalise(a: Array, d: Array, e: Array, tau: Array, scratch: Array) -> None:
    """Write the tridiagonal matrix to d and e, and overwrite A with the reflectors.

    A is an upper triangle whose diagonal blocks of W x W are whole, as `multiply` leaves one.
    """
    panels = ceil_div(max(len(a) - _PANELS_ABOVE_ORDER, 0), _PANEL)
    partial_sums, updates = scratch[:MAX_BANDS], scratch[MAX_BANDS:]
    _reduce_in_panels(a, panels * _PANEL, d, e, tau, updates, partial_sums)
    _reduce_one_by_one(a, panels * _PANEL, d, e, tau, updates, partial_sums)


@kernel
def _reduce_one_by_one(
    a: Array, top: int, d: Array, e: Array, tau: Array, scratch: Array, partial_sums: Array
) -> None:
    """Make the reflections from `top` on. Each applies the update of the one before."""
    n = len(a)
    width = ceil_div(n, W) * W
    pending = scratch[:2, :width]
    following = scratch[2:4, :width]
    fill(pending[0], 0.0)
    fill(pending[1], 0.0)
    for k in range(top, n):
        d[k], e[k], tau[k] = _reflect_row(a, k, pending)
        if k + 1 == n:
            break
        pending[0, k] = pending[1, k] = 0.0  # Row k has had its update, and now holds v.
        start, v, w = _start_update(a, k, following)
        multiply_symmetric(partial_sums, a[start:, start:], v, zeros(W), 1, pending[:, start:])
        _form_w(w, partial_sums[0], v, tau[k], k + 1 - start)
        pending, following = following, pending


@kernel
def _reduce_in_panels(
    a: Array, stop: int, d: Array, e: Array, tau: Array, scratch: Array, partial_sums: Array
) -> None:
    """Make the reflections before `stop`, which ends a panel, and leave the rest up to date."""
    n = len(a)
    width = ceil_div(n, W) * W
    pending = scratch[:_PENDING_ROWS, :width]
    partners = scratch[_PENDING_ROWS : 2 * _PENDING_ROWS, :width]
    weights = on_stack(1, _PENDING_ROWS)[0]

    for top in range(0, stop, _PANEL):
        end = top + _PANEL
        for k in range(top, end):
            waiting = 2 * (k - top)
            d[k], e[k], tau[k] = _reflect_row(a, k, pending[:waiting])
            start, v, w = _start_update(a, k, pending[waiting:])

            # Av for the up-to-date A is the stored matrix's product, less the waiting updates'.
            multiply_symmetric(partial_sums, a[start:, start:], v, zeros(W), 1, None)
            y = partial_sums[0, : len(v)]
            for r in range(waiting):
                weights[r ^ 1] = dot(pending[r, start:], v)
            subtract_rows(y, weights[:waiting], pending[:, start:])
            _form_w(w, y, v, tau[k], k + 1 - start)

        # Apply the panel's updates to the rest of A.
        for r in range(_PENDING_ROWS):
            copy_row(partners[r, end:], pending[r ^ 1, end:])
        rest = n - end
        arguments = (a[end:, end:], pending[:, end:n], partners[:, end:])
        parallel_for(_update_band, arguments, count_bands(rest), _PANEL * rest * rest)


@inline
def _reflect_row(a: Array, k: int, pending: Array) -> tuple[float, float, float]:
    """Bring row k alone up to date, and replace it by its v. Return d_k, e_k and τ."""
    weights = on_stack(1, _PENDING_ROWS)[0, : len(pending)]
    for r in range(len(pending)):
        weights[r] = pending[r ^ 1, k]
    subtract_rows(a[k, k:], weights, pending[:, k:])
    d_k = a[k, k]

    # The zeros of v are stored as far left as `apply_blocks` will read.
    block_start = k // _LARGEST_BLOCK * _LARGEST_BLOCK
    fill(a[k, block_start : k + 1], 0.0)
    e_k, tau = _make_reflector(a[k, k + 1 :])
    return d_k, e_k, tau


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
def _start_update(a: Array, k: int, rows: Array) -> tuple[int, Array, Array]:
    """Copy reflection k's v to rows[0]. Return a first column, and v and w from that column on."""
    start = (k + 1) // W * W  # The product needs whole vectors. Up to entry k, v is zero.
    v = rows[0, start:]
    fill(v[len(v) - W :], 0.0)  # The padding beyond n.
    copy_row(v, a[k, start:])
    return start, v, rows[1, start:]


@inline
def _form_w(w: Array, y: Array, v: Array, tau: float, finished: int) -> None:
    """Form w from y = Av. The first `finished` rows of that A held reflectors, and do not count."""
    store(y, 0, where(mask_first(finished), 0.0, load(y, 0)))
    along_v = -0.5 * tau * dot(v, y)
    for j in range(0, len(v), W):
        store(w, j, tau * fma(along_v, load(v, j), load(y, j)))


@step
def _update_band(part: int, a: Array, pending: Array, partners: Array) -> None:
    """The bands are those of the symmetric product, so that each stays in one core's cache."""
    top, bottom = band(part, count_bands(len(a)), len(a))
    multiply(a[top:bottom, top:], pending[:, top:bottom].T, partners[:, top:], -1.0, ADD | UPPER)


@procedure
def block_size(n: int) -> int:
    return _LARGEST_BLOCK // 2 if n <= _HALF_BLOCKS_UP_TO else _LARGEST_BLOCK


@kernel
def apply_blocks(
    z: Array, reflectors: Array, tau: Array, block: int, triangles: Array, workspace: Array
) -> None:
    """Z ← Z·H_last ⋯ H₁H₀, a block of reflections at a time.

    If the rows of V are a block's reflectors, their product is I − VᵀTV, with a lower triangular T.
    This is the compact WY form of Schreiber and Van Loan. The Ts go side by side in `triangles`.
    Once they are known, each row of Z can go all the way without the others.

    `workspace` has n rows, and as many columns as a block has reflections.
    """
    n = len(reflectors)
    blocks = ceil_div(n - 1, block)
    arguments = (reflectors, tau, block, triangles, workspace)
    parallel_for(_form_triangle, arguments, blocks, n * n * block)

    # A power of two divides well among threads.
    tasks = 1 if len(z) <= _ONE_TASK_UP_TO else 2
    while tasks * _ROWS_PER_TASK < len(z):
        tasks *= 2
    parallel_for(_reflect_rows, (z, reflectors, block, triangles, tasks), tasks, z.size * n)


@inline
def _block_at(top: int, block: int, reflectors: Array, triangles: Array) -> tuple[Array, Array]:
    """Return the V and T of the block that starts with reflection `top`."""
    size = min(block, len(reflectors) - 1 - top)
    return reflectors[top : top + size, top:], triangles[:size, top : top + size]


@step
def _form_triangle(
    task: int, reflectors: Array, tau: Array, block: int, triangles: Array, workspace: Array
) -> None:
    """Form one block's T. Its row j is τ_j·(e_j − Σ (v_i·v_j)·t_i), over i < j."""
    top = task * block
    v, t = _block_at(top, block, reflectors, triangles)
    overlaps = workspace[top : top + len(v), : len(v)]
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
    share = even_share(task, tasks, len(z))
    rows = z[share.start : share.stop]
    workspace = scratch(_COEFFICIENT_ROWS, _PADDED_BLOCK)
    last_top = (len(reflectors) - 2) // block * block
    for top in range(last_top, -1, -block):
        v, t = _block_at(top, block, reflectors, triangles)
        overlaps = workspace[: len(rows), : len(v)]
        coefficients = workspace[len(rows) : 2 * len(rows), : len(v)]
        multiply(overlaps, rows[:, top:], v.T, 1.0, B_LOWER)
        multiply(coefficients, overlaps, t, 1.0, B_LOWER)
        multiply(rows[:, top:], coefficients, v, -1.0, ADD | B_UPPER)
