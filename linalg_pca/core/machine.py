"""The memory, cores and thread stacks that this process may use, within a container's limits.

`require_room` refuses a job that cannot fit in memory, before anything is allocated.
"""

import ctypes
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from linalg_pca.core.errors import TooLargeError

#: This many numbers, 134 MB, are taken to fit anywhere, so small jobs need not import psutil.
SURELY_FITS = 2**24
CONTROL_GROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
#: The kernels need 256 kB, and Polars runs on our threads too. Unused pages take no memory.
MIN_STACK_BYTES = 4 * 2**20


def fits(numbers: float) -> bool:
    """Return whether this many float64 numbers fit in the memory that this process may use."""
    return numbers < SURELY_FITS or 8 * numbers <= usable_bytes()


def require_room(numbers: float, what: str, remedy: str) -> None:
    if not fits(numbers):
        raise TooLargeError(
            f"{what} would need {8 * numbers / 1e9:,.1f} GB of memory, and this process may use "
            f"{usable_bytes() / 1e9:,.1f} GB. {remedy}"
        )


def python_api(name: str, result: Any, *arguments: Any) -> Any:
    """Return a function of Python's C interface, which gevent cannot have replaced."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_get_stack_size = python_api("PyThread_get_stacksize", ctypes.c_size_t)
_set_stack_size = python_api("PyThread_set_stacksize", ctypes.c_int, ctypes.c_size_t)
# Each process has its own lock, since a forked child could inherit one that is held.
_stack_size_locks: dict[int, threading.Lock] = {}


@contextmanager
def large_stacks() -> Iterator[None]:
    """Give the threads that start within this block enough stack, whatever the program has set.

    Python has one setting for all new threads, so it is raised here and then restored.
    """
    with _stack_size_locks.setdefault(os.getpid(), threading.Lock()):
        setting = _get_stack_size()
        _set_stack_size(max(setting, MIN_STACK_BYTES))
        try:
            yield
        finally:
            _set_stack_size(setting)


@cache
def usable_cores() -> int:
    """Return the machine's cores, or fewer if a control group allows less CPU time per period."""
    version_1 = zip(
        _settings("cpu", "cpu.cfs_quota_us"), _settings("cpu", "cpu.cfs_period_us"), strict=False
    )
    version_2 = (setting.partition(" ")[::2] for setting in _settings("", "cpu.max"))
    cores = os.cpu_count() or 1
    for quota, period in *version_1, *version_2:
        if quota.isdecimal():  # No limit is written as "max" or "-1".
            cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


@cache
def usable_bytes() -> int:
    import psutil

    settings = [*_settings("", "memory.max"), *_settings("memory", "memory.limit_in_bytes")]
    limits = [int(setting) for setting in settings if setting.isdecimal()]
    return int(min([psutil.virtual_memory().total, *limits]))


def _settings(controller: str, name: str) -> Iterator[str]:
    """Yield a setting of this process's control group on Linux, and of each group above it.

    Version 1 has a tree for each controller. Version 2 has one tree, whose controller is "".
    """
    group = _group(controller)
    for folder in (group, *group.parents):
        with suppress(OSError):
            yield (CONTROL_GROUPS / controller / folder / name).read_text().strip()


def _group(controller: str) -> Path:
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", maxsplit=2)
            if controller in controllers.split(","):
                return Path(path.lstrip("/"))
    return Path()
