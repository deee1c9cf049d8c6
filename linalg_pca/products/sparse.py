"""Products of a sparse matrix, in compressed rows (CSR), with a dense block of a few columns.

Row i of the product is Σ a_ij·block[j], over the entries stored in row i. A vector's lanes hold
neighbouring columns of the block, so each stored entry is read once for all of them.
"""

import math
from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.vectors import WIDE, ceil_div, copy
from linalg_pca.runtime.access import entry, load, load_part, padded, store, store_part
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import even_share, parallel_for
from linalg_pca.runtime.simd import W, fma, zeros

#: The row starts, column indices and values of a CSR matrix.
Rows = tuple[Array, Array, Array]

#: A stored entry leads to a load from anywhere in the block, which costs this many multiply-adds.
WORK_PER_ENTRY = 20
# Rows differ in length, so the threads need several tasks each to come out even. A long product
# gets more, of about 0.1 ms each, but each has enough rows to repay handing it to a thread.
_ENOUGH_TASKS = 16
_WORK_PER_TASK = 2**22
_MIN_ROWS_PER_TASK = 256
# Equal terms all round the same way, so a plain sum of N errs by up to Nε/4. A longer row than this
# is summed in pieces of this length.
_MAX_PLAIN_TERMS = 128
# Testing the length of each row would add a fifth to the product with a mesh's matrix.
_ROWS_TESTED_AT_ONCE = 8


def first_not_finite(matrix: Any) -> tuple[int, int, float] | None:
    """Return the row, column and value of a CSR matrix's first NaN or infinity."""
    finite = np.isfinite(matrix.data)
    if finite.all():
        return None
    at = int(finite.argmin())
    row = int(matrix.indptr.searchsorted(at, side="right")) - 1
    return row, int(matrix.indices[at]), float(matrix.data[at])


def parts_of(matrix: Any) -> Rows:
    """Return a CSR matrix in the form that kernels take."""
    return matrix.indptr, matrix.indices, matrix.data


def in_lanes(block: Array, least: int = 1) -> Array:
    """Copy a block, with columns of zeros added so that its rows load as whole vectors.

    The copy is contiguous and aligned, and has `least` columns or more.
    """
    n, width = block.shape
    lanes = max(_lanes_for(width), least)
    out = aligned_rows(n, lanes)
    if width < W:  # NumPy is slow along short rows.
        for j in range(lanes):
            out[:, j] = block[:, j] if j < width else 0
    else:
        copy(out, block)
        out[:, width:] = 0
    return out


def aligned_rows(n: int, width: int) -> Array:
    """Return an uninitialised, contiguous matrix that starts on a cache line."""
    return padded(n * width)[: n * width].reshape(n, width)


def _lanes_for(width: int) -> int:
    """Round a width up to one that `_multiply_rows` handles: 1, 2, 4 or a multiple of W."""
    if width <= 2:
        return width
    if width <= 4:
        return 4
    return math.ceil(width / W) * W


def sparse_product(
    matrix: Any, block: Array, out: Array | None = None, top: int = 0, offset: Array | None = None
) -> Array:
    """Return matrix[top:] @ block + offset, in as many rows as `out` has, for a CSR matrix.

    The vector `offset` is added to every row. That can centre a table without filling it in.
    """
    if out is None:
        out = np.empty((matrix.shape[0], block.shape[1]))
    if offset is None:
        offset = np.zeros(block.shape[1])
    starts, indices, values = parts_of(matrix)
    entries = int(starts[top + len(out)] - starts[top])
    work = WORK_PER_ENTRY * entries * max(block.shape[1], W)
    _multiply(out, (starts[top:], indices, values), in_lanes(block), offset, work)
    return out


@inline
def gather(zero: Any, rows: Rows, i: int, dense: Array, column: int) -> Any:
    """Return row i of the sparse matrix times some columns of `dense`, as many as `zero` has."""
    starts, _, _ = rows
    first = np.intp(entry(starts, i))
    return _add_terms(zero, rows, first, np.intp(entry(starts, i + 1)), dense, column)


