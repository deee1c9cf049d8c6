"""Compiled kernels on disk: those that came with the package, and those compiled since.

A file's name is a hash of the kernel's signature, the toolchain, the processor, and the source of
its module and of all our modules that it imports. So a file is never stale, and processes that
compile at once cannot overwrite each other's work. Numba's own cache ignores the files of helper
functions and the bounds-check mode, and its index is tied to one processor and one folder.
"""

import hashlib
import json
import marshal
import pickle
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
from numba.core.compiler import CompileResult

from linalg_pca.runtime.folders import (
    PREBUILT,
    cache_folders,
    is_trusted,
    read_intact,
    writable_folder,
    write_whole,
)
from linalg_pca.runtime.linking import KernelName, load_kernels
from linalg_pca.runtime.target import PLATFORM, PORTABLE_TARGETS, TARGET, Target

_FREE_THREADED = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
#: What every kernel depends on, besides its source and the processor.
TOOLCHAIN = {
    "Python": sys.implementation.cache_tag + _FREE_THREADED,
    "numba": numba.__version__,
    "llvmlite": llvmlite.__version__,
    "LLVM": str(llvmlite.binding.llvm_version_info[0]),
    "platform": PLATFORM,
}
#: This file says what the kernels beside it were compiled with, and for which processors.
_BUILD_RECORD = "build.json"
NO_FOLDER = (
    "No cache folder can be used. Set NUMBA_CACHE_DIR to a folder that you can write to, and "
    "that other users cannot."
)

# A kernel sees only its module's globals, so only imports at the top level can reach it. Each name
# after `import` may be a module too. Ruff forbids relative imports, which this would miss.
_IMPORT = re.compile(r"^(?:from|import) (linalg_pca[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)
# Later versions of marshal record which objects are shared, which varies between processes.
_MARSHAL_VERSION = 2

#: Why kernels that this process compiled could not be saved.
save_failures: list[str] = []


class DiskCache:
    """One kernel for one signature. Numba calls the two methods."""

    def __init__(self, kernel: KernelName) -> None:
        self._kernel = kernel
        self._key = (
            kernel.signature,
            sorted(source_digests(kernel.module).items()),
            TOOLCHAIN,
            bool(numba.config.BOUNDSCHECK),
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._candidate_paths():
            if (content := read_intact(path)) is not None:
                _, callees, compiled = pickle.loads(content)
                load_kernels(callees)
                return CompileResult._rebuild(context, *compiled)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        content = pickle.dumps((self._kernel, compiled.library.callees, compiled._reduce()))
        folder = writable_folder()
        if folder is None:
            save_failures.append(NO_FOLDER)
            return
        try:
            write_whole(folder / self._file_name(TARGET), content)
        except OSError as error:  # The kernel still runs if the disk is full.
            save_failures.append(
                f"A kernel could not be saved in {folder}: {error.strerror}. "
                "Make room there, or set NUMBA_CACHE_DIR to another folder."
            )

    def _candidate_paths(self) -> Iterator[Path]:
        for target in (TARGET, *PORTABLE_TARGETS):
            yield PREBUILT / self._file_name(target)
        for folder in cache_folders():
            yield folder / self._file_name(TARGET)

    def _file_name(self, target: Target) -> str:
        digest = hashlib.sha256(repr((self._key, target)).encode()).hexdigest()
        module = self._kernel.module.rpartition(".")[2]
        return f"{module}.{self._kernel.function}-{digest[:20]}.nbc"


def source_digests(module: str) -> dict[str, str]:
    """Return the digests of a module and of all of ours that it imports, however indirectly."""
    digests: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in digests:
            digests[name], imported = _digest_and_imports(name)
            waiting += imported
    return digests


@cache
def _digest_and_imports(name: str) -> tuple[str, list[str]]:
    """Return a module's digest, and the modules of ours that it imports."""
    module: Any = sys.modules[name]
    if (text := _source_of(name)) is not None:
        content = text.encode()
        imports = [(origin, re.findall(r"\w+", names)) for origin, names in _IMPORT.findall(text)]
    else:  # The bytecode lists every name that the top level uses, those of imports among them.
        code = module.__loader__.get_code(name)
        content = marshal.dumps(code, _MARSHAL_VERSION)
        origins = [word for word in code.co_names if word.startswith("linalg_pca")]
        imports = [(origin, code.co_names) for origin in origins]
    candidates = []
    for origin, members in imports:
        candidates += [origin, *(f"{origin}.{member}" for member in members)]
    imported = [candidate for candidate in candidates if candidate in sys.modules]
    return hashlib.sha256(content).hexdigest(), imported


def _source_of(name: str) -> str | None:
    """Return the text of an imported module, or None if only its bytecode was installed."""
    module: Any = sys.modules[name]
    if module.__file__.endswith(".py"):
        with suppress(OSError):  # A frozen application names a file that it may not hold.
            return str(module.__loader__.get_data(module.__file__), "utf-8").replace("\r\n", "\n")
    return None


def kernel_in(path: Path) -> KernelName:
    """Return which kernel a file holds, without loading its machine code."""
    content = read_intact(path)
    if content is None:
        raise OSError(f"{path} is damaged, or other users can change it.")
    return pickle.loads(content)[0]


def record_build(folder: Path, processors: list[str]) -> None:
    record = {"toolchain": TOOLCHAIN, "processors": processors}
    (folder / _BUILD_RECORD).write_text(json.dumps(record), "utf-8")


def cache_remarks() -> Iterator[str]:
    """Yield sentences on why existing kernels do not serve here, and on where new ones go."""
    with suppress(OSError, ValueError):  # Only a wheel has the record.
        yield from _mismatches(**json.loads((PREBUILT / _BUILD_RECORD).read_bytes()))
    usable = writable_folder()
    for folder in cache_folders():
        if folder == usable:
            yield f"Later runs reuse the new kernels, from {folder}."
            yield "`linalg-pca compile` compiles them all ahead of time."
            return
        with suppress(OSError):
            if not is_trusted(folder.stat()):
                yield f"Kernels in {folder} are not loaded, since other users can write there."
    yield NO_FOLDER


def _mismatches(toolchain: dict[str, str], processors: list[str]) -> Iterator[str]:
    """Yield why the wheel's kernels, which were built with and for these, do not serve here."""
    differing = [name for name in TOOLCHAIN if toolchain[name] != TOOLCHAIN[name]]
    if differing:
        theirs = ", ".join(f"{name} {toolchain[name]}" for name in differing)
        ours = ", ".join(f"{name} {TOOLCHAIN[name]}" for name in differing)
        yield f"The installed kernels were built with {theirs}, but this process has {ours}."
        if {"numba", "llvmlite"}.intersection(differing) and "Python" not in differing:
            versions = f"numba=={toolchain['numba']} llvmlite=={toolchain['llvmlite']}"
            yield f"To use them, run `pip install {versions}`."
    here = [target.cpu for target in (*PORTABLE_TARGETS, TARGET)]
    if not set(here).intersection(processors):
        yield f"The installed kernels are for {' and '.join(processors)}, but this is {here[0]}."
    if _source_of(__name__) is None:
        yield "To use the installed kernels, keep the package's .py files beside its bytecode."
