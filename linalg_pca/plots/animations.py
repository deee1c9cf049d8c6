"""Moving pictures: an axis that turns through a cloud, and a matrix that turns diagonal."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes

from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.matrices import symmetric_matrix
from linalg_pca.plots.canvas import axes
from linalg_pca.plots.clouds import Cloud
from linalg_pca.plots.heat_map import HeatMap
from linalg_pca.textbook.rotations import jacobi_steps, off_norm

# A notebook and a GIF both hold every frame in memory.
MAX_FRAMES = 1000


class Animation(FuncAnimation):
    """Plays in a notebook, and saves as a GIF, with no settings and no FFmpeg."""

    def __init__(self, ax: Axes, draw: Any, frames: int, interval: int) -> None:
        self.figure: Any = ax.figure.figure  # The root, if the axes are in a subfigure.
        super().__init__(self.figure, draw, frames, interval=interval)
        # Matplotlib holds an animation weakly, so one that a script did not name would not play.
        self.figure.canvas.mpl_connect("close_event", lambda _: self)

    def save(self, filename: Any, writer: Any = None, *args: Any, **options: Any) -> None:
        if writer is None and str(filename).lower().endswith(".gif"):
            writer = "pillow"
        super().save(filename, writer, *args, **options)

    def _repr_html_(self) -> str:
        import matplotlib.pyplot as plt

        plt.close(self.figure)  # Or the notebook would show a still picture as well.
        return self.to_jshtml()


def turning_axis(table: Any, ax: Sequence[Axes] | None = None, *, frames: int = 36) -> Animation:
    """Turn an axis through half a circle, beside the variance it keeps and the error it leaves.

    The middle frame is the principal axis, where the first peaks and the second is least.

    Parameters
    ----------
    table : (N, 2) array or data frame
    ax : pair of Axes, optional
        For the cloud and for the curves.
    frames : int
    """
    frames = whole_number(frames, "frames", 2, MAX_FRAMES)
    left, right = axes(ax, ncols=2, figsize=(8, 3.6))
    cloud = Cloud(table, left)
    x = cloud.centred
    w1, w2 = cloud.fit.axes[:, 0]
    angles = np.arctan2(w2, w1) + np.pi * (np.arange(frames + 1) - frames // 2) / frames
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    degrees = np.degrees(angles)
    variance = np.array([np.sum((x @ v) ** 2) for v in directions]) / (len(x) - 1)
    error = np.array([np.sum((x - np.outer(x @ v, v)) ** 2) for v in directions]) / (len(x) - 1)

    right.plot(degrees, variance, "C1", label="projected variance")
    right.plot(degrees, error, "C3", label="reconstruction error / (N − 1)")
    right.axvline(degrees[frames // 2], color="0.6", ls=":")
    (marker,) = right.plot([], [], "ko")
    right.set(xlabel="angle of the axis (degrees)", ylim=(0, 1.35 * variance.max() or 1))
    right.legend(loc="upper center")
    for v in directions:  # Find limits that hold every frame.
        cloud.turn_to(v)
    left.autoscale_view()

    def draw(i: int) -> None:
        cloud.turn_to(directions[i])
        marker.set_data([degrees[i]] * 2, [variance[i], error[i]])

    return Animation(left, draw, frames, interval=120)


def jacobi_rotations(
    a: Any, ax: Axes | None = None, *, order: str = "cyclic", frames: int = 100
) -> Animation:
    """Show |a_ij| as a heat map, rotation by rotation, with each pivot outlined.

    Up to n = 8, each cell also shows its value.

    Parameters
    ----------
    a : (n, n) array
    ax : Axes, optional
    order : {"cyclic", "largest", "round-robin"}
    frames : int
        The most to show. The first is the matrix as given.
    """
    a = symmetric_matrix(a)
    frames = whole_number(frames, "frames", 1, MAX_FRAMES)
    if not a.any():
        raise InputError("The matrix is zero, so there is nothing to draw. Pass another.")
    steps = list(islice(jacobi_steps(a, order=order), frames - 1))
    matrices = [a, *(step.matrix for step in steps)]
    pivots = [(), *(step.pivot for step in steps)]
    sweeps = [0, *(step.sweep for step in steps)]
    max_abs = max(np.abs(m).max() for m in matrices)
    ax = axes(ax, figsize=(5, 4))
    heat_map = HeatMap(ax, len(a), max_abs)

    def draw(i: int) -> None:
        heat_map.show(matrices[i])
        heat_map.outline(pivots[i])
        norm = off_norm(matrices[i])
        ax.set_title(f"sweep {sweeps[i]}, rotation {i}\noff-diagonal norm {norm:.1e}")

    draw(0)
    return Animation(ax, draw, len(matrices), interval=600)
