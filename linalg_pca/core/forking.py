"""Keeping a forked child from hanging. A child inherits only the thread that called `fork`.

If another thread held the lock on a module or on the compiler, the child would wait for it for
ever. So a fork waits while another thread is importing or compiling for this package.
Polars' threads are not inherited either, so code that needs them calls `polars_has_threads` first.
"""

import os
import sys
import threading
import time
from types import FrameType

#: A thread that is running code of these packages may hold the import or compiler lock.
_LOCKING = ("importlib", "_frozen_importlib", "numba")
_POLL_SECONDS = 0.005

_polars_was_inherited = False


def guard_forks() -> None:
    if hasattr(os, "register_at_fork"):
        # These modules take a lock before a fork and release it afterwards. If another thread
        # imported one while the fork waits, it would release a lock that it never took.
        import concurrent.futures.thread  # noqa: F401
        import logging  # noqa: F401

        os.register_at_fork(before=_wait_for_other_threads, after_in_child=_note_polars)


def polars_has_threads() -> bool:
    return not _polars_was_inherited


def _note_polars() -> None:
    """Polars cannot be asked whether it had started its threads, so assume that it had."""
    global _polars_was_inherited
    _polars_was_inherited = "polars" in sys.modules


def _wait_for_other_threads() -> None:
    me = threading.get_ident()
    while any(
        _is_importing_or_compiling(top)
        for thread, top in sys._current_frames().items()
        if thread != me
    ):
        time.sleep(_POLL_SECONDS)


def _is_importing_or_compiling(frame: FrameType | None) -> bool:
    """Return whether this stack has our code, with an import or a compilation further in."""
    is_locked = False
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package == "linalg_pca" and is_locked:
            return True
        is_locked |= package in _LOCKING
        frame = frame.f_back
    return False
