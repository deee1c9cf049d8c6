"""The three ways in which a call fails. Each message names the cause and the remedy."""

from typing import Any

from numpy.linalg import LinAlgError


class InputError(LinAlgError, ValueError):
    """The input cannot be used as it is."""


class TooLargeError(InputError, MemoryError):
    """The job would need more memory than the machine has."""


class ConvergenceError(LinAlgError):
    """An iteration did not reach its accuracy. ``partial`` holds what it had found."""

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial
