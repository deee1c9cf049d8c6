"""An array of integers (`words`) that threads share, and the atomic operations that Numba lacks."""

import ctypes
from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from linalg_pca.runtime.emit import call
from linalg_pca.runtime.target import IS_X86

N_WORDS = 4096
#: Words this far apart share no cache line, even where lines are fetched in pairs.
APART = 16
#: Kernels find the words by this name. An address could not be kept in the cache.
_SYMBOL = "linalg_pca_words"

words = np.zeros(N_WORDS, np.intp)
llvmlite.binding.add_symbol(_SYMBOL, words.ctypes.data)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(words))  # Workers outlive the interpreter's clean-up.


def _address(builder: Any, index: Any) -> Any:
    module = builder.module
    first = module.globals.get(_SYMBOL) or ir.GlobalVariable(module, cgutils.intp_t, _SYMBOL)
    return builder.gep(first, [index])


def emit_write(builder: Any, index: Any, value: Any) -> None:
    builder.store_atomic(value, _address(builder, index), "release", align=8)


@intrinsic
def read(_: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_address(builder, args[0]), "seq_cst", align=8)

    return types.intp(types.intp), emit


def _update(operation: str) -> Any:
    def update(_: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.atomic_rmw(operation, _address(builder, args[0]), args[1], "seq_cst")

        return types.intp(types.intp, types.intp), emit

    return intrinsic(update)


#: write(index, value) sets a word, and returns what it held.
write = _update("xchg")
#: add(index, value) adds to a word, and returns what it held.
add = _update("add")


@intrinsic
def compare_and_swap(_: Any, index: Any, expected: Any, new: Any) -> Any:
    """Set a word only if it holds the expected value, and return whether it did."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        outcome = builder.cmpxchg(_address(builder, args[0]), args[1], args[2], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(types.intp, types.intp, types.intp), emit


@intrinsic
def pause(_: Any) -> Any:
    """Tell the processor that this loop only waits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if IS_X86:
            call(builder, "llvm.x86.sse2.pause", ir.VoidType())
        return context.get_dummy_value()

    return types.void(), emit
