"""Refusal of a job that cannot fit, before anything is allocated."""

from functools import cache

from linalg_pca.core.errors import TooLargeError


@cache
def physical_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().total)


def fits(numbers: float) -> bool:
    """Return whether this many float64 numbers fit in physical memory."""
    return numbers < 2**24 or 8 * numbers <= physical_bytes()


def require_room(numbers: float, what: str, remedy: str) -> None:
    if not fits(numbers):
        raise TooLargeError(
            f"{what} would need {8 * numbers / 1e9:,.1f} GB of memory, and this machine has "
            f"{physical_bytes() / 1e9:,.1f} GB. {remedy}"
        )
