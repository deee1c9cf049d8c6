"""Time and accuracy of several solvers on one matrix, skipping any that would take too long."""

from contextlib import suppress
from time import perf_counter
from typing import NamedTuple

import numpy as np

from linalg_pca import textbook, verify
from linalg_pca.cli.outside import Overdue, Solver, within
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.eigen.full import eigh
from linalg_pca.eigen.top import top_eigenpairs
from linalg_pca.verify.trial import answer

TOP = 3
# Shorter runs are mostly overhead, and say little about a larger matrix.
TELLING_SECONDS = 0.1


class Measurement(NamedTuple):
    """One solver on one matrix. If `note` is set, it says why there are no figures."""

    solver: str
    n: int
    pairs: int = 0
    seconds: float = np.nan
    residual: float = np.nan
    orthogonality: float = np.nan
    note: str = ""


SOLVERS: dict[str, Solver] = {
    "textbook jacobi": textbook.jacobi,
    "textbook power": lambda a: textbook.power_iteration(a, min(TOP, len(a))),
    "eigh": eigh,
    "top_eigenpairs": lambda a: top_eigenpairs(a, min(TOP, len(a))),
    "NumPy (LAPACK)": np.linalg.eigh,  # For comparison only.
}


def sample(n: int) -> Array:
    """Return a covariance matrix whose eigenvalues fall off about as 1/i."""
    x = np.random.default_rng(0).standard_normal((n, n)) / np.sqrt(np.arange(1, n + 1))
    return x @ x.T


def measure(name: str, solve: Solver, a: Array, budget: float) -> Measurement:
    limit = max(60, 2 * budget)  # Enough for a first call to compile.
    try:
        if (expected := _forecast(solve, len(a), budget, limit)) > budget:
            return Measurement(name, len(a), note=f"skipped: it could take {expected:,.0f} s")
        seconds, (values, vectors) = _timed(solve, a, budget, limit)
    except InputError as error:
        return Measurement(name, len(a), note=str(error))
    except Overdue:
        return Measurement(name, len(a), note=f"stopped after {limit:g} s")
    with np.errstate(all="ignore"):
        errors = verify.residual(a, values, vectors), verify.orthonormality(vectors)
    return Measurement(name, len(a), len(values), seconds, *errors)


def _forecast(solve: Solver, n: int, budget: float, limit: float) -> float:
    """Time ever larger samples until the cost at order n, growing as n³, is clear."""
    m, expected = 16, 0.0
    while m < n:
        with suppress(InputError):  # A solver that fails on a sample may yet solve the matrix.
            seconds, _ = _timed(solve, sample(m), budget, limit, enough=0)
            expected = seconds * (n / m) ** 3
            if expected <= budget or seconds > min(TELLING_SECONDS, budget):
                break
        m *= 2
    return expected if m < n else 0


def _timed(
    solve: Solver, a: Array, budget: float, limit: float, enough: float = 0.1
) -> tuple[float, tuple[Array, Array]]:
    """Return the best time of at least two runs, since the first may compile, and the answer."""
    times: list[float] = []

    def clocked(a: Array) -> object:
        start = perf_counter()
        result = solve(a)
        times.append(perf_counter() - start)
        return result

    pairs = answer(within(limit, clocked), a)
    deadline = perf_counter() + min(enough, budget)
    while len(times) < 2 or perf_counter() < deadline:
        pairs = answer(within(limit, clocked), a)
    return min(times), pairs
