"""The report's input, whole or in chunks, as a stream of small blocks."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.checks import weights_or_ones
from linalg_pca.core.errors import InputError
from linalg_pca.fit.result import PCAResult
from linalg_pca.stats.labels import per_row, row_names
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.adapters.chunks import Chunks

# A block has at most this many numbers and rows, which bounds the memory of a pass.
BLOCK_NUMBERS = 2**19
BLOCK_ROWS = 2**15
# Shorter blocks would be mostly overhead, however wide they are.
LEAST_ROWS = 64


class Rows(NamedTuple):
    """A chunk of the fitted table, with a label, a colour key and a weight for each row."""

    values: Any
    labels: Any = None
    color: Any = None
    weights: Any = None

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the values, so that a list of `Rows` is seen to be a list of chunks."""
        return np.shape(self.values)


def blocks(fit: PCAResult, whole: Rows) -> Iterator[Rows]:
    """Yield bounded blocks. Their values come as a `Table`, and the rest as arrays."""
    source = open_source(whole.values, fit.feature_names)
    if not isinstance(source, Chunks):
        yield from _split(fit, whole._replace(values=source))
        return
    if any(column is not None for column in (whole.labels, whole.color, whole.weights)):
        raise InputError(
            "The labels, colours and weights of chunks travel with them. "
            "Yield report.Rows(values, labels, color, weights)."
        )
    for chunk in source.chunks:
        yield from _split(fit, chunk if isinstance(chunk, Rows) else Rows(chunk))


def _split(fit: PCAResult, chunk: Rows) -> Iterator[Rows]:
    """Cut one chunk into blocks. Rows without labels take the names in a frame's index."""
    beside = {"labels": chunk.labels, "color": chunk.color, "weights": chunk.weights}
    step = min(BLOCK_ROWS, max(LEAST_ROWS, BLOCK_NUMBERS // len(fit.axes)))
    n_rows = 0
    for table in open_source(chunk.values, fit.feature_names).blocks():
        names = row_names(table.index)
        for top in range(0, table.n_rows, step):
            block = table.rows(slice(top, top + step))
            labels, color, weights = (
                _part(column, n_rows, block.n_rows, name) for name, column in beside.items()
            )
            if labels is None:
                labels = _part(names, top, block.n_rows, "labels")
            n_rows += block.n_rows
            yield Rows(block, labels, color, weights_or_ones(weights, block.n_rows))
    for name, column in beside.items():
        if column is not None and len(column) != n_rows:
            raise _wrong_length(column, name)


def _part(column: Any, top: int, size: int, name: str) -> Any:
    if column is None:
        return None
    if len(column) < top + size:
        raise _wrong_length(column, name)
    return per_row(getattr(column, "iloc", column)[top : top + size], size, name)


def _wrong_length(column: Any, name: str) -> InputError:
    return InputError(f"{name} has length {len(column)}. Give one for each of the table's rows.")
