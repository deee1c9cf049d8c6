"""A Python solver that is called in a child process. The child runs this module.

The two exchange pickles: the arguments one way, and (complaint, answer) the other.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import IO, Any, Self

from linalg_pca.comparison.process import deadline, ending, kill
from linalg_pca.comparison.user_solver import load_solver
from linalg_pca.core.errors import InputError
from linalg_pca.verify.answers import Halted, NoAnswer, as_pca_function, call, evaluated

# Loading may import a large library, so it gets at least this long, however short the timeout.
LOADING_SECONDS = 120


class IsolatedSolver:
    """Call it as the solver that it names. After a crash, the next call starts a new child."""

    def __init__(self, name: str, timeout: float, is_pca: bool, values_only: bool) -> None:
        kind = "pca" if is_pca else "eigen"
        parts = "values" if values_only else "pairs"
        # With -P, a student's `numbers.py` in the current folder does not hide Python's own.
        self.command = [sys.executable, "-P", "-m", __name__, name, kind, parts]
        self.timeout = timeout
        self.child: Any = None

    def __enter__(self) -> Self:
        try:
            self._start()
        except Halted as error:
            raise InputError(f"Cannot load the solver. {error}") from None
        except NoAnswer as error:
            raise InputError(str(error)) from None
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def __call__(self, *arguments: Any) -> Any:
        if self.child is None:
            self._start()
        return self._exchange(arguments, self.timeout)

    def _start(self) -> None:
        self.child = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            self._exchange(None, max(self.timeout, LOADING_SECONDS))
        except BaseException:
            self._stop()
            raise

    def _stop(self) -> None:
        if self.child is not None:
            kill(self.child)
            with suppress(OSError), self.child:  # Close its pipes, and wait for it.
                self.child = None

    def _exchange(self, arguments: Any, seconds: float) -> Any:
        try:
            with deadline(self.child, seconds):
                complaint, answer = self._reply_to(arguments)
        except Halted:
            self._stop()
            raise
        if complaint:
            raise NoAnswer(complaint)
        return answer

    def _reply_to(self, arguments: Any) -> tuple[str, Any]:
        try:
            if arguments is not None:
                _send(self.child.stdin, arguments)
            return pickle.load(self.child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise Halted(ending(self.child.wait())) from None


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve(name: str, is_pca: bool, values_only: bool) -> None:
    # The pipes move out of the solver's way. It reads nothing, and what it prints goes to stderr.
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        solve = as_pca_function(load_solver(name)) if is_pca else load_solver(name)
    except InputError as error:
        _send(replies, (str(error), None))
        return
    _send(replies, ("", None))
    while requests.peek(1):
        arguments = pickle.load(requests)
        try:
            # The parent can load NumPy's arrays without the solver's own modules.
            reply = "", call(lambda *given: evaluated(solve(*given), values_only), *arguments)
        except NoAnswer as error:
            reply = str(error), None
        sys.stdout.flush()
        _send(replies, reply)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):  # The parent reports it.
        _serve(sys.argv[1], is_pca=sys.argv[2] == "pca", values_only=sys.argv[3] == "values")
