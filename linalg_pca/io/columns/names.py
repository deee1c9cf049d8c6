"""The names of a file's columns, and the columns that a user means by a name."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.text import and_more, listed
from linalg_pca.io.opened import OpenFile

# A message names this many of the columns with the most gaps, which a user could leave out.
MAX_COLUMNS_WITH_GAPS = 5


def column_names(opened: OpenFile) -> list[str]:
    """Return a distinct name for every column. Those without one are named as R names them."""
    given = opened.names or [""] * len(opened.sample)
    names = [composed(name) or f"V{j + 1}" for j, name in enumerate(given)]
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


def resolve(requests: Sequence[str], names: Sequence[str], noun: str = "column") -> list[str]:
    """Return the columns meant by each name, list "a,b" or range "first:last".

    A column's own name wins, even if it holds a comma or a colon. An error calls it a `noun`.
    """
    position = {name: j for j, name in enumerate(names)}
    found: list[str] = []
    for request in map(composed, requests):
        parts = [request] if request in position else map(str.strip, request.split(","))
        for part in parts:
            ends = [part] if part in position else part.split(":", 1)
            places = [position[existing(name, position, noun)] for name in ends]
            found += names[min(places) : max(places) + 1]
    return found


def partition(requests: Sequence[str], names: Collection[str]) -> tuple[list[str], list[str]]:
    """Split requests, item by item, into those that refer to these `names` and all the others."""

    def means_these(part: str) -> bool:
        return part in names or all(end in names for end in part.split(":", 1))

    these: list[str] = []
    others: list[str] = []
    for request in map(composed, requests):
        parts = [part.strip() for part in request.split(",")]
        if request in names or not any(map(means_these, parts)):
            parts = [request]
        for part in parts:
            (these if means_these(part) else others).append(part)
    return these, others


def model_columns(fitted: Sequence[str], names: Sequence[str], noun: str) -> list[str]:
    """Return a model's columns. A data frame keeps spaces around a name, which text files lose."""
    known = dict.fromkeys(names)
    return [existing(name if name in known else name.strip(), known, noun) for name in fitted]


def most_gaps(names: Sequence[str], gaps: Array) -> str:
    """Name the columns with the most gaps, and say how many each has."""
    worst = [j for j in np.argsort(-gaps, kind="stable") if gaps[j]]
    shown = worst[:MAX_COLUMNS_WITH_GAPS]
    counts = ", ".join(f"{names[j]!r:.60} ({gaps[j]:,})" for j in shown)
    return counts + and_more(len(worst) - len(shown))


def existing(name: str, names: Collection[str], noun: str) -> str:
    """Return the column of this name. Lists and ranges are not expanded."""
    name = composed(name)
    if name in names:
        return name
    close = get_close_matches(name, list(names), n=1)
    remedy = f"Is it {close[0]!r}?" if close else f"The {noun}s are {listed(list(names))}."
    raise InputError(f"There is no {noun} {name!r}. {remedy}")


def composed(name: str) -> str:
    """Return the name with its accents composed, as most systems type them."""
    return unicodedata.normalize("NFC", name)
