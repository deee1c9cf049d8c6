"""The source code that a kernel depends on: its module, and all of ours that this imports."""

import hashlib
import marshal
import re
import sys
from contextlib import suppress
from functools import cache
from typing import Any

# A kernel sees only its module's globals, so only imports at the top level can reach it. Each name
# after `import` may be a module too. Ruff forbids relative imports, which this would miss.
_IMPORT = re.compile(r"^(?:from|import) (linalg_pca[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)
# Later versions record which objects are shared, and that varies from one process to the next.
_MARSHAL_VERSION = 2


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
    if (text := source_of(name)) is not None:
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


def source_of(name: str) -> str | None:
    """Return the text of an imported module, or None if only its bytecode was installed."""
    module: Any = sys.modules[name]
    if module.__file__.endswith(".py"):
        with suppress(OSError):  # A frozen application names a file that it may not hold.
            return str(module.__loader__.get_data(module.__file__), "utf-8").replace("\r\n", "\n")
    return None
