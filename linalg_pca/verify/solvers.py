"""The public functions that run a trial, one for each task."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from linalg_pca.core.checks import flag
from linalg_pca.verify.answers import Solver
from linalg_pca.verify.inputs import EigenTask, PCATask
from linalg_pca.verify.tasks import FULL, PCA, TOP
from linalg_pca.verify.trial import Trial, run

SIZES = (1, 2, 3, 5, 10, 21, 40)
EXAMPLES = 100


def solver(
    solve: Solver,
    *,
    sizes: Iterable[int] = SIZES,
    examples: int = EXAMPLES,
    tol: float = 0,
    families: Iterable[str] | None = None,
    definite: bool = False,
    float32: bool = False,
    values_only: bool = False,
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
    families : iterable of str, optional
        Try only these families of the gallery, and no strategy.
    definite : bool
        Try only positive definite matrices.
    float32 : bool
        Pass float32 input, and judge by its ε.
    values_only : bool
        The solver returns the values alone.

    Returns
    -------
    Trial
        True if no attempt failed. It has the grades, and the smallest failing input.

    Raises
    ------
    InputError
        If a family is unknown, or the options leave no input to try.

    Examples
    --------
    >>> solver(np.linalg.eigh, sizes=[3], examples=0).grades
    {'ordinary input': True, 'extreme scales': True, 'relative accuracy': False}
    """
    options = _options(solve, tol, float32, values_only)
    task = EigenTask(FULL, sizes=sorted(sizes), definite=flag(definite, "definite"), **options)
    return run(task, examples, families)


def top_solver(
    solve: Solver,
    *,
    sizes: Iterable[int] = SIZES,
    examples: int = EXAMPLES,
    tol: float = 0,
    families: Iterable[str] | None = None,
    definite: bool = False,
    float32: bool = False,
    values_only: bool = False,
) -> Trial:
    """Try ``solve(a, k) -> (values, vectors)``, which returns the k algebraically largest pairs.

    Each matrix of order n is tried with k = 1, 3 and n − 1, as far as those are below n. The
    pairs may come in any order.

    Parameters
    ----------
    solve : callable
    sizes, examples, tol, families, definite, float32, values_only
        As in `solver`.

    Returns
    -------
    Trial
        True if no attempt failed. It has the grades, and the smallest failing input.

    Examples
    --------
    >>> import linalg_pca as lp
    >>> top_solver(lp.top_eigenpairs, sizes=[4], examples=0, tol=1e-10).passed
    True
    """
    options = _options(solve, tol, float32, values_only)
    task = EigenTask(TOP, sizes=sorted(sizes), definite=flag(definite, "definite"), **options)
    return run(task, examples, families)


def pca_solver(
    solve: Any,
    *,
    examples: int = EXAMPLES,
    tol: float = 0,
    families: Iterable[str] | None = None,
    float32: bool = False,
    values_only: bool = False,
) -> Trial:
    """Try ``solve(table, k) -> (variances, axes)``, or a class like scikit-learn's ``PCA``.

    Variances have the divisor N − 1 and come largest first, and the axes are in columns. The
    function may also return a fitted estimator. A class is called as
    ``solve(n_components=k).fit(table)``. Each table is tried with one component and with all.

    Parameters
    ----------
    solve : callable or class
    examples, tol, families, float32, values_only
        As in `solver`. The families are those of `gallery.tables`.

    Returns
    -------
    Trial
        True if no attempt failed. It has the grades, and the smallest failing input.

    Examples
    --------
    >>> import linalg_pca as lp
    >>> pca_solver(lp.pca, examples=0).passed
    True
    """
    task = PCATask(PCA, **_options(solve, tol, float32, values_only))
    return run(task, examples, families)


def _options(solve: Any, tol: float, float32: bool, values_only: bool) -> dict[str, Any]:
    dtype = np.float32 if flag(float32, "float32") else np.float64
    values_only = flag(values_only, "values_only")
    return {"solve": solve, "tol": tol, "dtype": dtype, "values_only": values_only}
