"""A SciPy sparse matrix as CSR, after checks on its index arrays.

SciPy trusts them, and so do the kernels. A wrong index would read or write outside an array.
"""

import sys
from itertools import chain
from typing import Any, NoReturn

import numpy as np

from linalg_pca.core.arrays import float_type, real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array


def is_sparse(data: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # Not loaded means not sparse, and saves the import.
    return sparse is not None and sparse.issparse(data)


def compressed_rows(matrix: Any, what: str = "matrix") -> Any:
    """Return checked CSR, in floats, with the values of `toarray()`. It copies only if needed."""
    from scipy.sparse import csr_array

    # CSR has a start for each row, however few of them hold entries.
    require_room(matrix.shape[0], f"The rows of this sparse {what}", "Leave out the empty ones.")
    require_sound_structure(matrix)
    real_array(np.empty(0, matrix.dtype), what)
    rows = csr_array(matrix.tocsr())  # A new object, so that SciPy looks for duplicates afresh.
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()  # In the matrix's own type, where True and True make True.
    values = rows.data.astype(float_type(rows.dtype), copy=False)
    return csr_array((values, rows.indices, rows.indptr), rows.shape)


def require_sound_structure(matrix: Any) -> None:
    """Raise unless every stored entry of a sparse matrix has a place within its shape."""
    if matrix.ndim != 2:
        raise InputError(f"The sparse array has shape {matrix.shape}. Pass rows by columns.")
    n_rows, n_columns = matrix.shape
    match matrix.format:
        case "csr":
            _check_compressed(matrix, n_rows, n_columns, "column")
        case "csc":
            _check_compressed(matrix, n_columns, n_rows, "row")
        case "bsr":
            _check_blocks(matrix)
        case "coo":
            _check_coordinates(matrix)
        case "dia":
            _check_diagonals(matrix)
        case "lil":
            _check_lists(matrix)
        # A DOK matrix checks each index as it is stored.


def _check_compressed(matrix: Any, n_lines: int, line_length: int, axis: str) -> None:
    """A line is a row of a CSR matrix, or a column of a CSC one."""
    starts = matrix.indptr
    if starts.shape != (n_lines + 1,) or starts.dtype.kind not in "iu":
        _refuse(f"its indptr is not {n_lines + 1} whole numbers")
    if matrix.data.ndim != (3 if matrix.format == "bsr" else 1):
        _refuse(f"its data has shape {matrix.data.shape}")
    if matrix.indices.shape != matrix.data.shape[:1]:
        _refuse("its indices and data differ in length")
    if starts[0] != 0 or starts[-1] > len(matrix.data) or (starts[1:] < starts[:-1]).any():
        _refuse(f"its indptr does not rise from 0 to the number of entries, {len(matrix.data)}")
    _check_indices(matrix.indices[: starts[-1]], line_length, axis)


def _check_blocks(matrix: Any) -> None:
    block = matrix.data.shape[1:]
    if len(block) != 2 or 0 in block or np.remainder(matrix.shape, block).any():
        _refuse(f"its blocks of shape {block} do not tile it")
    n_block_rows = matrix.shape[0] // block[0]
    n_block_columns = matrix.shape[1] // block[1]
    _check_compressed(matrix, n_block_rows, n_block_columns, "block column")


def _check_coordinates(matrix: Any) -> None:
    for indices, length, axis in zip(matrix.coords, matrix.shape, ("row", "column"), strict=True):
        if indices.ndim != 1 or indices.shape != matrix.data.shape:
            _refuse(f"its {axis} indices and data differ in length")
        _check_indices(indices, length, axis)


def _check_diagonals(matrix: Any) -> None:
    if matrix.data.ndim != 2 or matrix.offsets.shape != matrix.data.shape[:1]:
        _refuse("it does not have one offset for each diagonal")
    if len(np.unique(matrix.offsets)) < len(matrix.offsets):
        _refuse("two of its diagonals have the same offset")


def _check_lists(matrix: Any) -> None:
    lengths = list(map(len, matrix.rows))
    if len(lengths) != matrix.shape[0] or lengths != list(map(len, matrix.data)):
        _refuse("its rows and data differ in length")
    _check_indices(np.array(list(chain.from_iterable(matrix.rows))), matrix.shape[1], "column")


def _check_indices(indices: Array, length: int, axis: str) -> None:
    if not indices.size:
        return
    if indices.dtype.kind not in "iu":
        _refuse(f"its {axis} indices are not whole numbers")
    for index in (indices.min(), indices.max()):
        if not 0 <= index < length:
            _refuse(f"the {axis} index {index} is out of range, which is 0 to {length - 1}")


def _refuse(fault: str) -> NoReturn:
    raise InputError(
        f"The sparse matrix is malformed: {fault}. Build it again, with indices counted from 0."
    )
