"""Plots of the rows: scores, the biplot and the outlier map."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from linalg_pca.core.checks import flag, weights_or_ones
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.projection import plain_scores
from linalg_pca.fit.result import PCAResult, require_fit
from linalg_pca.plots.canvas import RED, apply_layout, caption, label_plane, plain_unit, styled_axes
from linalg_pca.plots.group_centres import draw_centres
from linalg_pca.plots.points import Points, draw_ellipses, draw_points, name_points, thinned
from linalg_pca.plots.variables import draw_arrows
from linalg_pca.stats.diagnostics import cut_to_leave_residual, diagnose, worst_outliers
from linalg_pca.stats.row_labels import per_row
from linalg_pca.stats.score_plane import Ellipses, checked_pair, in_plane
from linalg_pca.stats.supplementary.result import Supplementary
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.table import joined_index

# Up to this many rows are all named, room permitting. Of more, only the farthest few.
FEW_ROWS = 60
MAX_NAMES = 10
# The longest arrow has this share of the distance to the farthest row.
ARROW_LENGTH = 0.85
# The plot extends this far beyond the arrows, across and up, to leave room for their names.
ROOM_FOR_NAMES = (1.5, 1.15)


def scores(
    fit: PCAResult,
    table: Any,
    *,
    color: Any = None,
    legend_title: str | None = None,
    labels: Any = None,
    components: tuple[int, int] = (1, 2),
    ellipses: bool = False,
    weights: Any = None,
    supplementary: Supplementary | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows in the plane of two components.

    Parameters
    ----------
    fit : PCAResult
    table : array, data frame, sparse matrix, iterable of chunks or Dask collection
        Of more than 10,000 rows, a sample and the extremes are drawn.
    color : sequence, optional
        A group or a number for each row.
    legend_title : str, optional
        By default, the name of `color`, if it is a series.
    labels : sequence, optional
        A name for each row. By default, a pandas frame's index of names.
    components : pair of int
        Numbered from 1.
    ellipses : bool
        Draw round each group of `color` the ellipse that holds 95% of a Gaussian with the group's
        mean and covariance. A group of one or two rows, or of rows on a line, gets none.
    weights : sequence, optional
        How many times each row counts in its ellipse.
    supplementary : Supplementary, optional
        From ``lp.supplementary``. The centres of its groups are marked.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import linalg_pca as lp
    >>> from matplotlib.figure import Figure
    >>> table = [[1, 2], [2, 1], [4, 5], [5, 4]]
    >>> scores(lp.pca(table), table, color=list("aabb"), ax=Figure().subplots()).get_xlabel()
    'PC1 (90.0%)'
    """
    fit = require_fit(fit)
    points = _projected(fit, table, color, legend_title, labels, components, ellipses, weights)
    return draw_scores(styled_axes(ax), fit, points, components, supplementary)


