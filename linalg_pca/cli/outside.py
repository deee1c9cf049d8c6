"""Someone else's solver: finding it by name, and stopping it if it never returns."""

import signal
import sys
import threading
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

Solver = Callable[[Any], Any]


class Overdue(BaseException):
    """A solver ran out of time. Not an Exception, so that the solver itself cannot swallow it."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix


def load_solver(name: str) -> Solver:
    """Return the function named MODULE:FUNCTION or FILE.py:FUNCTION."""
    from linalg_pca.core.errors import InputError

    module, _, function = name.rpartition(":")
    if not (module and function):
        raise InputError(f"{name!r} is not MODULE:FUNCTION. Write it like numpy.linalg:eigh.")
    try:
        found = reduce(
            lambda x, part: getattr(x, part, None), function.split("."), _imported(module)
        )
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Cannot load {name!r}: {type(error).__name__}: {error}. Check the name and the file."
        ) from error
    if not callable(found):
        raise InputError(
            f"{module} has no function {function!r}. Name one that returns (values, vectors)."
        )
    return found


def _imported(module: str) -> Any:
    path = Path(module).absolute()
    is_file = path.suffix == ".py"
    # The folder stays on the path, as it does for a script, so the solver finds its neighbours.
    sys.path.insert(0, str(path.parent if is_file else Path.cwd()))
    if not is_file and not Path(f"{module}.py").is_file():
        return import_module(module)
    # By its path, or a student's `numbers.py` would lose to the loaded module of that name.
    source = path if is_file else f"{path}.py"
    spec: Any = spec_from_file_location(f"solver_{path.stem}", source)
    loaded = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def within(seconds: float, solve: Solver) -> Solver:
    """Return a solver that raises `Overdue` after this long, where the system has alarms."""
    if not hasattr(signal, "setitimer") or threading.current_thread() != threading.main_thread():
        return solve

    def limited(a: Any) -> Any:
        given = a.copy()  # The solver may overwrite its input.

        def ring(*_: Any) -> None:
            raise Overdue(given)

        previous = signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e6))
        try:
            return solve(a)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)

    return limited
