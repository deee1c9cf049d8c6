"""A trial: run a solver on the gallery and the strategies, grade it, and shrink a failure."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from linalg_pca import gallery
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array, EighResult
from linalg_pca.verify.causes import likely_cause
from linalg_pca.verify.inputs import Attempt, Families, TrialTask
from linalg_pca.verify.measures import largest
from linalg_pca.verify.report import Report

ORDINARY = "ordinary input"
EXTREME = "extreme scales"
RELATIVE = "relative accuracy"
#: A solver with this many correct digits on graded inputs counts as relatively accurate.
RELATIVE_DIGITS = {np.float64: 12, np.float32: 4}
#: The ending of the name of a drawn family at extreme scales.
_SCALED = ", scaled"
# A failure is tried again in whole numbers up to this, which are easy to read.
_MAX_SIMPLE_ENTRY = 3
# This table has 20,000 rows. A PCA by `np.linalg.svd(x)` is right, but would need 3 GB for its U.
_ONLY_BY_NAME = {"few values"}
# A table that is longer than this is shown as its distinct rows and their counts.
_MAX_LISTED_ROWS = 1000


@dataclass(frozen=True)
class Failure(Attempt):
    """A failed attempt, with the reference's answer and, if one was found, the likely cause."""

    expected: EighResult | None = None
    cause: str = ""


@dataclass(frozen=True, repr=False)
class Trial:
    """How a solver fared. True if no attempt failed, at ordinary or at extreme scales.

    Attributes
    ----------
    attempts : dict
        The attempts on each family. A family ends at its first failure.
    grades : dict
        Whether it passed "ordinary input", "extreme scales" and "relative accuracy". A grade is
        None if nothing was tried for it.
    smallest_failure : Failure or None
        The failure that is easiest to read. One on ordinary input comes before any other.
    digits : float
        The fewest correct digits in a value of a graded input. It decides the last grade, and
        does not count towards `passed`.

    Examples
    --------
    >>> from linalg_pca import verify
    >>> trial = verify.solver(lambda a: (a.diagonal(), np.eye(len(a))), sizes=[2], families="ones")
    >>> trial.failed_families, trial.smallest_failure.matrix.shape
    (['ones'], (2, 2))
    """

    attempts: dict[str, list[Attempt]]
    grades: dict[str, bool | None]
    smallest_failure: Failure | None
    digits: float

    @property
    def passed(self) -> bool:
        """Whether no attempt failed."""
        return self.smallest_failure is None

    @property
    def failed_families(self) -> list[str]:
        """The names of the families that had a failure."""
        return [name for name, attempts in self.attempts.items() if attempts[-1].failed]

    @property
    def near_misses(self) -> dict[str, Report]:
        """For each family that had a near miss, the report on the first. It is no failure."""
        found: dict[str, Report] = {}
        for name, attempts in self.attempts.items():
            for attempt in attempts:
                if attempt.report.near_miss:
                    found.setdefault(name, attempt.report)
        return found

    @property
    def relatively_accurate(self) -> bool:
        """Whether `digits` is at least 12, or 4 in float32."""
        return bool(self.grades[RELATIVE])

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        failure = self.smallest_failure
        if failure is None:
            near = f", with near misses in {list(self.near_misses)}" if self.near_misses else ""
            return f"<passed {sum(map(len, self.attempts.values()))} attempts{near}>"
        with_k = "" if failure.k is None else f" with k = {failure.k}"
        verdict = f"FAILED: {failure.report.reason}, on {as_code(failure.matrix)}{with_k}"
        return f"<{verdict}. {failure.cause}>" if failure.cause else f"<{verdict}>"


def as_code(given: Array) -> str:
    """Return an input as Python code, ready to paste."""
    if len(given) <= _MAX_LISTED_ROWS:
        return str(given.tolist())
    rows, counts = zip(
        *((row, len(list(same))) for row, same in groupby(given.tolist())), strict=True
    )
    return f"np.repeat({list(rows)}, {list(counts)}, axis=0)"


def grade_of(family: str) -> str:
    """Return the grade that a family counts towards.

    Parameters
    ----------
    family : str
        A key of `Trial.attempts`.

    Returns
    -------
    {"ordinary input", "extreme scales"}

    Examples
    --------
    >>> grade_of("near overflow")
    'extreme scales'
    """
    return EXTREME if family in gallery.EXTREME or family.endswith(_SCALED) else ORDINARY


