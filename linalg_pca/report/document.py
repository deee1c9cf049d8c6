"""The page itself: tables, plots and measured checks, poured into the template."""

from collections.abc import Iterable
from decimal import Decimal
from importlib.resources import files
from importlib.util import find_spec
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from linalg_pca import __version__, verify
from linalg_pca.core.grids import Grid, grid_html
from linalg_pca.core.text import number, printable, shortened
from linalg_pca.fit import summary
from linalg_pca.fit.result import PCAResult
from linalg_pca.report.chunks import Rows, blocks
from linalg_pca.report.row_pass import CONFIDENCE, RowStats, row_stats
from linalg_pca.stats.diagnostics import excess

# The table of outliers is about as tall as the plot beside it.
MOST_OUTLIERS = 10
# A page has more room for names than a terminal.
NAME_WIDTH = 60


def page(
    fit: PCAResult,
    table: Any,
    *,
    labels: Any = None,
    color: Any = None,
    weights: Any = None,
    title: str = "Principal component analysis",
    notes: Iterable[str] = (),
) -> str:
    """Return one HTML page with a fit's tables, plots, method and measured accuracy.

    The page holds no script and fetches nothing. The rows are read once, and neither the memory
    used nor the page grows with their number. Without Matplotlib it has no plots, and says so.

    Parameters
    ----------
    fit : PCAResult
    table : array, data frame, sparse matrix, iterable of chunks or Dask collection
        The fitted rows. A chunk is an array, a frame, or ``Rows(values, labels, color, weights)``.
    labels, color, weights : sequences, optional
        A name, a group or number to colour by, and the fitted weight of each row of a whole table.
        Chunks carry their own.
    title : str
    notes : iterable of str
        Lines on where the data came from and what was set aside.

    Examples
    --------
    >>> import linalg_pca as lp
    >>> table = [[1, 2], [2, 1], [4, 5], [5, 3]]
    >>> "<h1>Trial</h1>" in lp.report.page(lp.pca(table), table, title="Trial")
    True
    """
    stats = row_stats(fit, blocks(fit, Rows(table, labels, color, weights)))
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["table"] = lambda grid: Markup(grid_html(grid))
    environment.filters["printable"] = printable
    template = files("linalg_pca.report").joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        fit=fit,
        stats=stats,
        title=title,
        notes=[notes] if isinstance(notes, str) else list(notes),
        description=summary.description(fit),
        remarks=summary.remarks(fit),
        grids=_grids(fit, stats),
        figures=_figures(fit, stats),
        confidence=CONFIDENCE,
        orthonormality=verify.orthonormality(fit.axes),
        diagonality=verify.diagonality(stats.scatter),
        epsilon=float(np.finfo(fit.axes.dtype).eps),
        version=__version__,
    )


def _figures(fit: PCAResult, stats: RowStats) -> dict[str, str]:
    if not (fit.rank and find_spec("matplotlib")):
        return {}
    from linalg_pca.report.figures import figures

    return figures(fit, stats)


def _grids(fit: PCAResult, stats: RowStats) -> dict[str, Grid]:
    by_variable = {
        "Loadings": fit.axes,
        "Correlations": fit.correlations,
        "Contributions": fit.contributions,
        "cos²": fit.cos2,
    }
    grids = {"variance": summary.variance_grid(fit), "outliers": _outlier_grid(stats)}
    for name, values in by_variable.items():
        grids[name] = summary.variable_grid(fit, name, values, NAME_WIDTH)
    return grids


def _outlier_grid(stats: RowStats) -> Grid:
    sample = stats.sample
    times_the_limit = excess(sample.distances, stats.limits)
    worst = np.argsort(-times_the_limit, kind="stable")[: min(MOST_OUTLIERS, stats.n_outliers)]
    rows = [_squared_distances(sample.labels[i], sample.distances[i]) for i in worst]
    limits = _squared_distances(f"{CONFIDENCE:.0%} limit", stats.limits)
    header = ["Row" if stats.named else "Fitted row, from 1", "T²", "Q"]
    return Grid("Farthest beyond a limit" if rows else "Limits", header, [*rows, limits])


def _squared_distances(name: Any, distances: Iterable[float]) -> list[str]:
    """Return a row of T² and Q, from their roots. A Decimal holds the square of any float."""
    squares = (number(Decimal(d) ** 2) if d < np.inf else "none" for d in distances)
    return [shortened(name, NAME_WIDTH), *squares]
