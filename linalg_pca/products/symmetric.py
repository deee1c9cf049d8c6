"""The product of a symmetric matrix with a few vectors, reading one triangle once for them all.

Memory bandwidth limits such a product. So each a_ij of the upper triangle is used twice per read:

    y_j += a_ij·x_i    as an entry of column i,        y_i += a_ij·x_j    as an entry of row i.

The vectors are *interleaved*: W entries of the first, the same W of the second, and so on, padded
with zeros. A bundle of registers then holds the same W entries of each. One vector is just itself.

The same pass can first make the update A ← A − vwᵀ − wvᵀ, at little cost while memory is read.
"""

import math
from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.vectors import ceil_div, fill
from linalg_pca.runtime.access import entry, load, load_part, padded, prefetch, store, store_part
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, fma, mask_lane, register_totals, where, zeros

#: The triangle is cut into at most this many bands of rows, one to a task.
MAX_BANDS = 16
# More bands suit more threads, but each has a y of its own, to be cleared and added up.
# So their number doubles at each of these orders.
_ORDERS_FOR_MORE_BANDS = (160, 600, 900, 1400)
# Reading an entry of A costs as much as this many multiply-adds.
_READING_WORK = 5
# Above this order, the next four rows are prefetched. That pays only once the triangle outgrows the
# level-3 cache. Within it, prefetching makes a product a quarter slower.
_PREFETCH_ABOVE_ORDER = 2400
# The sums of more vectors than this would not fit in the registers.
_MAX_VECTORS = 4
# The widths of the bundles. `zeros` needs them as constants.
_TWO_VECTORS = 2 * W
_FOUR_VECTORS = 4 * W


def symmetric_product(a: Array, rows: Array, workspace: Array | None = None) -> Array:
    """Return rows @ A, for a symmetric A with contiguous rows."""
    result = np.array(rows, np.float64, order="C")
    _multiply_in_place(result, a, product_workspace(len(a)) if workspace is None else workspace)
    return result


def product_workspace(n: int) -> Array:
    """Return room for the interleaved x and each band's y, for products that follow one another."""
    return padded(1 + MAX_BANDS, _MAX_VECTORS * (n + W))


@kernel
def _multiply_in_place(rows: Array, a: Array, workspace: Array) -> None:
    """Replace the rows by rows @ A, taking them four, two or one at a time."""
    x, y = workspace[0], workspace[1:]
    while len(rows):
        count = _MAX_VECTORS if len(rows) >= _MAX_VECTORS else min(len(rows), 2)
        for v in range(count):
            for j in range(0, len(a), W):
                store(x, j * count + v * W, load_part(rows, (v, j)))
        if count == 1:
            multiply_symmetric(y, a, x, zeros(W), 1, None)
        elif count == 2:
            multiply_symmetric(y, a, x, zeros(_TWO_VECTORS), 2, None)
        else:
            multiply_symmetric(y, a, x, zeros(_FOUR_VECTORS), 4, None)
        for v in range(count):
            for j in range(0, len(a), W):
                store_part(rows, (v, j), load(y, (0, j * count + v * W)))
        rows = rows[count:]


@step
def multiply_symmetric(
    y: Array, a: Array, x: Array, zero: Any, count: int, update: Array | None
) -> None:
    """y[0] = Ax, for `count` vectors and a bundle `zero` of that many registers.

    The other rows of y, up to MAX_BANDS, hold the sums of the other bands. A is read from its
    upper triangle, but its diagonal blocks, W x W, are read whole. If `update` holds the rows v
    and w, padded with zeros, then A is replaced by A − vwᵀ − wvᵀ before it multiplies.
    """
    n = len(a)
    parts = min(len(y), count_bands(n))
    work = n * n * (count + _READING_WORK)
    parallel_for(_band_product, (y, a, x, zero, count, parts, update), parts, work)
    for part in range(1, parts):
        top, _ = band(part, parts, n)
        for j in range(top * count, ceil_div(n, W) * W * count, W):
            store(y, (0, j), load(y, (0, j)) + load(y, (part, j)))


@inline
def count_bands(n: int) -> int:
    """Return the number of tasks for a triangle of order n."""
    bands = 1
    for order in _ORDERS_FOR_MORE_BANDS:
        if n >= order:
            bands *= 2
    return bands


@inline
def band(part: int, parts: int, n: int) -> tuple[int, int]:
    """Return the rows of one of several bands that divide an upper triangle equally.

    The rows above n(1 − √(1 − f)) hold the share f of the triangle.
    """
    top = int(n * (1 - math.sqrt(1 - part / parts))) // W * W
    if part == parts - 1:
        return top, n
    bottom = int(n * (1 - math.sqrt(1 - (part + 1) / parts))) // W * W
    return top, bottom


