"""The solvers in every comparison, and a caller's beside them. NumPy is the labelled reference."""

from collections.abc import Iterable, Mapping
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from linalg_pca import textbook
from linalg_pca.comparison.problems import FULL, PCA, TOP
from linalg_pca.comparison.user_solver import load_solver
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EPS, Array, EighResult
from linalg_pca.core.solver_names import Solver as SolverName
from linalg_pca.eigen.full import eigh
from linalg_pca.eigen.top import top_eigenpairs
from linalg_pca.fitting.pca import pca
from linalg_pca.verify.answers import Solver, as_pca_function
from linalg_pca.verify.measures import SLACK

# A solver's tolerance must be under 1, which any unit vector meets.
_MAX_TOL = 1 - EPS


def _textbook_power(a: Array, k: int, tol: float) -> EighResult:
    """Its residuals stall at rounding, so it is asked for no less than half of that limit."""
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


def built_in_solvers(task: str, tol: float) -> dict[str, Solver]:
    """Return the task's own solvers by name. Those that have a tolerance stop at `tol`."""
    return {name: _prepared(task, solve, tol) for name, solve in BUILT_IN[task].items()}


def checked_solvers(task: str, added: Any, tol: float | None) -> dict[str, Solver]:
    """Return the caller's solvers by name. Without a positive `tol`, each keeps its own."""
    solvers = {}
    for name, solve in _named(added):
        if name in solvers or name in BUILT_IN[task]:
            raise InputError(f"Two solvers are named {name!r}. Pass a dict with distinct names.")
        loaded = load_solver(solve) if isinstance(solve, str) else solve
        if not callable(loaded):
            raise InputError(f"The solver {name!r} is not callable. Pass a function or a class.")
        solvers[name] = _prepared(task, loaded, tol or None)
    return solvers


def _prepared(task: str, solve: Solver, tol: float | None) -> Solver:
    if tol is not None and _takes_tol(solve):
        solve = partial(solve, tol=min(float(tol), _MAX_TOL))
    return as_pca_function(solve) if task == PCA else solve


def _takes_tol(solve: Solver) -> bool:
    """A class is built as `as_pca_function` says, and a `partial` keeps what its maker chose."""
    if isinstance(solve, type) or (isinstance(solve, partial) and "tol" in solve.keywords):
        return False
    try:
        return "tol" in signature(solve).parameters
    except (TypeError, ValueError):  # Some compiled functions have no signature.
        return False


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
