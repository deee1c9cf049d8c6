"""Gram matrices, cut into enough tasks for many threads, in two cases where `multiply` has too few.

- XXᵀ of a few long rows has few blocks to share out. So `form_gram` cuts the rows into *pieces*,
  each with a Gram matrix of its own, and adds those in a fixed order.
- For ZᵀZ of a wide Z, `multiply` packs Z anew in each task, so its tasks must be large. Here Z is
  stored as *strips*: runs of its columns, each a matrix of short rows, which needs no packing.
"""

from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.dense import ADD, MIN_WORK_SIDE, UPPER, add_product_of_pairs, multiply
from linalg_pca.products.vectors import ceil_div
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
#: Pairs of int16 are summed in int32 over a run of this many, which all have the same steps.
RUN_PAIRS = 64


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
def add_strip_products(sums: Array, strips: Array) -> None:
    """Cut the rows of Z into equal parts, and add each one's ZᵀZ to the upper triangle of a sum."""
    work = strips.size * sums.shape[1] // 2
    parallel_for(_add_block, (sums, strips), _count_tasks(sums), work)


@step
def _add_block(task: int, sums: Array, strips: Array) -> None:
    part, top, left, c = _block_of_task(task, sums)
    rows = even_share(part, len(sums), strips.shape[1])
    if not len(c):
        return
    a = strips[top // STRIP_WIDTH, rows.start : rows.stop, top % STRIP_WIDTH :]
    b = strips[left // STRIP_WIDTH, rows.start : rows.stop, left % STRIP_WIDTH :]
    flags = ADD | UPPER if left == top else ADD
    depth = _CACHED_COLUMN_BYTES // b.itemsize
    for k in range(0, len(b), depth):
        multiply(c, a[k : k + depth, : len(c)].T, b[k : k + depth], 1.0, flags)


@kernel
def add_rounded_strip_products(sums: Array, strips: Array, steps: Array) -> None:
    """Do the same for strips of pairs of int16, with a row of `steps` for each run of pairs."""
    work = RUN_PAIRS * steps.size * sums.shape[1] // 4
    parallel_for(_add_rounded_block, (sums, strips, steps), _count_tasks(sums), work)


@step
def _add_rounded_block(task: int, sums: Array, strips: Array, steps: Array) -> None:
    part, top, left, c = _block_of_task(task, sums)
    if not len(c):
        return
    for run in even_share(part, len(sums), len(steps)):
        pairs = strips[:, run * RUN_PAIRS : (run + 1) * RUN_PAIRS]
        a = pairs[top // STRIP_WIDTH, :, top % STRIP_WIDTH :]
        b = pairs[left // STRIP_WIDTH, :, left % STRIP_WIDTH :]
        add_product_of_pairs(c, a.T, b, (steps[run, top:], steps[run, left:]), left == top)


@inline
def _count_tasks(sums: Array) -> int:
    n_strips = ceil_div(sums.shape[1], STRIP_WIDTH)
    return len(sums) * _cuts_of(n_strips) * _triangle(n_strips)


@inline
def _cuts_of(n_strips: int) -> int:
    return 2 if n_strips <= _FEW_STRIPS else 1


@inline
def _triangle(n_strips: int) -> int:
    return n_strips * (n_strips + 1) // 2


@inline
def _block_of_task(task: int, sums: Array) -> tuple[int, int, int, Array]:
    """Return a task's part, the top and left of its block, and that block, which may be empty."""
    cuts = _cuts_of(ceil_div(sums.shape[1], STRIP_WIDTH))
    part, block = divmod(task, _count_tasks(sums) // len(sums))
    strip = 0  # The blocks are numbered down each strip of the triangle in turn.
    while block >= cuts * _triangle(strip + 1):
        strip += 1
    height = STRIP_WIDTH // cuts
    top = (block - cuts * _triangle(strip)) * height
    left = max(strip * STRIP_WIDTH, top)
    return part, top, left, sums[part, top : top + height, left : (strip + 1) * STRIP_WIDTH]
