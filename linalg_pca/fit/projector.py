"""The quick way to project a complete array of floats, with everything but the product made ahead.

For any other input `Projector.scores` returns None. The caller then takes the general way, in
projection.py, which can also say what is wrong with the input.
"""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from linalg_pca.accuracy.resolution import loading_variances_of
from linalg_pca.core.results import EPS, Array
from linalg_pca.fit.as_fitted import centred_as_fitted, divided_axes, require_room_for_results
from linalg_pca.fit.components import Components
from linalg_pca.fit.linear_map import LinearMap
from linalg_pca.runtime.parallel import follow_thread_limit
from linalg_pca.tables.passes.dense import NO_OFFSET, aligned
from linalg_pca.tables.passes.dense_products import write_scores
from linalg_pca.tables.passes.transform import NO_WEIGHTS
from linalg_pca.tables.table import Table

# In float32, a score errs by up to about 5e-7·√(Σ w_j²·s_j²), for loadings w and column deviations
# s. That sum is the loading variance. Float32 is used only if no component's loading variance is
# over this many times its variance.
_MAX_CANCELLATION = 25
# The deviations must also be within this factor of 1, to stay in the range of float32.
_MAX_DEVIATION = 1e15
# The axes must also have this many entries. With fewer, reading the rows takes most of the time.
_MIN_ENTRIES = 2048
# Fewer rows than this do not repay an aligned copy of the axes that serves only them.
_ROWS_WORTH_A_COPY = 25

_FLOAT32 = np.dtype(np.float32)
_FLOAT64 = np.dtype(np.float64)


@dataclass(eq=False)
class Projector:
    """A linear map as the kernel takes it: the columns' transform, and the whitened axes."""

    transform: Array
    axes: Array
    map_is_float32: bool
    suits_float32: bool
    #: Whether it is made for one call, because the axes may be changed before the next.
    is_for_one_call: bool = False

    @classmethod
    def of(cls, linear_map: LinearMap, fit: Components | None) -> "Projector":
        """Prepare the map. `fit` is the one that it came from, if any."""
        axes, unit = axes_and_unit(linear_map)
        no_rows = Table(np.empty((0, len(axes))), EPS)
        centred = centred_as_fitted(linear_map, no_rows, unit)
        is_float32 = linear_map.axes.dtype == _FLOAT32
        return cls(centred.transform.packed, axes, is_float32, _suits_float32(linear_map, fit))

    def with_current_axes(self, linear_map: LinearMap) -> "Projector":
        """Return a projector for one call, for a map whose axes may have been written to."""
        axes, _ = axes_and_unit(linear_map)
        return Projector(
            self.transform, axes, self.map_is_float32, self.suits_float32, is_for_one_call=True
        )

    @cached_property
    def _float64_axes(self) -> Array:
        return aligned(self.axes)

    @cached_property
    def _float32_axes(self) -> Array:
        return aligned(self.axes, np.float32)

    def _axes_for(self, x: Array) -> Array:
        in_float32 = self.suits_float32 and x.dtype == _FLOAT32
        if self.is_for_one_call and len(x) < _ROWS_WORTH_A_COPY:
            return self.axes.astype(_FLOAT32 if in_float32 else _FLOAT64, copy=False)
        return self._float32_axes if in_float32 else self._float64_axes

    def scores_of_table(self, table: Table) -> Array | None:
        is_plain_array = table.base is None and not table.is_sparse
        return self.scores(table.values) if is_plain_array else None

    def scores(self, x: Array) -> Array | None:
        d, k = self.axes.shape
        if x.ndim != 2 or x.shape[1] != d or k == 0 or x.dtype not in (_FLOAT32, _FLOAT64):
            return None
        axes = self._axes_for(x)
        dtype = x.dtype if self.map_is_float32 else _FLOAT64
        require_room_for_results(len(x), k, dtype)
        y = np.empty((len(x), k), dtype)
        follow_thread_limit(x.size)
        return y if write_scores(y, x, self.transform, NO_WEIGHTS, axes, NO_OFFSET) else None


_made: WeakKeyDictionary[Components, Projector] = WeakKeyDictionary()


def projector_of(fit: Components) -> Projector:
    """Return the fit's projector. It is cached outside the fit, so that no pickle carries it."""
    projector = _made.get(fit)
    if projector is None:
        projector = _made[fit] = Projector.of(fit, fit)
    return projector


def axes_and_unit(linear_map: LinearMap) -> tuple[Array, float]:
    """Return the axes divided by any whitening, and the unit that the rows must then be in."""
    if linear_map._whitening is None:
        return linear_map.axes, 1.0
    return divided_axes(linear_map, linear_map._whitening)


def _suits_float32(linear_map: LinearMap, fit: Components | None) -> bool:
    """Return whether float32 products are accurate, judged by the fit that the map came from."""
    d, k = linear_map.axes.shape
    if linear_map.axes.dtype != _FLOAT32 or d * k < _MIN_ENTRIES:
        return False
    if fit is None or k > fit.n_components:  # Only the range can be judged.
        deviations = linear_map.standard_deviations
        column_deviations = np.zeros(d)
    else:  # A component that is only rounding gets infinity here, which is out of range.
        deviations = fit._whitening_divisors[:k]
        column_deviations = fit.column_deviations / linear_map.scale
    if deviations.max() > _MAX_DEVIATION or deviations.min() < 1 / _MAX_DEVIATION:
        return False
    loading_variances = loading_variances_of(linear_map.axes.T, column_deviations**2)
    return bool((loading_variances <= _MAX_CANCELLATION * deviations**2).all())
