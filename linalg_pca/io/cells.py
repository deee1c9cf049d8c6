"""What a cell means: a number, a gap or a word. `json_value` writes numbers and gaps for JSON."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linalg_pca.core.results import Array

# "-" and "none" are not here: in accounts and surveys they often mean zero.
GAPS = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "null", "\\n", ".", "?"})
OTHER_MARK = {".": ",", ",": "."}

# Typeset and full-width signs, the spaces and apostrophes that group digits, and Fortran's D.
_TYPOGRAPHY = str.maketrans("−–－＋．，\u00a0\u2009\u202f’'dD", "---+.,     ee")
_EXPONENT = r"(?:[eE][+-]?\d+)?"
# For each decimal mark: numbers such as -1.5e3, and those with groups, such as 1,234.5.
_PLAIN = {
    mark: re.compile(rf"[+-]?(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}") for mark in ".,"
}
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d?\d?(?:[ {other}]\d\d\d?)*[ {other}]\d\d\d(?:[{mark}]\d+)?")
    for mark, other in OTHER_MARK.items()
}
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# The characters of plainly written numbers.
_PLAIN_CHARACTERS = {mark: re.compile(rf"[-+0-9eE {mark}]*") for mark in ".,"}
# "$12", "<0.5", "(3)", "12%" and "12 kg", but not "1st", "3A", "4WD", "2002 Jan" or "50+".
_AMOUNT = re.compile(
    r"(?!\d+(st|nd|rd|th|[A-Z])$|\d[A-Z]+$)"  # No ordinal or code,
    r"(?!.*(?i:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|\d ?[ap]m$))"  # and no date or time.
    r"[-+(='\"\s]*(?P<bound>[<>≤≥]=?)?"
    r"[~\s]*(?P<currency>[A-Z]{0,2}[$€£¥₹])?"
    r"[-+(\s]*(?P<number>[\d.,]*\d)"
    r"\s?(?P<unit>(?![-+_.:])[^\d\s]{0,8}?)[)\"]?"
)
_OPEN_CLASS = re.compile(r"\d+\+")  # The last of the classes "0", "1" and "2+".
_SHORT_CODE = re.compile(r"\d\d?|[A-Z]{1,2}")  # Chromosomes and playing cards have such names.
_INFINITE = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
# A column of n cells has at most max(MAX_CATEGORIES, √n) categories.
MAX_CATEGORIES = 12


def is_gap(cell: str, gaps: frozenset[str] = GAPS) -> bool:
    return cell.lower() in gaps


def value(cell: str, mark: str, grouped: bool = True) -> float | None:
    """Return the number that the cell spells with this decimal mark, if it spells one.

    Unless thousands may be `grouped`, a cell such as 1,234 is ambiguous, and gives None.
    """
    if not _PLAIN[mark].fullmatch(cell):
        # "d" is Fortran's exponent only before a sign: "1d3" is a label.
        if re.search(r"[dD](?![+-])", cell):
            return None
        cell = cell.translate(_TYPOGRAPHY)
        if _GROUPED[mark].fullmatch(cell):
            if not grouped and _AMBIGUOUS.fullmatch(cell):
                return None
            cell = cell.replace(OTHER_MARK[mark], "").replace(" ", "")
        elif not _PLAIN[mark].fullmatch(cell):
            return None
    return float(cell.replace(",", "."))


def any_value(cell: str, likely: str = ".") -> float | None:
    """Return the cell's number under either decimal mark, for telling numbers from words."""
    number = value(cell, likely)
    return value(cell, OTHER_MARK[likely]) if number is None else number


def is_number(cell: str) -> bool:
    return any_value(cell) is not None


def is_amount(cell: str) -> bool:
    """Return whether the cell is a number, or one with a unit, a bound or a currency sign."""
    if is_number(cell) or _INFINITE.fullmatch(cell):
        return True
    match = _AMOUNT.fullmatch(cell)
    return match is not None and is_number(match["number"])


def are_measurements(cells: Sequence[str]) -> bool:
    """Return whether cells are meant as numbers, so that any other text among them is a fault.

    One word that is repeated, such as "absent", does not outweigh many different numbers.
    Bounds alone ("<=3cm"), a few mixed units ("100m", "1mile") and "0, 1, 2+" are categories.
    So is "1, 2, X, Y", but not a column with only one letter, which may be a typo or a gap.
    """
    kinds = set(cells)
    amounts = set(filter(is_amount, kinds))
    most_kinds_are_words = 2 * len(amounts) < len(kinds)
    if most_kinds_are_words and 2 * sum(cell in amounts for cell in cells) < len(cells):
        return False
    letters = [kind for kind in kinds - amounts if len(kind) == 1]
    if len(letters) > 1 and all(map(_SHORT_CODE.fullmatch, kinds)):
        return False

    max_categories = max(MAX_CATEGORIES, math.sqrt(len(cells)))
    if any(map(is_number, amounts)):
        repeated = len(kinds) <= min(max_categories, len(cells) / 2)
        return not (repeated and any(map(_OPEN_CLASS.fullmatch, kinds)))

    # No cell is a bare number: each amount has a unit, a currency sign or a bound.
    exact = [match for match in map(_AMOUNT.fullmatch, amounts) if match and not match["bound"]]
    units = {match.group("currency", "unit") for match in exact}
    if len(units) == 1 and amounts == kinds:
        return len(exact) > 1
    return len(exact) > max_categories


def plain_values(cells: Sequence[str], mark: str = ".") -> Array | None:
    """Return a column's numbers if NumPy can parse them all, which is quick, or else None."""
    if not _PLAIN_CHARACTERS[mark].fullmatch("".join(cells)):
        return None
    if mark == ",":
        cells = [cell.replace(",", ".") for cell in cells]
    try:
        return np.array(cells, float)
    except ValueError:
        return None


def is_ambiguous(cell: str) -> bool:
    """Return whether the cell is like 1,234: a thousand in one country and one in another."""
    return _AMBIGUOUS.fullmatch(cell) is not None


def json_value(values: Any) -> Any:
    """Return Python's lists and numbers. JSON has no NaN or infinity, so those become None."""
    if isinstance(values, tuple):
        return values
    array = np.asarray(values)
    if array.dtype.kind == "f":
        array = np.where(np.isfinite(array), array, np.array(None))
    return array.tolist()


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers. ``grouped`` lets the other mark separate thousands."""

    mark: str = "."
    grouped: bool = False
    gaps: frozenset[str] = GAPS

    def read(self, cell: str) -> float | None:
        """Return the cell's number, NaN for a gap, and None for anything else."""
        return math.nan if is_gap(cell, self.gaps) else value(cell, self.mark, self.grouped)

    def spelled(self, number: float) -> str:
        """Return the shortest cell that reads as this number."""
        return "" if math.isnan(number) else str(number).removesuffix(".0").replace(".", self.mark)

    def codes(self) -> list[float]:
        """Return the numbers that the user declared to be gaps, such as -999 or inf."""
        declared = self.gaps - GAPS
        numbers = [
            float(gap) if _INFINITE.fullmatch(gap) else any_value(gap, self.mark)
            for gap in declared
        ]
        return [number for number in numbers if number is not None]
