"""A disk cache of compiled kernels that is never stale."""

import hashlib
import re
import sys
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core import caching
from numba.core.registry import cpu_target

# A kernel sees only its module's globals, so only imports at the top level can reach it. Each name
# after `import` may be a module too. Ruff forbids relative imports, which this would miss.
_IMPORT = re.compile(r"^(?:from|import) (linalg_pca[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)


def disk_cache(function: Any, signature: Any) -> Any:
    try:
        return _Cache(function, signature)
    except RuntimeError:  # No folder is writable, so compile in each process.
        return caching.NullCache()


class _Cache(caching.FunctionCache):
    """Names each file after all that its code depends on.

    Numba's own key ignores the files of helpers and the bounds-check mode. Its numbered files can
    also be crossed when two processes compile different signatures at once.
    """

    def __init__(self, function: Any, signature: Any) -> None:
        super().__init__(function)
        target = cpu_target.target_context.codegen().magic_tuple()
        sources = sorted(source_digests(function.__module__).items())
        key = (signature, target, numba.__version__, numba.config.BOUNDSCHECK, sources)
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:20]
        name = f"{self._impl.filename_base}-{digest}"
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, name, digest)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import all that it needs for compiling, which is half of a short run.
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs the cache, not the answer.
            super().save_overload(sig, data)


def source_digests(module: str) -> dict[str, str]:
    """Return the digests of a module and of all of ours that it imports, however indirectly."""
    digests: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in digests:
            digests[name], imported = _read(name)
            waiting += imported
    return digests


@cache
def _read(name: str) -> tuple[str, list[str]]:
    """Return a module's digest, and the modules of ours that it imports."""
    module: Any = sys.modules[name]
    text = module.__loader__.get_data(module.__file__).decode().replace("\r\n", "\n")
    candidates = []
    for origin, members in _IMPORT.findall(text):
        candidates += [origin, *(f"{origin}.{word}" for word in re.findall(r"\w+", members))]
    imported = [candidate for candidate in candidates if candidate in sys.modules]
    return hashlib.sha256(text.encode()).hexdigest(), imported
