"""The scree plot."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.fit.result import PCAResult, require_fit
from linalg_pca.plots.plane import BLUE, GREY, INK, RED, caption, legend_above, prepared
from linalg_pca.stats.parallel import known_ratios

# More bars would be too thin to tell apart.
MAX_BARS = 40


def scree(fit: PCAResult, *, thresholds: Any = None, ax: Axes | None = None) -> Axes:
    """Draw each component's share of the variance as a bar, and their running sum as a line.

    Components that were dropped are drawn in grey, if the fit has their variances.

    Parameters
    ----------
    fit : PCAResult
    thresholds : array, optional
        The shares that noise gives, from ``parallel_analysis(fit).thresholds``. They are drawn in
        place of the running sum, beside which the bars would be too low to show the crossing.
    ax : Axes, optional
    """
    fit = require_fit(fit)
    ax = prepared(ax)
    k = fit.n_components
    known = known_ratios(fit)
    all_ratios = known[: max(k, np.count_nonzero(known))]
    ratios = all_ratios[:MAX_BARS]
    places = np.arange(1, len(ratios) + 1)
    has_tail = k < len(ratios)
    ax.bar(places[:k], ratios[:k], color=BLUE, label="Kept" if has_tail else "Ratio")
    if has_tail:
        ax.bar(places[k:], ratios[k:], color=GREY, label="Dropped")
    if thresholds is None:
        line = np.minimum(ratios.cumsum(), 1)
        ax.plot(places, line, "o-", color=INK, ms=3.5, label="Cumulative ratio")
    else:
        line = real_array(thresholds, "list of thresholds")
        if line.ndim != 1:
            raise InputError("thresholds is no list. Pass parallel_analysis(fit).thresholds.")
        line = line[: len(places)]
        ax.plot(places[: len(line)], line, "--", color=RED, label="Noise")
    top = max(ratios[0], line.max(initial=0)) or 1
    ax.set(xlabel="Component", ylabel="Share of the variance")
    ax.set(xlim=(0.4, len(places) + 0.6), ylim=(0, 1.04 * top))
    ax.xaxis.set_major_locator(MaxNLocator(15, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y", alpha=0.3)
    ax.set_axisbelow(True)
    legend_above(ax, n_columns=3)
    if len(all_ratios) > MAX_BARS:
        caption(ax, f"first {len(ratios)} of {len(all_ratios):,}")
    elif len(known) == k and fit._has_residual:
        caption(ax, "fit more to see the rest")
    return ax
