"""The names of a file's columns, and the columns that a user means by a name."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches

from linalg_pca.core.errors import InputError
from linalg_pca.core.text import listed
from linalg_pca.io.opened import OpenFile


def column_names(opened: OpenFile) -> list[str]:
    """Return a distinct name for every column. Those without one are named as R names them."""
    given = opened.names or [""] * len(opened.sample)
    names = [_composed(name) or f"V{j + 1}" for j, name in enumerate(given)]
    if opened.names and not opened.names[0]:
        names[0] = "rownames"
    return distinct(names)


def distinct(names: Iterable[str]) -> list[str]:
    """Return the names with " (2)", " (3)" and so on added to those that repeat."""
    found: dict[str, None] = {}
    copies: dict[str, int] = {}
    for name in names:
        new = name
        while new in found:
            copies[name] = copies.get(name, 1) + 1
            new = f"{name} ({copies[name]})"
        found[new] = None
    return list(found)


def resolve(requests: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the columns meant by each name, list "a,b" or range "first:last".

    A column's own name wins, even if it holds a comma or a colon.
    """
    position = {name: j for j, name in enumerate(names)}
    found: list[str] = []
    for request in map(_composed, requests):
        parts = [request] if request in position else map(str.strip, request.split(","))
        for part in parts:
            ends = [part] if part in position else part.split(":", 1)
            places = [position[_existing(name, position)] for name in ends]
            found += names[min(places) : max(places) + 1]
    return found


def find_columns(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the column of each name. Lists and ranges are not expanded."""
    known = dict.fromkeys(names)
    return [_existing(_composed(name), known) for name in wanted]


def model_columns(fitted: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return a model's columns. A data frame keeps spaces around a name, which text files lose."""
    known = set(names)
    return find_columns((name if name in known else name.strip() for name in fitted), names)


def _existing(name: str, names: Collection[str]) -> str:
    if name in names:
        return name
    close = get_close_matches(name, list(names), n=1)
    remedy = f"Is it {close[0]!r}?" if close else f"The columns are {listed(list(names))}."
    raise InputError(f"There is no column {name!r}. {remedy}")


def _composed(name: str) -> str:
    """Return the name with its accents composed, as most systems type them."""
    return unicodedata.normalize("NFC", name)
