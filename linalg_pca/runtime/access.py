"""Moving vectors between arrays and registers.

A place is an index, or a (row, column) pair, and the lanes run along the row, which must be
contiguous. Arrays of any real type are read as float64. `load` and `store` move whole vectors;
`load_part` and `store_part` stop at the end of the row. NUMBA_BOUNDSCHECK=1 checks them all.
"""

import ctypes
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, config, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from linalg_pca.core.results import Array
from linalg_pca.runtime.simd import Lanes, W, call_llvm, first_lanes, join, split

_LINE = 8  # float64 numbers in a cache line


class _Place:
    """The address of one place in an array, while code is emitted."""

    def __init__(self, context: Any, builder: Any, kinds: Any, args: Any) -> None:
        self.context, self.builder, self.dtype = context, builder, kinds[0].dtype
        array = context.make_array(kinds[0])(context, builder, args[0])
        self.shape = cgutils.unpack_tuple(builder, array.shape)
        self.strides = cgutils.unpack_tuple(builder, array.strides)
        self.index = cgutils.unpack_tuple(builder, args[1]) if kinds[0].ndim > 1 else [args[1]]
        self.data, self.element = array.data, context.get_data_type(self.dtype)
        self.size = cgutils.intp_t(context.get_abi_sizeof(self.element))

    def address(self, width: int, strided: bool = False) -> Any:
        builder = self.builder
        if config.BOUNDSCHECK and width:
            self._check(width, strided)
        offset = cgutils.intp_t(0)
        strides = self.strides if strided else [*self.strides[:-1], self.size]
        for i, stride in zip(self.index, strides, strict=True):
            offset = builder.add(offset, builder.mul(i, stride))
        return builder.gep(builder.bitcast(self.data, cgutils.voidptr_t), [offset])

    def _check(self, width: int, strided: bool) -> None:
        builder, last = self.builder, self.builder.add(self.index[-1], cgutils.intp_t(width - 1))
        bad = builder.icmp_unsigned(">=", last, self.shape[-1])
        for i, extent in zip(self.index, self.shape, strict=True):
            bad = builder.or_(bad, builder.icmp_unsigned(">=", i, extent))
        if not strided:
            spaced = builder.icmp_signed("!=", self.strides[-1], self.size)
            several = builder.icmp_signed(">", self.shape[-1], cgutils.intp_t(1))
            bad = builder.or_(bad, builder.and_(spaced, several))
        with builder.if_then(bad, likely=False):
            self.context.call_conv.return_user_exc(builder, IndexError, ("vector out of bounds",))

    def move(self, lanes: Lanes, value: Any, part: bool) -> Any:
        """Emit a load, or with `value` a store."""
        builder, address = self.builder, self.address(1 if part else lanes.width)
        if not part:
            return self._registers(address, lanes, value, None)
        # Masked moves are slow without AVX-512, so only the last vector of a row pays for one.
        left, outcomes = builder.sub(self.shape[-1], self.index[-1]), []
        is_whole = builder.icmp_signed(">=", left, left.type(lanes.width))
        with builder.if_else(is_whole, likely=True) as branches:
            for branch, count in zip(branches, (None, left), strict=True):
                with branch:
                    outcomes.append((self._registers(address, lanes, value, count), builder.block))
        result = builder.phi(outcomes[0][0].type)
        for outcome in outcomes:
            result.add_incoming(*outcome)
        return result

    def _registers(self, address: Any, lanes: Lanes, value: Any, count: Any) -> Any:
        builder, vector = self.builder, ir.VectorType(self.element, lanes.piece)
        name, loaded = f"v{lanes.piece}{self.element.intrinsic_name}.p0", []
        for k, piece in enumerate(
            [None] * lanes.pieces if value is None else split(builder, value)
        ):
            start = cgutils.intp_t(k * lanes.piece)
            pointer = builder.bitcast(
                builder.gep(address, [builder.mul(start, self.size)]), vector.as_pointer()
            )
            if piece is not None and piece.type != vector:
                piece = builder.fptrunc(piece, vector)
            if count is None:
                moved = (
                    builder.load(pointer, align=1)
                    if piece is None
                    else builder.store(piece, pointer, 1)
                )
            else:
                place = (
                    pointer,
                    cgutils.int32_t(1),
                    first_lanes(builder, builder.sub(count, start), lanes.piece),
                )
                if piece is None:
                    moved = call_llvm(
                        builder, f"llvm.masked.load.{name}", vector, *place, vector(None)
                    )
                else:
                    moved = call_llvm(
                        builder, f"llvm.masked.store.{name}", ir.VoidType(), piece, *place
                    )
            loaded.append(moved)
        return join(builder, list(map(self._widened, loaded))) if value is None else value

    def _widened(self, value: Any) -> Any:
        wide = ir.VectorType(ir.DoubleType(), value.type.count)
        if isinstance(self.dtype, types.Integer):
            return (self.builder.sitofp if self.dtype.signed else self.builder.uitofp)(value, wide)
        return value if value.type == wide else self.builder.fpext(value, wide)


