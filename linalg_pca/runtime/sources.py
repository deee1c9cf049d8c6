"""The source code that a kernel depends on: its module, and all of ours that this imports."""

import hashlib
import re
import sys
from functools import cache
from typing import Any

# A kernel sees only its module's globals, so only imports at the top level can reach it. Each name
# after `import` may be a module too. Ruff forbids relative imports, which this would miss.
_IMPORT = re.compile(r"^(?:from|import) (linalg_pca[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)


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
