"""Moving vectors between arrays and registers, and arrays that are laid out for that.

A place is an index, or a (row, column) pair, and the lanes run along the row, which must be
contiguous. Arrays of any real type are read as float64. `load` and `store` move whole vectors;
`load_part` and `store_part` stop at the end of the row. NUMBA_BOUNDSCHECK=1 checks them all.
"""

import ctypes
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, config, types
from numba.extending import intrinsic

from linalg_pca.core.results import Array
from linalg_pca.runtime.emit import (
    Lanes,
    call,
    compare_lane_numbers,
    float64_array,
    join,
    shuffle,
    split,
    to_float64,
)
from linalg_pca.runtime.target import W

LINE_BYTES = 64
_LINE_NUMBERS = LINE_BYTES // 8
_MATRIX = types.Array(types.float64, 2, "A")
#: LLVM's codes for a prefetch that is for reading, into the level-2 cache, of data.
_PREFETCH_OPTIONS = (0, 2, 1)
#: A masked move is told this alignment, in bytes, since a row may start anywhere.
_UNALIGNED = cgutils.int32_t(1)


class _Place:
    """An index into an array, while a kernel is compiled. `args` start with the two of them."""

    def __init__(self, context: Any, builder: Any, array_type: Any, args: Any) -> None:
        self.context = context
        self.builder = builder
        self.dtype = array_type.dtype
        self.element_type = context.get_data_type(self.dtype)
        self.itemsize = cgutils.intp_t(context.get_abi_sizeof(self.element_type))
        fields = context.data_model_manager[array_type]
        self.data = fields.get(builder, args[0], "data")
        self.shape = cgutils.unpack_tuple(builder, fields.get(builder, args[0], "shape"))
        self.strides = cgutils.unpack_tuple(builder, fields.get(builder, args[0], "strides"))
        self.index = cgutils.unpack_tuple(builder, args[1]) if array_type.ndim > 1 else [args[1]]

    def address(self, strided: bool) -> Any:
        """Emit the address. Unless `strided`, the row is taken to be contiguous."""
        builder = self.builder
        strides = self.strides if strided else [*self.strides[:-1], self.itemsize]
        offset = cgutils.intp_t(0)
        for i, stride in zip(self.index, strides, strict=True):
            offset = builder.add(offset, builder.mul(i, stride))
        return builder.gep(builder.bitcast(self.data, cgutils.voidptr_t), [offset])

    def check_bounds(self, width: int, strided: bool) -> None:
        """With NUMBA_BOUNDSCHECK=1, emit a test that `width` entries from here are in the array."""
        if not config.BOUNDSCHECK:
            return
        builder = self.builder
        last = builder.add(self.index[-1], cgutils.intp_t(width - 1))
        is_wrong = builder.icmp_unsigned(">=", last, self.shape[-1])
        for i, extent in zip(self.index, self.shape, strict=True):
            is_wrong = builder.or_(is_wrong, builder.icmp_unsigned(">=", i, extent))
        if not strided:
            has_gaps = builder.icmp_signed("!=", self.strides[-1], self.itemsize)
            has_several = builder.icmp_signed(">", self.shape[-1], cgutils.intp_t(1))
            is_wrong = builder.or_(is_wrong, builder.and_(has_gaps, has_several))
        with builder.if_then(is_wrong, likely=False):
            self.context.call_conv.return_user_exc(builder, IndexError, ("vector out of bounds",))

    def load(self, lanes: Lanes, to_row_end: bool) -> Any:
        """Emit a load as that type. With `to_row_end`, the lanes beyond the row are zero."""
        return self._move(lanes, to_row_end, lambda count: self._load(lanes, count))

    def store(self, lanes: Lanes, value: Any, to_row_end: bool) -> None:
        self._move(lanes, to_row_end, lambda count: self._store(lanes, value, count))

    def _move(self, lanes: Lanes, to_row_end: bool, move: Callable[[Any], Any]) -> Any:
        """`move(count)` emits the move of that many lanes, or of all for None."""
        self.check_bounds(1 if to_row_end else lanes.width, strided=False)
        if not to_row_end:
            return move(None)
        # Masked moves are slow without AVX-512, so only the last vector of a row pays for one.
        builder = self.builder
        remaining = builder.sub(self.shape[-1], self.index[-1])
        is_whole = builder.icmp_signed(">=", remaining, cgutils.intp_t(lanes.width))
        with builder.if_else(is_whole, likely=True) as (if_whole, if_last):
            with if_whole:
                whole = move(None)
                whole_block = builder.block
            with if_last:
                last = move(remaining)
                last_block = builder.block
        if whole is None:
            return None
        result = builder.phi(whole.type)
        result.add_incoming(whole, whole_block)
        result.add_incoming(last, last_block)
        return result

    def _load(self, lanes: Lanes, count: Any) -> Any:
        stored_type = ir.VectorType(self.element_type, lanes.register_width)
        registers = []
        for pointer, mask in self._pointers_and_masks(lanes, count):
            if mask is None:
                stored = self.builder.load(pointer, align=1)
            else:
                name = self._masked("load", lanes)
                zero = stored_type(None)
                stored = call(self.builder, name, stored_type, pointer, _UNALIGNED, mask, zero)
            if lanes.dtype != self.dtype:
                stored = to_float64(self.builder, stored, self.dtype)
            registers.append(stored)
        return join(self.builder, registers)

    def _store(self, lanes: Lanes, value: Any, count: Any) -> None:
        stored_type = ir.VectorType(self.element_type, lanes.register_width)
        places = self._pointers_and_masks(lanes, count)
        for register, (pointer, mask) in zip(split(self.builder, value), places, strict=True):
            if register.type != stored_type:
                register = self.builder.fptrunc(register, stored_type)
            if mask is None:
                self.builder.store(register, pointer, align=1)
            else:
                name = self._masked("store", lanes)
                call(self.builder, name, ir.VoidType(), register, pointer, _UNALIGNED, mask)

    def _pointers_and_masks(self, lanes: Lanes, count: Any) -> list[tuple[Any, Any]]:
        """Emit where each register lies, and which of its lanes are among the first `count`."""
        builder, width = self.builder, lanes.register_width
        address = self.address(strided=False)
        pointer_type = ir.VectorType(self.element_type, width).as_pointer()
        found = []
        for register in range(lanes.n_registers):
            first_lane = cgutils.intp_t(register * width)
            start = builder.gep(address, [builder.mul(first_lane, self.itemsize)])
            mask = None
            if count is not None:
                mask = compare_lane_numbers(builder, "<", builder.sub(count, first_lane), width)
            found.append((builder.bitcast(start, pointer_type), mask))
        return found

    def _masked(self, operation: str, lanes: Lanes) -> str:
        element = self.element_type.intrinsic_name
        return f"llvm.masked.{operation}.v{lanes.register_width}{element}.p0"


