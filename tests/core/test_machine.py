"""The limits of a container, read from its control groups."""

import numpy as np
import psutil
import pytest

import linalg_pca as lp
from linalg_pca.core import machine

GB = 10**9
CONTAINERS = {
    "version 2": ("0::/", {"cpu.max": "150000 100000", "memory.max": GB}),
    "version 2, limited by a parent": (
        "0::/pods/one",
        {
            "pods/cpu.max": "200000 100000",
            "pods/memory.max": GB,
            "pods/one/cpu.max": "max 100000",
            "pods/one/memory.max": "max",
        },
    ),
    "version 1": (
        "4:cpu,cpuacct:/docker/one\n5:memory:/docker/one",
        {
            "cpu/cpu.cfs_quota_us": 200000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": GB,
        },
    ),
}


@pytest.fixture
def on_a_large_host(tmp_path, monkeypatch):
    def enter(membership, settings):
        (tmp_path / "cgroup").write_text(membership)
        for name, value in settings.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{value}\n")
        machine.usable_cores.cache_clear()
        machine.usable_bytes.cache_clear()

    monkeypatch.setattr(machine, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(machine.os, "cpu_count", lambda: 64)
    yield enter
    machine.usable_cores.cache_clear()
    machine.usable_bytes.cache_clear()


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_containers_limits_are_followed(on_a_large_host, container):
    on_a_large_host(*CONTAINERS[container])
    assert machine.usable_cores() == 2
    with pytest.raises(lp.TooLargeError, match=r"may use 1\.0 GB"):
        lp.eigh(np.broadcast_to(1.0, (8000, 8000)))


def test_without_limits_the_whole_machine_is_used(on_a_large_host):
    on_a_large_host("0::/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000})
    assert (machine.usable_cores(), machine.usable_bytes()) == (64, psutil.virtual_memory().total)
