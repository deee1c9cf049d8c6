"""The contribution plot: which variables made one row's T² or Q large."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.plots.plane import BLUE, GREY, RED, caption, part_of, prepared
from linalg_pca.plots.text import column_texts
from linalg_pca.stats.diagnostics import Diagnostics

# More bars would leave no room for their names.
MAX_BARS = 20
_SYMBOLS = {"q": "Q", "t2": "T²"}


def contributions(
    diagnostics: Diagnostics, row: int | None = None, *, measure: str = "q", ax: Axes | None = None
) -> Axes:
    """Draw each variable's share of one row's Q or T², largest first.

    The bars are red if the row is beyond that measure's limit.

    Parameters
    ----------
    diagnostics : Diagnostics
        From `diagnose`.
    row : int, optional
        The row's position, from 0. By default, that of the row with the largest measure.
    measure : {"q", "t2"}
    ax : Axes, optional
    """
    if not isinstance(diagnostics, Diagnostics):
        raise InputError("This plot takes diagnostics. Pass diagnose(fit, table).")
    if measure not in _SYMBOLS:
        raise InputError(f"measure is {measure!r:.60}. Choose 'q' or 't2'.")
    if not len(diagnostics.t2):
        raise InputError("The diagnostics have no rows. Diagnose at least one.")
    # Distances stay in range where Q does not.
    is_q = measure == "q"
    roots = diagnostics.distances if is_q else np.sqrt(diagnostics.t2)
    limit = diagnostics.distance_limit if is_q else np.sqrt(diagnostics.t2_limit)
    row = int(roots.argmax()) if row is None else whole_number(row, "row", 0, len(roots) - 1)

    parts = diagnostics.by_variable
    shares = parts.q_shares[row] if is_q else parts.t2[row] / (diagnostics.t2[row] or 1)
    shown = np.argsort(-np.abs(shares), kind="stable")[:MAX_BARS]
    texts, style = column_texts(diagnostics.variable_names, shown)

    ax = prepared(ax)
    places = np.arange(len(shown))
    ax.barh(places, shares[shown], color=RED if roots[row] > limit else BLUE)
    ax.set_yticks(places, texts, **style)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.axvline(0, color=GREY, linewidth=0.6)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel(f"Share of {_SYMBOLS[measure]}")
    where = f"row {row}"
    if 0 < limit < np.inf:
        with np.errstate(over="ignore"):
            where += f", at {(roots[row] / limit) ** 2:.3g} times the limit"
    caption(ax, where, part_of(len(shown), len(shares), "variables"))
    return ax
