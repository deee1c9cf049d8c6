"""Procedures: functions that are written once, and run both as Python and inside kernels.

A procedure only chooses between kernels and calls them, so Python runs it at little cost, and can
report each step. A kernel that calls it gets it as a compiled step, which needs no GIL. So a task
can run a whole solver. Either way the same kernels do the arithmetic, and give the same bits.

Like any step, a procedure allocates nothing, and its module's constants are fixed as it compiles.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from linalg_pca.runtime.jit import step

_Function = TypeVar("_Function", bound=Callable[..., Any])


def procedure(function: _Function) -> _Function:
    """Let kernels call this function too. For Python it stays as it is."""
    compiled = step(function)
    # Numba takes an object's type from this attribute. The type holds only a weak reference.
    vars(function).update(compiled=compiled, _numba_type_=types.Dispatcher(compiled))
    return function


def skipped_in_kernels(function: _Function) -> _Function:
    """Compile each call of this function, which returns None, to nothing."""

    class AnyArguments(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            return types.void(*args)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_dummy_value()

    infer_global(function, types.Function(AnyArguments))
    lower_builtin(function, types.VarArg(types.Any))(emit)
    return function


@intrinsic
def exchange(_: Any, flags: Any, index: Any, value: Any) -> Any:
    """Set flags[index] atomically, and return what it held. A task claims a workspace this way."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(flags)(context, builder, args[0])
        address = cgutils.get_item_pointer(context, builder, flags, array, [args[1]])
        return builder.atomic_rmw("xchg", address, args[2], "seq_cst")

    return types.intp(flags, types.intp, types.intp), emit
