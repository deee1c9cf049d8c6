"""Dask arrays and data frames as a `Source`. Each block becomes a `Table` where it lies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.sparse import is_sparse
from linalg_pca.tables.adapters.arrays import from_array, from_sparse, require_rows_by_columns
from linalg_pca.tables.adapters.frames import from_frame
from linalg_pca.tables.table import Names, Result, Table


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__") and hasattr(type(data), "ndim")


def is_dask_frame(data: Any) -> bool:
    return hasattr(type(data), "map_partitions")


class DaskSource(ABC):
    """`heights` holds each block's number of rows, or is None if Dask does not know them."""

    heights: tuple[int, ...] | None
    _read: Callable[[Any], Table]

    @abstractmethod
    def _delayed_blocks(self) -> Sequence[Any]: ...

    def delayed(self, function: Callable[..., Any], *beside: Sequence[Any]) -> list[Any]:
        """Return a delayed ``function(block, ...)`` for each block, with its item of each list."""
        import dask

        blocks = self._delayed_blocks()
        places: list[tuple[int, int | None]]
        if self.heights is None:
            places = [(0, number) for number in range(len(blocks))]
        else:
            places = [(int(top), None) for top in np.cumsum([0, *self.heights[:-1]])]
        task = dask.delayed(partial(_on_block, self._read, function), pure=False)
        return [task(*arguments) for arguments in zip(blocks, places, *beside, strict=True)]

    def blocks(self) -> Iterator[Table]:
        return (block.compute() for block in self.delayed(replace))

    def gather(self, function: Callable[[Table], Result]) -> list[Result]:
        import dask

        return list(dask.compute(*self.delayed(function)))


class DaskArray(DaskSource):
    def __init__(self, array: Any, names: Names = None) -> None:
        require_rows_by_columns(array.shape)
        self._array = array if array.numblocks[1] == 1 else array.rechunk({1: -1})
        self._read = partial(_from_block, names)
        self.heights = None if np.isnan(array.chunks[0]).any() else array.chunks[0]

    def _delayed_blocks(self) -> Sequence[Any]:
        return list(self._array.to_delayed().flat)

    def map_rows(self, function: Callable[[Table], Array], names: Sequence[str]) -> Any:
        on_block = partial(_mapped, self._read, function, names)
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


def _from_block(names: Names, block: Any) -> Table:
    return replace(from_sparse(block) if is_sparse(block) else from_array(block), names=names)


def _mapped(read: Any, function: Any, names: Sequence[str], block: Any) -> Any:
    return read(block).map_rows(function, names)


def _on_block(read: Any, function: Any, block: Any, place: tuple[int, Any], *beside: Any) -> Any:
    """`place` is the block's first row or, where that is not known, its number."""
    first_row, number = place
    try:
        return function(replace(read(block), first_row=first_row), *beside)
    except InputError as error:
        if number is None:
            raise
        raise type(error)(f"In partition {number}: {error}") from None
