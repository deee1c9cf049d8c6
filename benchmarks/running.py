"""Running jobs in a process of their own, and saving each result as it comes."""

import json
import multiprocessing
import os
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple
from unittest.mock import patch

from llvmlite.binding import get_host_cpu_features

from benchmarks import machine
from benchmarks.case import ROOT
from benchmarks.catalogue import CASES
from benchmarks.rows import FIRST_CALLS, MACHINE, Row
from benchmarks.timing import measure

SAVED = ROOT / ".benchmarks" / "scoreboard.jsonl"
THREADS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"
MODES = {"one thread": dict.fromkeys(THREADS, "1")}
# Any other machine is limited to AVX2 already. The processor is asked, and not Numba, because a
# worker must list the same jobs while a mode hides AVX-512 from Numba.
if get_host_cpu_features().get("avx512f"):
    MODES["AVX2"] = {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx2,+fma",
        "OPENBLAS_CORETYPE": "Haswell",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    }


class Job(NamedTuple):
    #: It returns a record that JSON can hold.
    work: Callable[[], dict]
    mode: str | None = None


def _record_of(case):
    race = case.prepare()
    return asdict(Row.of(case, race, measure(case, race)))


def _jobs():
    yield MACHINE, Job(machine.description)
    for case in CASES:
        yield case.title, Job(partial(_record_of, case))
    for mode in MODES:
        for case in CASES:
            if case.in_every_mode:
                section = f"Limited to {mode}"
                limited = replace(
                    case, section=section, name=case.title, target=1, targets_against={}
                )
                yield limited.title, Job(partial(_record_of, limited), mode)
    yield FIRST_CALLS, Job(machine.first_call_times)


JOBS = dict(_jobs())


def saved_records():
    """Return the latest record of each job that has one, by title, in the order of the jobs."""
    lines = SAVED.read_text("utf-8").splitlines() if SAVED.exists() else []
    latest = {entry["title"]: entry["record"] for entry in map(json.loads, lines)}
    return {title: latest[title] for title in JOBS if title in latest}


def start_afresh():
    if SAVED.exists():
        SAVED.replace(SAVED.with_suffix(".previous"))


def run(titles):
    """Yield each job's title, record and seconds. A job that fails has a record that says why."""
    SAVED.parent.mkdir(exist_ok=True)
    for mode, of_mode in groupby(titles, lambda title: JOBS[title].mode):
        with patch.dict(os.environ, MODES.get(mode, {})):
            start = time.perf_counter()
            for title, record in _in_worker(list(of_mode)):
                with SAVED.open("a", encoding="utf-8") as file:
                    print(json.dumps({"title": title, "record": record}), file=file)
                yield title, record, time.perf_counter() - start
                start = time.perf_counter()


def _in_worker(waiting):
    """A crash costs one job: a new process takes the rest."""
    while waiting:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            while waiting:
                title = waiting.pop(0)
                try:
                    yield title, worker.submit(_attempt, title).result()
                except BrokenProcessPool:
                    yield title, {"failure": "its process died"}
                    break


def _attempt(title):
    try:
        with warnings.catch_warnings(action="ignore"):
            return JOBS[title].work()
    except Exception as error:
        return {"failure": f"{type(error).__name__}: {error}"}
