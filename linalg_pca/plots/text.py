"""Names on a plot: choosing a font that has their characters, and placing them without overlap."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.ft2font import FT2Font
from matplotlib.transforms import Bbox
from rich.cells import cell_len

from linalg_pca.core.results import Array
from linalg_pca.core.text import shortened

#: Matplotlib's properties of a text.
Font = dict[str, Any]

FONT_SIZE = 8.5
NAME_WIDTH = 24
REGULAR_WEIGHT = 400

POINTS_PER_INCH = 72
# A label's box in font sizes, estimated from its terminal cells, since measuring text is slow.
CELL_WIDTH = 0.58
PADDING = 0.4
LINE_HEIGHT = 1.3
# In typographic points: the gap between a point and its label, and the radius of a dot.
GAP = 2
DOT_RADIUS = 1
# The directions in which a label is tried, in degrees from straight outward.
TURNS = (0, 30, -30, 60, -60, 90, -90, 120, -120, 150, -150, 180)

_BACKING = {"boxstyle": "square,pad=0.05", "color": "white", "alpha": 0.7, "linewidth": 0}
_LEADER = {"arrowstyle": "-", "color": "#777777", "linewidth": 0.5, "shrinkA": 0, "shrinkB": 1}


def drawable_names(names: Iterable[Any], fallbacks: Iterable[str]) -> tuple[list[str], Font]:
    """Return shortened names, and the text properties to draw them with.

    A name that no installed font can draw is replaced by its fallback, not by empty boxes.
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
        pairs = zip(texts, fallbacks, strict=False)
        texts = [fallback if lacking & set(text) else text for text, fallback in pairs]
    families = dict.fromkeys([*rcParams["font.family"], *filter(None, family_of.values())])
    style = {"family": list(families), "size": FONT_SIZE, "parse_math": False, "usetex": False}
    return texts, style


def column_texts(names: Sequence[str], chosen: Iterable[int]) -> tuple[list[str], Font]:
    """Return `drawable_names` for some columns, with their numbers as the fallbacks."""
    chosen = list(chosen)
    return drawable_names((names[j] for j in chosen), (f"column {j + 1}" for j in chosen))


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


def place_labels(
    ax: Axes, points: Array, texts: list[str], taken: list[Bbox], max_steps: int, **style: Any
) -> list[int]:
    """Write each text near its point, clear of the `taken` boxes, or not at all.

    Earlier texts have first choice, and add their own boxes. One that must move away, by up to
    `max_steps` font sizes, gets a line to its point. Return which were written.
    """
    frame = Bbox(ax.bbox.get_points() * POINTS_PER_INCH / ax.figure.dpi)
    origin = _on_paper(ax, np.zeros(2))
    style |= {"ha": "center", "va": "center", "textcoords": "offset points", "bbox": _BACKING}
    written = []
    for i, (at, text) in enumerate(zip(_on_paper(ax, points), texts, strict=True)):
        if not text:
            continue
        half_size = np.array([CELL_WIDTH * cell_len(text) + PADDING, LINE_HEIGHT]) / 2 * FONT_SIZE
        for step, offset in _offsets(at - origin, half_size, max_steps):
            box = Bbox([at + offset - half_size, at + offset + half_size])
            inside = all(frame.contains(*corner) for corner in box.get_points())
            if inside and not box.count_overlaps(taken):
                leader = _leader(offset, half_size) if step > 0 else None
                ax.annotate(text, tuple(points[i]), tuple(offset), arrowprops=leader, **style)
                taken.append(box)
                written.append(i)
                break
    return written


def dot_boxes(ax: Axes, points: Array) -> list[Bbox]:
    """Return the room that dots at these points take, as `place_labels` counts it."""
    return [Bbox([at - DOT_RADIUS, at + DOT_RADIUS]) for at in _on_paper(ax, points)]


def _on_paper(ax: Axes, points: Array) -> Array:
    """Return data coordinates in typographic points, the unit of font sizes."""
    return ax.transData.transform(points) * POINTS_PER_INCH / ax.figure.dpi


def _offsets(outward: Array, half_size: Array, max_steps: int) -> Iterator[tuple[int, Array]]:
    """Yield where a box's centre can go to clear a point: near before far, outward before in."""
    angles = np.arctan2(outward[1], outward[0]) + np.radians(TURNS)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    for step in range(max_steps + 1):
        for direction in directions:
            nearest = direction / np.abs(direction).max() * (half_size + GAP)
            yield step, nearest + direction * step * FONT_SIZE


def _leader(offset: Array, half_size: Array) -> dict[str, Any]:
    """Return the style of a line that starts on the side of a label that faces its point."""
    side = (offset / half_size).clip(-1, 1)
    return _LEADER | {"relpos": 0.5 - side / 2}
