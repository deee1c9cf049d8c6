"""Compiled kernels on disk: those that came with the package, and those compiled since.

Each file is named after all that its code depends on, so it is never stale, and processes that
compile at once cannot cross their files. Numba's own cache ignores the files of helper functions
and the bounds-check mode, and its index is tied to one processor and one folder.
"""

import hashlib
import os
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.compiler import CompileResult

from linalg_pca.runtime.linking import KernelName, load_kernels
from linalg_pca.runtime.sources import source_digests
from linalg_pca.runtime.target import PORTABLE_TARGETS, TARGET, Target

PACKAGE = Path(__file__).parents[1]
#: A wheel carries its kernels here.
PREBUILT = PACKAGE / "kernels"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class DiskCache:
    """One kernel for one signature. Numba calls the two methods."""

    def __init__(self, kernel: KernelName) -> None:
        self._kernel = kernel
        self._key = (
            kernel.signature,
            sorted(source_digests(kernel.module).items()),
            sys.implementation.cache_tag,
            sysconfig.get_config_var("Py_GIL_DISABLED"),
            numba.__version__,
            llvmlite.__version__,
            bool(numba.config.BOUNDSCHECK),
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._places():
            if (content := _read_intact(path)) is not None:
                _, callees, compiled = pickle.loads(content)
                load_kernels(callees)
                return CompileResult._rebuild(context, *compiled)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        content = pickle.dumps((self._kernel, compiled.library.callees, compiled._reduce()))
        if folder := writable_folder():
            with suppress(OSError):  # A full disk costs the cache, not the answer.
                _write_whole(folder / self._file_name(TARGET), content)

    def _places(self) -> Iterator[Path]:
        for target in (TARGET, *PORTABLE_TARGETS):
            yield PREBUILT / self._file_name(target)
        for folder in cache_folders():
            yield folder / self._file_name(TARGET)

    def _file_name(self, target: Target) -> str:
        digest = hashlib.sha256(repr((self._key, target)).encode()).hexdigest()
        module = self._kernel.module.rpartition(".")[2]
        return f"{module}.{self._kernel.function}-{digest[:20]}.nbc"


def cache_folders() -> Iterator[Path]:
    """Yield the folders for kernels that are compiled here, in the order of preference."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR)
        return
    yield PACKAGE / "__pycache__"
    from platformdirs import user_cache_path

    yield user_cache_path("linalg_pca", appauthor=False)


def writable_folder() -> Path | None:
    for folder in cache_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def kernel_in(path: Path) -> KernelName:
    """Return which kernel a file holds, without loading its machine code."""
    return pickle.loads(path.read_bytes()[_CHECKSUM_BYTES:])[0]


def _read_intact(path: Path) -> bytes | None:
    """Damaged machine code would crash the process, so a file starts with its checksum."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def _write_whole(path: Path, content: bytes) -> None:
    draft = path.with_suffix(f".{os.urandom(8).hex()}.part")
    try:
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
