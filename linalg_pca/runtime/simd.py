"""Vectors of float64 lanes for kernels, with the usual arithmetic.

They become LLVM's portable vector type, so one kernel serves AVX-512, AVX2 and NEON. A vector wider
than W is a *bundle* of registers. A number that meets a vector is repeated in every lane, and a
register that meets a bundle, in every register. A comparison gives a mask, for `where`.

An `@intrinsic` is called by Numba with the types of its arguments. It returns its signature, and
a function that emits its instructions.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from itertools import product
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, type_callable

from linalg_pca.runtime.emit import (
    Lanes,
    call,
    compare_lane_numbers,
    join,
    repeat,
    shuffle,
    split,
    zeros_emitter,
)
from linalg_pca.runtime.target import W as W

#: Emits one operation on single registers: ``instruction(builder, *registers)``.
Instruction = Callable[..., Any]

# A float64 has 52 bits of fraction, below 11 bits of exponent that are biased by 1023.
_FRACTION_BITS = 52
_EXPONENT_MASK = 0x7FF << _FRACTION_BITS
_TWICE_THE_BIAS = 2 * 1023 << _FRACTION_BITS


def _define(function: Any, arity: int, instruction: Instruction, gives_mask: bool = False) -> Any:
    """Teach Numba `function`, lane by lane, for any mixture of vectors and numbers."""

    def result_type(*kinds: Any) -> Lanes | None:
        vectors = [kind for kind in kinds if isinstance(kind, Lanes)]
        if vectors and all(isinstance(kind, Lanes | types.Float) for kind in kinds):
            return Lanes(max(kind.width for kind in vectors), gives_mask, vectors[0].dtype)
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [
            _broadcast(builder, value, kind, signature.return_type)
            for value, kind in zip(args, signature.args, strict=True)
        ]
        return join(builder, [instruction(builder, *each) for each in zip(*operands, strict=True)])

    # Numba reads the number of arguments from the signature of the function that types them.
    typers = {
        1: lambda x: result_type(x),
        2: lambda x, y: result_type(x, y),
        3: lambda x, y, z: result_type(x, y, z),
    }
    type_callable(function)(lambda _: typers[arity])
    for kinds in product((Lanes, types.Float), repeat=arity):
        if Lanes in kinds:
            lower_builtin(function, *kinds)(emit)
    return function


def _broadcast(builder: Any, value: Any, kind: Any, result: Lanes) -> list[Any]:
    """Emit an operand as one register for each of the result's."""
    if not isinstance(kind, Lanes):
        value = repeat(builder, value, result.register_width)
    registers = split(builder, value)
    return registers * (result.n_registers // len(registers))


def _new_operation(arity: int, instruction: Instruction) -> Any:
    def in_kernels_only(*args: Any) -> Any:
        raise TypeError("vector operations run in kernels only")

    return _define(in_kernels_only, arity, instruction)


def _llvm_function(name: str) -> Instruction:
    def instruction(builder: Any, *registers: Any) -> Any:
        register_type = registers[0].type
        suffix = f"v{register_type.count}{register_type.element.intrinsic_name}"
        return call(builder, f"llvm.{name}.{suffix}", register_type, *registers)

    return instruction


def _comparison(relation: str) -> Instruction:
    return lambda builder, x, y: builder.fcmp_ordered(relation, x, y)


def _maximum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _inverse_binade(builder: Any, x: Any) -> Any:
    """Negate the exponent, and clear the sign and the fraction."""
    bits = ir.VectorType(ir.IntType(64), x.type.count)
    exponent = builder.and_(builder.bitcast(x, bits), bits(_EXPONENT_MASK))
    return builder.bitcast(builder.sub(bits(_TWICE_THE_BIAS), exponent), x.type)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), 2, getattr(ir.IRBuilder, _instruction))
    _define(getattr(operator, f"i{_name}"), 2, getattr(ir.IRBuilder, _instruction))
for _name, _relation in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), 2, _comparison(_relation), gives_mask=True)
_define(operator.and_, 2, ir.IRBuilder.and_, gives_mask=True)
_define(operator.or_, 2, ir.IRBuilder.or_, gives_mask=True)
_define(operator.neg, 1, ir.IRBuilder.fneg)
_define(abs, 1, _llvm_function("fabs"))
_define(math.sqrt, 1, _llvm_function("sqrt"))
_define(math.copysign, 2, _llvm_function("copysign"))

#: x·y + z, rounded once where the processor can.
fma = _new_operation(3, _llvm_function("fmuladd"))
#: x·y + z, rounded once on every processor. Without the instruction, it is a slow library call.
exact_fma = _new_operation(3, _llvm_function("fma"))
#: The nearest whole number.
nearest_whole = _new_operation(1, _llvm_function("rint"))
#: where(mask, yes, no)
where = _new_operation(3, ir.IRBuilder.select)
maximum = _new_operation(2, _maximum)
#: The power of two that brings |x| into [1, 2): an exact scale without a division.
inverse_binade = _new_operation(1, _inverse_binade)


@intrinsic(prefer_literal=True)
def zeros(_: Any, width: Any) -> Any:
    """Return a zero vector of a constant width."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = Lanes(width.literal_value)
    return lanes(width), zeros_emitter(lanes)


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """Return a register with this number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return repeat(builder, args[0], W)

    return Lanes(W)(types.float64), emit


def _lane_mask(relation: str) -> Any:
    def mask(_: Any, number: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return compare_lane_numbers(builder, relation, args[0], W)

        return Lanes(W, is_mask=True)(types.intp), emit

    return intrinsic(mask)


#: mask_first(count) is true in the first `count` lanes.
mask_first = _lane_mask("<")
#: mask_lane(i) is true in lane i alone.
mask_lane = _lane_mask("==")


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call(builder, f"llvm.vector.reduce.or.v{mask.width}i1", ir.IntType(1), *args)

    return types.boolean(mask), emit


@intrinsic
def register_totals(_: Any, x: Any) -> Any:
    """Return the bundle with the sum of each register's lanes in all of that register's lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        registers = split(builder, args[0])
        for bit in range(W.bit_length() - 1):  # A butterfly: add the lane that differs in this bit.
            partners = [lane ^ (1 << bit) for lane in range(W)]
            registers = [builder.fadd(v, shuffle(builder, v, v, partners)) for v in registers]
        return join(builder, registers)

    return x(x), emit


def _reduction(combine: Instruction) -> Any:
    """Combine the registers, and then the halves of what is left, down to one number."""

    def reduced(_: Any, x: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            register = reduce(partial(combine, builder), split(builder, args[0]))
            while (width := register.type.count) > 1:
                low = shuffle(builder, register, register, range(width // 2))
                high = shuffle(builder, register, register, range(width // 2, width))
                register = combine(builder, low, high)
            return builder.extract_element(register, cgutils.int32_t(0))

        return types.float64(x), emit

    return intrinsic(reduced)


#: The sum of a vector's lanes.
total = _reduction(ir.IRBuilder.fadd)
#: The largest of a vector's lanes.
largest = _reduction(_maximum)
