"""Time every call of every case. Results are asserted; times never are."""

import ctypes
import os
import re
import time
from copy import copy
from pathlib import Path

import pytest

from benchmarks import hermitian, matrices, pairs, singular_values, spectrum_ends, streams, tables
from benchmarks.case import OURS, QUICK

CASES = [
    case
    for module in (matrices, pairs, hermitian, singular_values, spectrum_ends, tables, streams)
    for case in module.cases()
    if case.in_every_mode or "LINALG_PCA_MODE" not in os.environ
]


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def with_peak_memory(call):
    """Return the result, and on Linux how far the resident memory rose."""
    if not Path("/proc/self/clear_refs").exists():
        return call(), None
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    return call(), resident("VmHWM") - before


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.section}: {case.name}")
def test_case(benchmark, case):
    race = case.prepare()
    benchmark.group = f"{case.section}: {case.name}"
    # A fixture times one call, and the peers must run side by side, so each gets a copy.
    timers = {name: benchmark if name == OURS else copy(benchmark) for name in race.calls}
    for name, call in race.calls.items():
        seconds, error, peak = try_out(call, race)
        assert error <= case.tolerance or name != OURS
        if not QUICK and (name == OURS or seconds < 2):  # The first call may have compiled.
            seconds, _, peak = try_out(call, race)
        timer = timers[name]
        timer.name = name
        timer.fullname += f": {name}"  # Saved runs are matched by this.
        timer.extra_info = {
            "section": case.section,
            "case": case.name,
            "caller": name,
            "target": case.target,
            "error": error,
            "is_right": error <= case.tolerance,
            "peak": peak,
            "flops": race.flops,
            "bytes_read": race.bytes_read,
        }
        time.sleep(0 if QUICK else 0.15)  # Idle BLAS threads spin for a while, and take a core.
        rounds = int(min(max(0.5 / seconds, 3 if seconds < 3 else 1), 2000))
        timer.pedantic(call, rounds=1 if QUICK else rounds)


def try_out(call, race):
    start = time.perf_counter()
    result, peak = with_peak_memory(call)
    return time.perf_counter() - start, race.error(result), peak
