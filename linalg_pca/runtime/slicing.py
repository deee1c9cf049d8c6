"""Views such as ``a[i:j, k:]``, in a few instructions with no branch.

Kernels slice everywhere. Numba's general code for that was a quarter of all their instructions,
which LLVM then had to remove again.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

_ZERO = cgutils.intp_t(0)


def is_plain_index(kind: Any) -> bool:
    """Return whether an index holds only signed integers, and slices without a step."""
    parts = list(kind) if isinstance(kind, types.BaseTuple) else [kind]
    return all(part == types.slice2_type or types.unliteral(part) == types.intp for part in parts)


def emit_view(context: Any, builder: Any, kinds: Any, array: Any, index: Any) -> Any:
    """Emit ``array[index]``. `kinds` holds the types of the array, the index and the view."""
    array_type, index_type, view_type = kinds
    fields = context.data_model_manager[array_type]
    shape = cgutils.unpack_tuple(builder, fields.get(builder, array, "shape"))
    strides = cgutils.unpack_tuple(builder, fields.get(builder, array, "strides"))
    is_tuple = isinstance(index_type, types.BaseTuple)
    parts = cgutils.unpack_tuple(builder, index) if is_tuple else [index]

    offset = _ZERO
    axes = []  # The length and the stride of each axis of the view.
    for part, length, stride in zip(parts, shape, strides, strict=False):
        if part.type == cgutils.intp_t:
            start = _from_end_if_negative(builder, part, length)
        else:
            start, stop = (_bound(builder, builder.extract_value(part, i), length) for i in (0, 1))
            axes.append((_at_least_zero(builder, builder.sub(stop, start)), stride))
        offset = builder.add(offset, builder.mul(start, stride))
    axes += zip(shape[len(parts) :], strides[len(parts) :], strict=True)

    size = axes[0][0]
    for length, _ in axes[1:]:
        size = builder.mul(size, length)
    data = fields.get(builder, array, "data")
    first_byte = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [offset])
    members = {
        "nitems": size,
        "itemsize": fields.get(builder, array, "itemsize"),
        "data": builder.bitcast(first_byte, data.type),
        "shape": cgutils.pack_array(builder, [length for length, _ in axes]),
        "strides": cgutils.pack_array(builder, [stride for _, stride in axes]),
    }
    view_fields = context.data_model_manager[view_type]
    view = ir.Constant(view_fields.get_value_type(), None)  # It has no owner to keep alive.
    for name, value in members.items():
        view = view_fields.set(builder, view, value, name)
    return view


def _from_end_if_negative(builder: Any, i: Any, length: Any) -> Any:
    return builder.select(builder.icmp_signed("<", i, _ZERO), builder.add(i, length), i)


def _at_least_zero(builder: Any, i: Any) -> Any:
    return builder.select(builder.icmp_signed("<", i, _ZERO), _ZERO, i)


def _bound(builder: Any, i: Any, length: Any) -> Any:
    """Emit one end of a slice, within the axis, as Python takes it."""
    i = _at_least_zero(builder, _from_end_if_negative(builder, i, length))
    return builder.select(builder.icmp_signed(">", i, length), length, i)
