"""The picture of `linalg-pca compare`."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from linalg_pca.plots.convergence import FLOOR

# More orders than this would crowd the axis, so only some of them get a tick.
MOST_TICKS = 7
PANELS = {"seconds": "time (s)", "residual": "residual", "orthogonality": "loss of orthogonality"}


def comparison(rows: Sequence[Any]) -> Figure:
    """Draw each solver's figures against n, or side by side if there is only one n."""
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    measured = [row for row in rows if not row.note]
    solvers = list(dict.fromkeys(row.solver for row in measured))
    sizes = sorted({row.n for row in rows})
    one_size = len(sizes) == 1
    ticks = sizes[:: 1 + len(sizes) // MOST_TICKS]
    for ax, (field, title) in zip(figure.subplots(ncols=3), PANELS.items(), strict=True):
        for i, solver in enumerate(solvers):
            own = [row for row in measured if row.solver == solver]
            x = [i if one_size else row.n for row in own]
            ax.semilogy(x, [max(getattr(row, field), FLOOR) for row in own], "o-")
        ax.set(title=title, xlabel=f"n = {rows[0].n}" if one_size else "n")
        if one_size:
            ax.set_xticks([])
        else:
            ax.set_xscale("log")
            ax.set_xticks(ticks, map(str, ticks))
            ax.set_xticks([], minor=True)
        ax.grid(alpha=0.3)
    legend = figure.legend(ax.lines, _legend_labels(measured), loc="outside right center")
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _legend_labels(rows: Sequence[Any]) -> list[str]:
    """Name each solver, with the number of pairs if its last run did not find them all."""
    last_runs = {row.solver: row for row in rows}
    return [
        f"{name} (top {row.pairs})" if 0 < row.pairs < row.n else name
        for name, row in last_runs.items()
    ]
