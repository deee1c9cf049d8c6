"""The gallery and the strategies, run on any function that behaves like ``eigh``."""

import signal
import sysconfig
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from linalg_pca import gallery
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array, EighResult
from linalg_pca.verify.measures import correct_digits, largest
from linalg_pca.verify.pairs import eigenpairs, well_formed
from linalg_pca.verify.report import Report

Solver = Callable[[Array], Any]
SIZES = (1, 2, 3, 5, 10, 21, 40)
#: A solver with this many correct digits on graded matrices counts as relatively accurate.
RELATIVE_DIGITS = 12
# Larger matrices are slow for Hypothesis to draw and to shrink.
_MAX_DRAWN_ORDER = 8
# The graded matrices are small, because their exact eigenvalues are costly.
_GRADED_ORDERS = (3, 6)
# A failure is tried again in whole numbers up to this, which are easy to read.
_LARGEST_SIMPLE_ENTRY = 3
# Shells report a process that a signal ended as 128 plus the signal's number.
_TERMINATED = 128 + signal.SIGTERM


class Attempt(NamedTuple):
    """One input, and the verdict on the solver's answer."""

    matrix: Array
    report: Report


@dataclass(frozen=True, repr=False)
class Trial:
    """How a solver fared. True if every attempt passed.

    Attributes
    ----------
    attempts : dict
        The attempts on each family. A family ends at its first failure.
    smallest_failure : Attempt or None
    digits : float
        The fewest correct digits in an eigenvalue of a graded positive definite matrix. This is
        a separate grade, and does not count towards `passed`.
    """

    attempts: dict[str, list[Attempt]]
    smallest_failure: Attempt | None
    digits: float

    @property
    def passed(self) -> bool:
        return self.smallest_failure is None

    @property
    def relatively_accurate(self) -> bool:
        return self.digits >= RELATIVE_DIGITS

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        failure = self.smallest_failure
        if failure is not None:
            return f"<FAILED: {failure.report.reason}, on {failure.matrix.tolist()}>"
        return f"<passed {sum(map(len, self.attempts.values()))} matrices>"


def solver(
    solve: Solver, *, sizes: Iterable[int] = SIZES, examples: int = 100, tol: float = 0
) -> Trial:
    """Try a function ``solve(a) -> (values, vectors)`` that returns all pairs, in any order.

    The run is seeded. An exception from the solver is a failure of that input.

    Parameters
    ----------
    solve : callable
    sizes : iterable of int
        The orders at which each family of the gallery is tried.
    examples : int
        How many matrices Hypothesis draws from each strategy. With 0, it need not be installed.
    tol : float
        As in `eigenpairs`.

    Examples
    --------
    >>> trial = solver(np.linalg.eigh, sizes=[3], examples=0)
    >>> trial.passed, trial.relatively_accurate
    (True, False)
    """
    sizes = sorted(sizes)
    drawn_order = min(max(sizes, default=_MAX_DRAWN_ORDER), _MAX_DRAWN_ORDER)
    drawn = _search(solve, drawn_order, examples, tol) if examples else {}
    attempts: dict[str, list[Attempt]] = {name: [] for name in gallery.FAMILIES}
    for name, n in product(attempts, sizes):
        if all(earlier.report for earlier in attempts[name]):
            attempts[name].append(_attempt(solve, gallery.matrix(name, n).matrix, tol))
    attempts |= drawn
    failures = [x for family in attempts.values() for x in family if not x.report]
    return Trial(attempts, _simplest(solve, failures, tol), _graded_digits(solve))


