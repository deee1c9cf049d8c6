"""A cloud of points in the plane, and its projection onto an axis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.result import PCAResult
from linalg_pca.plots.canvas import axes
from linalg_pca.plots.text import lettered
from linalg_pca.tables.adapters import as_table

NAMES = ("x₁", "x₂")


class Cloud:
    """The drawing of two columns, with an axis through their mean that can be turned."""

    def __init__(self, table: Any, ax: Axes | None) -> None:
        self.fit, self.points = fitted_plane(table)
        self.centred = (self.points - self.fit.origin) - self.fit.remainder
        ax = axes(ax)
        self.ax = ax
        (self.drops,) = ax.plot([], [], "C3", lw=0.6, alpha=0.7, label="error")
        ax.plot(*self.points.T, "C0o", ms=4, label="point")
        (self.feet,) = ax.plot([], [], "C1o", ms=3, label="projection")
        mean = tuple(self.fit.mean)
        style = {"arrowstyle": "-|>", "color": "k", "lw": 2, "shrinkA": 0, "shrinkB": 0}
        self.arrow = ax.annotate("", mean, mean, arrowprops=style, annotation_clip=False)
        ax.set_aspect("equal", adjustable="datalim")  # Or right angles would not look right.
        names, font = lettered(self.fit.feature_names or NAMES, NAMES)
        ax.set_xlabel(names[0], **font)
        ax.set_ylabel(names[1], **font)

    def turn_to(self, v: Array) -> None:
        """Project onto the unit vector v. The arrow is two standard deviations long."""
        scores = self.centred @ v
        feet = self.fit.mean + np.outer(scores, v)
        self.feet.set_data(*feet.T)
        gaps = np.full_like(feet, np.nan)  # NaN lifts the pen, so one line draws every drop.
        self.drops.set_data(*np.stack([self.points, feet, gaps], axis=1).reshape(-1, 2).T)
        self.arrow.xy = tuple(self.fit.mean + 2 * scores.std(ddof=1) * v)
        self.ax.update_datalim([*feet, self.arrow.xy])


def fitted_plane(table: Any) -> tuple[PCAResult, Array]:
    """Return the PCA of a table of two columns, and its points."""
    from linalg_pca.fitting.pca import pca

    table = as_table(table)
    if table.n_columns != 2:
        raise InputError(f"The table has {table.n_columns} columns. Choose two, for a plane.")
    return pca(table), table.less(0.0)


def principal_axis(table: Any, ax: Axes | None = None) -> Axes:
    """Draw two columns, their first axis as an arrow, and each point's projection onto it.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> principal_axis([[2, 1], [-2, -1], [1, 2], [-1, -2]], Figure().subplots()).get_title()
    'The first axis holds 90.0% of the variance'
    """
    cloud = Cloud(table, ax)
    cloud.turn_to(cloud.fit.axes[:, 0])
    cloud.ax.set_title(f"The first axis holds {cloud.fit.ratios[0]:.1%} of the variance")
    rises = cloud.fit.axes[:, 0].prod() > 0
    cloud.ax.legend(loc="upper left" if rises else "upper right")
    cloud.ax.autoscale_view()
    return cloud.ax
