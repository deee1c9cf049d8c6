"""Gram matrices, cut into enough tasks for many threads, in two cases where `multiply` has too few.

- XXᵀ of a few long rows has few blocks to share out. So `form_gram` cuts the rows into *pieces*,
  each with a Gram matrix of its own, and adds those in a fixed order.
- For ZᵀZ of a wide Z, `multiply` packs Z anew in each task, so its tasks must be large. Here Z is
  stored as *strips*: runs of its columns, each a matrix of short rows, which needs no packing.
"""

from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.dense import ADD, MIN_WORK_SIDE, UPPER, multiply
from linalg_pca.products.vectors import ceil_div, copy
from linalg_pca.runtime.access import padded
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import even_share, parallel_for

# A piece has at least this many columns, so that handing it to a thread costs little.
_MIN_PIECE_WIDTH = 512
# And at least this many for each row, so that the pieces' results are small beside X.
_MIN_COLUMNS_PER_ROW = 4
# Enough to keep 64 threads busy to the end.
_MAX_PIECES = 256
# `multiply` makes this many tasks by itself, so fewer pieces would gain nothing.
_MIN_PIECES = 8

#: A multiple of both the height and the width of a tile of `multiply`.
STRIP_WIDTH = 96
# A task multiplies one strip by another. With no more strips than this, it takes half of the first.
_FEW_STRIPS = 12
# A task reads this much of each column at a time, so both strips stay in the level-2 cache.
_CACHED_COLUMN_BYTES = 1024
# Six for each of 16 threads. If the strips give fewer, their rows are cut into parts as well.
_ENOUGH_TASKS = 96
# Transposing a number costs about this many multiply-adds.
_TRANSPOSE_WORK = 16
# A task transposes this many rows of a strip.
_TRANSPOSED_ROWS = 64


def form_gram(gram: Array, x: Array) -> None:
    """Write XXᵀ into the upper triangle of `gram`, as `multiply` does with the flag UPPER."""
    m, n = x.shape
    pieces = min(n // max(_MIN_PIECE_WIDTH, _MIN_COLUMNS_PER_ROW * m), _MAX_PIECES)
    if pieces < _MIN_PIECES:
        multiply(gram, x, x.T, 1.0, UPPER)
        return
    partial_sums = np.zeros((pieces, m, m))
    _multiply_pieces(partial_sums, x)
    partial_sums.sum(axis=0, out=gram)


@kernel
def _multiply_pieces(partial_sums: Array, x: Array) -> None:
    work = max(len(x), MIN_WORK_SIDE) * x.size
    parallel_for(_multiply_piece, (partial_sums, x), len(partial_sums), work)


@step
def _multiply_piece(task: int, partial_sums: Array, x: Array) -> None:
    columns = even_share(task, len(partial_sums), x.shape[1])
    piece = x[:, columns.start : columns.stop]
    multiply(partial_sums[task], piece, piece.T, 1.0, UPPER)


def empty_strips(n: int, d: int, dtype: Any = np.float64) -> Array:
    """Return room for an n x d matrix Z. Its entry (i, j) is [j // WIDTH, i, j % WIDTH]."""
    return padded(-(-d // STRIP_WIDTH), n, STRIP_WIDTH, dtype=dtype)[..., :STRIP_WIDTH]


def parts_for(d: int) -> int:
    """Return how many parts the rows of a long Z should be cut into."""
    n_strips = -(-d // STRIP_WIDTH)
    return -(-_ENOUGH_TASKS // (n_strips * (n_strips + 1)))


@kernel
def add_strip_products(sums: Array, strips: Array, transposed: Array) -> None:
    """Cut the rows of Z into equal parts, and add each one's ZᵀZ to the upper triangle of a sum.

    `transposed` is Zᵀ with contiguous rows, which is a tenth quicker as the left factor, or empty.
    """
    cuts = 2 if len(strips) <= _FEW_STRIPS else 1
    tasks = len(sums) * cuts * _pairs_of(len(strips))
    parallel_for(
        _add_block, (cuts, sums, strips, transposed), tasks, strips.size * sums.shape[1] // 2
    )


@inline
def _pairs_of(n_strips: int) -> int:
    return n_strips * (n_strips + 1) // 2


@step
def _add_block(task: int, cuts: int, sums: Array, strips: Array, transposed: Array) -> None:
    parts, d, _ = sums.shape
    blocks = cuts * _pairs_of(len(strips))
    part = task // blocks
    block = task % blocks
    strip = 0  # The blocks are numbered down each strip of the triangle in turn.
    while block >= cuts * _pairs_of(strip + 1):
        strip += 1
    height = STRIP_WIDTH // cuts
    top = (block - cuts * _pairs_of(strip)) * height
    if top >= d:
        return
    left = max(strip * STRIP_WIDTH, top)
    c = sums[part, top : top + height, left : (strip + 1) * STRIP_WIDTH]

    rows = even_share(part, parts, strips.shape[1])
    start, stop = rows.start, rows.stop
    b = strips[strip, start:stop, left % STRIP_WIDTH :]
    flags = ADD | UPPER if left == top else ADD
    if len(transposed):
        multiply(c, transposed[top : top + height, start:stop], b, 1.0, flags)
        return
    a = strips[top // STRIP_WIDTH, start:stop, top % STRIP_WIDTH :]
    depth = _CACHED_COLUMN_BYTES // b.itemsize
    for k in range(0, len(b), depth):
        multiply(c, a[k : k + depth, : len(c)].T, b[k : k + depth], 1.0, flags)


@kernel
def transpose_into(strips: Array, x: Array) -> None:
    """Set Z to Xᵀ."""
    tasks = len(strips) * ceil_div(x.shape[1], _TRANSPOSED_ROWS)
    parallel_for(_transpose_block, (strips, x), tasks, _TRANSPOSE_WORK * x.size)


@step
def _transpose_block(task: int, strips: Array, x: Array) -> None:
    strip = task % len(strips)
    left = strip * STRIP_WIDTH
    top = task // len(strips) * _TRANSPOSED_ROWS
    copy(strips[strip, top:], x.T[top : top + _TRANSPOSED_ROWS, left : left + STRIP_WIDTH])
