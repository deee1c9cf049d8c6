"""A step and its arguments as two addresses, by which any thread can run it.

A task returns a *status*, since an exception cannot cross from one thread to another. It is 0, or
`INTERRUPTED`, or else means that a bounds check or an allocation failed.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.callconv import RETCODE_EXC
from numba.extending import intrinsic

from linalg_pca.runtime.emit import call

#: A Python exception, such as KeyboardInterrupt, is waiting to be raised.
INTERRUPTED = RETCODE_EXC.constant

_FAILED = "a task went out of bounds, or out of memory"
_WORD = cgutils.intp_t
#: status = entry(arguments, index)
_TASK_ENTRY = ir.FunctionType(cgutils.int32_t, [cgutils.voidptr_t, _WORD])
#: entry(number), as the system starts a thread.
_THREAD_ENTRY = ir.FunctionType(ir.VoidType(), [_WORD])


def emit_job(context: Any, builder: Any, task: Any, signature: Any, kinds: Any, values: Any) -> Any:
    """Emit the two addresses for ``task(index, *values)``, valid until the kernel returns."""
    stored = cgutils.alloca_once_value(builder, values)
    entry, inside = _new_function(builder, _TASK_ENTRY)
    arguments_address, index = entry.args
    loaded = cgutils.unpack_tuple(
        inside, inside.load(inside.bitcast(arguments_address, stored.type))
    )
    conversions = zip(loaded, kinds, signature.args[1:], strict=True)
    arguments = [index, *(context.cast(inside, *conversion) for conversion in conversions)]
    status = _emit_call(context, inside, task, signature, arguments)
    inside.ret(inside.select(status.is_error, status.code, cgutils.int32_t(0)))
    return builder.ptrtoint(entry, _WORD), builder.ptrtoint(stored, _WORD)


@intrinsic
def run_task(_: Any, entry: Any, arguments: Any, index: Any) -> Any:
    """Run one task of a job, and return its status."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function = builder.inttoptr(args[0], _TASK_ENTRY.as_pointer())
        stored = builder.inttoptr(args[1], cgutils.voidptr_t)
        return builder.sext(builder.call(function, [stored, args[2]]), _WORD)

    return types.intp(types.intp, types.intp, types.intp), emit


@intrinsic
def thread_entry(typing: Any, step: Any) -> Any:
    """Return the address of a C function that calls ``step(number)``, for a new thread to run."""
    step_signature = step.get_call_type(typing, (types.intp,), {})

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entry, inside = _new_function(builder, _THREAD_ENTRY)
        _emit_call(context, inside, step, step_signature, entry.args)
        inside.ret_void()
        return builder.ptrtoint(entry, _WORD)

    return types.intp(step), emit


def call_kernel(typing: Any, kernel: Any, argument_types: tuple[Any, ...]) -> Any:
    """Compile a kernel for an intrinsic to use. Return the function that emits a call of it."""
    signature = typing.resolve_value_type(kernel).get_call_type(typing, argument_types, {})

    def emit(context: Any, builder: Any, arguments: Any) -> Any:
        compiled = kernel.overloads[signature.args]
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, arguments)

    return emit


def _new_function(builder: Any, function_type: Any) -> tuple[Any, Any]:
    """Return an empty function, and a builder that writes its body."""
    function = ir.Function(builder.module, function_type, builder.module.get_unique_name("entry"))
    function.linkage = "internal"
    return function, ir.IRBuilder(function.append_basic_block())


def _emit_call(context: Any, builder: Any, step: Any, signature: Any, arguments: Any) -> Any:
    compiled = step.dispatcher.overloads[signature.args]
    context.add_linking_libs([compiled.library])
    status, _ = context.call_internal_no_propagate(builder, compiled.fndesc, signature, arguments)
    return status


@intrinsic
def check_signals(_: Any) -> Any:
    """Run Python's signal handlers, and return a status."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        status = call(builder, "PyErr_CheckSignals", cgutils.int32_t)
        python.gil_release(gil)
        return builder.sext(status, _WORD)

    return types.intp(), emit


@intrinsic
def raise_for(_: Any, status: Any) -> Any:
    """Raise in the calling kernel, unless the status is 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.if_then(builder.icmp_signed("==", args[0], _WORD(INTERRUPTED)), likely=False):
            context.call_conv.return_exc(builder)
        with builder.if_then(builder.icmp_signed("!=", args[0], _WORD(0)), likely=False):
            context.call_conv.return_user_exc(builder, IndexError, (_FAILED,))
        return context.get_dummy_value()

    return types.void(types.intp), emit
