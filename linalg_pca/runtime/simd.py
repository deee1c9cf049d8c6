"""A vector of float64 lanes for kernels, with the usual arithmetic.

It becomes LLVM's portable vector type, so one kernel serves AVX-512, AVX2 and NEON. A vector wider
than W is a bundle of registers. A number that meets a vector is repeated in every lane, and a
register that meets a bundle, in every register. A comparison gives a mask, for `where`.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
W = 8 if "+avx512f" in _FEATURES else 4


class Lanes(types.Type):
    def __init__(self, width: int, is_mask: bool = False) -> None:
        self.width, self.is_mask = width, is_mask
        self.piece, self.pieces = min(width, W), -(-width // W)
        super().__init__(f"{'Mask' if is_mask else 'Lanes'}{width}")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        lane = ir.IntType(1) if kind.is_mask else ir.DoubleType()
        vector = ir.VectorType(lane, kind.piece)
        super().__init__(
            manager, kind, ir.ArrayType(vector, kind.pieces) if kind.pieces > 1 else vector
        )


def split(builder: Any, value: Any) -> list[Any]:
    """Emit the registers of a vector."""
    return cgutils.unpack_tuple(builder, value) if isinstance(value.type, ir.ArrayType) else [value]


def join(builder: Any, pieces: list[Any]) -> Any:
    return cgutils.pack_array(builder, pieces) if len(pieces) > 1 else pieces[0]


def repeat(builder: Any, value: Any, width: int) -> Any:
    """Emit a vector with the number `value` in every lane."""
    empty = ir.VectorType(value.type, width)(ir.Undefined)
    first = builder.insert_element(empty, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, width)(None))


def first_lanes(builder: Any, count: Any, width: int) -> Any:
    """Emit the mask of the lanes before `count`."""
    index = ir.VectorType(count.type, width)(list(range(width)))
    return builder.icmp_signed("<", index, repeat(builder, count, width))


def call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _named(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *args: Any) -> Any:
        vector = args[0].type
        return call_llvm(builder, f"llvm.{name}.v{vector.count}f64", vector, *args)

    return emit


def _lanewise(function: Any, arity: int, emit: Callable[..., Any], gives_mask: bool = False) -> Any:
    """Teach Numba `function` for any mixture of vectors and floats with one vector at least."""

    def result(*kinds: Any) -> Lanes | None:
        widths = {kind.width for kind in kinds if isinstance(kind, Lanes)}
        if widths and all(isinstance(kind, Lanes | types.Float) for kind in kinds):
            return Lanes(max(widths), gives_mask)
        return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = signature.return_type
        operands = [
            split(builder, arg if isinstance(kind, Lanes) else repeat(builder, arg, lanes.piece))
            for arg, kind in zip(args, signature.args, strict=True)
        ]
        operands = [pieces * (lanes.pieces // len(pieces)) for pieces in operands]
        return join(builder, [emit(builder, *each) for each in zip(*operands, strict=True)])

    typers = (lambda x: result(x), lambda x, y: result(x, y), lambda x, y, z: result(x, y, z))
    type_callable(function)(lambda _: typers[arity - 1])
    for choice in range(1, 2**arity):
        kinds = (Lanes if choice >> i & 1 else types.Float for i in range(arity))
        lower_builtin(function, *kinds)(lower)
    return function


def _operation(arity: int, emit: Callable[..., Any]) -> Any:
    def in_kernels_only(*args: Any) -> Any:
        raise TypeError("vector operations run in kernels only")

    return _lanewise(in_kernels_only, arity, emit)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, x, y: builder.fcmp_ordered(symbol, x, y)


def _maximum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _inverse_binade(builder: Any, x: Any) -> Any:
    bits = ir.VectorType(ir.IntType(64), x.type.count)
    exponent = builder.and_(builder.bitcast(x, bits), bits(0x7FF << 52))
    return builder.bitcast(builder.sub(bits(0x7FE << 52), exponent), x.type)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _lanewise(getattr(operator, _name), 2, getattr(ir.IRBuilder, _instruction))
    _lanewise(getattr(operator, "i" + _name), 2, getattr(ir.IRBuilder, _instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _lanewise(getattr(operator, _name), 2, _comparison(_symbol), gives_mask=True)
_lanewise(operator.and_, 2, ir.IRBuilder.and_, gives_mask=True)
_lanewise(operator.or_, 2, ir.IRBuilder.or_, gives_mask=True)
_lanewise(operator.neg, 1, ir.IRBuilder.fneg)
_lanewise(abs, 1, _named("fabs"))
_lanewise(math.sqrt, 1, _named("sqrt"))
_lanewise(math.copysign, 2, _named("copysign"))

#: x·y + z, rounded once where the processor can.
fma = _operation(3, _named("fmuladd"))
#: x·y + z, rounded once on every processor. Without the instruction, it is a slow library call.
exact_fma = _operation(3, _named("fma"))
#: where(mask, yes, no)
where = _operation(3, ir.IRBuilder.select)
maximum = _operation(2, _maximum)
#: The power of two that brings |x| into [1, 2): an exact scale without a division.
inverse_binade = _operation(1, _inverse_binade)


@intrinsic(prefer_literal=True)
def zeros(_: Any, width: Any) -> Any:
    """Return a zero vector of a constant width."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = Lanes(width.literal_value)
    return lanes(width), lambda context, *_: context.get_value_type(lanes)(None)


@intrinsic
def splat(_: Any, number: Any) -> Any:
    return Lanes(W)(types.float64), lambda _, builder, __, args: repeat(builder, args[0], W)


@intrinsic
def mask_first(_: Any, count: Any) -> Any:
    """Return the mask of the first `count` lanes."""
    return Lanes(W, True)(types.intp), lambda _, builder, __, args: first_lanes(builder, args[0], W)


@intrinsic
def mask_lane(_: Any, lane: Any) -> Any:
    """Return the mask of one lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        index = ir.VectorType(args[0].type, W)(list(range(W)))
        return builder.icmp_signed("==", index, repeat(builder, args[0], W))

    return Lanes(W, True)(types.intp), emit


@intrinsic
def register_totals(_: Any, x: Any) -> Any:
    """Return the bundle with the sum of each register's lanes in all of that register's lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pieces, index = split(builder, args[0]), ir.VectorType(cgutils.int32_t, W)
        for bit in range(W.bit_length() - 1):
            partners = index([lane ^ (1 << bit) for lane in range(W)])
            pieces = [builder.fadd(v, builder.shuffle_vector(v, v, partners)) for v in pieces]
        return join(builder, pieces)

    return x(x), emit


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, f"llvm.vector.reduce.or.v{mask.width}i1", ir.IntType(1), *args)

    return types.boolean(mask), emit


def _across_lanes(combine: Callable[..., Any]) -> Any:
    def combined(_: Any, x: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value, half = reduce(partial(combine, builder), split(builder, args[0])), x.piece // 2
            while half:
                index = ir.VectorType(cgutils.int32_t, half)
                low = builder.shuffle_vector(value, value, index(list(range(half))))
                high = builder.shuffle_vector(value, value, index(list(range(half, 2 * half))))
                value, half = combine(builder, low, high), half // 2
            return builder.extract_element(value, cgutils.int32_t(0))

        return types.float64(x), emit

    return intrinsic(combined)


total, largest = _across_lanes(ir.IRBuilder.fadd), _across_lanes(_maximum)
