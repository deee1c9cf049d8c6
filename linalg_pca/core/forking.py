"""A fork waits while another thread is importing or compiling for this package.

A child gets only the thread that forked. It would wait for ever for the lock on a module, or on the
compiler, that another thread held at that moment.
"""

import os
import sys
import threading
import time
from types import FrameType

#: Code of these packages holds such a lock.
_LOCKING = ("importlib", "_frozen_importlib", "numba")
_POLL_SECONDS = 0.005


def guard_forks() -> None:
    if hasattr(os, "register_at_fork"):
        # These lock before a fork and unlock after it. Imported during our wait, they would do
        # only the second.
        import concurrent.futures.thread  # noqa: F401
        import logging  # noqa: F401

        os.register_at_fork(before=_wait_for_other_threads)


def _wait_for_other_threads() -> None:
    me = threading.get_ident()
    while any(_is_preparing(top) for thread, top in sys._current_frames().items() if thread != me):
        time.sleep(_POLL_SECONDS)


def _is_preparing(frame: FrameType | None) -> bool:
    """Return whether this stack has our code, with an import or a compilation further in."""
    is_locked = False
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package == "linalg_pca" and is_locked:
            return True
        is_locked |= package in _LOCKING
        frame = frame.f_back
    return False
