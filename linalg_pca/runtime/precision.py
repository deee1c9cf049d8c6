"""The three precisions that a matrix product can work in. Its factors' type chooses between them.

    float64   W lanes to a register
    float32   2W lanes
    int32     2W lanes, each of which is a *pair* of int16: two terms of one sum

A vector of 32-bit lanes can be loaded and used in `multiply_add`, and is made float64 for anything
more. Each choice here is made when the kernel is compiled.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from linalg_pca.runtime.emit import (
    Lanes,
    call,
    join,
    repeat,
    shuffle,
    split,
    to_float64,
    zeros_emitter,
)
from linalg_pca.runtime.target import W

_INT16 = ir.IntType(16)
_INT32 = ir.IntType(32)


def _lanes_in_register(array: Any) -> int:
    return int(W * 64 // array.dtype.bitwidth)


@intrinsic
def lanes_for(_: Any, array: Any) -> Any:
    """Return how many of the array's entries a register holds."""
    return types.intp(array), lambda *_: cgutils.intp_t(_lanes_in_register(array))


@intrinsic(prefer_literal=True)
def zeros_for(_: Any, array: Any, registers: Any) -> Any:
    """Return zeros of the array's type, in a constant number of registers."""
    if not isinstance(registers, types.IntegerLiteral):
        return None
    lanes = Lanes(registers.literal_value * _lanes_in_register(array), dtype=array.dtype)
    return lanes(array, registers), zeros_emitter(lanes)


@intrinsic
def zeros_like(_: Any, vector: Any) -> Any:
    return vector(vector), zeros_emitter(vector)


@intrinsic
def multiply_add(_: Any, number: Any, vector: Any, sums: Any) -> Any:
    """Return number·vector + sums. The product of the pairs (a, b) and (c, d) is ac + bd."""

    def of_registers(builder: Any, x: Any, y: Any, z: Any) -> Any:
        if vector.dtype == types.int32:
            return builder.add(z, _products_of_pairs(builder, x, y))
        name = f"llvm.fmuladd.v{x.type.count}{x.type.element.intrinsic_name}"
        return call(builder, name, x.type, x, y, z)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        repeated = repeat(builder, args[0], vector.register_width)
        registers = zip(split(builder, args[1]), split(builder, args[2]), strict=True)
        return join(builder, [of_registers(builder, repeated, y, z) for y, z in registers])

    return vector(vector.dtype, vector, vector), emit


def _products_of_pairs(builder: Any, x: Any, y: Any) -> Any:
    """Emit ac + bd in each lane. On x86, LLVM makes one instruction of all this: pmaddwd."""
    count = 2 * x.type.count
    x, y = (builder.bitcast(pairs, ir.VectorType(_INT16, count)) for pairs in (x, y))
    x, y = (builder.sext(halves, ir.VectorType(_INT32, count)) for halves in (x, y))
    products = builder.mul(x, y)
    firsts = shuffle(builder, products, products, range(0, count, 2))
    seconds = shuffle(builder, products, products, range(1, count, 2))
    return builder.add(firsts, seconds)


@intrinsic
def as_pairs(_: Any, firsts: Any, seconds: Any) -> Any:
    """Return the pairs of two float64 registers, which hold whole numbers in the range of int16."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = ir.VectorType(_INT32, W)
        low, high = (builder.fptosi(register, lanes) for register in args)
        return builder.or_(builder.and_(low, lanes(0xFFFF)), builder.shl(high, lanes(16)))

    return Lanes(W, dtype=types.int32)(firsts, seconds), emit


@intrinsic
def as_float64(_: Any, vector: Any) -> Any:
    """Return the same numbers in float64. Each register of 32-bit lanes becomes two."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if vector.dtype == types.float64:
            return args[0]
        halves = [
            shuffle(builder, register, register, range(start, start + W))
            for register in split(builder, args[0])
            for start in (0, W)
        ]
        return join(builder, [to_float64(builder, half, vector.dtype) for half in halves])

    return Lanes(vector.width)(vector), emit


@intrinsic
def as_type_of(_: Any, memory: Any, array: Any) -> Any:
    """Return a float64 matrix's memory in the array's precision, with rows of as many bytes."""
    is_float32 = array.dtype == types.float32
    result = types.Array(types.float32, 2, "A") if is_float32 else memory

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not is_float32:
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