def _place_type(array: Any) -> Any:
    return types.UniTuple(types.intp, array.ndim) if array.ndim > 1 else types.intp


def _loader(part: bool) -> Any:
    def load(_: Any, array: Any, place: Any, like: Any = None) -> Any:
        lanes = like if isinstance(like, Lanes) else Lanes(W)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _Place(context, builder, signature.args, args).move(lanes, None, part)

        return lanes(array, _place_type(array), like or types.Omitted(None)), emit

    return intrinsic(load)


def _storer(part: bool) -> Any:
    def store(_: Any, array: Any, place: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            _Place(context, builder, signature.args, args).move(value, args[2], part)
            return context.get_dummy_value()

        return types.void(array, _place_type(array), value), emit

    return intrinsic(store)


#: load(array, place), or load(array, place, like) for the width of the vector `like`.
load, load_part = _loader(part=False), _loader(part=True)
store, store_part = _storer(part=False), _storer(part=True)


@intrinsic
def entry(_: Any, array: Any, place: Any) -> Any:
    """Return ``array[place]``, for any strides, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = _Place(context, builder, signature.args, args)
        return builder.load(builder.bitcast(at.address(1, True), at.element.as_pointer()), align=1)

    return array.dtype(array, _place_type(array)), emit


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Ask for the cache line at `place`, which may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _Place(context, builder, signature.args, args).address(0, True)
        read_data_to_level_two = map(cgutils.int32_t, (0, 2, 1))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, *read_data_to_level_two)
        return context.get_dummy_value()

    return types.void(array, _place_type(array)), emit


@intrinsic
def transpose_tile(_: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    """Copy the W x W tile at `start` to the place `to`, transposed in registers.

    If the source runs out of rows, its last is repeated, as far as the target's rows reach.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def rows_of(at: _Place) -> Any:
            top, last = at.index[0], builder.sub(at.shape[0], cgutils.intp_t(1))
            for i in range(W):
                row = builder.add(top, top.type(i))
                at.index[0] = builder.select(builder.icmp_signed("<", row, last), row, last)
                yield at

        reader = _Place(context, builder, signature.args[2:], args[2:])
        rows = [at.move(Lanes(W), None, False) for at in rows_of(reader)]
        for _ in range(W.bit_length() - 1):  # Dealing lanes out like cards, log W times.
            picks = (ir.VectorType(cgutils.int32_t, W)(list(range(k, 2 * W, 2))) for k in (0, 1))
            pairs = list(zip(rows[::2], rows[1::2], strict=True))
            rows = [builder.shuffle_vector(x, y, pick) for pick in picks for x, y in pairs]
        writer = _Place(context, builder, signature.args, args)
        for at, row in zip(rows_of(writer), rows, strict=True):
            at.move(Lanes(W), row, True)
        return context.get_dummy_value()

    return types.void(target, _place_type(target), source, _place_type(source)), emit


_MATRIX = types.Array(types.float64, 2, "A")


def _matrix(context: Any, builder: Any, data: Any, rows: Any, columns: Any) -> Any:
    array, size = context.make_array(_MATRIX)(context, builder), cgutils.intp_t(8)
    populate_array(array, data, [rows, columns], [builder.mul(columns, size), size], size, None)
    return array._getvalue()


@intrinsic(prefer_literal=True)
def on_stack(_: Any, rows: Any, columns: Any) -> Any:
    """Return an uninitialised matrix of constant shape that lasts until the kernel returns."""
    if not all(isinstance(extent, types.IntegerLiteral) for extent in (rows, columns)):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            data = builder.alloca(ir.DoubleType(), rows.literal_value * columns.literal_value)
            data.align = 8 * _LINE
        return _matrix(context, builder, data, *args)

    return _MATRIX(rows, columns), emit


@intrinsic
def as_matrix(_: Any, room: Any, rows: Any, columns: Any) -> Any:
    """Return the start of a contiguous float64 vector as a matrix."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        last = builder.sub(builder.mul(args[1], args[2]), cgutils.intp_t(1))
        at = _Place(context, builder, signature.args, [args[0], last])
        at.address(1)
        return _matrix(context, builder, at.data, *args[1:])

    return _MATRIX(room, types.intp, types.intp), emit


def padded(*shape: int) -> Array:
    """Return an uninitialised array whose rows start on cache lines and hold whole vectors.

    A row is an odd number of lines long: at a power of two, rows would evict each other.
    """
    width = (-(-shape[-1] // _LINE) | 1) * _LINE
    size = math.prod(shape[:-1]) * width
    raw = np.empty(size + _LINE)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % (8 * _LINE)
    return np.ndarray((*shape[:-1], width), raw.dtype, raw, start)
