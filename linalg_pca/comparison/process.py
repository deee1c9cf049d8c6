"""A child process that runs someone's solver, and may hang or crash without taking us along."""

import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from linalg_pca.verify.answers import Halted

# Windows ends a process that crashed with a status from this one up.
_FIRST_WINDOWS_FAULT = 0xC0000000


@contextmanager
def deadline(process: subprocess.Popen[bytes], seconds: float) -> Iterator[None]:
    """Kill the process if the block takes this long, which ends any wait for it, and raise."""
    overdue = threading.Event()

    def ring() -> None:
        overdue.set()
        kill(process)

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), ring)
    timer.start()
    try:
        yield
    except BaseException:
        kill(process)
        if not overdue.is_set():
            raise
    finally:
        timer.cancel()
    if overdue.is_set():
        raise Halted(f"It had not returned after {seconds:g} s. See --timeout.")


def kill(process: subprocess.Popen[bytes]) -> None:
    """End a process and its descendants, which could otherwise keep its pipes open."""
    if process.returncode is not None:  # Its number may be another's by now.
        return
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    process.kill()


def ending(status: int) -> str:
    """Return a sentence on how a process ended."""
    if status < 0:
        return f"It crashed: {signal.strsignal(-status)} (signal {-status})."
    if status >= _FIRST_WINDOWS_FAULT:
        return f"It crashed, with Windows status {status:#X}."
    return f"It ended its process, with status {status}."
