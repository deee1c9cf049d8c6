"""What the analyst's plots share: their axes, their colours, and the plane of two components."""

import math
import sys

import numpy as np
from matplotlib.axes import Axes

from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.result import PCAResult
from linalg_pca.plots.canvas import axes

BLUE = "#3274a8"
RED = "#b5322a"
GREY = "#b0b5ba"
INK = "#333333"
SIZE = (6.4, 4.8)  # In inches.


def prepared(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure, without the top and right edges."""
    drawn_on = axes(ax, figsize=SIZE)
    drawn_on.spines[["top", "right"]].set_visible(False)
    return drawn_on


def plane(fit: PCAResult, values: Array, components: tuple[int, int]) -> Array:
    """Return two columns of `values`, numbered from 1. A component with no variance gives zeros."""
    if np.shape(components) != (2,):
        raise InputError(f"components is {components!r}. Give two numbers, such as (1, 2).")
    xy = np.zeros((len(values), 2))
    for column, component in enumerate(components):
        i = whole_number(component, "A component", 1, max(2, fit.n_components)) - 1
        if i < fit.rank:
            xy[:, column] = values[:, i]
    return xy


def name_plane(ax: Axes, fit: PCAResult, components: tuple[int, int], unit: str = "") -> None:
    for axis, i in zip((ax.xaxis, ax.yaxis), components, strict=True):
        share = f"{fit.ratios[i - 1]:.1%}" if i <= fit.n_components else "not fitted"
        axis.set_label_text(f"PC{i} ({share}){unit}", usetex=False)
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    ax.axvline(0, color=GREY, linewidth=0.6, zorder=0)


def plain_unit(largest: float) -> tuple[float, str]:
    """Return a power of ten that makes the tick labels short, and the words for it."""
    if largest == 0 or 1e-3 <= largest < 1e5:
        return 1.0, ""
    exponent = max(math.floor(math.log10(largest)), sys.float_info.min_10_exp)
    return 10.0**exponent, f", in units of 1e{exponent}"


def caption(ax: Axes, *parts: str) -> None:
    """Say, above the plot, what it leaves out. Empty parts are dropped."""
    ax.set_title("; ".join(filter(None, parts)), loc="right", fontsize=8, color="#666666")


def settle(ax: Axes) -> None:
    """Give the axes their final size, which decides the room that labels have."""
    figure = ax.figure.figure
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    ax.apply_aspect()
