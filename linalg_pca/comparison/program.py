"""A solver in any language: a program that reads a problem as text, and prints its answer.

docs/verifying.md describes the text. The program is started afresh for each problem.
"""

import os
import shlex
import subprocess
from dataclasses import dataclass
from typing import Any

import numpy as np

from linalg_pca.comparison.process import deadline, ending
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.verify.answers import Halted, NoAnswer

# A failure quotes this many characters of what the program last wrote to standard error.
_QUOTED_CHARACTERS = 200


@dataclass(frozen=True)
class Program:
    """Call it as a solver. `command` is split into words as a shell would, but no shell runs."""

    command: str
    timeout: float
    values_only: bool

    def __post_init__(self) -> None:
        """A program that cannot start is the user's mistake, and no failure of a solver."""
        try:
            with self._start() as process, deadline(process, self.timeout):
                process.communicate(_problem_text(np.eye(2), 1))
        except Halted:
            pass  # The trial will meet it again, and report it with its input.
        except (OSError, ValueError, IndexError) as error:
            raise InputError(
                f"Cannot run {self.command!r}: {error}. Name a program, such as ./solver."
            ) from error

    def __call__(self, given: Array, k: int | None = None) -> Any:
        n = given.shape[1]
        k = k or n
        with self._start() as process, deadline(process, self.timeout):
            output, errors = process.communicate(_problem_text(given, k))
        if process.returncode:
            last_words = errors.decode(errors="replace").strip()[-_QUOTED_CHARACTERS:]
            raise NoAnswer(f"{ending(process.returncode)} {last_words}".strip())
        numbers = _numbers(output, k if self.values_only else k + n * k)
        return numbers if self.values_only else (numbers[:k], numbers[k:].reshape(n, k))

    def _start(self) -> subprocess.Popen[bytes]:
        words = self.command if os.name == "nt" else shlex.split(self.command)
        pipe = subprocess.PIPE
        return subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe)


def _problem_text(given: Array, k: int) -> bytes:
    rows = [" ".join(map(repr, row)) for row in given.tolist()]
    return "\n".join([f"{len(given)} {given.shape[1]} {k}", *rows, ""]).encode()


def _numbers(output: bytes, count: int) -> Array:
    try:
        numbers = np.array(output.decode(errors="replace").split(), np.float64)
    except ValueError as error:
        raise NoAnswer(f"It printed more than numbers: {error}. Use stderr for those.") from None
    if len(numbers) != count:
        raise NoAnswer(f"It printed {len(numbers)} numbers, where {count} were expected.")
    return numbers
