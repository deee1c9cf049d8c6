"""Timing solvers in turns, so that a change in the machine's load falls on them all."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from statistics import median
from time import perf_counter, process_time, sleep
from typing import Any

from linalg_pca.comparison.child_process import IsolatedSolver
from linalg_pca.comparison.problems import Problem
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EPS, Array, EighResult
from linalg_pca.verify.answers import Halted, Solver, call, pairs_for

#: Given a problem and a duration, it returns a solver's median time and last answer.
Run = Callable[[Problem, float], tuple[float, EighResult]]

# In each round, every solver has one run.
ROUNDS = 7
# A slow solver stops after this many. The chance that the runs of two equally fast solvers do not
# overlap is then 2/C(8, 4) = 2/70.
MIN_RUNS = 4
# A solver is slow once its runs have taken this long in all.
SLOW_SECONDS = 2
# A run repeats a quick call for this long, since the first call finds the caches cold.
RUN_SECONDS = 0.02
# A solver's tolerance must be under 1, which any unit vector meets.
_MAX_TOL = 1 - EPS

# A forecast starts from this order, which even the slowest solver finishes soon.
FIRST_SAMPLE_ORDER = 16
# Shorter runs are mostly overhead, and say little about a larger matrix.
MIN_SAMPLE_SECONDS = 0.1

# An input with fewer entries wakes no threads.
THREADED_ENTRIES = 32 * 32
# A pause must span a tick of the scheduler, which is when other threads' time is counted.
PAUSE_SECONDS = 0.01
# OpenBLAS's threads spin for about 0.1 s. After twice that, stop waiting for them.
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
    solvers: Mapping[str, tuple[Solver, float | None]], problem: Problem, budget: float
) -> dict[str, Timing]:
    """Time each (solver, its tol), unless one call of it could take over `budget` seconds."""
    runs = {name: _runner(solve, tol) for name, (solve, tol) in solvers.items()}
    timings = {name: Timing() for name in solvers}
    for name, timing in timings.items():
        with _noting_faults(timing):
            _warm_up(runs[name], problem, budget, timing)

    shuffler = random.Random(0)
    for _ in range(ROUNDS):
        turns = [name for name, timing in timings.items() if timing.wants_a_run]
        shuffler.shuffle(turns)  # So that no solver always follows the same one.
        for name in turns:
            _wait_for_idle_threads(problem)
            with _noting_faults(timings[name]):
                seconds, pairs = runs[name](problem, min(RUN_SECONDS, budget / ROUNDS))
                timings[name].seconds.append(seconds)
                timings[name].answers[1:] = [pairs]
    return timings


def _runner(solve: Solver, tol: float | None) -> Run:
    """A whole run takes place in the solver's own process, so no transport is timed."""
    if isinstance(solve, IsolatedSolver):
        return partial(solve.apply, _run_in_child, tol)
    return partial(_run, solve, tol)


@contextmanager
def _noting_faults(timing: Timing) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        timing.fault = str(error)


def _warm_up(run: Run, problem: Problem, budget: float, timing: Timing) -> None:
    """The first call may compile, so its time does not count."""
    expected = _forecast(run, problem, budget)
    if expected > budget:
        number_of_seconds = f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
        timing.skipped = f"It could take {number_of_seconds} s, which is over the budget."
        return
    _, pairs = run(problem, 0)
    timing.answers.append(pairs)


def _forecast(run: Run, problem: Problem, budget: float) -> float:
    """Time ever larger samples until the cost of the problem, growing as n³, is clear."""
    n = min(problem.given.shape)
    order = FIRST_SAMPLE_ORDER
    while order < n:
        sample = problem.smaller(order)
        try:
            run(sample, 0)  # The first call may compile.
            seconds, _ = run(sample, 0)
        except Halted:
            raise
        except InputError:
            pass  # A solver that fails on a sample may yet solve the problem.
        else:
            expected = seconds * (n / order) ** 3
            if expected <= budget or seconds > min(MIN_SAMPLE_SECONDS, budget):
                return expected
        order *= 2
    return 0  # No sample took long, and the problem is at most twice the last.


def _run(
    solve: Solver, tol: float | None, problem: Problem, seconds: float
) -> tuple[float, EighResult]:
    """Call a solver for this long, and at least once. Return the median time and last answer."""
    if tol is not None and _takes_tol(solve):
        solve = partial(solve, tol=min(float(tol), _MAX_TOL))
    calls: list[float] = []

    def clocked(copy: Array) -> Any:
        start = perf_counter()
        returned = problem.task.answer(solve, copy, problem.k)
        calls.append(perf_counter() - start)
        return returned

    end = perf_counter() + seconds
    while not calls or perf_counter() < end:
        pairs = pairs_for(problem.given, call(clocked, problem.given))
    return median(calls), pairs


def _run_in_child(
    solve: Solver, tol: float | None, problem: Problem, seconds: float
) -> tuple[float, EighResult]:
    result = _run(solve, tol, problem, seconds)
    _wait_for_idle_threads(problem)  # The parent can wait only for its own threads.
    return result


def _takes_tol(solve: Solver) -> bool:
    """A class gets only `n_components`, and a `partial` keeps the tol that is bound in it."""
    if isinstance(solve, type) or (isinstance(solve, partial) and "tol" in solve.keywords):
        return False
    try:
        return "tol" in signature(solve).parameters
    except (TypeError, ValueError):  # Some compiled functions have no signature.
        return False


def _wait_for_idle_threads(problem: Problem) -> None:
    """A library's threads spin after its call returns, and would take cores from the next."""
    if problem.given.size < THREADED_ENTRIES:
        return
    for _ in range(MAX_PAUSES):
        before = process_time()
        sleep(PAUSE_SECONDS)
        if process_time() - before < PAUSE_SECONDS / 4:
            return
