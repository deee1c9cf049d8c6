"""An array that NumPy saved."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io.opened import OpenFile, Piece, Request, rows_in_piece
from linalg_pca.io.options import Options

# The type of an array fixes its columns' roles, so a small sample serves.
SAMPLE_CELLS = 2000


def open_file(path: Path, options: Options) -> OpenFile:
    first = options.row_numbers.start
    chosen = slice(first - 1, options.row_numbers.stop - 1)
    n_rows, width = _mapped(path)[chosen].shape
    step = max(1, rows_in_piece(width))

    def pieces(request: Request) -> Generator[Piece, None, None]:
        for start in range(0, n_rows, step):
            # Mapped anew each time, so that pages which were read stop counting as our memory.
            rows = _mapped(path)[chosen][start : start + step]
            end = start + len(rows)
            numbers = {j: rows[:, j] for j in request.numbers}
            text = {j: _cells(rows[:, j]) for j in request.text}
            yield Piece(numbers | text, range(first + start, first + end), end / n_rows)

    sampled_rows = max(2, SAMPLE_CELLS // max(1, width))
    sample = _cells(_mapped(path)[chosen][:sampled_rows].T)
    return OpenFile(
        names=None, sample=sample, pieces=pieces, declared_numeric=frozenset(range(width))
    )


def _mapped(path: Path) -> Array:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"The array cannot be read ({error}). Save plain numbers.") from error
    if array.ndim != 2 or array.dtype.kind not in "fiub":
        raise InputError(
            f"The array has shape {array.shape} and type {array.dtype}. "
            "Save real numbers, as rows by columns."
        )
    return np.asarray(array)


def _cells(values: Array) -> list[Any]:
    """Return the values as text, with 1 and 0 for true and false."""
    if values.dtype == bool:
        values = values.astype(int)
    return values.astype(str).tolist()
