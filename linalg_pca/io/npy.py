"""An array that NumPy saved."""

from collections.abc import Generator
from pathlib import Path

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io import source
from linalg_pca.io.source import Options, Piece, Request, Source

# The type of an array settles its columns' roles, so a small sample serves.
SAMPLE_CELLS = 2000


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


def open_npy(path: Path, options: Options) -> Source:
    n_rows, width = _mapped(path).shape
    step = max(1, source.PIECE_BYTES // 8 // max(1, width))

    def pieces(request: Request) -> Generator[Piece, None, None]:
        for start in range(0, n_rows, step):
            # Mapped anew each time, so that pages which were read stop counting as our memory.
            rows = _mapped(path)[start : start + step]
            end = start + len(rows)
            columns = {j: rows[:, j] for j in request.numbers}
            text = {j: (rows[:, j] * 1).astype(str).tolist() for j in request.text}
            yield Piece(columns | text, range(start + 1, end + 1), end / n_rows)

    sample = (_mapped(path)[: max(2, SAMPLE_CELLS // max(1, width))] * 1).T.astype(str).tolist()
    return Source(names=None, sample=sample, pieces=pieces, typed=frozenset(range(width)))
