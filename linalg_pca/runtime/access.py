"""Moving vectors between arrays and registers, and arrays that are laid out for that.

A place is an index, or a (row, column) pair, and the lanes run along the row, which must be
contiguous. Arrays of any real type are read as float64. `load` and `store` move whole vectors;
`load_part` and `store_part` stop at the end of the row. NUMBA_BOUNDSCHECK=1 checks them all.
"""

import ctypes
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from linalg_pca.core.results import Array
from linalg_pca.runtime.emit import Lanes, call, float64_array, shuffle
from linalg_pca.runtime.place import Place
from linalg_pca.runtime.target import W

LINE_BYTES = 64
_LINE_NUMBERS = LINE_BYTES // 8
_MATRIX = types.Array(types.float64, 2, "A")
#: LLVM's codes for a prefetch that is for reading, into the level-2 cache, of data.
_PREFETCH_OPTIONS = (0, 2, 1)


def _place_type(array: Any) -> Any:
    return types.UniTuple(types.intp, array.ndim) if array.ndim > 1 else types.intp


def _loader(to_row_end: bool) -> Any:
    def load(_: Any, array: Any, place: Any, like: Any = None) -> Any:
        lanes = like if isinstance(like, Lanes) else Lanes(W)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return Place(context, builder, array, args).load(lanes, to_row_end)

        return lanes(array, _place_type(array), like or types.Omitted(None)), emit

    return intrinsic(load)


def _storer(to_row_end: bool) -> Any:
    def store(_: Any, array: Any, place: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            Place(context, builder, array, args).store(value, args[2], to_row_end)
            return context.get_dummy_value()

        return types.void(array, _place_type(array), value), emit

    return intrinsic(store)


#: load(array, place), or load(array, place, like) for the width of the vector `like`.
load = _loader(to_row_end=False)
load_part = _loader(to_row_end=True)
#: store(array, place, vector)
store = _storer(to_row_end=False)
store_part = _storer(to_row_end=True)


@intrinsic
def entry(_: Any, array: Any, place: Any) -> Any:
    """Return ``array[place]``, for any strides, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = Place(context, builder, array, args)
        at.check_bounds(1, strided=True)
        pointer = builder.bitcast(at.address(strided=True), at.element_type.as_pointer())
        return builder.load(pointer, align=1)

    return array.dtype(array, _place_type(array)), emit


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Ask for the cache line at `place`, which may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = Place(context, builder, array, args).address(strided=True)
        options = map(cgutils.int32_t, _PREFETCH_OPTIONS)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *options)
        return context.get_dummy_value()

    return types.void(array, _place_type(array)), emit


@intrinsic
def transpose_tile(_: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    """Copy the W x W tile at `start` to the place `to`, transposed in registers.

    If the source runs out of rows, its last is repeated. Stores stop at the target's row end.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        reading = _down_the_tile(Place(context, builder, source, args[2:]))
        rows = [at.load(Lanes(W), to_row_end=False) for at in reading]
        writing = _down_the_tile(Place(context, builder, target, args))
        for at, row in zip(writing, _transposed(builder, rows), strict=True):
            at.store(Lanes(W), row, to_row_end=True)
        return context.get_dummy_value()

    return types.void(target, _place_type(target), source, _place_type(source)), emit


def _down_the_tile(at: Place) -> Iterator[Place]:
    """Move the place through W rows, and stay on the last if the array ends before that."""
    builder, top = at.builder, at.index[0]
    last = builder.sub(at.shape[0], cgutils.intp_t(1))
    for i in range(W):
        row = builder.add(top, cgutils.intp_t(i))
        at.index[0] = builder.select(builder.icmp_signed("<", row, last), row, last)
        yield at


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Separating the even lanes of each two rows from the odd, log₂ W times, transposes them."""
    for _ in range(W.bit_length() - 1):
        pairs = list(zip(rows[::2], rows[1::2], strict=True))
        evens = [shuffle(builder, x, y, range(0, 2 * W, 2)) for x, y in pairs]
        odds = [shuffle(builder, x, y, range(1, 2 * W, 2)) for x, y in pairs]
        rows = evens + odds
    return rows


@intrinsic(prefer_literal=True)
def on_stack(_: Any, rows: Any, columns: Any) -> Any:
    """Return a small uninitialised matrix of constant shape. For a large one, see `scratch`."""
    if not all(isinstance(extent, types.IntegerLiteral) for extent in (rows, columns)):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            data = builder.alloca(ir.DoubleType(), rows.literal_value * columns.literal_value)
            data.align = LINE_BYTES
        return float64_array(context, builder, data, args)

    return _MATRIX(rows, columns), emit


@intrinsic
def as_matrix(_: Any, vector: Any, rows: Any, columns: Any) -> Any:
    """Return the start of a contiguous float64 vector as a matrix."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        last = builder.sub(builder.mul(args[1], args[2]), cgutils.intp_t(1))
        at = Place(context, builder, vector, [args[0], last])
        at.check_bounds(1, strided=False)
        return float64_array(context, builder, at.data, args[1:])

    return _MATRIX(vector, types.intp, types.intp), emit


def padded(*shape: int, dtype: Any = np.float64) -> Array:
    """Return uninitialised floats whose rows start on cache lines and hold whole vectors.

    A row is an odd number of lines long: rows a power of two apart would share cache sets.
    """
    line_numbers = _LINE_NUMBERS if dtype is np.float64 else 2 * _LINE_NUMBERS
    lines = -(-shape[-1] // line_numbers)
    width = (lines | 1) * line_numbers
    memory = np.empty(math.prod(shape[:-1]) * width + line_numbers, dtype)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))  # Quicker than `.ctypes`.
    return np.ndarray((*shape[:-1], width), memory.dtype, memory, offset=-address % LINE_BYTES)
