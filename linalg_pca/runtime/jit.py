"""The compile policy: `@kernel`, `@step` and `@inline`, one set of options, few specialisations.

Kernels allocate nothing and hold no GIL. No fast-math flag is set, so that NaN checks and the
order of roundings stand as written. The classes extend Numba's private dispatcher, since `njit`
would compile anew for every layout of every array, and for every value of a constant.
"""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba import config, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from linalg_pca.runtime.cache import DiskCache, cache_remarks
from linalg_pca.runtime.linking import KernelName, Pipeline, kernel_of

#: A user who has waited this long for the compiler is told why.
NOTICE_SECONDS = 1.0
NOTICE = "linalg_pca is compiling kernels for this machine."

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "_nrt": False,  # Without reference counts, a slice is free and compiling is quicker.
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python and other kernels call, on first use, and cache it."""
    return _Kernel(function, None, {**_OPTIONS, "forceinline": False}, Pipeline)


def step(function: Callable[..., Any], forceinline: bool = False) -> Any:
    """Compile a function that only kernels call. It is cached as a part of them."""
    options = {**_OPTIONS, "forceinline": forceinline, "no_cpython_wrapper": True}
    return _Step(function, None, options, Pipeline)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a step into the body of each caller."""
    return step(function, forceinline=True)


class _Step(CPUDispatcher):
    def compile(self, signature: Any) -> Any:
        _wait.give_notice_if_long()
        return super().compile(tuple(map(_general, signature)))

    def add_overload(self, compiled: Any) -> None:
        # A step has no machine code of its own, so its library stands for its entry point.
        self.overloads[compiled.signature.args] = compiled._replace(entry_point=compiled.library)
        self.targetctx.insert_user_function(compiled.library, compiled.fndesc, [compiled.library])

    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"{self.__name__} can only be called from a kernel")


class _Kernel(CPUDispatcher):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._dispatched: set[Any] = set()

    def compile(self, signature: Any) -> Any:
        general = tuple(map(_general, signature))
        with global_compiler_lock:
            if general not in self.overloads:
                self._load_or_compile(general)
            entry = self.overloads[general].entry_point
            if signature != general and signature not in self._dispatched:
                # Let Numba's fast dispatch send these very types to the general code from now on.
                self._dispatched.add(signature)
                self._insert([kind._code for kind in signature], entry, False)
        return entry

    def _load_or_compile(self, signature: Any) -> None:
        name = KernelName(self.__module__, self.__name__, signature)
        self._cache = DiskCache(name)
        with _wait.timing(), _jit_enabled(), _collector_paused():
            super().compile(signature)
        kernel_of[self.overloads[signature].library] = name


def _general(kind: Any) -> Any:
    """Return the type that stands for arrays of any layout, and for any value of a constant."""
    if isinstance(kind, types.Array):
        return types.Array(kind.dtype, kind.ndim, "A")
    if isinstance(kind, types.BaseTuple):
        members = [_general(member) for member in kind]
        return types.BaseTuple.from_types(members, getattr(kind, "instance_class", None))
    return types.unliteral(kind)


class _Wait:
    """How long this process has waited for kernels. It is used under the compiler's lock."""

    def __init__(self) -> None:
        self.seconds_before = 0.0
        self.start: float | None = None
        self.notice_given = False

    @contextmanager
    def timing(self) -> Iterator[None]:
        if self.start is not None:  # Within another kernel, which is being timed already.
            yield
            return
        self.start = start = time.monotonic()
        try:
            yield
        finally:
            self.seconds_before += time.monotonic() - start
            self.start = None

    def give_notice_if_long(self) -> None:
        seconds = self.seconds_before + (0 if self.start is None else time.monotonic() - self.start)
        if seconds > NOTICE_SECONDS and not self.notice_given:
            self.notice_given = True
            logging.getLogger("linalg_pca").warning(" ".join([NOTICE, *cache_remarks()]))


_wait = _Wait()


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is meant for a user's own functions. Kernels cannot run as Python."""
    setting = config.DISABLE_JIT
    config.DISABLE_JIT = False
    try:
        yield
    finally:
        config.DISABLE_JIT = setting


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes millions of objects. Garbage collection took a tenth of its time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
