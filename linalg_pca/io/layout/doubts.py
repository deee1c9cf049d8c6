"""Rows that hold numbers, but may be no data. Only the user can say, with --totals."""

from linalg_pca.core.errors import InputError
from linalg_pca.io.layout.rows import Row


def user_skips(row: Row, looks_like: str, choice: str | None) -> bool:
    """Return the `choice` of --totals, or ask for it."""
    if choice is None:
        raise InputError(
            f"Row {row} looks like {looks_like}. "
            "Pass --totals skip to leave it out, or --totals keep if it is data."
        )
    return choice == "skip"
