"""Fitting by `pca`, one at a time, the tables for which the lanes or the batches gave no result.

Such a table is too large for those, or has a fault, which `pca` then names, or is valid but has
extreme values: see passes.py, solve.py and batches.py.
"""

import math

import numpy as np

from linalg_pca.core.checks import row_weights
from linalg_pca.core.errors import ConvergenceError, InputError, TooLargeError
from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array
from linalg_pca.core.signs import signs
from linalg_pca.eigen.preconditioned.completion import complete_basis
from linalg_pca.eigen.request import Place
from linalg_pca.fit.result import PCAResult
from linalg_pca.fitting.pca import pca
from linalg_pca.fitting.stack.inputs import name_of, place_of, require_finite
from linalg_pca.fitting.stack.outputs import Outputs
from linalg_pca.fitting.stack.pack import Options

_REMEDY = "Fill it in, or give that row a weight of 0."
_OTHER_REMEDY = "Or pass nan_policy='propagate', to get NaN for such tables."
# Tables are screened this many cells at a time, since one by one would be slow for small ones.
_SCREENED_CELLS = 2**18
# `pca` holds about this many numbers for each row that has a weight.
_WEIGHT_COPIES = 4


def fit_unwritten(
    out: Outputs, tables: Array, weights: Array | None, options: Options, propagates: bool
) -> None:
    """Write every result that is still missing. A fault gives NaN, or an error for that table."""
    if out.is_written.all():
        return
    _require_room_for_one(tables, weights)
    if propagates:
        _write_nan_for_obvious_faults(out, tables, weights, options)
    for number in map(int, np.flatnonzero(~out.is_written)):
        try:
            fit = _fit_table(tables, weights, place_of(number, tables.shape[:-2]), options)
        except TooLargeError:  # A lack of memory is no reason to give NaN.
            raise
        except (InputError, ConvergenceError) as error:
            if not propagates:
                error.args = (f"{error} {_OTHER_REMEDY}",)
                raise
            _write_nan(out, number)
        else:
            _write(out, number, fit, options)


def _require_room_for_one(tables: Array, weights: Array | None) -> None:
    """Refuse tables that memory could not hold even singly, unless they are read from a file."""
    n_rows, d = tables.shape[-2:]
    if weights is not None:  # The weights are copied, and so is a table that has padding.
        numbers = n_rows * (d + _WEIGHT_COPIES)
    elif 0 in tables.strides[-2:]:  # Only a broadcast table can be that large, and not in a file.
        numbers = n_rows * d
    else:
        return
    require_room(numbers, f"One table of {n_rows:,} x {d:,}", "Pass each table to pca, in chunks.")


def _write_nan_for_obvious_faults(
    out: Outputs, tables: Array, weights: Array | None, options: Options
) -> None:
    """Find the tables with a cell that is not finite, or too little weight, many at a time."""
    step = _SCREENED_CELLS // math.prod(tables.shape[-2:])
    if tables.ndim == 2 or not step:
        return
    unwritten = np.flatnonzero(~out.is_written)
    for start in range(0, len(unwritten), step):
        numbers = unwritten[start : start + step]
        places = np.unravel_index(numbers, tables.shape[:-2])
        is_bad_row = ~np.isfinite(tables[places]).all(axis=-1)
        is_too_light: Array | bool = False
        if weights is not None:
            is_bad_row &= weights[places] != 0
            with np.errstate(all="ignore"):
                is_too_light = ~(weights[places].sum(axis=-1, dtype=np.float64) > options.ddof)
        _write_nan(out, numbers[is_bad_row.any(axis=-1) | is_too_light])


def _write_nan(out: Outputs, numbers: Array | int) -> None:
    for array in out:
        if array.dtype.kind == "f" and len(array):
            array[numbers] = np.nan
    out.refined[numbers] = False
    out.is_written[numbers] = True


def _fit_table(tables: Array, weights: Array | None, place: Place, options: Options) -> PCAResult:
    """Fit one table of the stack, or raise an error that names it."""
    table = tables[place]
    if weights is not None:
        weights = weights[place]
        table = _without_padding(table, weights)
    require_finite(table, place, _REMEDY)
    try:
        return _fit(table, weights, options)
    except (InputError, ConvergenceError) as error:
        error.args = (f"{name_of(place)} cannot be fitted. {error}",)
        raise


def _without_padding(table: Array, weights: Array) -> Array:
    """Put the heaviest row in place of each row of weight zero, which may hold anything."""
    is_padding = weights == 0
    if not is_padding.any():
        return table
    heaviest_row = table[weights.argmax()] if weights.any() else 0
    return np.where(is_padding[:, None], heaviest_row, table)


def _fit(table: Array, weights: Array | None, options: Options) -> PCAResult:
    """Fit k components, or as many as there are rows that count."""
    k = options.k
    if weights is not None:
        weights = row_weights(weights, len(table))
        k = min(k, max(int(np.count_nonzero(weights)), 1))  # If none counts, `pca` says so.
    return pca(table, k, options.standardize, options.ddof, weights=weights, center=options.center)


def _write(out: Outputs, number: int, fit: PCAResult, options: Options) -> None:
    found = fit.n_components
    for target, values in [
        (out.variances, fit.variances),
        (out.standard_deviations, fit.standard_deviations),
        (out.ratios, fit.ratios),
    ]:
        target[number, :found] = values
        target[number, found:] = 0
    out.axes[number] = _with_null_axes(fit.axes, options.k)
    out.origin[number] = fit.origin
    out.remainder[number] = fit.remainder
    if options.standardize:
        out.scale[number] = fit.scale
    out.refined[number] = fit.refined


def _with_null_axes(axes: Array, k: int) -> Array:
    """Return these orthonormal columns, and as many more as make k."""
    d, rank = axes.shape
    if rank == k:
        return axes
    rows = np.zeros((k, d))
    rows[:rank] = axes.T
    complete_basis(rows, rank)
    null_axes = rows[rank:].T
    return np.hstack([axes, null_axes * signs(null_axes)])
