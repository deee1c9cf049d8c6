"""Time and accuracy of several solvers on one matrix, skipping any that would take too long."""

from collections.abc import Mapping
from contextlib import suppress
from time import perf_counter
from typing import NamedTuple

import numpy as np

from linalg_pca import textbook, verify
from linalg_pca.comparison.user_solver import Eigensolver, Overdue, time_limited
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.eigen.full import eigh
from linalg_pca.eigen.top import top_eigenpairs
from linalg_pca.verify.answers import answer

# The solvers that find only the largest pairs are asked for this many.
TOP_PAIRS = 3
# A call is stopped after twice the budget, but gets at least this long, in which to compile.
SHORTEST_LIMIT_SECONDS = 60
# A quick solver is run again for this long, and its best time counts.
REPEAT_SECONDS = 0.1
# A forecast starts from this order, which even the slowest solver finishes soon.
FIRST_SAMPLE_ORDER = 16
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


SOLVERS: dict[str, Eigensolver] = {
    "textbook jacobi": textbook.jacobi,
    "textbook power": lambda a: textbook.power_iteration(a, min(TOP_PAIRS, len(a))),
    "eigh": eigh,
    "top_eigenpairs": lambda a: top_eigenpairs(a, min(TOP_PAIRS, len(a))),
    "NumPy (LAPACK)": np.linalg.eigh,  # For comparison only.
}


def sample_matrix(n: int) -> Array:
    """Return a covariance matrix whose eigenvalues fall off about as 1/i."""
    x = np.random.default_rng(0).standard_normal((n, n)) / np.sqrt(np.arange(1, n + 1))
    return x @ x.T


def measure_all(solvers: Mapping[str, Eigensolver], a: Array, budget: float) -> list[Measurement]:
    return [measure(name, solve, a, budget) for name, solve in solvers.items()]


def measure(name: str, solve: Eigensolver, a: Array, budget: float) -> Measurement:
    """Time a solver and check its answer, unless it could take over `budget` seconds."""
    n = len(a)
    limit = max(SHORTEST_LIMIT_SECONDS, 2 * budget)
    try:
        expected = _forecast(solve, n, budget, limit)
        if expected > budget:
            return Measurement(name, n, note=f"skipped: it could take {expected:,.0f} s")
        seconds, (values, vectors) = _timed(solve, a, limit, min(REPEAT_SECONDS, budget))
    except InputError as error:
        return Measurement(name, n, note=str(error))
    except Overdue:
        return Measurement(name, n, note=f"stopped after {limit:g} s")
    with np.errstate(all="ignore"):
        residual = verify.residual(a, values, vectors)
        orthogonality = verify.orthonormality(vectors)
    return Measurement(name, n, len(values), seconds, residual, orthogonality)


def _forecast(solve: Eigensolver, n: int, budget: float, limit: float) -> float:
    """Time ever larger samples until the cost at order n, growing as n³, is clear."""
    order = FIRST_SAMPLE_ORDER
    while order < n:
        with suppress(InputError):  # A solver that fails on a sample may yet solve the matrix.
            seconds, _ = _timed(solve, sample_matrix(order), limit, repeat_seconds=0)
            expected = seconds * (n / order) ** 3
            if expected <= budget or seconds > min(TELLING_SECONDS, budget):
                return expected
        order *= 2
    return 0  # No sample took long, and the matrix is at most twice the last.


def _timed(
    solve: Eigensolver, a: Array, limit: float, repeat_seconds: float
) -> tuple[float, tuple[Array, Array]]:
    """Return the best time of at least two runs, since the first may compile, and the answer."""
    times: list[float] = []

    def clocked(a: Array) -> object:
        start = perf_counter()
        result = solve(a)
        times.append(perf_counter() - start)
        return result

    limited = time_limited(limit, clocked)
    pairs = answer(limited, a)
    deadline = perf_counter() + repeat_seconds
    while len(times) < 2 or perf_counter() < deadline:
        pairs = answer(limited, a)
    return min(times), pairs
