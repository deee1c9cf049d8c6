"""Whether Polars can work in this process.

Its threads do not survive a fork, and a child would wait for them for ever. It cannot be asked
whether it has started them, so we assume so if it had been imported.
"""

import os
import sys

_inherited = False


def polars_has_threads() -> bool:
    return not _inherited


def _note_fork() -> None:
    global _inherited
    _inherited = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