def run(task: TrialTask, examples: int, chosen: Iterable[str] | None) -> Trial:
    """Try the chosen families or, if none are chosen, the gallery and the strategies."""
    families = _chosen_families(task, chosen)
    attempts: dict[str, list[Attempt]] = {}
    grades: dict[str, bool | None] = dict.fromkeys([ORDINARY, EXTREME, RELATIVE])
    smallest_failure = None
    for grade in ORDINARY, EXTREME:
        inputs = {name: cases for name, cases in families.items() if grade_of(name) == grade}
        strategies = _strategies(task, grade) if examples and chosen is None else {}
        tried = _try_all(task, inputs, strategies, examples)
        attempts |= tried
        failures = [family[-1] for family in tried.values() if family[-1].failed]
        if tried:
            grades[grade] = not failures
        if failures and smallest_failure is None:
            smallest_failure = _explained(task, _simplest(task, failures))
        if grade == ORDINARY and any(failure.halted for failure in failures):
            return Trial(attempts, grades, smallest_failure, digits=0)
    if not attempts:
        raise InputError("These options leave no input to try. Choose more families or sizes.")
    try:
        digits = task.digits()
    except InputError:
        digits = 0
    grades[RELATIVE] = digits >= RELATIVE_DIGITS[task.dtype]
    return Trial(attempts, grades, smallest_failure, digits)


def _chosen_families(task: TrialTask, chosen: Iterable[str] | None) -> Families:
    families = task.families()
    if chosen is None:
        return {name: cases for name, cases in families.items() if name not in _ONLY_BY_NAME}
    names = [chosen] if isinstance(chosen, str) else list(chosen)
    for name in names:
        if name not in families:
            raise InputError(f"There is no family {name!r}. Choose from {list(families)}.")
    return {name: families[name] for name in names}


def _strategies(task: TrialTask, grade: str) -> dict[str, Any]:
    ending = _SCALED if grade == EXTREME else ""
    return {name + ending: drawn for name, drawn in task.strategies(grade == EXTREME).items()}


def _try_all(
    task: TrialTask, inputs: Families, strategies: dict[str, Any], examples: int
) -> dict[str, list[Attempt]]:
    """Return the attempts on each family, up to the first on which the solver halted."""
    tried = {}
    for name in [*inputs, *strategies]:
        if name in inputs:
            attempts = _until_failure(task, inputs[name])
        else:
            attempts = _shrunk(task, strategies[name], examples)
        if attempts:
            tried[name] = attempts
            if attempts[-1].halted:
                break
    return tried


def _until_failure(task: TrialTask, inputs: Iterable[Array]) -> list[Attempt]:
    attempts = []
    for given in inputs:
        for k in task.ks(given):
            attempts.append(task.attempt(given, k))
            if attempts[-1].failed:
                return attempts
    return attempts


def _shrunk(task: TrialTask, strategy: Any, examples: int) -> list[Attempt]:
    """Return the attempts up to the first failure, which is shrunk."""
    from hypothesis import Phase, find, settings
    from hypothesis.errors import Flaky, NoSuchExample

    passes: list[Attempt] = []
    failures: list[Attempt] = []

    def fails(given: Array) -> bool:
        if failures and failures[-1].halted:
            return False  # Shrinking ends here.
        attempts = _until_failure(task, [given])
        if attempts and attempts[-1].failed:
            failures.append(attempts[-1])
            return True
        if not failures:
            passes.extend(attempts)
        return False

    phases = Phase.generate, Phase.shrink
    options = settings(
        max_examples=examples, derandomize=True, database=None, phases=phases, deadline=None
    )
    with suppress(NoSuchExample, Flaky):  # A solver that fails only at times has still failed.
        find(strategy, fails, settings=options)
    return passes + failures[-1:]


def _simplest(task: TrialTask, failures: list[Attempt]) -> Attempt:
    """Return the failure that is easiest to read, with fewer digits if those fail too."""
    if failures[-1].halted:
        return failures[-1]
    candidates = list(failures)
    for failure in failures:
        for given in _rounded(failure.matrix):
            if np.isfinite(given).all() and task.accepts(given):
                retried = task.attempt(given, failure.k)
                if retried.halted:
                    return retried
                if retried.failed:
                    candidates.append(retried)
    return min(candidates, key=lambda x: (x.matrix.size, len(str(x.matrix.tolist()))))


def _rounded(given: Array) -> list[Array]:
    whole = np.round(given / (largest(given) or 1) * _MAX_SIMPLE_ENTRY)
    # A fault of scale, such as an absolute tolerance, needs the exponents kept.
    one_digit = np.char.mod("%.0e", given).astype(given.dtype)
    return [whole + 0.0, one_digit]  # Adding turns −0.0 into 0.0.


def _explained(task: TrialTask, attempt: Attempt) -> Failure:
    expected = task.expected(attempt.matrix, attempt.k)
    return Failure(**vars(attempt), expected=expected, cause=likely_cause(task, attempt))
