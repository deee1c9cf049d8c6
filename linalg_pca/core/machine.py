"""The cores and the memory that this process may use, which a container may limit."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

CONTROL_GROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


@cache
def usable_cores() -> int:
    quotas = [*_quotas_of_version_2(), *_quotas_of_version_1()]
    return min([os.cpu_count() or 1, *map(math.ceil, quotas)])


@cache
def usable_bytes() -> int:
    import psutil

    settings = [*_settings("", "memory.max"), *_settings("memory", "memory.limit_in_bytes")]
    limits = [int(setting) for setting in settings if setting.isdecimal()]
    return int(min([psutil.virtual_memory().total, *limits]))


def _quotas_of_version_2() -> Iterator[float]:
    for setting in _settings("", "cpu.max"):
        quota, _, period = setting.partition(" ")
        if quota.isdecimal():
            yield int(quota) / int(period)


def _quotas_of_version_1() -> Iterator[float]:
    quotas, periods = _settings("cpu", "cpu.cfs_quota_us"), _settings("cpu", "cpu.cfs_period_us")
    for quota, period in zip(quotas, periods, strict=False):
        if quota.isdecimal():
            yield int(quota) / int(period)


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