def answer(solve: Solver, a: Array) -> EighResult:
    """Return a solver's pairs, or raise InputError with a line on why there are none."""
    try:
        with np.errstate(all="ignore"):  # The answer will show an overflow that mattered.
            result = solve(a.copy())
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and error.code == _TERMINATED:
            raise  # That is `kill`, not the solver giving up.
        raise InputError(f"It raised {type(error).__name__}: {error}{_place(error)}") from error
    try:
        values, vectors = result
    except (TypeError, ValueError):
        raise InputError(f"It returned {type(result).__name__}, not (values, vectors).") from None
    values, vectors = well_formed(len(a), values, vectors)
    # The input was float64, so a coarser answer must not earn wider limits.
    return EighResult(values.astype(np.float64), vectors.astype(np.float64))


def _place(error: BaseException) -> str:
    """Return the last line that ran in the solver's own files, and not in a library's."""
    libraries = (*map(sysconfig.get_path, ("stdlib", "purelib")), str(Path(__file__).parents[1]))
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if f.line and not f.filename.startswith(libraries)]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""


def _all_pairs(solve: Solver, a: Array) -> EighResult:
    pairs = answer(solve, a)
    if len(pairs.eigenvalues) < len(a):
        raise InputError(f"It returned {len(pairs.eigenvalues)} of the {len(a)} eigenpairs.")
    return pairs


def _attempt(solve: Solver, a: Array, tol: float) -> Attempt:
    try:
        return Attempt(a, eigenpairs(a, *_all_pairs(solve, a), tol=tol))
    except InputError as error:
        return Attempt(a, Report(fault=str(error)))


def _search(solve: Solver, n: int, examples: int, tol: float) -> dict[str, list[Attempt]]:
    from linalg_pca import strategies

    return {
        "drawn symmetric": _shrunk(solve, strategies.symmetric_matrices(1, n), examples, tol),
        "drawn definite": _shrunk(
            solve, strategies.positive_definite_matrices(1, n), examples, tol
        ),
    }


def _shrunk(solve: Solver, strategy: Any, examples: int, tol: float) -> list[Attempt]:
    """Return the attempts up to the first failure, which is shrunk."""
    from hypothesis import Phase, find, settings
    from hypothesis.errors import Flaky, NoSuchExample

    passes: list[Attempt] = []
    failures: list[Attempt] = []

    def fails(a: Array) -> bool:
        attempt = _attempt(solve, a, tol)
        if not attempt.report:
            failures.append(attempt)
        elif not failures:
            passes.append(attempt)
        return not attempt.report

    phases = Phase.generate, Phase.shrink
    options = settings(max_examples=examples, derandomize=True, database=None, phases=phases)
    with suppress(NoSuchExample, Flaky):  # A solver that fails only at times has still failed.
        find(strategy, fails, settings=options)
    return passes + failures[-1:]


def _simplest(solve: Solver, failures: list[Attempt], tol: float) -> Attempt | None:
    """Return the failure that is easiest to read, with fewer digits if those fail too."""
    matrices = [failure.matrix for failure in failures]
    rounded = [_in_small_whole_numbers(a) for a in matrices]
    # A fault of scale, such as an absolute tolerance, needs the exponents kept.
    rounded += [np.char.mod("%.0e", a).astype(float) for a in matrices]
    retried = [_attempt(solve, a, tol) for a in rounded if np.isfinite(a).all()]
    failures = failures + [attempt for attempt in retried if not attempt.report]
    return min(failures, key=lambda x: (len(x.matrix), len(str(x.matrix.tolist()))), default=None)


def _in_small_whole_numbers(a: Array) -> Array:
    rounded = np.round(a / (largest(a) or 1) * _LARGEST_SIMPLE_ENTRY)
    return rounded + 0.0  # This turns −0.0 into 0.0.


def _graded_digits(solve: Solver) -> float:
    names = (name for name in gallery.FAMILIES if name.startswith("graded"))
    graded = [gallery.matrix(name, n).matrix for name, n in product(names, _GRADED_ORDERS)]
    try:
        digits = [
            correct_digits(_all_pairs(solve, a)[0], gallery.exact_eigenvalues(a)) for a in graded
        ]
    except InputError:
        return 0
    return float(np.concatenate(digits).min())
