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

from linalg_pca.runtime.linking import load_callees
from linalg_pca.runtime.sources import source_digests
from linalg_pca.runtime.target import PORTABLE_TARGETS, TARGET, Target

PACKAGE = Path(__file__).parents[1]
#: A wheel carries its kernels here.
PREBUILT = PACKAGE / "kernels"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class DiskCache:
    """One kernel for one signature. Numba calls the two methods."""

    def __init__(self, function: Any, signature: Any) -> None:
        self._name = f"{function.__module__}.{function.__name__}".removeprefix("linalg_pca.")
        self._key = (
            signature,
            sorted(source_digests(function.__module__).items()),
            sys.implementation.cache_tag,
            sysconfig.get_config_var("Py_GIL_DISABLED"),
            numba.__version__,
            llvmlite.__version__,
            bool(numba.config.BOUNDSCHECK),
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._places():
            if (content := _read_intact(path)) is not None:
                callees, compiled = pickle.loads(content)
                load_callees(callees)
                return CompileResult._rebuild(context, *compiled)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        content = pickle.dumps((compiled.library.callees, compiled._reduce()))
        for folder in cache_folders():
            with suppress(OSError):  # A full or read-only disk costs the cache, not the answer.
                _write_whole(folder / self._file_name(TARGET), content)
                return

    def _places(self) -> Iterator[Path]:
        for target in (TARGET, *PORTABLE_TARGETS):
            yield PREBUILT / self._file_name(target)
        for folder in cache_folders():
            yield folder / self._file_name(TARGET)

    def _file_name(self, target: Target) -> str:
        digest = hashlib.sha256(repr((self._key, target)).encode()).hexdigest()
        return f"{self._name}-{digest[:20]}.nbc"


def cache_folders() -> Iterator[Path]:
    """Yield the folders for kernels that are compiled here. The first that is writable is used."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR)
        return
    yield PACKAGE / "__pycache__"
    from platformdirs import user_cache_path

    yield user_cache_path("linalg_pca", appauthor=False)


def _read_intact(path: Path) -> bytes | None:
    """Damaged machine code would crash the process, so a file starts with its checksum."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def _write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.urandom(8).hex()}.part")
    try:
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
