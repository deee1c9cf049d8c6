"""Plots of the variables: the correlation circle and the loadings heat map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.transforms import Bbox

from linalg_pca.core.results import Array
from linalg_pca.fit.result import PCAResult
from linalg_pca.fit.summary import leading_variables
from linalg_pca.plots.labels import dot_boxes, place_labels
from linalg_pca.plots.plane import GREY, INK, RED, caption, name_plane, plane, prepared, settle
from linalg_pca.plots.text import lettered

# As many as stay legible in a plot of the usual size: arrows, and the heat map's rows, columns
# and rows of printed values.
MOST_ARROWS = 16
MOST_VARIABLES = 25
MOST_COMPONENTS = 10
MOST_PRINTED_ROWS = 16
# Labels keep clear of an arrow by avoiding this many dots along it.
DOTS_ON_SHAFT = 12
# Beyond this share of the colour scale, a cell is so dark that its value is printed in white.
DARK_SHARE = 0.6


def correlation_circle(
    fit: PCAResult, *, components: tuple[int, int] = (1, 2), ax: Axes | None = None
) -> Axes:
    """Draw each variable at its correlations with two components, numbered from 1.

    A variable that reaches the circle lies wholly in their plane. Of many variables, the
    strongest in each direction get an arrow and a name, and the others a dot.
    """
    tips = plane(fit, fit.correlations, components)
    ax = prepared(ax)
    name_plane(ax, fit, components)
    ax.add_patch(Circle((0, 0), 1, fill=False, color=GREY))
    ticks = np.linspace(-1, 1, 5)
    ax.set(xlim=(-1.55, 1.55), ylim=(-1.12, 1.12), xticks=ticks, yticks=ticks, aspect="equal")
    if len(tips) > MOST_ARROWS:
        size = np.clip(4000 / len(tips), 1.5, 10)
        ax.scatter(tips[:, 0], tips[:, 1], s=size, color=GREY, linewidths=0, rasterized=True)
    settle(ax)
    caption(ax, draw_arrows(ax, fit, tips, []))
    return ax


def draw_arrows(ax: Axes, fit: PCAResult, tips: Array, taken: list[Bbox]) -> str:
    """Draw and name the variables that there is room for. Return words on those left out."""
    chosen = _strongest_all_round(tips)
    texts, style = _names(fit, chosen)
    shafts = np.multiply.outer(np.linspace(0, 1, DOTS_ON_SHAFT), tips[chosen])
    taken += dot_boxes(ax, shafts.reshape(-1, 2))
    written = place_labels(ax, tips[chosen], texts, taken, most_steps=5, color=RED, **style)
    named = chosen[written]
    drawn = chosen if len(tips) <= MOST_ARROWS else named
    arrow = {"arrowstyle": "-|>", "color": RED, "lw": 0.9, "shrinkA": 0, "shrinkB": 0}
    for j in drawn:
        ax.annotate("", tuple(tips[j]), (0, 0), arrowprops=arrow)
    return _part_of(len(named), len(tips), "variables named")


def _strongest_all_round(tips: Array) -> Array:
    """Return the longest arrows, first the longest of each sector, so that they do not bunch."""
    lengths = np.hypot(*tips.T)
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    sectors = np.floor(np.arctan2(*tips[order].T) / (2 * np.pi) * MOST_ARROWS)
    _, first_of_each_sector = np.unique(sectors, return_index=True)
    leads = np.zeros(len(order), bool)
    leads[first_of_each_sector] = True
    return np.concatenate([order[leads], order[~leads]])[:MOST_ARROWS]


def loadings_map(fit: PCAResult, *, ax: Axes | None = None) -> Axes:
    """Draw the axes W as a heat map. Of many variables, it shows each component's strongest."""
    ax = prepared(ax)
    k = min(max(fit.rank, 1), MOST_COMPONENTS)
    chosen = leading_variables(fit.axes[:, :k], MOST_VARIABLES)
    values = fit.axes[chosen, :k]
    if fit.rank == 0:  # The axes are arbitrary.
        values = np.zeros_like(values)
    max_abs = float(np.abs(values).max()) or 1
    image = ax.imshow(
        values, cmap="RdBu_r", vmin=-max_abs, vmax=max_abs, aspect="auto", interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax, label="Loading")
    texts, style = _names(fit, chosen)
    ax.set_yticks(range(len(chosen)), texts, **style)
    ax.set_xticks(range(k), fit.component_names[:k], size=8)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if len(chosen) <= MOST_PRINTED_ROWS:
        for (j, i), value in np.ndenumerate(values):
            color = "white" if abs(value) > DARK_SHARE * max_abs else INK
            ax.text(i, j, f"{value:z.2f}", ha="center", va="center", size=7.5, color=color)
    variables = _part_of(len(chosen), len(fit.axes), "variables")
    caption(ax, variables, _part_of(k, fit.rank, "components"))
    return ax


def _part_of(shown: int, total: int, what: str) -> str:
    """Return words for a caption, or none if all are shown."""
    return f"{shown} of {total:,} {what}" if shown < total else ""


def _names(fit: PCAResult, chosen: Array) -> tuple[list[str], dict[str, Any]]:
    names = fit.variable_names
    return lettered((names[j] for j in chosen), (f"column {j + 1}" for j in chosen))
