"""Labels placed beside their points, where they cover nothing else."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox
from rich.cells import cell_len

from linalg_pca.core.results import Array
from linalg_pca.plots.text import FONT_SIZE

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


def place_labels(
    ax: Axes, points: Array, texts: list[str], taken: list[Bbox], most_steps: int, **style: Any
) -> list[int]:
    """Write each text near its point, clear of the `taken` boxes, or not at all.

    Earlier texts have first choice, and add their own boxes. One that must stand off, by up to
    `most_steps` font sizes, gets a line to its point. Return which were written.
    """
    frame = Bbox(ax.bbox.get_points() * POINTS_PER_INCH / ax.figure.dpi)
    origin = _on_paper(ax, np.zeros(2))
    style |= {"ha": "center", "va": "center", "textcoords": "offset points", "bbox": _BACKING}
    written = []
    for i, (at, text) in enumerate(zip(_on_paper(ax, points), texts, strict=True)):
        if not text:
            continue
        half_size = np.array([CELL_WIDTH * cell_len(text) + PADDING, LINE_HEIGHT]) / 2 * FONT_SIZE
        for step, offset in _offsets(at - origin, half_size, most_steps):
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


def _offsets(outward: Array, half_size: Array, most_steps: int) -> Iterator[tuple[int, Array]]:
    """Yield where a box's centre can go to clear a point: near before far, outward before in."""
    angles = np.arctan2(outward[1], outward[0]) + np.radians(TURNS)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    for step in range(most_steps + 1):
        for direction in directions:
            nearest = direction / np.abs(direction).max() * (half_size + GAP)
            yield step, nearest + direction * step * FONT_SIZE


def _leader(offset: Array, half_size: Array) -> dict[str, Any]:
    """Return the style of a line that starts on the side of a label that faces its point."""
    side = (offset / half_size).clip(-1, 1)
    return _LEADER | {"relpos": 0.5 - side / 2}
