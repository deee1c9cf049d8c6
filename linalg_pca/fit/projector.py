"""All that scoring needs of a fit, made once, so that a call on one row is little but its product.

It serves the usual case: a complete array of floats. Anything else gets None, and takes the general
way through `projection`, which can also say what is wrong.
"""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from linalg_pca.accuracy.resolution import loading_variances_of
from linalg_pca.core.results import EPS, Array
from linalg_pca.fit.as_fitted import centred_as_fitted, divided_axes, require_room_for_results
from linalg_pca.fit.components import Components
from linalg_pca.runtime.parallel import follow_thread_limit
from linalg_pca.tables.passes.dense import NO_OFFSET, aligned
from linalg_pca.tables.passes.dense_products import write_scores
from linalg_pca.tables.passes.transform import NO_WEIGHTS
from linalg_pca.tables.table import Table

# Products in float32 give a score errors of up to about 5e-7 times the root of its spread. They
# are used if no variance lies more than this many times below that spread.
_MAX_CANCELLATION = 25
# And if the deviations are within this factor of 1, so that nothing leaves the range of float32.
_WIDEST_DEVIATION = 1e15
# And if the axes have this many entries. With fewer, reading the rows takes most of the time.
_MIN_ENTRIES = 2048
# Fewer rows than this do not repay an aligned copy of the axes that serves only them.
_ROWS_WORTH_A_COPY = 25

_FLOAT32 = np.dtype(np.float32)
_FLOAT64 = np.dtype(np.float64)


@dataclass(eq=False)
class Projector:
    """The columns' packed transform, and the axes over any whitening."""

    transform: Array
    axes: Array
    fit_is_float32: bool
    suits_float32: bool
    #: Whether it is made for one call, because the axes may be changed before the next.
    is_for_one_call: bool = False

    @classmethod
    def of(cls, fit: Components) -> "Projector":
        axes, unit = _axes_and_unit(fit)
        no_rows = Table(np.empty((0, len(axes))), EPS)
        transform = centred_as_fitted(fit, no_rows, unit).transform.packed
        is_float32 = fit.axes.dtype == _FLOAT32
        return cls(transform, axes, is_float32, is_float32 and _suits_float32(fit))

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

    def scores(self, x: Array) -> Array | None:
        d, k = self.axes.shape
        if x.ndim != 2 or x.shape[1] != d or k == 0 or x.dtype not in (_FLOAT32, _FLOAT64):
            return None
        axes = self._axes_for(x)
        dtype = x.dtype if self.fit_is_float32 else _FLOAT64
        require_room_for_results(len(x), k, dtype)
        y = np.empty((len(x), k), dtype)
        follow_thread_limit(x.size)
        return y if write_scores(y, x, self.transform, NO_WEIGHTS, axes, NO_OFFSET) else None


_made: WeakKeyDictionary[Components, Projector] = WeakKeyDictionary()


def projector_of(fit: Components) -> Projector:
    """It is kept beside the fit and not in it, so that a pickle does not carry it."""
    projector = _made.get(fit)
    if projector is None:
        projector = _made[fit] = Projector.of(fit)
    elif fit._axes_may_change:
        axes, _ = _axes_and_unit(fit)
        return Projector(
            projector.transform,
            axes,
            projector.fit_is_float32,
            projector.suits_float32,
            is_for_one_call=True,
        )
    return projector


def _axes_and_unit(fit: Components) -> tuple[Array, float]:
    return (fit.axes, 1.0) if fit._whitening is None else divided_axes(fit, fit._whitening)


def _suits_float32(fit: Components) -> bool:
    if fit.axes.size < _MIN_ENTRIES or not fit._is_signal.all():
        return False
    deviations = fit.standard_deviations.astype(np.float64)
    if deviations.max() > _WIDEST_DEVIATION or deviations.min() < 1 / _WIDEST_DEVIATION:
        return False
    spreads = loading_variances_of(fit.axes.T, fit.scaled_deviations**2)
    return bool((spreads <= _MAX_CANCELLATION * deviations**2).all())
