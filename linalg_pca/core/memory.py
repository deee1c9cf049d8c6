"""Refusal of a job that cannot fit, before anything is allocated."""

from linalg_pca.core.errors import TooLargeError
from linalg_pca.core.machine import usable_bytes

#: This many numbers, 134 MB, are taken to fit anywhere. That spares small jobs an import.
SURELY_FITS = 2**24


def fits(numbers: float) -> bool:
    """Return whether this many float64 numbers fit in the memory that this process may use."""
    return numbers < SURELY_FITS or 8 * numbers <= usable_bytes()


def require_room(numbers: float, what: str, remedy: str) -> None:
    if not fits(numbers):
        raise TooLargeError(
            f"{what} would need {8 * numbers / 1e9:,.1f} GB of memory, and this process may use "
            f"{usable_bytes() / 1e9:,.1f} GB. {remedy}"
        )
