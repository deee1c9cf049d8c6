"""Plots of the variables: the correlation circle and the loadings heat map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.transforms import Bbox

from linalg_pca.core.results import Array
from linalg_pca.fit.result import PCAResult
from linalg_pca.fit.summary import leading_variables
from linalg_pca.plots.plane import GREY, INK, RED, caption, name_plane, plane, prepared, settle
from linalg_pca.plots.text import dot_boxes, lettered, place_labels

MOST_ARROWS, MOST_VARIABLES, MOST_COMPONENTS = 16, 25, 10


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
    shafts = np.multiply.outer(np.linspace(0, 1, 12), tips[chosen])
    taken += dot_boxes(ax, shafts.reshape(-1, 2))
    named = chosen[place_labels(ax, tips[chosen], texts, taken, reach=5, color=RED, **style)]
    for j in chosen if len(tips) <= MOST_ARROWS else named:
        arrow = {"arrowstyle": "-|>", "color": RED, "lw": 0.9, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", tuple(tips[j]), (0, 0), arrowprops=arrow)
    return f"{len(named)} of {len(tips):,} variables named" * (len(named) < len(tips))


def _strongest_all_round(tips: Array) -> Array:
    """Return the longest arrows, first the longest of each sector, so that they do not bunch."""
    lengths = np.hypot(*tips.T)
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    sectors = np.floor(np.arctan2(*tips[order].T) / (2 * np.pi) * MOST_ARROWS)
    leads = np.zeros(len(order), bool)
    leads[np.unique(sectors, return_index=True)[1]] = True
    return np.concatenate([order[leads], order[~leads]])[:MOST_ARROWS]


def loadings_map(fit: PCAResult, *, ax: Axes | None = None) -> Axes:
    """Draw the axes W as a heat map. Of many variables, it shows each component's strongest."""
    ax = prepared(ax)
    k = min(max(fit.rank, 1), MOST_COMPONENTS)
    chosen = leading_variables(fit.axes[:, :k], MOST_VARIABLES)
    values = fit.axes[chosen, :k] * (fit.rank > 0)
    reach = float(np.abs(values).max()) or 1
    image = ax.imshow(
        values, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax, label="Loading")
    texts, style = _names(fit, chosen)
    ax.set_yticks(range(len(chosen)), texts, **style)
    ax.set_xticks(range(k), fit.component_names[:k], size=8)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if len(chosen) <= 16:
        for (j, i), value in np.ndenumerate(values):
            color = "white" if abs(value) > 0.6 * reach else INK
            ax.text(i, j, f"{value:z.2f}", ha="center", va="center", size=7.5, color=color)
    d = len(fit.axes)
    caption(
        ax,
        len(chosen) < d and f"{len(chosen)} of {d:,} variables",
        k < fit.rank and f"{k} of {fit.rank:,} components",
    )
    return ax


def _names(fit: PCAResult, chosen: Array) -> tuple[list[str], dict[str, Any]]:
    names = fit.variable_names
    return lettered((names[j] for j in chosen), (f"column {j + 1}" for j in chosen))