def _place_type(array: Any) -> Any:
    return types.UniTuple(types.intp, array.ndim) if array.ndim > 1 else types.intp


def _loader(to_row_end: bool) -> Any:
    def load(_: Any, array: Any, place: Any, like: Any = None) -> Any:
        lanes = like if isinstance(like, Lanes) else Lanes(W)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _Place(context, builder, array, args).load(lanes, to_row_end)

        return lanes(array, _place_type(array), like or types.Omitted(None)), emit

    return intrinsic(load)


def _storer(to_row_end: bool) -> Any:
    def store(_: Any, array: Any, place: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            _Place(context, builder, array, args).store(value, args[2], to_row_end)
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
        at = _Place(context, builder, array, args)
        at.check_bounds(1, strided=True)
        pointer = builder.bitcast(at.address(strided=True), at.element_type.as_pointer())
        return builder.load(pointer, align=1)

    return array.dtype(array, _place_type(array)), emit


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Ask for the cache line at `place`, which may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _Place(context, builder, array, args).address(strided=True)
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
        reading = _down_the_tile(_Place(context, builder, source, args[2:]))
        rows = [at.load(Lanes(W), to_row_end=False) for at in reading]
        writing = _down_the_tile(_Place(context, builder, target, args))
        for at, row in zip(writing, _transposed(builder, rows), strict=True):
            at.store(Lanes(W), row, to_row_end=True)
        return context.get_dummy_value()

    return types.void(target, _place_type(target), source, _place_type(source)), emit


def _down_the_tile(at: _Place) -> Iterator[_Place]:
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
        at = _Place(context, builder, vector, [args[0], last])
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
