"""Single precision: vectors that are float32 if an array is, and float64 for any other array.

A register holds twice as many float32 numbers. Such vectors can be loaded, multiplied and added,
and are made float64 for anything more. Each choice here is made when the kernel is compiled.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from linalg_pca.runtime.emit import Lanes, join, shuffle, split, zeros_emitter
from linalg_pca.runtime.target import W


def _is_single(array: Any) -> bool:
    return bool(array.dtype == types.float32)


@intrinsic
def lanes_for(_: Any, array: Any) -> Any:
    """Return how many numbers a register holds in the array's precision."""
    lanes = 2 * W if _is_single(array) else W
    return types.intp(array), lambda *_: cgutils.intp_t(lanes)


@intrinsic(prefer_literal=True)
def zeros_for(_: Any, array: Any, registers: Any) -> Any:
    """Return zeros in the array's precision, in a constant number of registers."""
    if not isinstance(registers, types.IntegerLiteral):
        return None
    is_single = _is_single(array)
    lanes = Lanes(registers.literal_value * (2 * W if is_single else W), is_single=is_single)
    return lanes(array, registers), zeros_emitter(lanes)


@intrinsic
def zeros_like(_: Any, vector: Any) -> Any:
    return vector(vector), zeros_emitter(vector)


@intrinsic
def as_float64(_: Any, vector: Any) -> Any:
    """Return the same numbers in float64. Each float32 register becomes two."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not vector.is_single:
            return args[0]
        halves = [
            shuffle(builder, register, register, range(start, start + W))
            for register in split(builder, args[0])
            for start in (0, W)
        ]
        return join(builder, [builder.fpext(h, ir.VectorType(ir.DoubleType(), W)) for h in halves])

    return Lanes(vector.width)(vector), emit


@intrinsic
def as_type_of(_: Any, memory: Any, array: Any) -> Any:
    """Return a float64 matrix's memory in the array's precision, with rows of as many bytes."""
    result = types.Array(types.float32, 2, "A") if _is_single(array) else memory

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _is_single(array):
            return args[0]
        given = context.make_array(memory)(context, builder, args[0])
        rows, columns = cgutils.unpack_tuple(builder, given.shape)
        row_bytes, _ = cgutils.unpack_tuple(builder, given.strides)
        data = builder.bitcast(given.data, ir.FloatType().as_pointer())
        shape = [rows, builder.add(columns, columns)]
        itemsize = cgutils.intp_t(4)
        view = context.make_array(result)(context, builder)
        populate_array(view, data, shape, [row_bytes, itemsize], itemsize, None)
        return view._getvalue()

    return result(memory, array), emit