@step
def _band_product(
    part: int,
    sums: Array,
    a: Array,
    x: Array,
    zero: Any,
    count: int,
    parts: int,
    update: Array | None,
) -> None:
    """Set sums[part] to what one band adds to Ax, which is nothing before the band's top.

    Four rows of A share each load of x and y.
    """
    n = len(a)
    y = sums[part]
    top, bottom = band(part, parts, n)
    fill(y[top * count : ceil_div(n, W) * W * count], 0.0)
    whole_end = n // W * W
    for i in range(top, bottom, 4):
        diagonal = i // W * W  # The first column of the diagonal block that these rows cross.
        lane = i % W
        x_block = load(x, diagonal * count, zero)
        x_i = (
            _broadcast_lane(x_block, lane, zero),
            _broadcast_lane(x_block, lane + 1, zero),
            _broadcast_lane(x_block, lane + 2, zero),
            _broadcast_lane(x_block, lane + 3, zero),
        )
        # A short group repeats the last row of A, where it meets the zeros that pad x.
        rows = (i, min(i + 1, n - 1), min(i + 2, n - 1), min(i + 3, n - 1))
        update_i = _entries_of_update(update, i)

        # The diagonal block is read whole, so its columns suffice.
        a_ij = _read_rows(a, rows, diagonal, False, update, update_i)
        _add_as_columns(y, diagonal * count, a_ij, x_i, zero)
        y_i = (zero, zero, zero, zero)
        # Several x and y outgrow the level-1 cache. So every other group of rows goes backwards,
        # and starts with the part of them that is still there.
        goes_backwards = count > 1 and i // 4 % 2 == 1
        j, stride = (whole_end - W, -W) if goes_backwards else (diagonal + W, W)
        for _ in range(diagonal + W, whole_end, W):
            a_ij = _read_rows(a, rows, j, True, update, update_i)
            if n > _PREFETCH_ABOVE_ORDER:
                for row in rows:
                    prefetch(a, (row + 4, j))
            _add_as_columns(y, j * count, a_ij, x_i, zero)
            y_i = _add_as_rows(y_i, a_ij, load(x, j * count, zero))
            j += stride
        if diagonal < whole_end < n:  # The last columns, kept apart to spare the loop a test.
            a_ij = _read_rows(a, rows, whole_end, False, update, update_i)
            _add_as_columns(y, whole_end * count, a_ij, x_i, zero)
            y_i = _add_as_rows(y_i, a_ij, load(x, whole_end * count, zero))

        # Each row's sum goes into that row's lane of y.
        row_sums = where(mask_lane(lane), register_totals(y_i[0]), zero)
        row_sums = where(mask_lane(lane + 1), register_totals(y_i[1]), row_sums)
        row_sums = where(mask_lane(lane + 2), register_totals(y_i[2]), row_sums)
        row_sums = where(mask_lane(lane + 3), register_totals(y_i[3]), row_sums)
        store(y, diagonal * count, load(y, diagonal * count, zero) + row_sums)


@inline
def _entries_of_update(update: Array | None, i: int) -> Any:
    """Return (−v_i, −w_i) for each of the four rows from i."""
    if update is None:
        return ((0.0, 0.0), (0.0, 0.0), (0.0, 0.0), (0.0, 0.0))
    v, w = update[0], update[1]
    return (
        (-entry(v, i), -entry(w, i)),
        (-entry(v, i + 1), -entry(w, i + 1)),
        (-entry(v, i + 2), -entry(w, i + 2)),
        (-entry(v, i + 3), -entry(w, i + 3)),
    )


@inline
def _read_rows(
    a: Array, rows: Any, j: int, is_whole: bool, update: Array | None, update_i: Any
) -> Any:
    """Return a register of each of four rows, from column j, after any update of them."""
    a0 = _load(a, (rows[0], j), is_whole)
    a1 = _load(a, (rows[1], j), is_whole)
    a2 = _load(a, (rows[2], j), is_whole)
    a3 = _load(a, (rows[3], j), is_whole)
    if update is not None:
        update_j = load(update, (0, j)), load(update, (1, j))
        # Upwards, so that a row is written after any repeats of it.
        a3 = _store_updated(a, (rows[3], j), is_whole, a3, update_i[3], update_j)
        a2 = _store_updated(a, (rows[2], j), is_whole, a2, update_i[2], update_j)
        a1 = _store_updated(a, (rows[1], j), is_whole, a1, update_i[1], update_j)
        a0 = _store_updated(a, (rows[0], j), is_whole, a0, update_i[0], update_j)
    return a0, a1, a2, a3


@inline
def _load(a: Array, place: tuple[int, int], is_whole: bool) -> Any:
    return load(a, place) if is_whole else load_part(a, place)


@inline
def _store_updated(
    a: Array, place: tuple[int, int], is_whole: bool, a_ij: Any, update_i: Any, update_j: Any
) -> Any:
    """Store and return a_ij − v_i·w_j − w_i·v_j."""
    minus_v_i, minus_w_i = update_i
    v_j, w_j = update_j
    updated = fma(minus_v_i, w_j, fma(minus_w_i, v_j, a_ij))
    if is_whole:
        store(a, place, updated)
    else:
        store_part(a, place, updated)
    return updated


@inline
def _add_as_columns(y: Array, place: int, a_ij: Any, x_i: Any, zero: Any) -> None:
    """y_j += a_ij·x_i, summed over the four rows i."""
    y_j = load(y, place, zero)
    y_j = fma(a_ij[0], x_i[0], y_j)
    y_j = fma(a_ij[1], x_i[1], y_j)
    y_j = fma(a_ij[2], x_i[2], y_j)
    y_j = fma(a_ij[3], x_i[3], y_j)
    store(y, place, y_j)


@inline
def _add_as_rows(y_i: Any, a_ij: Any, x_j: Any) -> Any:
    """Return y_i + a_ij·x_j for each of the four rows i."""
    return (
        fma(a_ij[0], x_j, y_i[0]),
        fma(a_ij[1], x_j, y_i[1]),
        fma(a_ij[2], x_j, y_i[2]),
        fma(a_ij[3], x_j, y_i[3]),
    )


@inline
def _broadcast_lane(bundle: Any, lane: int, zero: Any) -> Any:
    """Repeat one lane of each register throughout that register."""
    return register_totals(where(mask_lane(lane), bundle, zero))
