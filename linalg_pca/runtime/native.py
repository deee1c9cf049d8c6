"""The few native operations that threads need and Numba lacks."""

import platform
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.callconv import RETCODE_EXC
from numba.extending import intrinsic

from linalg_pca.runtime.emit import call as call_llvm

_WORD = cgutils.intp_t
_TASK = ir.FunctionType(cgutils.int32_t, [cgutils.voidptr_t, _WORD])
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
#: The symbol under which kernels find the words that threads share. An address could not be cached.
BOARD_SYMBOL = "linalg_pca_board"
#: A task's status when a Python exception, such as KeyboardInterrupt, is waiting to be raised.
INTERRUPTED = RETCODE_EXC.constant

acquire_lock = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.intp, types.intc))
release_lock = types.ExternalFunction("PyThread_release_lock", types.void(types.intp))


def _word(builder: Any, index: Any) -> Any:
    module = builder.module
    board = module.globals.get(BOARD_SYMBOL) or ir.GlobalVariable(module, _WORD, BOARD_SYMBOL)
    return builder.gep(board, [index])


@intrinsic
def read(_: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_word(builder, args[0]), "seq_cst", 8)

    return types.intp(types.intp), emit


def _update(operation: str) -> Any:
    def update(_: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.atomic_rmw(operation, _word(builder, args[0]), args[1], "seq_cst")

        return types.intp(types.intp, types.intp), emit

    return intrinsic(update)


#: Each changes a word of the board atomically, and returns what it held.
write, add = _update("xchg"), _update("add")


@intrinsic
def swap_if(_: Any, index: Any, old: Any, new: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        outcome = builder.cmpxchg(_word(builder, args[0]), args[1], args[2], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(types.intp, types.intp, types.intp), emit


@intrinsic
def relax(_: Any) -> Any:
    """Tell the processor that this loop only waits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if IS_X86:
            call_llvm(builder, "llvm.x86.sse2.pause", ir.VoidType())
        return context.get_dummy_value()

    return types.void(), emit


@intrinsic
def check_signals(_: Any) -> Any:
    """Run Python's signal handlers, and return a task's status."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        state = python.gil_ensure()
        status = call_llvm(builder, "PyErr_CheckSignals", cgutils.int32_t)
        python.gil_release(state)
        return builder.sext(status, _WORD)

    return types.intp(), emit


@intrinsic
def raise_for(_: Any, status: Any) -> Any:
    """Raise in the calling kernel if a task's status is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.if_then(builder.icmp_signed("==", args[0], _WORD(INTERRUPTED)), likely=False):
            context.call_conv.return_exc(builder)
        with builder.if_then(builder.icmp_signed("!=", args[0], _WORD(0)), likely=False):
            context.call_conv.return_user_exc(builder, IndexError, ("a task went out of bounds",))
        return context.get_dummy_value()

    return types.void(types.intp), emit


JOB = types.UniTuple(types.intp, 2)


def emit_job(context: Any, builder: Any, task: Any, call: Any, kinds: Any, arguments: Any) -> Any:
    compiled = task.dispatcher.overloads[call.args]
    context.add_linking_libs([compiled.library])
    held = cgutils.alloca_once_value(builder, arguments)
    entry = ir.Function(builder.module, _TASK, builder.module.get_unique_name("task"))
    entry.linkage = "internal"
    inner = ir.IRBuilder(entry.append_basic_block())
    values = cgutils.unpack_tuple(inner, inner.load(inner.bitcast(entry.args[0], held.type)))
    cast = zip(values, kinds, call.args[1:], strict=True)
    values = [entry.args[1], *(context.cast(inner, *each) for each in cast)]
    status, _ = context.call_internal_no_propagate(inner, compiled.fndesc, call, values)
    inner.ret(inner.select(status.is_error, status.code, cgutils.int32_t(0)))
    addresses = [builder.ptrtoint(pointer, _WORD) for pointer in (entry, held)]
    return context.make_tuple(builder, JOB, addresses)


@intrinsic
def run(_: Any, function: Any, arguments: Any, index: Any) -> Any:
    """Run one task of a job, and return its status."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entry = builder.inttoptr(args[0], _TASK.as_pointer())
        held = builder.inttoptr(args[1], cgutils.voidptr_t)
        return builder.sext(builder.call(entry, [held, args[2]]), _WORD)

    return types.intp(types.intp, types.intp, types.intp), emit
