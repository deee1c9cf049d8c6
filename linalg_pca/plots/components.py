"""The scree plot."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from linalg_pca.fit.result import PCAResult
from linalg_pca.plots.plane import BLUE, INK, RED, caption, prepared

# More bars would be too thin to tell apart.
MOST_BARS = 40


def scree(fit: PCAResult, *, thresholds: Any = None, ax: Axes | None = None) -> Axes:
    """Draw each component's share of the variance as a bar, and their running sum as a line.

    Parameters
    ----------
    fit : PCAResult
    thresholds : array, optional
        The shares that noise gives, from ``parallel_analysis(fit).thresholds``.
    ax : Axes, optional
    """
    ax = prepared(ax)
    k = min(fit.n_components, MOST_BARS)
    places = np.arange(1, k + 1)
    ax.bar(places, fit.ratios[:k], color=BLUE, label="Ratio")
    ax.plot(places, fit.cumulative_ratios[:k], "o-", color=INK, ms=3.5, label="Cumulative ratio")
    if thresholds is not None:
        ax.plot(places[: len(thresholds)], thresholds[:k], "--", color=RED, label="Noise")
    top = 1.04 * (float(fit.cumulative_ratios[k - 1]) or 1)
    ax.set(xlabel="Component", ylabel="Share of the variance", xlim=(0.4, k + 0.6), ylim=(0, top))
    ax.xaxis.set_major_locator(MaxNLocator(15, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y", alpha=0.3)
    ax.set_axisbelow(True)
    ax.legend(
        frameon=False,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        fontsize=8,
        borderaxespad=0.2,
        columnspacing=1,
    )
    caption(ax, f"first {k} of {fit.n_components:,}" if k < fit.n_components else "")
    return ax
