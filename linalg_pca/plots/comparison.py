"""The picture of `linalg-pca compare`: error against time, and each figure against the size."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from linalg_pca.plots.convergence import FLOOR
from linalg_pca.plots.text import drawable_names

Rows = Sequence[Mapping[str, Any]]

# More orders than this would crowd the axis, so only some of them get a tick.
MAX_TICKS = 7
PANELS = {"seconds": "time (s)", "residual": "residual", "orthogonality": "loss of orthogonality"}
TITLES = {"full": "All eigenpairs", "top": "Top {k} eigenpairs", "pca": "PCA"}
# A larger error is drawn at this height, or it would flatten all the others.
CEILING = 100
MARKERS = {True: "o", False: "X"}


def comparison(rows: Rows) -> Figure:
    """Draw a strip of panels for each task in the rows of `compare`. A cross is a failure."""
    tasks = list(dict.fromkeys(row["task"] for row in rows))
    one_size = len({row["n"] for row in rows}) == 1
    figure = Figure(figsize=(7 if one_size else 14, 3.6 * len(tasks)), layout="constrained")
    strips = figure.subfigures(len(tasks), squeeze=False)[:, 0]
    for strip, task in zip(strips, tasks, strict=True):
        _draw_task(strip, [row for row in rows if row["task"] == task])
    return figure


def _draw_task(strip: SubFigure, rows: Rows) -> None:
    solvers = dict.fromkeys(row["solver"] for row in rows)
    colours = {solver: f"C{i}" for i, solver in enumerate(solvers)}
    sizes = sorted({row["n"] for row in rows})
    panels = PANELS if len(sizes) > 1 else {}
    first, *others = strip.subplots(ncols=1 + len(panels), squeeze=False)[0]
    largest = [row for row in rows if row["n"] == sizes[-1]]
    _error_against_time(first, largest, colours)
    for ax, field in zip(others, panels, strict=True):
        _against_size(ax, rows, field, colours)
    strip.suptitle(TITLES[largest[0]["task"]].format(k=largest[0]["k"]))
    _legend(others[-1] if others else first, rows, colours)


def _error_against_time(ax: Axes, rows: Rows, colours: Mapping[str, str]) -> None:
    """The bar of each point runs from its fastest run to its slowest."""
    for row in rows:
        if row["seconds"] and row["error"] is not None:
            colour = colours[row["solver"]]
            height = _height(row, "error")
            ax.plot([row["least_seconds"], row["most_seconds"]], [height, height], color=colour)
            ax.plot(row["seconds"], height, MARKERS[row["passed"]], color=colour, markersize=8)
    ax.set(xscale="log", yscale="log", xlabel="time (s)", title=f"error at n = {rows[0]['n']}")
    # Wide margins give each axis a labelled tick, and let errors of rounding look alike.
    ax.set_xlim(ax.get_xlim()[0] / 3, ax.get_xlim()[1] * 3)
    ax.set_ylim(ax.get_ylim()[0] / 10, ax.get_ylim()[1] * 10)
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.grid(alpha=0.3)


def _against_size(ax: Axes, rows: Rows, field: str, colours: Mapping[str, str]) -> None:
    for solver, colour in colours.items():
        own = [row for row in rows if row["solver"] == solver and row[field] is not None]
        ax.plot([row["n"] for row in own], [_height(row, field) for row in own], color=colour)
        for row in own:
            ax.plot(row["n"], _height(row, field), MARKERS[row["passed"]], color=colour)
    ax.set(xscale="log", yscale="log", xlabel="n", title=PANELS[field])
    sizes = sorted({row["n"] for row in rows})
    ticks = sizes[:: 1 + len(sizes) // MAX_TICKS]
    ax.set_xticks(ticks, map(str, ticks))
    ax.set_xticks([], minor=True)
    ax.grid(alpha=0.3)


def _height(row: Mapping[str, Any], field: str) -> float:
    return float(row[field] if field == "seconds" else min(max(row[field], FLOOR), CEILING))


def _legend(ax: Axes, rows: Rows, colours: Mapping[str, str]) -> None:
    names, style = drawable_names(colours, (f"solver {i + 1}" for i in range(len(colours))))
    handles = []
    labels = []
    for name, (solver, colour) in zip(names, colours.items(), strict=True):
        verdicts = {row["passed"] for row in rows if row["solver"] == solver}
        remark = " (FAILED)" if False in verdicts else " (skipped)" if None in verdicts else ""
        handles.append(Line2D([], [], color=colour, marker=MARKERS[False not in verdicts]))
        labels.append(name + remark)
    legend = ax.legend(handles, labels, loc="center left", bbox_to_anchor=(1, 0.5))
    for text in legend.get_texts():
        text.set(**style)
