"""Products of a compressed sparse matrix with dense blocks, one lane to a column of the block."""

from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.vectors import WIDE, ceil_div
from linalg_pca.runtime.access import entry, load, load_part, padded, store, store_part
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, fma, zeros

#: The row starts, column indices and values of a CSR matrix.
Rows = tuple[Array, Array, Array]


def first_not_finite(matrix: Any) -> tuple[int, int, float] | None:
    """Return the row, column and value of a CSR matrix's first NaN or infinity."""
    finite = np.isfinite(matrix.data)
    if finite.all():
        return None
    at = int(finite.argmin())
    row = int(matrix.indptr.searchsorted(at, side="right")) - 1
    return row, int(matrix.indices[at]), float(matrix.data[at])


def parts_of(matrix: Any) -> Rows:
    return matrix.indptr, matrix.indices, matrix.data


def in_lanes(block: Array, least: int = 1) -> Array:
    """Return `block` with rows of 1, 2 or 4 numbers, or of whole vectors, padded with zeros."""
    n, width = block.shape
    lanes = max(width if width <= 2 else 4 if width <= 4 else -(-width // W) * W, least)
    out = padded(n * lanes)[: n * lanes].reshape(n, lanes)
    if width < W:  # NumPy is slow along short rows.
        for j in range(lanes):
            out[:, j] = block[:, j] if j < width else 0
    else:
        out[:, :width], out[:, width:] = block, 0
    return out


def sparse_product(
    matrix: Any, block: Array, out: Array | None = None, top: int = 0, less: Array | None = None
) -> Array:
    """Return matrix[top:] @ block − less, for a CSR matrix, in as many rows as `out` has."""
    out = np.empty((matrix.shape[0], block.shape[1])) if out is None else out
    starts, indices, values = parts_of(matrix)
    work = 20 * int(starts[top + len(out)] - starts[top]) * max(block.shape[1], W)
    less = np.zeros(block.shape[1]) if less is None else less
    _multiply(out, (starts[top:], indices, values), in_lanes(block), less, work)
    return out


@inline
def gather(zero: Any, rows: Rows, i: int, dense: Array, column: int) -> Any:
    """Return row i of the sparse matrix times some columns of `dense`, as many as `zero` has."""
    starts, indices, values = rows
    for at in range(np.intp(entry(starts, i)), np.intp(entry(starts, i + 1))):
        zero = fma(_value(values, at), load(dense, (entry(indices, at), column), zero), zero)
    return zero


@inline
def spread(out: Array, rows: Rows, i: int, column: int, lanes: Any) -> None:
    """Add the outer product of row i of the sparse matrix and `lanes` to some columns of `out`."""
    starts, indices, values = rows
    for at in range(np.intp(entry(starts, i)), np.intp(entry(starts, i + 1))):
        place = (entry(indices, at), column)
        store(out, place, fma(_value(values, at), lanes, load(out, place, lanes)))


@inline
def _value(values: Array, at: int) -> float:
    return np.float64(entry(values, at))


@kernel
def _multiply(out: Array, rows: Rows, dense: Array, less: Array, work: int) -> None:
    tasks = min(ceil_div(len(out), 256), max(16, work >> 24))
    parallel_for(_multiply_rows, (tasks, out, rows, dense, less), tasks, work)


@step
def _multiply_rows(
    task: int, tasks: int, out: Array, rows: Rows, dense: Array, less: Array
) -> None:
    width, top, bottom = dense.shape[1], len(out) * task // tasks, len(out) * (task + 1) // tasks
    if width == 1:
        _set(zeros(1), out, top, bottom, 0, rows, dense, less)
    elif width == 2:
        _set(zeros(2), out, top, bottom, 0, rows, dense, less)
    elif width == 4:
        _set(zeros(4), out, top, bottom, 0, rows, dense, less)
    else:
        for j in range(0, width // WIDE * WIDE, WIDE):
            _set(zeros(WIDE), out, top, bottom, j, rows, dense, less)
        for j in range(width // WIDE * WIDE, width, W):
            _set(zeros(W), out, top, bottom, j, rows, dense, less)


@inline
def _set(
    zero: Any, out: Array, top: int, bottom: int, j: int, rows: Rows, dense: Array, less: Array
) -> None:
    for i in range(top, bottom):
        store_part(out, (i, j), gather(zero, rows, i, dense, j) - load_part(less, j, zero))
