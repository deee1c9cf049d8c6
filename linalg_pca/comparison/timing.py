"""Timing solvers in turns, so that a change in the machine's load falls on them all."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from statistics import median
from time import perf_counter, process_time, sleep
from typing import Any

from linalg_pca.comparison.problems import Problem
from linalg_pca.comparison.user_solver import Overdue, time_limited
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EighResult
from linalg_pca.verify.answers import Solver, call, evaluated, pairs_for

# In each round, every solver has one run.
ROUNDS = 7
# A slow solver stops after this many. Of two equally fast solvers, one then wins every run
# against every run by chance in 2 of C(8, 4) = 70 comparisons.
MIN_RUNS = 4
# A solver is slow once its runs have taken this long in all.
SLOW_SECONDS = 2
# A run repeats a quick call for this long, since the first finds another's data in the caches.
RUN_SECONDS = 0.02
# A call is stopped after twice the budget, but gets at least this long, in which to compile.
SHORTEST_LIMIT_SECONDS = 60

# A forecast starts from this order, which even the slowest solver finishes soon.
FIRST_SAMPLE_ORDER = 16
# Shorter runs are mostly overhead, and say little about a larger matrix.
TELLING_SECONDS = 0.1

# An input with fewer entries wakes no threads.
THREADED_ENTRIES = 32 * 32
# A pause must span a tick of the scheduler, which is when other threads' time is counted.
PAUSE_SECONDS = 0.01
# OpenBLAS's threads spin for about 0.1 s. Any that outlast twice that are not going to stop.
MAX_PAUSES = 20


@dataclass
class Timing:
    """One solver's runs on one problem. If `skipped` or `fault` is set, it says why they ended."""

    seconds: list[float] = field(default_factory=list)
    #: The first answer and the last. A solver that keeps state may get only one of them right.
    answers: list[EighResult] = field(default_factory=list)
    skipped: str = ""
    fault: str = ""

    @property
    def wants_a_run(self) -> bool:
        has_enough = len(self.seconds) >= MIN_RUNS and sum(self.seconds) > SLOW_SECONDS
        return not (self.skipped or self.fault or has_enough)


def time_in_turns(
    solvers: Mapping[str, Solver], problem: Problem, budget: float
) -> dict[str, Timing]:
    """Time each solver, unless one call of it could take over `budget` seconds."""
    timings = {name: Timing() for name in solvers}
    for name, timing in timings.items():
        with _noting_faults(timing):
            _warm_up(solvers[name], problem, budget, timing)

    shuffler = random.Random(0)
    for _ in range(ROUNDS):
        turns = [name for name, timing in timings.items() if timing.wants_a_run]
        shuffler.shuffle(turns)  # So that no solver always follows the same one.
        for name in turns:
            if problem.given.size >= THREADED_ENTRIES:
                _wait_for_idle_threads()
            with _noting_faults(timings[name]):
                _run(solvers[name], problem, budget, timings[name])
    return timings


@contextmanager
def _noting_faults(timing: Timing) -> Iterator[None]:
    try:
        yield
    except (InputError, Overdue) as error:
        timing.fault = str(error)


def _warm_up(solve: Solver, problem: Problem, budget: float, timing: Timing) -> None:
    """The first call may compile, so its time does not count."""
    expected = _forecast(solve, problem, budget)
    if expected > budget:
        number_of_seconds = f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
        timing.skipped = f"It could take {number_of_seconds} s, which is over the budget."
        return
    _, pairs = _timed_call(solve, problem, budget)
    timing.answers.append(pairs)


def _run(solve: Solver, problem: Problem, budget: float, timing: Timing) -> None:
    deadline = perf_counter() + min(RUN_SECONDS, budget / ROUNDS)
    calls: list[float] = []
    while not calls or perf_counter() < deadline:
        seconds, pairs = _timed_call(solve, problem, budget)
        calls.append(seconds)
    timing.seconds.append(median(calls))
    timing.answers[1:] = [pairs]


def _forecast(solve: Solver, problem: Problem, budget: float) -> float:
    """Time ever larger samples until the cost of the problem, growing as n³, is clear."""
    n = min(problem.given.shape)
    order = FIRST_SAMPLE_ORDER
    while order < n:
        sample = problem.smaller(order)
        with suppress(InputError):  # A solver that fails on a sample may yet solve the problem.
            _timed_call(solve, sample, budget)  # It may compile.
            seconds, _ = _timed_call(solve, sample, budget)
            expected = seconds * (n / order) ** 3
            if expected <= budget or seconds > min(TELLING_SECONDS, budget):
                return expected
        order *= 2
    return 0  # No sample took long, and the problem is at most twice the last.


def _timed_call(solve: Solver, problem: Problem, budget: float) -> tuple[float, EighResult]:
    """The clock runs until the answer exists. It does not see the copying of the input."""
    seconds = 0.0

    def clocked(*arguments: Any) -> Any:
        nonlocal seconds
        start = perf_counter()
        returned = evaluated(solve(*arguments))
        seconds = perf_counter() - start
        return returned

    limit = max(SHORTEST_LIMIT_SECONDS, 2 * budget)
    returned = call(time_limited(limit, clocked), problem.given, *problem.arguments)
    return seconds, pairs_for(problem.given, returned)


def _wait_for_idle_threads() -> None:
    """A library's threads spin after its call returns, and would take cores from the next."""
    for _ in range(MAX_PAUSES):
        before = process_time()
        sleep(PAUSE_SECONDS)
        if process_time() - before < PAUSE_SECONDS / 4:
            return
