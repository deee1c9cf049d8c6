"""Which columns are measurements, which are labels, and why."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from linalg_pca.core.errors import InputError
from linalg_pca.io.cells import are_measurements, bare_values, is_gap, is_number
from linalg_pca.io.source import Options, Source

EMPTY = "empty"
# A column that runs 1, 2, 3 for fewer rows than this may well be a measurement.
COUNTED_ROWS = 10

_ROW_NAMES = re.compile(r"row[._ ]?names?|unnamed: 0(\.\d+)?|__index_level_\d+__", re.IGNORECASE)
# What a row may stand for. Alone, such a name could also head a count or a yes-or-no column.
_ITEM = (
    "(u?subj(ect)?|pat(ient)?|participant|respondent|person|individual|student|child|family|user"
    "|customer|employee|animal|sample|specimen|obs(ervation)?|case|record|item|object|trial|run"
    "|plot|site|station|study|pair|game)"
)
_IDENTIFIER = re.compile(
    rf"(?i:(.*[\W_])?(f|i|u|uu)?id|id[\W_].*|{_ITEM}[\W_]?(id|n[or]\.?))|.*[a-z]I[Dd]"
)
_SERIAL = re.compile(
    r"#|№|n[or]\.?|index|idx|[ps]id|row|obs|case|(.*[\W_])?(no|nr)\.", re.IGNORECASE
)
# Names that agree with values which count up or are padded, and names that speak against it.
_KEY = re.compile(
    rf"(?i){_ITEM}|n|id.*|.*(no|nr|num|number|code|key|rank|zip|plz|fips|phone|(?-i:ID))"
)
_QUANTITY = re.compile(r"(?i)(t|x|time|age|day|week|month|year|dose|depth|count)([\W_].*)?")
_DATE = re.compile(r"(.*[\W_])?(date|datetime|timestamp)", re.IGNORECASE)


class Roles(NamedTuple):
    """Columns by name. ``set_aside`` gives the reason for each one that is not used."""

    used: list[str]
    labels: list[str]
    weights: str | None
    set_aside: dict[str, str]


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


def column_names(source: Source) -> list[str]:
    """Return a distinct name for every column, with accents composed as on most systems."""
    given = source.names or [""] * len(source.sample)
    unnamed = ["rownames" if source.names and j == 0 else f"V{j + 1}" for j in range(len(given))]
    return distinct(_composed(name) or other for name, other in zip(given, unnamed, strict=True))


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def assign_roles(source: Source, options: Options, fitted: Sequence[str] | None = None) -> Roles:
    """Decide each column's part. `fitted` gives the exact columns to use, in their order."""
    names = column_names(source)
    chosen = _fitted(fitted, names) if fitted else resolve(options.columns, names)
    weights = _single(options.weights, names)
    told = dict.fromkeys(resolve(options.exclude, names), "excluded")
    told |= dict.fromkeys(resolve(options.labels, names), "label")
    told |= {weights: "weights"} if weights else {}
    used = dict.fromkeys(name for name in chosen if fitted or name not in told)
    labels, set_aside = [], {}
    for j, name in enumerate(names):
        if name in used:
            continue
        reason = told.get(name) or _why_not_measured(source, j, options.gaps)
        if reason is None and not chosen:
            _refuse_unclear(source, j, name, leading=not used)
            used[name] = None
        elif chosen and reason in (None, EMPTY):
            set_aside[name] = "not in the model" if fitted else "not chosen"
        else:
            set_aside[name] = reason or ""
            labels += [name] if reason not in ("excluded", "weights", EMPTY) else []
    return Roles(list(used), labels, weights, set_aside)


def _why_not_measured(source: Source, j: int, gaps: frozenset[str]) -> str | None:
    """Return why a column is set aside. One of numbers is so only if its name and values agree."""
    if j in source.labels:
        return source.labels[j]
    if source.names is None and j in source.typed:
        return None
    name = f"V{j + 1}" if source.names is None else source.names[j]
    cells = source.sample[j]
    if _ROW_NAMES.fullmatch(name) or (name == "" and j == 0 and any(cells)):
        return "row names"
    if bare_values(cells) is None:
        cells = [cell for cell in cells if not is_gap(cell, gaps)]
        if not cells:
            return EMPTY
        if not are_measurements(cells):
            return "text"
    coded = re.fullmatch(_ITEM, name.lower()) and not all(map(is_number, cells))  # 135, 136A
    if coded or _IDENTIFIER.fullmatch(name):
        return None if any(re.search(r"[.,]\d*[1-9]", cell) for cell in cells) else "identifier"
    if j in source.typed or not all(map(str.isdecimal, cells)):
        return None
    serial = (name == "" or _SERIAL.fullmatch(name)) and len(set(cells)) == len(cells)
    if serial or (_KEY.fullmatch(name) and _counts_up(cells)):
        return "row numbers"
    if _DATE.fullmatch(name) and min(map(len, cells)) >= len("yymdd"):
        return "dates"
    return "codes with leading zeros" if _KEY.fullmatch(name) and _are_padded(cells) else None


def _counts_up(cells: Sequence[str]) -> bool:
    start = 0 if "0" in cells[:1] else 1
    return len(cells) >= COUNTED_ROWS and all(c == str(i) for i, c in enumerate(cells, start))


def _are_padded(cells: Sequence[str]) -> bool:
    whole = all(cell.isdecimal() or is_gap(cell) for cell in cells)
    return whole and any(len(cell) > 3 and cell[0] == "0" for cell in cells)


def _refuse_unclear(source: Source, j: int, name: str, leading: bool) -> None:
    """Ask about a column whose values alone look like labels. Row numbers lead the measurements."""
    cells = () if j in source.typed else source.sample[j]
    counter = leading and _counts_up(cells) and not _QUANTITY.fullmatch(name)
    if counter or _are_padded(cells):
        raise InputError(
            f"Column {name!r:.60} holds {listed(cells[:3])}, …, which could be labels or "
            "measurements. Set it aside with --label, or list it in --columns to use it."
        )


def resolve(requests: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the columns meant by each name, list "a,b" or range "first:last"."""
    position = {name: j for j, name in enumerate(names)}
    found: list[str] = []
    for request in map(_composed, requests):
        for part in [request] if request in position else map(str.strip, request.split(",")):
            first, colon, last = part.partition(":")
            if part in position or not colon:
                first = last = part
            i, j = sorted(position[_present(name, position)] for name in (first, last))
            found += names[i : j + 1]
    return found


def _single(request: str | None, names: Sequence[str]) -> str | None:
    return None if request is None else _present(_composed(request), dict.fromkeys(names, 0))


def _fitted(fitted: Sequence[str], names: Sequence[str]) -> list[str]:
    known = dict.fromkeys(names, 0)
    return [_present(_composed(name if name in known else name.strip()), known) for name in fitted]


def _present(name: str, names: dict[str, int]) -> str:
    if name in names:
        return name
    close = get_close_matches(name, list(names), n=1)
    remedy = f"Is it {close[0]!r}?" if close else f"The columns are {listed(list(names))}."
    raise InputError(f"There is no column {name!r}. {remedy}")


def listed(names: Sequence[str], most: int = 8) -> str:
    """Return the first names, in quotes, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"{name!r:.60}" for name in names[:most]) + more
