"""How the solvers tell `explain` what they do: a `note` at the end of each step.

With no listener, a note is one call that does nothing. A listener hears its own thread alone.
Kernels leave their notes out, so while there is a listener, procedures must be run as Python.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from linalg_pca.runtime.procedures import skipped_in_kernels

#: Takes an event and its facts. It must neither change nor keep an array of the solver's.
Listener = Callable[[str, tuple[Any, ...]], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


@skipped_in_kernels
def note(event: str, *facts: Any) -> None:
    """Say what has just been done. In `explanation`, the method named `event` takes the facts."""
    listener = _listener.get()
    if listener is not None:
        listener(event, facts)


def is_heard() -> bool:
    return _listener.get() is not None


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def without_notes(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Silence a step that may run a solver of its own, whose notes are about another matrix."""

    @wraps(function)
    def silenced(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if _listener.get() is None:
            return function(*args, **kwargs)
        with listening(None):
            return function(*args, **kwargs)

    return silenced
