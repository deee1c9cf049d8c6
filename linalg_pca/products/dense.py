"""The matrix product that every dense step is built on.

It follows Goto and van de Geijn, "Anatomy of high-performance matrix multiplication" (2008):

    multiply         cuts C into blocks, one to a task
    _multiply_block  packs a block of B into panels that stay in the cache, and reuses it for all
                     the block's rows of A
    _micro_kernel    sums one tile of C in registers, from a strip of A and a panel of B

Unlike theirs, it mostly reads A where it lies, one entry at a time, so A may have any strides.

A and B may both be float32, which is twice as fast. They are then summed in float32 over each
`SUM_LENGTH` rows of B, and those sums are added up in C, which is always float64.

It replaces a call to BLAS so that the product runs on our threads, skips the zeros of a
triangular factor, and stays quick on thin blocks.
"""

from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.vectors import ceil_div, copy
from linalg_pca.runtime.access import entry, load, load_part, on_stack, prefetch, store_part
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import follow_thread_limit, parallel_for
from linalg_pca.runtime.precision import (
    as_float64,
    as_type_of,
    lanes_for,
    multiply_add,
    zeros_for,
    zeros_like,
)
from linalg_pca.runtime.scratch import scratch
from linalg_pca.runtime.simd import W, fma

# The flags of `multiply`, to be joined with |.
#: No flag: the product replaces C.
OVERWRITE = 0
#: Add the product to C.
ADD = 1
#: Only the upper triangle of C is wanted. Its diagonal blocks, W x W, come out whole.
UPPER = 2
#: B is upper triangular, with its zeros stored.
B_UPPER = 4
#: B is lower triangular, with its zeros stored.
B_LOWER = 8

# A tile of C (Goto's m_r x n_r) takes 24 of the 32 registers of AVX-512, or 12 of the 16 of AVX2.
# The rest hold a row of B and an entry of A.
TILE_ROWS = 6
_PANEL_REGISTERS = 4 if W == 8 else 2
PANEL = _PANEL_REGISTERS * W
# A single row of C is summed in this many registers, which hides most of a multiply-add's delay.
_ROW_REGISTERS = 4
# The hardware does not prefetch an unpacked factor, so the kernel does, this many terms ahead.
_TERMS_AHEAD = 32

# A packed block of B, in panels one tile wide, takes half of the level-2 cache that such
# processors usually have: 512 kB with AVX-512, and otherwise 256 kB.
_BLOCK_DEPTH = 256
#: The most terms that are summed in registers before they are added to C.
SUM_LENGTH = _BLOCK_DEPTH
_BLOCK_WIDTH = 256 if W == 8 else 128
_PACKED_ROWS = _BLOCK_DEPTH * _BLOCK_WIDTH // PANEL
# Packing gains nothing if B has fewer entries than this, 36 kB, and so fits the level-1 cache.
_SMALL_B = 4500
# Nor if its rows start at most this many entries apart, as padded rows of 128 do.
_SHORT_STRIDE = 136
# A transposed float64 A has a new page for each term if its columns start this many bytes apart.
# Copying each strip together then gains a tenth.
_LONG_STRIDE = 2048
# That copy takes more rows than a tile has, since whole vectors are far quicker to move.
_STRIP_ROWS = 8
# Contiguous rows of B are packed this many at a time, so that the processor can fetch along them.
_ROWS_PACKED_AT_ONCE = 16

# A taller block of C reuses its packed B for more rows, but leaves fewer tasks for the threads.
_MIN_BLOCK_HEIGHT = 96
_MAX_BLOCK_HEIGHT = 1536
_ENOUGH_TASKS = 8
# Up to this many tasks are made if blocks stay this tall, so that packing takes a few percent.
_MANY_TASKS = 64
_TALL_BLOCK_HEIGHT = 240
# Below this work, about 10 µs, cutting the rows gains less than packing B again costs.
_MIN_WORK_TO_CUT_ROWS = 2**19
#: A thinner product waits on its loads, so its work is counted as if it had this many rows.
MIN_WORK_SIDE = 16
# `np.einsum` adds in turn, and `np.sum` pairwise. So longer rows are squared in runs: see sums.py.
_SQUARES_RUN = 4096
# NumPy loops quickly over matrices up to this order, and its BLAS gives each only one thread.
_MAX_ORDER_FOR_NUMPY = 64