@inline
def _gather_in_pieces(zero: Any, rows: Rows, i: int, dense: Array, column: int) -> Any:
    """`gather` by Kahan's method: each piece starts from what was lost in adding the one before."""
    starts, _, _ = rows
    end = np.intp(entry(starts, i + 1))
    sums = lost = zero
    for start in range(np.intp(entry(starts, i)), end, _MAX_PLAIN_TERMS):
        piece = _add_terms(lost, rows, start, min(start + _MAX_PLAIN_TERMS, end), dense, column)
        new_sums = sums + piece
        lost = piece - (new_sums - sums)
        sums = new_sums
    return sums


@inline
def _add_terms(sums: Any, rows: Rows, first: Any, end: Any, dense: Array, column: int) -> Any:
    """Add to `sums` each stored entry from `first` to `end`, times its row of `dense`."""
    _, indices, values = rows
    for at in range(first, end):
        value = np.float64(entry(values, at))
        place = (entry(indices, at), column)
        sums = fma(value, load(dense, place, sums), sums)
    return sums


@inline
def scatter_add(out: Array, rows: Rows, i: int, column: int, lanes: Any) -> None:
    """Add the outer product of row i of the sparse matrix and `lanes` to some columns of `out`.

    It is the transpose of `gather`: over all i, it multiplies by the transposed matrix.
    """
    starts, indices, values = rows
    for at in range(np.intp(entry(starts, i)), np.intp(entry(starts, i + 1))):
        value = np.float64(entry(values, at))
        place = (entry(indices, at), column)
        store(out, place, fma(value, lanes, load(out, place, lanes)))


@kernel
def _multiply(out: Array, rows: Rows, dense: Array, offset: Array, work: int) -> None:
    tasks = max(_ENOUGH_TASKS, work // _WORK_PER_TASK)
    tasks = min(tasks, ceil_div(len(out), _MIN_ROWS_PER_TASK))
    parallel_for(_multiply_rows, (tasks, out, rows, dense, offset), tasks, work)


@step
def _multiply_rows(
    task: int, tasks: int, out: Array, rows: Rows, dense: Array, offset: Array
) -> None:
    """Compute one task's rows of the product, with the widest vectors that the block fills."""
    share = even_share(task, tasks, len(out))
    top, bottom = share.start, share.stop
    width = dense.shape[1]
    if width == 1:
        _multiply_columns(zeros(1), out, top, bottom, 0, rows, dense, offset)
    elif width == 2:
        _multiply_columns(zeros(2), out, top, bottom, 0, rows, dense, offset)
    elif width == 4:
        _multiply_columns(zeros(4), out, top, bottom, 0, rows, dense, offset)
    else:
        wide_end = width // WIDE * WIDE
        for j in range(0, wide_end, WIDE):
            _multiply_columns(zeros(WIDE), out, top, bottom, j, rows, dense, offset)
        for j in range(wide_end, width, W):
            _multiply_columns(zeros(W), out, top, bottom, j, rows, dense, offset)


@inline
def _multiply_columns(
    zero: Any, out: Array, top: int, bottom: int, j: int, rows: Rows, dense: Array, offset: Array
) -> None:
    """Compute out[top:bottom] in the columns from j on, as many as `zero` has lanes."""
    if _has_only_short_rows(rows, top, bottom):
        for i in range(top, bottom):
            sums = gather(zero, rows, i, dense, j)
            store_part(out, (i, j), sums + load_part(offset, j, zero))
    else:
        for i in range(top, bottom):
            sums = _gather_in_pieces(zero, rows, i, dense, j)
            store_part(out, (i, j), sums + load_part(offset, j, zero))


@step
def _has_only_short_rows(rows: Rows, top: int, bottom: int) -> bool:
    """Return True only if no row exceeds _MAX_PLAIN_TERMS.

    A needless False changes no bits, since a short row is then summed as one piece.
    """
    starts, _, _ = rows
    for i in range(top, bottom, _ROWS_TESTED_AT_ONCE):
        end = entry(starts, min(i + _ROWS_TESTED_AT_ONCE, bottom))
        if end - entry(starts, i) > _MAX_PLAIN_TERMS:
            return False
    return True
