"""Tables that are too wide for the lanes, through the steps of `pca` a *batch* at a time.

The threads share the tables of a batch: first to form their covariances, and then, in one call of
`eigh`, to solve them. The tables with an unresolved variance get one second pass, which rotates all
their axes. The checks are those of accuracy/resolution.py, and `pca` takes a table that fails them.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from linalg_pca.accuracy.resolution import (
    ALLOWED_ROUNDINGS,
    is_resolved,
    is_tiny,
    may_be_zero,
    upper_bounds,
)
from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import Array
from linalg_pca.core.signs import signs
from linalg_pca.eigen.full import eigh
from linalg_pca.fitting.stack.batch_passes import Batch, first_pass, second_pass
from linalg_pca.fitting.stack.outputs import Outputs
from linalg_pca.fitting.stack.pack import MAX_COLUMNS, Options
from linalg_pca.fitting.stack.tiles import ROUNDINGS_BEYOND_TILE, Source, source_of
from linalg_pca.products.dense import stacked_product
from linalg_pca.runtime.workers import thread_limit
from linalg_pca.tables.passes.tiles import TILE_HEIGHT, TILE_WIDTH
from linalg_pca.tables.passes.transform import ORIGIN, REMAINDER

# A table of more cells than this is as fast in `pca`, which shares one table among the threads.
_MAX_CELLS = 2**20
# With more columns for each row than this, `pca` is faster, since it solves the Gram matrix.
_MAX_COLUMNS_PER_ROW = 2
# A batch has matrices of about this many entries, or 2 MB, for each thread.
_ENTRIES_PER_THREAD = 2**18
# If a column has under this share of the largest variance, the axes need the corrections that `pca`
# makes in accuracy/spectrum.py. They are needed sooner if some component may be zero.
_MIN_COLUMN_SHARE = 1e-16
_MIN_COLUMN_SHARE_BESIDE_ZERO = 1e-6


class _Solved(NamedTuple):
    """The eigenpairs of a batch's matrices, largest first, with the axes in rows."""

    variances: Array
    axes: Array
    #: Σ v_j²·a_jj for each eigenvector v of a matrix A. For ZᵀZ, that is the loading variance.
    error_scales: Array
    #: Whether the first k variances of each table are known well enough.
    is_converged: Array


def suits_batches(n_rows: int, d: int) -> bool:
    # Beyond the width of a tile, the solve takes most of the time, and `pca` is about as fast.
    max_columns = min(TILE_WIDTH, _MAX_COLUMNS_PER_ROW * n_rows)
    return MAX_COLUMNS < d <= max_columns and n_rows * d <= _MAX_CELLS


