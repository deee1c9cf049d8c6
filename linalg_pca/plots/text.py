"""Names from a table, drawn as plain text, in a font that has their characters."""

import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.ft2font import FT2Font
from matplotlib.transforms import Bbox

from linalg_pca.core.results import Array
from linalg_pca.fit.summary import shortened, width

SIZE = 8.5
CELLS = 24
TURNS = (0, 30, -30, 60, -60, 90, -90, 120, -120, 150, -150, 180)
_BACKING = {"boxstyle": "square,pad=0.05", "color": "white", "alpha": 0.7, "linewidth": 0}
_LEADER = {"arrowstyle": "-", "color": "#777777", "linewidth": 0.5, "shrinkA": 0, "shrinkB": 1}


def lettered(names: Iterable[Any], stand_ins: Iterable[str]) -> tuple[list[str], dict[str, Any]]:
    """Return names that fit, and the text properties to draw them with.

    A name that no installed font can draw gives way to its stand-in, not to a row of boxes.
    """
    texts = [shortened(name, CELLS) for name in names]
    family_of = {c: _family_with(c) for c in sorted(set("".join(texts))) if not c.isascii()}
    lacking = {c for c, family in family_of.items() if family is None}
    # An SVG that keeps its text as text is drawn with the reader's fonts.
    if lacking and rcParams["svg.fonttype"] != "none":
        warnings.warn(
            "No installed font can draw some of the names, so they are numbered instead. "
            "Install one, such as Noto Sans CJK, and delete Matplotlib's font cache.",
            stacklevel=2,
        )
        texts = [b if lacking & set(a) else a for a, b in zip(texts, stand_ins, strict=False)]
    families = dict.fromkeys([*rcParams["font.family"], *filter(None, family_of.values())])
    style = {"family": list(families), "size": SIZE, "parse_math": False, "usetex": False}
    return texts, style


def _family_with(character: str) -> str | None:
    return next((name for name, path in _fonts() if ord(character) in _characters(path)), None)


@cache
def _fonts() -> list[tuple[str, str]]:
    """Return the upright, regular fonts, Matplotlib's own and sans-serif ones first."""
    paths = {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400)
        and not any(word in font.name for word in ("Last Resort", "Emoji"))
    }
    order = ("DejaVu Sans", "Sans CJK JP", "Sans", "Gothic")
    return sorted(paths.items(), key=lambda font: ([w not in font[0] for w in order], font[0]))


@cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # Matplotlib's list outlives a font's removal.
        return frozenset()


def place_labels(
    ax: Axes, points: Array, texts: list[str], taken: list[Bbox], reach: int, **style: Any
) -> list[int]:
    """Write each text near its point, clear of the `taken` boxes, or not at all.

    Earlier texts have first choice, and add their own boxes. One that must stand off, by up to
    `reach` steps, gets a line to its point. Return which were written.
    """
    frame = Bbox(ax.bbox.get_points() * 72 / ax.figure.dpi)
    origin, written = _on_paper(ax, np.zeros(2)), []
    style |= {"ha": "center", "va": "center", "textcoords": "offset points", "bbox": _BACKING}
    for i, (at, text) in enumerate(zip(_on_paper(ax, points), texts, strict=True)):
        half = np.array([0.29 * width(text) + 0.2, 0.65]) * SIZE
        for step, offset in _offsets(at - origin, half, reach):
            box = Bbox([at + offset - half, at + offset + half])
            inside = all(frame.contains(*corner) for corner in box.get_points())
            if text and inside and not box.count_overlaps(taken):
                taken.append(box)
                written.append(i)
                leader = _LEADER | {"relpos": 0.5 - (offset / half).clip(-1, 1) / 2}
                line = leader if step else None
                ax.annotate(text, tuple(points[i]), tuple(offset), arrowprops=line, **style)
                break
    return written


def dot_boxes(ax: Axes, points: Array) -> list[Bbox]:
    """Return the room that dots at these points take, as `place_labels` counts it."""
    return [Bbox([at - 1, at + 1]) for at in _on_paper(ax, points)]


def _on_paper(ax: Axes, points: Array) -> Array:
    """Return data coordinates in typographic points, the unit of font sizes."""
    return ax.transData.transform(points) * 72 / ax.figure.dpi


def _offsets(outward: Array, half: Array, reach: int) -> Iterator[tuple[int, Array]]:
    """Yield where a box's centre can go to clear a point: near before far, outward before in."""
    angles = np.arctan2(outward[1], outward[0]) + np.radians(TURNS)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    for step in range(reach + 1):
        for direction in directions:
            yield step, direction / np.abs(direction).max() * (half + 2) + direction * step * SIZE