def biplot(
    fit: PCAResult,
    table: Any,
    *,
    color: Any = None,
    legend_title: str | None = None,
    labels: Any = None,
    components: tuple[int, int] = (1, 2),
    ellipses: bool = False,
    weights: Any = None,
    supplementary: Supplementary | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows' scores, and each variable as an arrow along its loadings.

    The arrows share one scale, chosen to fill the plot.

    Parameters
    ----------
    fit, table, color, legend_title, labels, components, ellipses, weights, supplementary, ax
        As for `scores`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import linalg_pca as lp
    >>> from matplotlib.figure import Figure
    >>> table = [[1, 2], [2, 1], [4, 5], [5, 4]]
    >>> biplot(lp.pca(table), table, ax=Figure().subplots()).get_ylabel()
    'PC2 (10.0%)'
    """
    fit = require_fit(fit)
    points = _projected(fit, table, color, legend_title, labels, components, ellipses, weights)
    return draw_scores(styled_axes(ax), fit, points, components, supplementary, arrows=True)


def outlier_map(
    fit: PCAResult,
    table: Any,
    *,
    color: Any = None,
    legend_title: str | None = None,
    labels: Any = None,
    confidence: float = 0.95,
    new_rows: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's distance within the components, √T², and from them, √Q, with their limits.

    If the fit keeps all the variance, Q is zero, so the components that hold 80% of it are used.

    Parameters
    ----------
    fit, table, color, legend_title, labels, ax
        As for `scores`.
    confidence, new_rows
        As for `diagnose`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import linalg_pca as lp
    >>> from matplotlib.figure import Figure
    >>> table = [[1, 2], [2, 1], [4, 5], [5, 4]]
    >>> outlier_map(lp.pca(table, 1), table, ax=Figure().subplots()).get_xlabel()
    '√T²: distance within PC1'
    """
    fit = cut_to_leave_residual(require_fit(fit))
    source = open_source(table, fit.feature_names, {"color": color, "labels": labels})
    found = diagnose(fit, source, confidence=confidence, new_rows=new_rows)
    xy = np.column_stack([np.sqrt(found.t2), found.distances])
    index = None if isinstance(found.index, range) else found.index
    points = thinned(xy, index, color, legend_title, labels)
    limits = math.sqrt(found.t2_limit), found.distance_limit
    return draw_outliers(styled_axes(ax), fit, points, limits, confidence)


def draw_scores(
    ax: Axes,
    fit: PCAResult,
    points: Points,
    components: tuple[int, int],
    supplementary: Supplementary | None = None,
    arrows: bool = False,
) -> Axes:
    unit, words = plain_unit(np.abs(points.xy).max(initial=0))
    points = points._replace(xy=points.xy / unit)
    colors = draw_points(ax, points)
    ellipses_note = draw_ellipses(ax, points.ellipses, colors, unit) if points.ellipses else ""
    label_plane(ax, fit, components, words)
    if arrows:
        tips = _arrow_tips(in_plane(fit, fit.axes, components), points.xy)
        ax.update_datalim(tips * ROOM_FOR_NAMES)
    else:
        ax.update_datalim([(0, 0)])
    ax.margins(0.08)
    ax.autoscale_view()
    apply_layout(ax)

    taken: list[Bbox] = []
    centres_note = draw_centres(ax, fit, supplementary, components, unit, taken)
    arrows_note = draw_arrows(ax, fit, components, tips, taken) if arrows else ""
    caption(ax, points.note, ellipses_note, centres_note, arrows_note)
    distances = np.hypot(*(points.xy / _max_abs(points.xy)).T)
    max_names = FEW_ROWS if points.total <= FEW_ROWS and not arrows else MAX_NAMES
    name_points(ax, points, np.argsort(-distances)[:max_names], taken)
    return ax


def draw_outliers(
    ax: Axes, fit: PCAResult, points: Points, limits: tuple[float, float], confidence: float
) -> Axes:
    unit, words = plain_unit(max(points.xy[:, 1].max(initial=0), limits[1]))
    points = points._replace(xy=points.xy / [1, unit])
    bounds = np.divide(limits, [1, unit])
    draw_points(ax, points)
    for line, bound in zip((ax.axvline, ax.axhline), bounds, strict=True):
        if 0 < bound < np.inf:
            line(bound, color=RED, linestyle="--", linewidth=0.9)
    corner = _max_abs(np.vstack([points.xy, np.where(bounds < np.inf, bounds, 0)]))
    ax.set_xlim(-0.02 * corner[0], 1.1 * corner[0])
    ax.set_ylim(-0.02 * corner[1], 1.1 * corner[1])
    span = "PC1" if fit.rank <= 1 else f"PC1–PC{fit.rank}"
    ax.set(xlabel=f"√T²: distance within {span}", ylabel=f"√Q: distance from {span}{words}")
    caption(ax, points.note, f"{100 * confidence:g}% limits")
    apply_layout(ax)
    name_points(ax, points, worst_outliers(points.xy, bounds, MAX_NAMES), taken=[])
    return ax


def _projected(
    fit: PCAResult,
    table: Any,
    color: Any,
    title: str | None,
    labels: Any,
    components: tuple[int, int],
    with_ellipses: bool,
    weights: Any,
) -> Points:
    checked_pair(components, fit.n_components)  # Before a stream is used up.
    if flag(with_ellipses, "ellipses") and color is None:
        raise InputError("ellipses are drawn round groups. Give each row its group, as color.")
    given = {"color": color, "labels": labels, "weights": weights}
    blocks = open_source(table, fit.feature_names, given).gather(
        lambda block: (in_plane(fit, plain_scores(fit, block), components), block.index)
    )
    parts, indexes = zip(*blocks, strict=True)
    xy = np.vstack(parts)
    points = thinned(xy, joined_index(list(indexes)), color, title, labels)
    groups = per_row(color, len(xy), "color")
    if groups is None or not with_ellipses:
        return points
    ellipses = Ellipses(fit, components)
    ellipses.add(groups, xy, weights_or_ones(weights, len(xy)))
    return points._replace(ellipses=ellipses)


def _max_abs(xy: Array) -> Array:
    """Return the largest magnitude along each axis, or 1 if they are all at 0."""
    max_abs = np.abs(xy).max(axis=0, initial=0)
    return np.where(max_abs > 0, max_abs, 1)


def _arrow_tips(loadings: Array, xy: Array) -> Array:
    """Scale all the loadings by one factor, until an arrow ends near the outer rows."""
    return loadings * ARROW_LENGTH / (np.abs(loadings / _max_abs(xy)).max() or 1)
