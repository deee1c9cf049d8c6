"""The solvers in every comparison, and a caller's beside them. NumPy is the labelled reference."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from linalg_pca import textbook
from linalg_pca.comparison.problems import FULL, PCA, TOP
from linalg_pca.comparison.user_solver import load_solver
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.solver_names import Solver as SolverName
from linalg_pca.eigen.full import eigh
from linalg_pca.eigen.top import top_eigenpairs
from linalg_pca.fit.pca import pca
from linalg_pca.verify.answers import Solver, as_pca_function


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
        "textbook power": textbook.power_iteration,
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


def solvers_for(task: str, added: Any = None) -> dict[str, Solver]:
    """Return the task's own solvers and then the caller's, by name."""
    solvers = dict(BUILT_IN[task])
    for name, solve in _named(added):
        if name in solvers:
            raise InputError(f"Two solvers are named {name!r}. Pass a dict with distinct names.")
        solvers[name] = load_solver(solve) if isinstance(solve, str) else solve
        if not callable(solvers[name]):
            raise InputError(f"The solver {name!r} is not callable. Pass a function or a class.")
    if task == PCA:
        return {name: as_pca_function(solve) for name, solve in solvers.items()}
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
