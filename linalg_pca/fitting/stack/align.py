"""Signs that are continuous along a stack, where the usual rule would let an axis flip."""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import entry
from linalg_pca.runtime.jit import inline, kernel


def align_signs(axes: Array, ratios: Array, run_length: int) -> None:
    """Negate each axis that points away from its predecessor, within each run of tables.

    The predecessor is the same component of the last table in which it had variance, since the
    axis of a zero is arbitrary. An axis with no predecessor keeps its sign.
    """
    _align(axes, ratios, run_length, np.empty(axes.shape[2], np.intp))


@kernel
def _align(axes: Array, ratios: Array, run_length: int, predecessors: Array) -> None:
    count, d, k = axes.shape
    for start in range(0, count, run_length):
        for r in range(k):
            predecessors[r] = -1
        for number in range(start, start + run_length):
            for r in range(k):
                if predecessors[r] >= 0 and _cosine(axes, predecessors[r], number, r) < 0:
                    for j in range(d):
                        axes[number, j, r] = 0.0 - axes[number, j, r]  # So that 0 is not −0.
                if ratios[number, r] > 0:
                    predecessors[r] = number


@inline
def _cosine(axes: Array, first: int, second: int, r: int) -> float:
    """Return the cosine of the angle between axis r of two tables."""
    cosine = 0.0
    for j in range(axes.shape[1]):
        cosine += np.float64(entry(axes, (first, j, r))) * entry(axes, (second, j, r))
    return cosine
