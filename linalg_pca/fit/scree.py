"""Every component's share of the variance, for a fit whose route found only the leading ones.

The scree plot and parallel analysis need them all, and most fits are used for neither. So the
covariance or Gram matrix is kept, and its eigenvalues are found when they are first asked for.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from linalg_pca.core.results import EPS, Array

if TYPE_CHECKING:
    from linalg_pca.tables.passes.measure import Measured

#: A matrix of this order takes 8 MB to keep, and under a tenth of a second to solve.
MAX_ORDER = 1024


class AllRatios:
    """The ratios, largest first. They err by about ε, or 1e-6 after a route of low precision."""

    def __init__(self, matrix_or_ratios: Array) -> None:
        self._held = matrix_or_ratios

    @classmethod
    def of(cls, measured: "Measured") -> "AllRatios | None":
        matrix = measured.formed_matrix
        if matrix is None or len(matrix) > MAX_ORDER or not measured.total_variance:
            return None
        return cls(matrix)

    def solved(self) -> Array:
        held = self._held  # Read once, since another thread may replace it.
        if held.ndim == 2:
            from linalg_pca.eigen.full import eigvalsh  # A loaded model need not import it.

            ratios = eigvalsh(held / held.trace(), "L")[::-1]
            held = self._held = np.where(ratios > len(ratios) * EPS * ratios[0], ratios, 0.0)
        return held

    def __reduce__(self) -> tuple[Any, ...]:
        return AllRatios, (self.solved(),)  # The matrix would make a pickle large.
