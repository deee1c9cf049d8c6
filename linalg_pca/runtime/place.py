"""The address of a place in an array, and the instructions that move vectors there and back."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types

from linalg_pca.runtime.emit import Lanes, call, compare_lane_numbers, join, split

#: A masked move is told this alignment, in bytes, since a row may start anywhere.
_UNALIGNED = cgutils.int32_t(1)


class Place:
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
            registers.append(stored if lanes.is_single else self._as_float64(stored))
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

    def _as_float64(self, register: Any) -> Any:
        float64s = ir.VectorType(ir.DoubleType(), register.type.count)
        if register.type == float64s:
            return register
        if not isinstance(self.dtype, types.Integer):
            return self.builder.fpext(register, float64s)
        convert = self.builder.sitofp if self.dtype.signed else self.builder.uitofp
        return convert(register, float64s)
