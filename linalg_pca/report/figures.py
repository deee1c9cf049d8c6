"""The report's plots, as SVG images that a page can hold."""

import base64
import io
import warnings
from collections.abc import Callable

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linalg_pca.fit.result import PCAResult
from linalg_pca.plots.components import scree
from linalg_pca.plots.plane import SIZE, prepared
from linalg_pca.plots.points import Points
from linalg_pca.plots.rows import draw_outliers, draw_scores
from linalg_pca.plots.variables import correlation_circle, loadings_map
from linalg_pca.report.row_pass import CONFIDENCE, RowStats

DPI = 150  # For dense clouds of points, which are embedded as pixels.
# Text stays text, so the browser finds a font for any script. The salt makes the page repeatable.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "linalg-pca"}


def figures(fit: PCAResult, stats: RowStats) -> dict[str, str]:
    """Return each plot as a data URL."""
    sample = stats.sample
    color = np.array(sample.color.tolist()) if stats.colored else None
    rows = Points(sample.scores, sample.labels if stats.named else None, color, stats.n_rows)
    distances = Points(sample.distances, sample.labels, color, stats.n_rows)
    drawings: dict[str, Callable[[Axes], Axes]] = {
        "scree": lambda ax: scree(fit, ax=ax),
        "circle": lambda ax: correlation_circle(fit, ax=ax),
        "loadings": lambda ax: loadings_map(fit, ax=ax),
        "scores": lambda ax: draw_scores(ax, fit, rows, (1, 2)),
        "biplot": lambda ax: draw_scores(ax, fit, rows, (1, 2), arrows=True),
        "outliers": lambda ax: draw_outliers(ax, stats.model, distances, stats.limits, CONFIDENCE),
    }
    with style.context(["default", _SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        return {name: _data_url(draw) for name, draw in drawings.items()}


def _data_url(draw: Callable[[Axes], Axes]) -> str:
    figure = Figure(figsize=SIZE, layout="constrained")
    draw(prepared(figure.add_subplot()))
    file = io.BytesIO()
    figure.savefig(file, format="svg", dpi=DPI, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
