"""The vector type `Lanes`, and the few pieces of LLVM code that its operations are built from.

These functions run while a kernel is compiled. They write instructions, through llvmlite's
`builder`, and do no arithmetic themselves.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, register_model
from numba.np.arrayobj import populate_array

from linalg_pca.runtime.target import W


class Lanes(types.Type):
    """`width` float64 numbers, or as many truth values. More than W take several registers.

    With a `dtype` of 32 bits, a register holds twice as many: see precision.py.
    """

    def __init__(self, width: int, is_mask: bool = False, dtype: Any = types.float64) -> None:
        self.width = width
        self.is_mask = is_mask
        self.dtype = dtype
        self.register_width = min(width, W * 64 // dtype.bitwidth)
        self.n_registers = -(-width // self.register_width)
        super().__init__(f"{'Mask' if is_mask else 'Lanes'}{width}_{dtype}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    """Tells Numba that `Lanes` is one LLVM vector, or an array of them."""

    def __init__(self, manager: Any, kind: Lanes) -> None:
        lane = ir.IntType(1) if kind.is_mask else manager.lookup(kind.dtype).get_value_type()
        llvm_type = ir.VectorType(lane, kind.register_width)
        if kind.n_registers > 1:
            llvm_type = ir.ArrayType(llvm_type, kind.n_registers)
        super().__init__(manager, kind, llvm_type)


def zeros_emitter(lanes: Lanes) -> Any:
    """Return the function by which an intrinsic emits a zero vector of this type."""
    return lambda context, *_: context.get_value_type(lanes)(None)


def split(builder: Any, value: Any) -> list[Any]:
    """Emit the registers of a vector."""
    if isinstance(value.type, ir.ArrayType):
        return cgutils.unpack_tuple(builder, value)
    return [value]


def join(builder: Any, registers: list[Any]) -> Any:
    """Emit the vector that these registers make up."""
    return cgutils.pack_array(builder, registers) if len(registers) > 1 else registers[0]


def shuffle(builder: Any, x: Any, y: Any, lanes: Any) -> Any:
    """Emit a register of these lanes, which are numbered through x and then y."""
    chosen = list(lanes)
    return builder.shuffle_vector(x, y, ir.VectorType(cgutils.int32_t, len(chosen))(chosen))


def repeat(builder: Any, number: Any, width: int) -> Any:
    """Emit a register with this number in every lane."""
    empty = ir.VectorType(number.type, width)(ir.Undefined)
    in_first_lane = builder.insert_element(empty, number, cgutils.int32_t(0))
    return shuffle(builder, in_first_lane, empty, [0] * width)


def to_float64(builder: Any, register: Any, dtype: Any) -> Any:
    """Emit a register of any other real type as float64."""
    float64s = ir.VectorType(ir.DoubleType(), register.type.count)
    if not isinstance(dtype, types.Integer):
        return builder.fpext(register, float64s)
    convert = builder.sitofp if dtype.signed else builder.uitofp
    return convert(register, float64s)


def compare_lane_numbers(builder: Any, relation: str, number: Any, width: int) -> Any:
    """Emit the mask of the lanes i for which ``i relation number`` holds."""
    lane_numbers = ir.VectorType(number.type, width)(list(range(width)))
    return builder.icmp_signed(relation, lane_numbers, repeat(builder, number, width))


def call(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    """Emit a call of one of LLVM's own functions, or of a C function."""
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


def float64_array(context: Any, builder: Any, data: Any, shape: Any) -> Any:
    """Emit a contiguous vector or matrix of this shape over the memory at `data`."""
    itemsize = cgutils.intp_t(8)
    strides = [builder.mul(shape[1], itemsize), itemsize] if len(shape) == 2 else [itemsize]
    array = context.make_array(types.Array(types.float64, len(shape), "A"))(context, builder)
    populate_array(array, data, list(shape), strides, itemsize, None)
    return array._getvalue()
