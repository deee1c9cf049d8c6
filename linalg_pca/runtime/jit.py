"""The compile policy: one set of options, and few specialisations.

Kernels allocate nothing and hold no GIL. No fast-math flag is set, so that NaN checks and the
order of roundings stand as written.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import event, types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.registry import CPUDispatcher
from numba.core.typed_passes import NativeLowering

from linalg_pca.runtime.cache import disk_cache

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "_nrt": False,  # Without reference counts, a slice is free and compiling is quicker.
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python and other kernels call, on first use, and cache it."""
    return _Kernel(function, None, {**_OPTIONS, "forceinline": False}, _Compiler)


def step(function: Callable[..., Any], forceinline: bool = False) -> Any:
    """Compile a function that only kernels call. It is cached as a part of them."""
    options = {**_OPTIONS, "forceinline": forceinline, "no_cpython_wrapper": True}
    return _Step(function, None, options, _Compiler)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a step into the body of each caller."""
    return step(function, forceinline=True)


class _Step(CPUDispatcher):
    """Compiles once for arrays of any layout and for any value of a constant."""

    def compile(self, sig: Any) -> Any:
        return super().compile(tuple(map(_general, sig)))

    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"{self.__name__} can only be called from a kernel")


class _Kernel(CPUDispatcher):
    def compile(self, sig: Any) -> Any:
        general = tuple(map(_general, sig))
        with global_compiler_lock:
            if general not in self.overloads:
                self._cache = disk_cache(self.py_func, general)
            entry = super().compile(general)
            # Let Numba's fast dispatch send these very types to the general code from now on.
            known = self.__dict__.setdefault("_dispatched", set())
            if sig != general and sig not in known:
                known.add(sig)
                self._insert([kind._code for kind in sig], entry, False)
        return entry


def _general(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        return types.Array(kind.dtype, kind.ndim, "A")
    return types.unliteral(kind)


class _Lower(Lower):
    """Asks LLVM not to unroll loops.

    Ours are short, or written wide. Unrolling made them slower, and compiling half as long again.
    """

    def post_lower(self) -> None:
        hint = self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        earlier = set()
        for block in self.function.blocks:
            earlier.add(block)
            if block.terminator and earlier.intersection(block.terminator.operands):
                loop = ir.MDValue(self.module, [], name=str(len(self.module.metadata)))
                loop.operands = (loop, hint)
                block.terminator.set_metadata("llvm.loop", loop)
        super().post_lower()


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "linalg_pca_lowering"
    lowering_class = _Lower


class _Compiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if p is NativeLowering else p, why) for p, why in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


@contextmanager
def announcing(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` once, if a kernel has to be compiled within the block."""
    waiting = [callback]

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            if waiting:
                waiting.pop()()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
