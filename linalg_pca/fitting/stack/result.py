"""The immutable result of `pca_stack`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fitting.stack.inputs import as_stack
from linalg_pca.fitting.stack.projection import Maps, map_rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PCAStackResult:
    """The k leading components of each table of a stack. "..." is the stack's leading axes.

    Attributes
    ----------
    variances, standard_deviations : (..., k) arrays
        Of the scores, largest first. A component beyond a table's rank has exactly zero.
    axes : (..., d, k) array
        Orthonormal columns.
    ratios : (..., k) array
        Each component's share of its table's whole variance. All zero if that has none.
    origin, remainder : (..., d) float64 arrays
        Their sum is the `mean`. One float would lose digits to a large offset.
    scale : (..., d) float64 array
        What each centred column is divided by: 1 unless it is standardised and varies.
    refined : (...) array of bool
        Whether small variances needed a second pass.
    nan_policy : str
        Under "propagate", a table that could not be fitted has NaN for all its numbers. `project`
        and `reconstruct` then give NaN for such a table, and for any row that holds NaN.
    """

    variances: Array
    standard_deviations: Array
    axes: Array
    ratios: Array
    origin: Array
    remainder: Array
    scale: Array
    refined: Array
    nan_policy: str = "raise"

    def __post_init__(self) -> None:
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()  # Unpickled arrays are writable.

    def __repr__(self) -> str:
        d, k = self.axes.shape[-2:]
        return f"<PCAStackResult: tables in shape {self.axes.shape[:-2]}, d = {d}, k = {k}>"

    @property
    def n_components(self) -> int:
        return self.axes.shape[-1]

    @cached_property  # A loop over the tables would otherwise sum the whole stack at each turn.
    def mean(self) -> Array:
        """(..., d): each table's mean, or zero if it was not centred."""
        mean = (self.origin + self.remainder).astype(self.axes.dtype, copy=False)
        mean.setflags(write=False)
        return mean

    def project(self, tables: Any) -> Array:
        """Return the scores y = Wᵀ(x − mean)/scale of each row, by the fit of its own table.

        `tables` has shape (..., M, d), for any M, and the scores (..., M, k). Its leading axes are
        broadcast to the stack's, so one table of shape (M, d) is projected by every fit.
        """
        return self._map(as_stack(tables), is_inverse=False)

    def reconstruct(self, scores: Any) -> Array:
        """Return the rows x̂ = mean + scale·Wy that scores of shape (..., M, k) stand for."""
        return self._map(as_stack(scores, "stack of scores"), is_inverse=True)

    def _map(self, stack: Array, is_inverse: bool) -> Array:
        d, k = self.axes.shape[-2:]
        axes = self.axes.reshape(-1, d, k)
        maps = Maps(
            origin=self.origin.reshape(-1, d),
            remainder=self.remainder.reshape(-1, d),
            scale=self.scale.reshape(-1, d),
            matrices=axes.mT if is_inverse else axes,
            is_inverse=is_inverse,
        )
        return map_rows(stack, maps, self.axes.shape[:-2], self.nan_policy == "propagate")
