"""Names, counts and numbers for messages and tables, with control characters escaped."""

import unicodedata
from collections.abc import Sequence
from decimal import Decimal

_DIRECTION_OVERRIDES = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
# Unicode's categories of control codes, lone surrogates, and line and paragraph separators.
_CONTROL_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
# In this range, four decimals show from three to ten digits.
_MIN_PLAIN = 0.01
_MAX_PLAIN = 1e6


def printable(text: object) -> str:
    r"""Return `text` with every character that could control a terminal spelled out.

    >>> print(printable("身長\x1b[2J\n"))
    身長\x1b[2J\n
    """
    return "".join(ascii(c)[1:-1] if _is_control(c) else c for c in str(text))


def _is_control(c: str) -> bool:
    return (
        unicodedata.category(c) in _CONTROL_CATEGORIES
        or unicodedata.bidirectional(c) in _DIRECTION_OVERRIDES
        or c in "\ufffe\uffff"  # XML, and so SVG, forbids these two.
    )


def shortened(name: object, cells: int) -> str:
    """Return a printable name that fills at most this many terminal cells. A kanji fills two.

    The middle is cut out, since names often differ at the end.

    >>> shortened("population_in_2023", 13)
    'populati…2023'
    """
    from rich.cells import cell_len, chop_cells

    text = printable(name)
    if cell_len(text) <= cells:
        return text
    kept_cells = cells - cell_len("…")
    ending_cells = kept_cells // 3
    ending = text[len(text) - ending_cells :]
    while cell_len(ending) > ending_cells:
        ending = ending[1:]
    beginning = chop_cells(text, kept_cells - cell_len(ending))[0]
    return f"{beginning}…{ending}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """Return the first names, in quotes, and how many more there are."""
    shown = ", ".join(f"{name!r:.60}" for name in names[:most])
    return shown + and_more(len(names) - most)


def and_more(count: int) -> str:
    return f" and {count:,} more" if count > 0 else ""


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def number(value: float | Decimal) -> str:
    """Return four decimals, with an exponent where they would say too little or too much."""
    if value == 0:
        return "0"
    if _MIN_PLAIN <= abs(float(value)) < _MAX_PLAIN:
        return f"{Decimal(value):.4f}"
    return f"{Decimal(value):.4e}"
