"""A user's solver: finding it by name, and stopping it if it never returns."""

import signal
import sys
import threading
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from linalg_pca.core.errors import InputError
from linalg_pca.verify.answers import Solver

# The system's timer overflows on a much longer wait. This one is over eleven days.
LONGEST_ALARM_SECONDS = 1e6


class Overdue(BaseException):
    """A solver ran out of time. Not an Exception, so that the solver itself cannot swallow it."""


def load_solver(name: str) -> Solver:
    """Return the function named MODULE:FUNCTION or FILE.py:FUNCTION."""
    module, _, function = name.rpartition(":")
    if not (module and function):
        raise InputError(f"{name!r} is not MODULE:FUNCTION. Write it like numpy.linalg:eigh.")
    try:
        found = _imported(module)
        for attribute in function.split("."):
            found = getattr(found, attribute, None)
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
    """Import a file, a module in the current folder, or else an installed module.

    The folder stays on the path, as it does for a script, so the solver finds its neighbours.
    """
    path = Path(module).absolute()
    if path.suffix == ".py":
        sys.path.insert(0, str(path.parent))
        return _imported_file(path)
    sys.path.insert(0, str(Path.cwd()))
    local_file = Path(f"{path}.py")
    return _imported_file(local_file) if local_file.is_file() else import_module(module)


def _imported_file(path: Path) -> Any:
    """Import under a new name, or a student's `numbers.py` would lose to the loaded module."""
    spec: Any = spec_from_file_location(f"solver_{path.stem}", path)
    module = module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module


def time_limited(seconds: float, solve: Solver) -> Solver:
    """Return a solver that raises `Overdue` after this long, where the system has alarms."""
    if sys.platform == "win32":
        return solve
    if threading.current_thread() != threading.main_thread():
        return solve

    def ring(*_: Any) -> None:
        raise Overdue(f"It was stopped after {seconds:g} s.")

    def limited(*arguments: Any) -> Any:
        previous = signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, min(seconds, LONGEST_ALARM_SECONDS))
        try:
            return solve(*arguments)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)

    return limited
