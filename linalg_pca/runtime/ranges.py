"""Loops over a `range`, as a counter and a comparison.

Numba first divides to count the turns, with branches for each sign. That was a sixth of all the
kernels' instructions. A step of zero, which it would refuse, never occurs in ours.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils


def emit_iterator(context: Any, builder: Any, kinds: Any, numbers: Any) -> Any:
    """Emit ``iter(numbers)``. `kinds` holds the types of the range and of its iterator."""
    of_range, of_iterator = (context.data_model_manager[kind] for kind in kinds)
    start = of_range.get(builder, numbers, "start")
    counter = cgutils.alloca_once_value(builder, start)
    iterator = of_iterator.set(builder, of_iterator.get_value_type()(None), counter, "iter")
    for name in "stop", "step":
        iterator = of_iterator.set(builder, iterator, of_range.get(builder, numbers, name), name)
    return iterator


def emit_next(context: Any, builder: Any, kinds: Any, iterator: Any) -> Any:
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
