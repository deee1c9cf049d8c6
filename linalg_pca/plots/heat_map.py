"""A matrix as a heat map that tells entries of like size apart, and still shows the tiny ones."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.patches import Rectangle

from linalg_pca.core.results import Array

# The shade is this power of an entry's share of the largest. On a logarithmic scale down to ε, all
# the entries of a fresh matrix would look alike. On a linear one, the second sweep would be blank.
SHADE_POWER = 0.4
# Beyond this order, the numbers do not fit in their cells.
MAX_NUMBERED_ORDER = 8
# A number is written in white on shades darker than this.
DARK_SHADE = 0.6


class HeatMap:
    """The drawing of an n x n matrix whose entries change, and never exceed `max_abs`."""

    def __init__(self, ax: Axes, n: int, max_abs: float) -> None:
        self.max_abs = max_abs
        self.image = ax.imshow(np.zeros((n, n)), norm=PowerNorm(SHADE_POWER, 0, 1), cmap="Blues")
        ticks = [0, 0.01, 0.1, 0.3, 1]
        ax.figure.colorbar(self.image, ax=ax, ticks=ticks, format="%g", label="|entry| / largest")
        ax.locator_params(integer=True)

        cells = list(product(range(n), repeat=2)) if n <= MAX_NUMBERED_ORDER else []
        size = min(10, 50 / n)  # In points, for a picture about three inches wide.
        self.numbers = {
            (i, j): ax.text(j, i, "", ha="center", va="center", size=size) for i, j in cells
        }
        self.boxes = [Rectangle((0, 0), 1, 1, fill=False, color="C1", lw=2.5) for _ in range(2)]
        for box in self.boxes:
            ax.add_artist(box)

    def show(self, matrix: Array) -> None:
        shares = np.abs(matrix) / self.max_abs
        self.image.set_data(shares)
        for cell, number in self.numbers.items():
            number.set_text(_short(float(matrix[cell])))
            number.set_color("white" if shares[cell] ** SHADE_POWER > DARK_SHADE else "black")

    def outline(self, pivot: tuple[int, ...]) -> None:
        """Outline entries (p, q) and (q, p). An empty pivot outlines nothing."""
        for box, cell in zip(self.boxes, [pivot, pivot[::-1]], strict=True):
            box.set_visible(bool(cell))
            if cell:
                box.set_xy((cell[0] - 0.5, cell[1] - 0.5))


def _short(entry: float) -> str:
    if entry == 0:
        return "0"
    if 0.01 <= abs(entry) < 100:
        return f"{entry:.2f}"
    return f"{entry:.0e}"
