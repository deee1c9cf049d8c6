"""Dask arrays and data frames as a `Source`. Each block becomes a `Table` where it lies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.sparse import is_sparse
from linalg_pca.tables.adapters.arrays import from_array, from_sparse, require_rows_by_columns
from linalg_pca.tables.adapters.frames import from_frame
from linalg_pca.tables.table import Names, Result, Source, Table


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__") and hasattr(type(data), "ndim")


def is_dask_frame(data: Any) -> bool:
    return hasattr(type(data), "map_partitions")


Reader = Callable[[Any], Table]


class _Place(NamedTuple):
    """Where a block stands, for messages: its first row or, if that is not known, its number."""

    first_row: int = 0
    partition: int | None = None


class DaskSource(Source, ABC):
    """`heights` holds each block's number of rows, or is None if Dask does not know them."""

    heights: tuple[int, ...] | None
    _read: Reader

    @abstractmethod
    def _delayed_blocks(self) -> Sequence[Any]: ...

    def delayed(self, function: Callable[..., Any], *beside: Sequence[Any]) -> list[Any]:
        """Return a delayed ``function(block, ...)`` for each block, with its item of each list."""
        import dask

        blocks = self._delayed_blocks()
        places = self._places(len(blocks))
        task = dask.delayed(partial(_on_block, self._read, function), pure=False)
        return [task(*arguments) for arguments in zip(blocks, places, *beside, strict=True)]

    def _places(self, n_blocks: int) -> list[_Place]:
        if self.heights is None:
            return [_Place(partition=number) for number in range(n_blocks)]
        tops = np.cumsum([0, *self.heights[:-1]])
        return [_Place(first_row=int(top)) for top in tops]

    def blocks(self) -> Iterator[Table]:
        return (block.compute() for block in self.delayed(_unchanged))

    def gather(self, function: Callable[[Table], Result]) -> list[Result]:
        import dask

        return list(dask.compute(*self.delayed(function)))


class DaskArray(DaskSource):
    def __init__(self, array: Any, names: Names = None) -> None:
        require_rows_by_columns(array)
        if array.numblocks[1] > 1:
            array = array.rechunk({1: -1})  # Each block must hold whole rows.
        self._array = array
        self._read = partial(_from_block, names)
        self.heights = None if np.isnan(array.chunks[0]).any() else array.chunks[0]

    def _delayed_blocks(self) -> Sequence[Any]:
        return list(self._array.to_delayed().flat)

    def map_rows(self, function: Callable[[Table], Array], names: Sequence[str]) -> Any:
        on_block = partial(_mapped, self._read, function, names)
        # Dask learns the type of the results from those of no rows.
        meta = on_block(np.empty((0, self._array.shape[1]), self._array.dtype))
        chunks = (self._array.chunks[0], (len(names),))
        return self._array.map_blocks(on_block, chunks=chunks, meta=meta)


class DaskFrame(DaskSource):
    def __init__(self, frame: Any, expected: Names) -> None:
        if frame.ndim != 2:
            raise InputError("The table is a Dask series. Use to_frame() for one column.")
        self._frame = frame
        self._read = partial(from_frame, expected=expected)
        self.heights = None

    def _delayed_blocks(self) -> Sequence[Any]:
        return list(self._frame.to_delayed())

    def map_rows(self, function: Callable[[Table], Array], names: Sequence[str]) -> Any:
        on_block = partial(_mapped, self._read, function, names)
        return self._frame.map_partitions(on_block, meta=on_block(self._frame._meta))


# These run in Dask's tasks, which may be sent to other processes, so they are not closures.


def _from_block(names: Names, block: Any) -> Table:
    table = from_sparse(block) if is_sparse(block) else from_array(block)
    return replace(table, names=names)


def _unchanged(block: Table) -> Table:
    return block


def _mapped(
    read: Reader, function: Callable[[Table], Array], names: Sequence[str], block: Any
) -> Any:
    return read(block).map_rows(function, names)


def _on_block(
    read: Reader, function: Callable[..., Any], block: Any, place: _Place, *beside: Any
) -> Any:
    """Return the function's result for one block. An error says where in the whole it arose."""
    try:
        table = replace(read(block), first_row=place.first_row)
        return function(table, *beside)
    except InputError as error:
        if place.partition is None:
            raise
        raise type(error)(f"In partition {place.partition}: {error}") from None
