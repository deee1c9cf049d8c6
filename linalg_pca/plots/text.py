"""Names from a table, drawn as plain text, in a font that has their characters."""

import warnings
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font

from linalg_pca.core.text import shortened

FONT_SIZE = 8.5
NAME_WIDTH = 24
REGULAR_WEIGHT = 400


def lettered(names: Iterable[Any], stand_ins: Iterable[str]) -> tuple[list[str], dict[str, Any]]:
    """Return names that fit, and the text properties to draw them with.

    A name that no installed font can draw gives way to its stand-in, not to a row of boxes.
    """
    texts = [shortened(name, NAME_WIDTH) for name in names]
    family_of = {c: _family_with(c) for c in sorted(set("".join(texts))) if not c.isascii()}
    lacking = {c for c, family in family_of.items() if family is None}
    # An SVG that keeps its text as text is drawn with the reader's fonts.
    if lacking and rcParams["svg.fonttype"] != "none":
        warnings.warn(
            "No installed font can draw some of the names, so they are numbered instead. "
            "Install one, such as Noto Sans CJK, and delete Matplotlib's font cache.",
            stacklevel=2,
        )
        pairs = zip(texts, stand_ins, strict=False)
        texts = [stand_in if lacking & set(text) else text for text, stand_in in pairs]
    families = dict.fromkeys([*rcParams["font.family"], *filter(None, family_of.values())])
    style = {"family": list(families), "size": FONT_SIZE, "parse_math": False, "usetex": False}
    return texts, style


def column_texts(names: Sequence[str], chosen: Iterable[int]) -> tuple[list[str], dict[str, Any]]:
    """Return `lettered` names of some columns, whose numbers stand in for them."""
    chosen = list(chosen)
    return lettered((names[j] for j in chosen), (f"column {j + 1}" for j in chosen))


def _family_with(character: str) -> str | None:
    return next((name for name, path in _fonts() if ord(character) in _characters(path)), None)


@cache
def _fonts() -> list[tuple[str, str]]:
    """Return the upright, regular fonts, Matplotlib's own and sans-serif ones first."""
    paths = {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist
        if (font.style, font.weight) == ("normal", REGULAR_WEIGHT)
        and not any(word in font.name for word in ("Last Resort", "Emoji"))
    }
    preferred = ("DejaVu Sans", "Sans CJK JP", "Sans", "Gothic")
    names = sorted(paths, key=lambda name: ([word not in name for word in preferred], name))
    return [(name, paths[name]) for name in names]


@cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # Matplotlib's list outlives a font's removal.
        return frozenset()
