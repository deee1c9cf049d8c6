"""The solvers in every comparison, and a caller's beside them. NumPy is the labelled reference."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from linalg_pca import textbook
from linalg_pca.comparison.child_process import IsolatedSolver
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EPS, Array, EighResult
from linalg_pca.core.solver_names import Solver as SolverName
from linalg_pca.eigen.full import eigh
from linalg_pca.eigen.top import top_eigenpairs
from linalg_pca.fitting.pca import pca
from linalg_pca.verify.answers import Solver
from linalg_pca.verify.measures import SLACK
from linalg_pca.verify.tasks import FULL, PCA, TOP, Task


def _textbook_power(a: Array, k: int, tol: float) -> EighResult:
    """Rounding stops the residuals from falling, so ask for at least 25nε: half of the limit."""
    return textbook.power_iteration(a, k, tol=max(tol, SLACK * len(a) * EPS / 2))


def _numpy_top(a: Array, k: int) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(a)
    return values[::-1][:k], vectors[:, ::-1][:, :k]


def _numpy_covariance(table: Array, k: int) -> tuple[Array, Array]:
    centred = table - table.mean(axis=0)
    return _numpy_top(centred.T @ centred / (len(table) - 1), k)


def _numpy_svd(table: Array, k: int) -> tuple[Array, Array]:
    _, singular, axes = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)
    return singular[:k] ** 2 / (len(table) - 1), axes[:k].T


BUILT_IN: dict[str, dict[str, Solver]] = {
    FULL: {
        "textbook jacobi": textbook.jacobi,
        "eigh": eigh,
        "NumPy (LAPACK)": np.linalg.eigh,
    },
    TOP: {
        "textbook power": _textbook_power,
        "top_eigenpairs": top_eigenpairs,
        "NumPy (all, then cut)": _numpy_top,
    },
    PCA: {
        "textbook pca": partial(pca, solver=SolverName.TEXTBOOK_JACOBI),
        "pca": pca,
        "NumPy (covariance)": _numpy_covariance,
        "NumPy (SVD)": _numpy_svd,
    },
}


def checked_solvers(
    task: Task, added: Any, timeout: float, children: ExitStack
) -> dict[str, Solver]:
    """Return the caller's solvers by name. One given as a string gets a process in `children`."""
    solvers = {}
    for name, solve in _named(added):
        if name in solvers or name in BUILT_IN[task.name]:
            raise InputError(f"Two solvers are named {name!r}. Pass a dict with distinct names.")
        if isinstance(solve, str):
            solve = children.enter_context(IsolatedSolver(solve, task, timeout))
        if not callable(solve):
            raise InputError(f"The solver {name!r} is not callable. Pass a function or a class.")
        solvers[name] = solve
    return solvers


def _named(added: Any) -> list[tuple[str, Any]]:
    if added is None:
        return []
    if isinstance(added, Mapping):
        return [(str(name), solve) for name, solve in added.items()]
    if isinstance(added, str) or not isinstance(added, Iterable):
        added = [added]
    return [(_name_of(solve), solve) for solve in added]


def _name_of(solve: Any) -> str:
    """Name a function as the command does, so that NumPy's `eigh` is not taken for ours."""
    if hasattr(solve, "__name__"):
        return f"{solve.__module__}:{solve.__name__}"
    return str(solve)