def fit_in_batches(out: Outputs, tables: Array, weights: Array | None, options: Options) -> None:
    """Write the result of each table that passes the checks. `out.is_written` says which."""
    source = source_of(tables, weights)
    numbers = np.flatnonzero(_is_read_exactly(tables, options))
    size = thread_limit() * (_ENTRIES_PER_THREAD // tables.shape[-1] ** 2)
    for first in range(0, len(numbers), size):
        batch = first_pass(source, numbers[first : first + size], options)
        with suppress(ConvergenceError):  # `pca` then names the table.
            _fit_batch(out, batch, source, options)


def _is_read_exactly(tables: Array, options: Options) -> Array:
    """Return which tables have no integer that a float could round."""
    if options.exact_range == np.inf:
        return np.full(tables.shape[:-2], True)
    lowest, highest = tables.min(axis=(-2, -1)), tables.max(axis=(-2, -1))
    return (-options.exact_range <= lowest) & (highest <= options.exact_range)


def _fit_batch(out: Outputs, batch: Batch, source: Source, options: Options) -> None:
    column_variances = _diagonals(batch)
    totals = column_variances.sum(axis=-1)
    found = _solve(batch, source.n_rows, options.k)
    is_safe = ~_has_small_column(column_variances, found)
    _write(out, batch, found, totals, is_safe & found.is_converged, options)

    # A tiny variance would need scores in twice the precision.
    has_tiny = is_tiny(found.variances, found.error_scales).any(axis=-1)
    goes_on = is_safe & ~found.is_converged & ~has_tiny
    if not goes_on.any():
        return
    batch, axes = batch.only(goes_on), found.axes[goes_on]
    second_pass(batch, source, axes, options)
    found = _solve(batch, source.n_rows, options.k)
    axes = stacked_product(np.ascontiguousarray(found.axes), axes)
    every_axis = axes.reshape(-1, axes.shape[-1]).T
    every_axis *= signs(every_axis)
    _write(out, batch, found._replace(axes=axes), totals[goes_on], found.is_converged, options)
    out.refined[batch.numbers] = True


def _diagonals(batch: Batch) -> Array:
    return batch.matrices.diagonal(axis1=1, axis2=2).copy()


def _solve(batch: Batch, n_rows: int, k: int) -> _Solved:
    """Solve the batch's matrices, make the zeros exact, and check the variances."""
    values, vectors = eigh(batch.matrices, "L", method="jacobi")
    variances, axes = values[:, ::-1], vectors.mT[:, ::-1]
    diagonals = _diagonals(batch)
    sizes = np.abs(axes)
    aligned = np.einsum("mij,mj->mi", sizes, np.sqrt(np.abs(diagonals))) ** 2
    error_scales = np.einsum("mij,mj->mi", np.square(sizes, out=sizes), diagonals)

    # Values may recur, so the errors are taken to share a sign, as in accuracy/refine.py.
    worst_scales = _error_margin(n_rows) * np.minimum(aligned, variances[:, :1])
    worst_scales = np.maximum(worst_scales, error_scales)
    are_resolved = is_resolved(variances, worst_scales)

    # Once a table has as many nonzero variances as its rows allow, the others are zero.
    are_nonzero = are_resolved & (variances > 0)
    n_before = are_nonzero.cumsum(axis=-1) - are_nonzero
    are_zero = n_before >= batch.highest_ranks[:, None]
    variances = np.where(are_zero, 0.0, variances)
    could_be_kept = upper_bounds(variances, worst_scales) >= variances[:, k - 1 : k]
    could_be_kept[:, :k] = True
    is_converged = (are_resolved | are_zero | ~could_be_kept).all(axis=-1)
    return _Solved(variances, axes, error_scales, is_converged)


def _error_margin(n_rows: int) -> float:
    """Return the most that an entry's sum can err, as a share of what a variance is allowed.

    A sum of m equal terms errs by up to m·ε/8. There are two: of a tile's rows, and of the tiles.
    """
    terms = min(n_rows, TILE_HEIGHT) + n_rows // TILE_HEIGHT
    return (terms / 8 + ROUNDINGS_BEYOND_TILE) / ALLOWED_ROUNDINGS


def _has_small_column(column_variances: Array, found: _Solved) -> Array:
    has_zero = may_be_zero(found.variances, found.error_scales).any(axis=-1)
    min_shares = np.where(has_zero, _MIN_COLUMN_SHARE_BESIDE_ZERO, _MIN_COLUMN_SHARE)
    smallest = column_variances.min(axis=-1, where=column_variances > 0, initial=np.inf)
    return smallest < min_shares * column_variances.max(axis=-1)


def _write(
    out: Outputs, batch: Batch, found: _Solved, totals: Array, is_done: Array, options: Options
) -> None:
    """Write the tables that are done. `totals` are the sums of all their variances."""
    done = slice(None) if is_done.all() else is_done  # A slice copies nothing.
    numbers = batch.numbers[done]
    variances = found.variances[done, : options.k]
    with np.errstate(over="ignore"):  # A variance may be beyond the range of float32.
        out.variances[numbers] = variances
        out.standard_deviations[numbers] = np.sqrt(variances)
    out.ratios[numbers] = variances / np.where(totals > 0, totals, 1)[done, None]
    out.axes[numbers] = found.axes[done, : options.k].mT
    out.origin[numbers] = batch.transforms[done, ORIGIN]
    out.remainder[numbers] = batch.transforms[done, REMAINDER]
    if options.standardize:
        out.scale[numbers] = batch.deviations[done]
    out.refined[numbers] = False
    out.is_written[numbers] = True
