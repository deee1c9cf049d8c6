"""Rows as points: thinned if many, coloured by a label, and named where there is room."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from linalg_pca.core.results import Array
from linalg_pca.plots.plane import BLUE, GREY, INK
from linalg_pca.plots.text import dot_boxes, lettered, place_labels

MOST_POINTS, MOST_EXTREMES, MOST_GROUPS = 10_000, 100, 18
# Matplotlib's ten colours, without the grey, which marks rows in no listed group.
_COLORS = [colormaps["tab10"](i) for i in (0, 1, 2, 4, 3, 9, 5, 6, 8)]


class Points(NamedTuple):
    """Some of `total` rows, with a label and a colour key for each, or None."""

    xy: Array
    labels: Array | None
    color: Array | None
    total: int

    @property
    def note(self) -> str:
        shown = len(self.xy)
        return f"{shown:,} of {self.total:,} rows, extremes included" * (shown < self.total)


def thinned(xy: Array, labels: Array | None, color: Array | None) -> Points:
    """Keep a uniform sample of the rows, and those farthest along either axis."""
    keep = np.arange(len(xy))
    if len(xy) > MOST_POINTS:
        sample = np.random.default_rng(0).choice(len(xy), MOST_POINTS, replace=False)
        far = np.argpartition(-np.abs(xy), MOST_EXTREMES, axis=0)[:MOST_EXTREMES]
        keep = np.union1d(sample, far)
    labels, color = (None if column is None else column[keep] for column in (labels, color))
    return Points(xy[keep], labels, color, len(xy))


def draw_points(ax: Axes, points: Points) -> None:
    n = len(points.xy)
    size, alpha = np.clip(12_000 / max(n, 1), 4, 22), 0.85 if n < 2000 else 0.55
    style = {"s": size, "alpha": alpha, "linewidths": 0, "rasterized": n > 1000}
    x, y = points.xy.T
    if points.color is None:
        ax.scatter(x, y, color=BLUE, **style)
    elif points.color.dtype.kind in "fiu" and len(np.unique(points.color)) > MOST_GROUPS:
        shades = colormaps["viridis"].with_extremes(bad=GREY)
        dots = ax.scatter(x, y, c=points.color, cmap=shades, plotnonfinite=True, **style)
        ax.figure.colorbar(dots, ax=ax)
    else:
        _draw_groups(ax, points.xy, [_key(value) for value in points.color], style)


def _key(value: Any) -> str:
    text = str(value)
    return "(missing)" if value is None or text in ("nan", "<NA>", "NaT", "") else text


def _draw_groups(ax: Axes, xy: Array, keys: list[str], style: dict[str, Any]) -> None:
    counts = Counter(keys)
    largest = (key for key, _ in counts.most_common(MOST_GROUPS))
    groups = sorted(largest, key=lambda key: (len(key) * key.isdigit(), key))
    looks = [(_COLORS[i % 9], "o^"[i // 9]) for i in range(len(groups))] + [(GREY, "s")]
    place = {key: i for i, key in enumerate(groups)}
    member = np.array([place.get(key, len(groups)) for key in keys])
    # Shuffled, so that the last group in the table does not hide the others.
    order = np.random.default_rng(0).permutation(len(keys))
    colors, markers = zip(*looks, strict=True)
    for marker in "s^o":
        rows = order[np.array(markers)[member[order]] == marker]
        ax.scatter(*xy[rows].T, color=[colors[i] for i in member[rows]], marker=marker, **style)
    texts, lettering = lettered(groups, (f"group {i + 1}" for i in range(len(groups))))
    texts += [f"{len(counts) - len(groups):,} others"] * (len(counts) > len(groups))
    handles = [Line2D([], [], color=c, marker=m, ls="", ms=5) for c, m in looks[: len(texts)]]
    legend = ax.legend(
        handles,
        ["-"] * len(texts),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        handletextpad=0.1,
        borderaxespad=0.2,
        fontsize=8,
    )
    # Set afterwards, since a legend takes a leading underscore to mean "leave this out".
    for entry, text in zip(legend.get_texts(), texts, strict=True):
        entry.set(text=text, **lettering)


def name_points(ax: Axes, points: Points, rows: Array, taken: list[Bbox]) -> None:
    """Write the labels of these rows, the earlier first."""
    if points.labels is not None:
        # In a dense cloud, keeping clear of every dot would leave no room.
        taken = taken + dot_boxes(ax, points.xy if len(points.xy) <= 1000 else points.xy[rows])
        texts, style = lettered(points.labels[rows], [""] * len(rows))
        place_labels(ax, points.xy[rows], texts, taken, reach=1, color=INK, **style)