#: What a unit stands for in each row of A and each column of B, if they hold rounded numbers.
Steps = tuple[Array, Array]


def product(a: Array, b: Array) -> Array:
    """Return a @ b, for float64 matrices of any strides."""
    c = np.empty((len(a), b.shape[1]))
    follow_thread_limit(a.size + b.size)
    multiply(c, a, b, 1.0, 0)
    return c


def projected_onto(basis: Array, vectors: Array) -> Array:
    """Return the projections of some rows onto the span of the orthonormal rows of `basis`."""
    return product(product(vectors, basis.T), basis)


def stacked_product(a: Array, b: Array) -> Array:
    """Return a @ b for two stacks, with the same bits on any number of threads."""
    if max(*a.shape[1:], b.shape[2]) <= _MAX_ORDER_FOR_NUMPY:
        return a @ b
    products = np.empty((len(a), a.shape[1], b.shape[2]))
    follow_thread_limit(a.size + b.size)
    for out, left, right in zip(products, a, b, strict=True):
        multiply(out, left, right, 1.0, 0)
    return products


def squared_lengths(rows: Array) -> Array:
    """Return each row's product with itself, without a temporary and without waking the BLAS."""
    n, length = rows.shape
    if length <= _SQUARES_RUN:
        return np.einsum("ij,ij->i", rows, rows)
    whole = length // _SQUARES_RUN * _SQUARES_RUN
    runs = rows[:, :whole].reshape(n, length // _SQUARES_RUN, _SQUARES_RUN)
    run_sums = np.ascontiguousarray(np.einsum("irj,irj->ir", runs, runs))
    return run_sums.sum(axis=1) + squared_lengths(rows[:, whole:])


@kernel
def multiply(c: Array, a: Array, b: Array, alpha: float, flags: int) -> None:
    """C = alpha·A·B, or with ADD, C += alpha·A·B. The rows of C are contiguous."""
    m, n = c.shape
    if m == 0 or n == 0:
        return
    if m == 1 and len(b) and b.strides[1] == b.itemsize and flags <= ADD:
        _multiply_row(c, a, b, alpha, flags == ADD)
        return
    work = max(m, MIN_WORK_SIDE) * max(n, MIN_WORK_SIDE) * len(b)
    height, width = _block_shape(m, n, b, work)
    tasks = ceil_div(m, height) * ceil_div(n, width)
    parallel_for(_multiply_block, (c, a, b, alpha, flags, height, width), tasks, work)


@inline
def _block_shape(m: int, n: int, b: Array, work: int) -> tuple[int, int]:
    """Return the height and width, in whole tiles, that cut an m x n C into nearly equal blocks."""
    panel = _PANEL_REGISTERS * lanes_for(b)
    across = ceil_div(n, _BLOCK_WIDTH)
    down = 1
    if work >= _MIN_WORK_TO_CUT_ROWS:
        down = min(ceil_div(_ENOUGH_TASKS, across), ceil_div(m, _MIN_BLOCK_HEIGHT))
        cheap_height = _TALL_BLOCK_HEIGHT if _needs_packing(b, m, n) else _MIN_BLOCK_HEIGHT
        down = max(down, min(ceil_div(_MANY_TASKS, across), m // cheap_height))
        down = max(down, ceil_div(m, _MAX_BLOCK_HEIGHT))
        if down * across % 2 == 1:  # An even number of tasks keeps two threads equally busy.
            down += 1
    height = ceil_div(m, down * TILE_ROWS) * TILE_ROWS
    width = ceil_div(n, across * panel) * panel
    return height, width


@step
def _multiply_block(
    task: int, c: Array, a: Array, b: Array, alpha: float, flags: int, height: int, width: int
) -> None:
    """Compute the block C[top:bottom, left:right] that belongs to one task."""
    top, bottom, left, right = _block_of_task(task, c.shape, height, width, flags)
    if top >= bottom:
        return
    is_packed = _needs_packing(b, bottom - top, c.shape[1])
    packed = as_type_of(scratch(_PACKED_ROWS, PANEL), b) if is_packed else b[:0]
    packs_strips = is_packed and a.strides[0] == 8 and a.strides[1] > _LONG_STRIDE
    packed_strip = as_type_of(on_stack(_BLOCK_DEPTH, _STRIP_ROWS), a)
    lanes = lanes_for(b)
    panel_width = _PANEL_REGISTERS * lanes
    first, last = _nonzero_rows(0, len(b), left, right, flags)
    no_steps = (c[0, :0], c[0, :0])

    # Sum over the rows of B, a block at a time. An empty sum runs once, to set C to zero.
    for k in range(first, max(last, first + 1), _BLOCK_DEPTH):
        depth = min(_BLOCK_DEPTH, last - k)
        add = flags & ADD != 0 or k > first
        if is_packed:
            _pack(packed, b[k : k + depth, left:right], panel_width)

        for i in range(top, bottom, TILE_ROWS):
            rows = a[i : i + TILE_ROWS, k : k + depth]
            if packs_strips:
                copy(packed_strip, a[i : i + _STRIP_ROWS, k : k + depth].T)
                rows = packed_strip[:depth].T
            first_wanted = max(left, i // lanes * lanes) if flags & UPPER else left
            for j in range(first_wanted // panel_width * panel_width, right, panel_width):
                start = max(j, first_wanted)
                stop = min(j + panel_width, right)
                low, high = _nonzero_rows(k, k + depth, j, stop, flags)
                if is_packed:
                    # From a row of B to its packed row.
                    shift = (j - left) // panel_width * depth - k
                    panel = packed[low + shift : high + shift, start - j :]
                else:
                    panel = b[low:high, start:]
                strip = rows[:, low - k :]
                tile = c[i : min(i + TILE_ROWS, bottom), start:stop]
                _multiply_tile(tile, strip, panel, alpha, add, no_steps)


@kernel
def add_product_of_pairs(c: Array, a: Array, b: Array, steps: Steps, is_upper: bool) -> None:
    """C += A·B on one thread, for factors that hold pairs of int16 and lie in the cache.

    No sum may overflow int32. The rows of B and its steps are padded to whole vectors.
    """
    row_steps, column_steps = steps
    lanes = lanes_for(b)
    panel_width = _PANEL_REGISTERS * lanes
    for left in range(0, c.shape[1], panel_width):
        right = min(left + panel_width, c.shape[1])
        for i in range(0, min(len(c), right) if is_upper else len(c), TILE_ROWS):
            start = max(left, i // lanes * lanes) if is_upper else left
            tile = c[i : i + TILE_ROWS, start:right]
            tile_steps = (row_steps[i:], column_steps[start:])
            _multiply_tile(tile, a[i:], b[:, start:], 1.0, True, tile_steps)


@inline
def _pack(packed: Array, b: Array, panel_width: int) -> None:
    """Copy a block of B into panels that lie one below another."""
    depth, width = b.shape
    rows_at_once = _ROWS_PACKED_AT_ONCE if b.strides[1] == b.itemsize else _BLOCK_DEPTH
    for k in range(0, depth, rows_at_once):
        for j in range(0, width, panel_width):
            piece = b[k : k + rows_at_once, j : j + panel_width]
            copy(packed[j // panel_width * depth + k :], piece)


@inline
def _block_of_task(
    task: int, shape: tuple[int, int], height: int, width: int, flags: int
) -> tuple[int, int, int, int]:
    """Return the top, bottom, left and right of a task's block of C."""
    m, n = shape
    down = ceil_div(m, height)
    across = ceil_div(n, width)
    top = task % down * height
    # The last columns come first: of an upper triangle they are the most work.
    left = (across - 1 - task // down) * width
    bottom = min(top + height, m)
    right = min(left + width, n)
    if flags & UPPER:
        bottom = min(bottom, ceil_div(right, W) * W)
    return top, bottom, left, right


@inline
def _needs_packing(b: Array, height: int, n: int) -> bool:
    """Return whether a task with this many rows of A should copy B into panels."""
    if b.strides[1] != b.itemsize:
        return True  # The micro-kernel loads vectors along the rows.
    is_seldom_reused = height <= 2 * TILE_ROWS
    has_short_rows = n <= PANEL or 0 < b.strides[0] <= _SHORT_STRIDE * b.itemsize
    return not (is_seldom_reused or has_short_rows or b.size < _SMALL_B)


@inline
def _nonzero_rows(first: int, last: int, left: int, right: int, flags: int) -> tuple[int, int]:
    """Narrow the rows of B[first:last, left:right] to those that meet its nonzero triangle."""
    if flags & B_LOWER:
        first = min(max(left, first), last)
    if flags & B_UPPER:
        last = max(min(right, last), first)
    return first, last


@inline
def _multiply_tile(c: Array, a: Array, b: Array, alpha: float, add: bool, steps: Steps) -> None:
    """Multiply into at most TILE_ROWS x PANEL of C, with no more vectors than that takes."""
    registers = ceil_div(c.shape[1], lanes_for(b))
    if registers == 1:
        _micro_kernel(zeros_for(b, 1), c, a, b, alpha, add, steps)
    elif registers == 2 or _PANEL_REGISTERS == 2:
        _micro_kernel(zeros_for(b, 2), c, a, b, alpha, add, steps)
    elif registers == 3:
        _micro_kernel(zeros_for(b, 3), c, a, b, alpha, add, steps)
    else:
        _micro_kernel(zeros_for(b, 4), c, a, b, alpha, add, steps)


@inline
def _micro_kernel(
    zero: Any, c: Array, a: Array, b: Array, alpha: float, add: bool, steps: Steps
) -> None:
    """Sum a tile in six vectors as wide as `zero`, and store it."""
    for i in range(len(c)):  # The tile is needed only after the sums, which hide its fetch.
        prefetch(c, (i, 0))
        prefetch(c, (i, c.shape[1] - 1))
    # The flag is a constant in each call, so neither loop has to test it.
    if b.shape[1] >= ceil_div(c.shape[1], lanes_for(b)) * lanes_for(b):
        c0, c1, c2, c3, c4, c5 = _sum_outer_products(zero, a, b, len(c), True)
    else:
        c0, c1, c2, c3, c4, c5 = _sum_outer_products(zero, a, b, len(c), False)
    row_steps, column_steps = steps
    for i in range(len(c)):
        sums = as_float64(c0)
        if len(row_steps):
            sums *= load(column_steps, 0, sums)
        _store_sums(c[i], sums, entry(row_steps, i) if len(row_steps) else alpha, add)
        c0, c1, c2, c3, c4 = c1, c2, c3, c4, c5  # Registers cannot be indexed, so they move up.


@inline
def _store_sums(row: Array, sums: Any, alpha: float, add: bool) -> None:
    before = load_part(row, 0, sums) if add else zeros_like(sums)
    store_part(row, 0, fma(alpha, sums, before))


@inline
def _multiply_row(c: Array, a: Array, b: Array, alpha: float, add: bool) -> None:
    """Multiply a single row, with the bits of a tile, which would compute it six times."""
    zero = zeros_for(b, _ROW_REGISTERS)
    width = _ROW_REGISTERS * lanes_for(b)
    for first in range(0, len(b), _BLOCK_DEPTH):
        last = min(first + _BLOCK_DEPTH, len(b))
        for left in range(0, c.shape[1], width):
            sums = zero
            if left + width <= b.shape[1]:  # Whole loads are quicker than masked ones.
                for k in range(first, last):
                    sums = multiply_add(entry(a, (0, k)), load(b, (k, left), zero), sums)
            else:
                for k in range(first, last):
                    sums = multiply_add(entry(a, (0, k)), load_part(b, (k, left), zero), sums)
            _store_sums(c[0, left:], as_float64(sums), alpha, add or first > 0)


@inline
def _sum_outer_products(zero: Any, a: Array, b: Array, height: int, has_whole_vectors: bool) -> Any:
    """Return the six rows of the sum, over k, of column k of A times row k of B."""
    c0 = c1 = c2 = c3 = c4 = c5 = zero
    last = height - 1  # A short tile repeats its last row, and drops the extra sums.
    i1, i2, i3, i4, i5 = min(1, last), min(2, last), min(3, last), min(4, last), min(5, last)
    for k in range(len(b)):
        row = load(b, (k, 0), zero) if has_whole_vectors else load_part(b, (k, 0), zero)
        prefetch(a, (last, k + _TERMS_AHEAD))
        prefetch(b, (k + _TERMS_AHEAD, 0))
        c0 = multiply_add(entry(a, (0, k)), row, c0)
        c1 = multiply_add(entry(a, (i1, k)), row, c1)
        c2 = multiply_add(entry(a, (i2, k)), row, c2)
        c3 = multiply_add(entry(a, (i3, k)), row, c3)
        c4 = multiply_add(entry(a, (i4, k)), row, c4)
        c5 = multiply_add(entry(a, (i5, k)), row, c5)
    return c0, c1, c2, c3, c4, c5
