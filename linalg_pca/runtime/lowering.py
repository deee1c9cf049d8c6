"""Lowering: turning Numba's typed statements into LLVM's instructions, fewer than Numba would.

Two of Numba's general forms made the kernels slow to compile, so they are replaced here.

- Views such as ``a[i:j, k:]`` were a quarter of all the instructions, which LLVM then had to remove
  again. Here a view takes a few instructions and no branch.
- Loops over a `range` were a sixth, since Numba first divides to count the iterations. Here a loop
  is a counter and a comparison. A step of zero, which Numba would refuse, occurs in no kernel.
"""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from llvmlite import ir
from numba import config
from numba.core import cgutils, types
from numba.core.lowering import Lower

_ZERO = cgutils.intp_t(0)
_before_return: WeakKeyDictionary[Any, list[Callable[[Any], None]]] = WeakKeyDictionary()


def at_return(builder: Any, emit: Callable[[Any], None]) -> None:
    """Have ``emit(builder)`` write code before each return of this function, errors included."""
    _before_return.setdefault(builder.module, []).append(emit)


class LeanLower(Lower):
    """Numba's lowering, with short views and loops, no reference counts and no unrolling."""

    def lower_getitem(self, result: Any, expression: Any, array: Any, index: Any, call: Any) -> Any:
        index_type = self.typeof(index.name)
        is_view = isinstance(result, types.Array) and isinstance(
            self.typeof(array.name), types.Array
        )
        if not (is_view and _is_plain_index(index_type)) or config.BOUNDSCHECK:
            return super().lower_getitem(result, expression, array, index, call)
        kinds = (self.typeof(array.name), index_type, result)
        values = self.loadvar(array.name), self.loadvar(index.name)
        return _emit_view(self.context, self.builder, kinds, *values)

    def lower_expr(self, result: Any, expression: Any) -> Any:
        if expression.op in ("getiter", "iternext"):
            kinds = (self.typeof(expression.value.name), result)
            if emit := _RANGE_OPERATIONS.get((expression.op, kinds[0])):
                return emit(self.context, self.builder, kinds, self.loadvar(expression.value.name))
        return super().lower_expr(result, expression)

    def delvar(self, name: str) -> None:
        """Without reference counts, there is nothing to release."""

    def post_lower(self) -> None:
        self._emit_before_returns()
        self._forbid_unrolling()
        super().post_lower()

    def _emit_before_returns(self) -> None:
        for emit in _before_return.pop(self.module, []):
            for block in self.function.blocks:
                if isinstance(block.terminator, ir.Ret):
                    self.builder.position_before(block.terminator)
                    emit(self.builder)

    def _forbid_unrolling(self) -> None:
        """Our loops are short or already vectorised. Unrolling slowed both them and compiling."""
        hint = self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        earlier_blocks = set()
        for block in self.function.blocks:
            earlier_blocks.add(block)
            jumps_back = block.terminator and earlier_blocks.intersection(block.terminator.operands)
            if jumps_back:
                loop = ir.MDValue(self.module, [], name=str(len(self.module.metadata)))
                loop.operands = (loop, hint)
                block.terminator.set_metadata("llvm.loop", loop)


def _is_plain_index(kind: Any) -> bool:
    """Return whether an index holds only signed integers, and slices without a step."""
    parts = list(kind) if isinstance(kind, types.BaseTuple) else [kind]
    return all(part == types.slice2_type or types.unliteral(part) == types.intp for part in parts)


def _emit_view(context: Any, builder: Any, kinds: Any, array: Any, index: Any) -> Any:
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


def _emit_iterator(context: Any, builder: Any, kinds: Any, numbers: Any) -> Any:
    """Emit ``iter(numbers)``. `kinds` holds the types of the range and of its iterator."""
    of_range, of_iterator = (context.data_model_manager[kind] for kind in kinds)
    start = of_range.get(builder, numbers, "start")
    counter = cgutils.alloca_once_value(builder, start)
    iterator = of_iterator.set(builder, of_iterator.get_value_type()(None), counter, "iter")
    for name in "stop", "step":
        iterator = of_iterator.set(builder, iterator, of_range.get(builder, numbers, name), name)
    return iterator


def _emit_next(context: Any, builder: Any, kinds: Any, iterator: Any) -> Any:
    """Emit the next number, and whether it is in range. `kinds` ends with the type of that pair."""
    of_iterator, of_pair = (context.data_model_manager[kind] for kind in kinds)
    counter, stop, step = (of_iterator.get(builder, iterator, n) for n in ("iter", "stop", "step"))
    number = builder.load(counter)
    builder.store(builder.add(number, step, flags=["nsw"]), counter)
    is_rising = builder.icmp_signed(">", step, ir.Constant(step.type, 0))
    is_below = builder.icmp_signed("<", number, stop)
    is_above = builder.icmp_signed(">", number, stop)
    pair = of_pair.set(builder, of_pair.get_value_type()(None), number, "first")
    return of_pair.set(builder, pair, builder.select(is_rising, is_below, is_above), "second")


_RANGE_OPERATIONS = {
    ("getiter", types.range_state64_type): _emit_iterator,
    ("iternext", types.range_iter64_type): _emit_next,
}
