"""The mean scores of the groups of supplementary variables, as named markers."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from linalg_pca.core.results import Array
from linalg_pca.fit.result import PCAResult
from linalg_pca.plots.canvas import NAVY, apply_layout, caption, label_plane, part_of, plain_unit
from linalg_pca.plots.text import dot_boxes, drawable_names, place_labels
from linalg_pca.stats.score_plane import in_plane, require_same_axes
from linalg_pca.stats.supplementary.result import Groups, Supplementary

# More would hide the rows. Those of the largest groups are drawn.
MAX_CENTRES = 20
# In typographic points.
MARKER_WIDTH = 5.5
_VAGUE = ("yes", "no", "true", "false")


def draw_centres(
    ax: Axes,
    fit: PCAResult,
    supplementary: Supplementary | None,
    components: tuple[int, int],
    unit: float,
    taken: list[Bbox],
) -> str:
    """Mark and name each group's mean score. Return words for the caption."""
    if supplementary is None:
        return ""
    require_same_axes(supplementary, Supplementary, fit)
    variables = supplementary.groups
    if not variables:
        return ""
    names = _group_names(variables)
    centres = _plain_centres(supplementary)
    sizes = np.concatenate([groups.n_rows for groups in variables.values()])
    largest = np.argsort(-sizes, kind="stable")[:MAX_CENTRES]

    xy = in_plane(fit, centres[largest], components) / unit
    ax.plot(
        *xy.T, "D", ms=MARKER_WIDTH, color=NAVY, mec="white", mew=0.6, scalex=False, scaley=False
    )
    taken += dot_boxes(ax, xy)
    texts, style = drawable_names((names[g] for g in largest), (f"group {g + 1}" for g in largest))
    place_labels(ax, xy, texts, taken, max_steps=4, color=NAVY, **style)
    return f"◆ {part_of(len(largest), len(names), '')}group means"


def plot_centres(ax: Axes, supplementary: Supplementary, components: tuple[int, int]) -> Axes:
    """Draw the centres at their own scale. At the scale of the rows they can all overlap."""
    fit = supplementary.fit
    xy = in_plane(fit, _plain_centres(supplementary), components)
    unit, words = plain_unit(np.abs(xy).max())
    label_plane(ax, fit, components, words)
    ax.update_datalim([*xy / unit, (0, 0)])
    ax.margins(0.2)
    ax.set_aspect("equal", adjustable="datalim")  # Or a tiny difference would look large.
    ax.autoscale_view()
    apply_layout(ax)
    caption(ax, draw_centres(ax, fit, supplementary, components, unit, taken=[]))
    return ax


def _plain_centres(supplementary: Supplementary) -> Array:
    """Rows are drawn at their plain scores, even if the fit is whitened."""
    fit = supplementary.fit
    centres = np.vstack([groups.centres for groups in supplementary.groups.values()])
    return centres * fit.standard_deviations if fit.whitened else centres


def _group_names(variables: dict[str, Groups]) -> list[str]:
    """Put the variable's name before a group's where that alone says little, as "2" does."""
    uses = Counter(name for groups in variables.values() for name in groups.names)
    names = []
    for title, groups in variables.items():
        is_vague = any(
            uses[name] > 1 or name.lower() in _VAGUE or name.isdigit() for name in groups.names
        )
        names += [f"{title}: {name}" if is_vague else name for name in groups.names]
    return names
