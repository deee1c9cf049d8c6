"""`compare`: choose the problems and the solvers, time them, and judge their answers."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from numbers import Real
from typing import Any

from linalg_pca.comparison import problems
from linalg_pca.comparison.problems import SIZES, Problem
from linalg_pca.comparison.rows import Row, rows_of
from linalg_pca.comparison.solvers import BUILT_IN, checked_solvers
from linalg_pca.comparison.timing import time_in_turns
from linalg_pca.core.checks import flag, whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.verify.answers import Solver
from linalg_pca.verify.components import ITERATIVE_TOL
from linalg_pca.verify.tasks import FULL, PCA, TOP, Task

# Unless k is given, the solvers that find only the largest pairs are asked for this many.
TOP_PAIRS = 3
# A child process is stopped after twice the budget, but gets at least these seconds, to compile.
MIN_TIMEOUT = 60
_MAX_SEED = 2**63 - 1


def compare(
    data: Any = None,
    solvers: Any = None,
    *,
    k: int | None = None,
    top: bool = False,
    pca: bool = False,
    family: str | None = None,
    sizes: Iterable[int] = SIZES,
    seed: int = 0,
    budget: float = 10,
    tol: float | None = None,
    progress: Callable[[list[Row]], object] | None = None,
) -> list[Row]:
    """Time and judge your solvers beside the textbook's, the tuned ones and NumPy's.

    By default your solvers are ``f(a) -> (values, vectors)``, for all the pairs. The built-in
    solvers of the top three pairs are then compared too, among themselves.

    Parameters
    ----------
    data : symmetric matrix or, with `pca`, table, optional
        By default the inputs are made from `family`, `sizes` and `seed`.
    solvers : dict by name, list, or one solver, optional
        Each is a function, a PCA class, or a name such as ``"scipy.linalg:eigh"``. A named
        solver runs and is timed in a child process, so a crash or a hang is only a failed row.
        A function or a class runs in this process, with no time limit.
    k : int, optional
        How many pairs or components to ask for. Without `pca` it implies `top`.
    top : bool
        Compare ``f(a, k)``, for the k algebraically largest pairs. k is 3 by default.
    pca : bool
        Compare ``f(table, k) -> (variances, axes)``, or classes. By default k is all components.
    family : str, optional
        One of the gallery's matrices or tables. By default, random ones.
    sizes : iterable of int
        The orders of the matrices, or the columns of the random tables.
    seed : int
    budget : float
        A solver is skipped if one call could take more seconds than this.
    tol : float, optional
        Added to the limits of every solver. By default 0 for all the pairs, and otherwise 1e-10.
        The built-in iterative solvers stop at it. If you give a positive one, it is also passed to
        each of your functions that has a parameter named ``tol``.
    progress : function, optional
        It is called with the rows of each task and input, as soon as they are ready.

    Returns
    -------
    list of dict
        One row for each solver on each input, as ``linalg-pca compare --json`` prints them.
        `passed` is the verdict of `verify`, or None if the solver was skipped, and `reason` says
        why. `seconds` is the median run. `rank` is None unless the solver passed, and `tied_with`
        names the solvers that the noise cannot tell from it.

    Raises
    ------
    InputError
        If the input or an option is invalid, or a named solver cannot be loaded.

    Examples
    --------
    >>> lazy = {"lazy": lambda a: (a.diagonal(), [[1, 0], [0, 1]])}
    >>> rows = compare([[2, 1], [1, 2]], lazy, budget=0.001)
    >>> [(row["solver"], row["rank"]) for row in rows if not row["passed"]]
    [('lazy', None)]
    """
    task = Task(_task_name(k, flag(top, "top"), flag(pca, "pca")))
    _require_between_zero_and(math.inf, budget, "budget")
    if tol is not None:
        _require_between_zero_and(1, tol, "tol")
    if k is not None:
        k = whole_number(k, "k", 1, problems.IMPOSSIBLE_ORDER)

    rows = []
    with ExitStack() as children:
        added = checked_solvers(task, solvers, max(MIN_TIMEOUT, 2 * budget), children)
        for given in _inputs(task, data, family, sizes, seed):
            if k is not None and data is not None:  # For a range of sizes, k is cut to fit each.
                whole_number(k, "k", 1, task.max_pairs(given))
            for problem in _problems(task, given, k, tol):
                built_in = BUILT_IN[problem.task.name]
                entered: dict[str, tuple[Solver, float | None]]
                entered = {name: (solve, problem.task.tol) for name, solve in built_in.items()}
                if problem.task.name == task.name:
                    entered |= {name: (solve, tol or None) for name, solve in added.items()}
                ready = rows_of(problem, time_in_turns(entered, problem, budget))
                if progress is not None:
                    progress(ready)
                rows += ready
    return rows


def _task_name(k: int | None, top: bool, pca: bool) -> str:
    if top and pca:
        raise InputError("top is for eigensolvers. For the top components, give pca and k.")
    if pca:
        return PCA
    return TOP if top or k is not None else FULL


def _require_between_zero_and(most: float, value: Any, name: str) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= most):
        raise InputError(f"{name} is {value!r:.60}. Choose a number from 0 to {most}.")


def _inputs(
    task: Task, data: Any, family: str | None, sizes: Iterable[int], seed: int
) -> Iterable[Array]:
    if data is None:
        generated = problems.generated_tables if task.name == PCA else problems.generated_matrices
        return generated(family, sizes, whole_number(seed, "seed", 0, _MAX_SEED))
    if family is not None:
        raise InputError("There is both an input and a family. Give one of them.")
    return [problems.checked_table(data) if task.name == PCA else problems.checked_matrix(data)]


def _problems(task: Task, given: Array, k: int | None, tol: float | None) -> Iterator[Problem]:
    """Without a `tol`, fewer than all the pairs get 1e-10, since a solver may iterate to that."""
    max_pairs = task.max_pairs(given)
    exact_tol = float(0 if tol is None else tol)
    iterative_tol = float(ITERATIVE_TOL if tol is None else tol)
    if task.name == PCA:
        k = min(k or max_pairs, max_pairs)
        yield Problem(Task(PCA, exact_tol if k == max_pairs else iterative_tol), given, k)
        return
    if task.name == FULL:
        yield Problem(Task(FULL, exact_tol), given)
    yield Problem(Task(TOP, iterative_tol), given, min(k or TOP_PAIRS, max_pairs))
