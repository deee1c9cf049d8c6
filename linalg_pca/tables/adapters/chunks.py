"""An iterable of tables, which may be read only once, as a `Source`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.tables.table import Names, Source, Table, joined_index


def comes_in_chunks(data: Any) -> bool:
    """Tell a sequence of tables from a sequence of rows, and from things that are neither."""
    if isinstance(data, list | tuple):
        return bool(data) and _is_two_dimensional(data[0])
    if isinstance(data, str | bytes | memoryview | range | Mapping) or hasattr(data, "__array__"):
        return False
    return isinstance(data, Iterable)


def _is_two_dimensional(item: Any) -> bool:
    if hasattr(item, "shape"):
        return len(item.shape) == 2
    return isinstance(item, list | tuple) and bool(item) and isinstance(item[0], list | tuple)


@dataclass(frozen=True)
class Chunks(Source):
    """`read` makes a table of one chunk, with the `expected` columns.

    Any `check_index` is given the pandas index of all the rows, once the last has been read.
    """

    chunks: Iterable[Any]
    expected: Names
    read: Callable[[Any, Names], Table]
    check_index: Callable[[Any], None] | None = None

    def blocks(self) -> Iterator[Table]:
        first_row = 0
        is_empty = True
        indexes = []
        for chunk in self.chunks:
            block = replace(self.read(chunk, self.expected), first_row=first_row)
            first_row += block.n_rows
            is_empty = False
            if self.check_index:
                indexes.append(block.index)
            yield block
        if is_empty:
            raise InputError(
                "There are no chunks. An iterator can be read only once: make a new one."
            )
        if self.check_index:
            self.check_index(joined_index(indexes))

    def map_rows(self, function: Callable[[Table], Array], names: Sequence[str]) -> Any:
        return (block.map_rows(function, names) for block in self.blocks())
