"""Two signs that a model has settled: its coefficients stand still, or its predictions do.

The first comes within a few rounds if the components are clear. But components that fit only noise
have nearly equal variances, and trade places for thousands of rounds to no effect on any cell.
"""

import math
from collections import deque

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fitting.gaps.cells import KnownCells, slab_height
from linalg_pca.fitting.gaps.model import Model

# A move of this share of the noise's deviation adds 1e-4 of itself to a cell's squared error.
NEGLIGIBLE_DRIFT = 0.01
# Momentum takes some rounds to gather, so a crawl would not show in fewer than this.
FIRST_CHECK = 5
# The predictions are checked this many times while the number of rounds doubles.
CHECKS_PER_DOUBLING = 3


def distance(cells: KnownCells, old: Model, new: Model) -> float:
    """Return the move of the coefficients or of σ, whichever is greater.

    The first is a root mean square over the columns, each in its own deviations.
    """
    steps = (new.columns.means - old.columns.means) / cells.column_deviations[:, None]
    coefficient_move = math.sqrt((steps**2).sum(axis=1).mean())
    noise_move = abs(math.sqrt(new.noise) - math.sqrt(old.noise))
    return max(coefficient_move, noise_move)


class Drift:
    """How far the predictions for a sample of rows move during the later half of the rounds.

    One round's move says little of the way that is left, since a slow fit has many to come. The
    later half's move exceeds that way, even if the error falls only as 1/rounds.
    """

    def __init__(self, cells: KnownCells) -> None:
        self._cells = cells
        self._next_check: float = FIRST_CHECK
        self._history: deque[Array] = deque(maxlen=CHECKS_PER_DOUBLING + 1)

    def has_stopped(self, model: Model, rounds: int) -> bool:
        """Return whether no column's predictions have moved, beside the noise in them."""
        if rounds < self._next_check:
            return False
        self._next_check = rounds * 2 ** (1 / CHECKS_PER_DOUBLING)
        sample = self._cells.some_rows(slab_height(len(self._cells.columns)))
        self._history.append(model.predict(model.expected_scores(sample)))
        if len(self._history) <= CHECKS_PER_DOUBLING:
            return False

        moves = self._history[-1] - self._history.popleft()
        mean_squares = np.einsum("i,ij,ij->j", sample.counts, moves, moves) / sample.counts.sum()
        # The columns share one σ, but a narrow column has less noise than that.
        noise = np.minimum(math.sqrt(model.noise), self._cells.column_deviations)
        return bool((np.sqrt(mean_squares) <= NEGLIGIBLE_DRIFT * noise).all())
