"""The result of `pca_stack`, and the kernel that maps its rows to scores and back.

Each map multiplies a table by a small matrix. In this kernel the vector lanes hold neighbouring
rows of one table, so that they are full whatever d and k are.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.arrays import float_type
from linalg_pca.core.errors import InputError
from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array
from linalg_pca.fitting.stack.inputs import (
    Strided,
    as_stack,
    broadcasts_to,
    difference,
    for_kernels,
    locate,
    place_of,
    require_finite,
    strided,
)
from linalg_pca.fitting.stack.pack import MAX_PARTS
from linalg_pca.products.vectors import ceil_div
from linalg_pca.runtime.access import entry, load, on_stack, store
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import fixed_share, follow_thread_limit, parallel_for
from linalg_pca.runtime.simd import W, fma, total, zeros

# Four vectors of rows at a time hide the latency of each multiply-add.
_STRIP_ROWS = 4 * W
# The columns that are held at one time, of the input and of the output: 16 kB each at most.
_STRIP_COLUMNS = 64
# The work of moving a cell, in the units of `parallel_for`.
_CELL_WORK = 40
_ALL_FINITE = -1
_REMEDY = "Fill it in, or fit with nan_policy='propagate' to get NaN for that row."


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
        """The number of components kept for each table, k."""
        return self.axes.shape[-1]

    @cached_property  # Or reading mean[i] in a loop would add up the whole stack each time.
    def mean(self) -> Array:
        """(..., d): each table's mean, or zero if it was not centred."""
        mean = (self.origin + self.remainder).astype(self.axes.dtype, copy=False)
        mean.setflags(write=False)
        return mean

    def project(self, tables: Any) -> Array:
        """Return the scores y = Wᵀ(x − mean)/scale of each row, by the fit of its own table.

        Parameters
        ----------
        tables : (..., M, d) array
            For any M. The leading axes broadcast, so every fit projects a table of shape (M, d).

        Returns
        -------
        (..., M, k) array

        Examples
        --------
        >>> import linalg_pca as lp
        >>> lp.pca_stack([[[0], [2]], [[4], [6]]]).project([[3]]).tolist()
        [[[2.0]], [[-2.0]]]
        """
        return self._map(as_stack(tables), is_inverse=False)

    def reconstruct(self, scores: Any) -> Array:
        """Return the rows x̂ = mean + scale·Wy that scores stand for.

        Parameters
        ----------
        scores : (..., M, k) array

        Returns
        -------
        (..., M, d) array

        Examples
        --------
        >>> import linalg_pca as lp
        >>> lp.pca_stack([[[0], [2]], [[4], [6]]]).reconstruct([[2]]).tolist()
        [[[3.0]], [[7.0]]]
        """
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


class Maps(NamedTuple):
    """Each table's transform of the columns, and its axes, with one leading axis."""

    origin: Array
    remainder: Array
    scale: Array
    #: (count, d, k) to project, and (count, k, d) to reconstruct.
    matrices: Array
    #: Whether the transform is undone after the product, and not applied before it.
    is_inverse: bool


def map_rows(stack: Array, maps: Maps, leading_shape: tuple[int, ...], propagates: bool) -> Array:
    """Return the scores of these rows or, if the maps are inverse, the rows of these scores."""
    count, n_inputs, n_outputs = maps.matrices.shape
    n_rows = stack.shape[-2]
    if stack.shape[-1] != n_inputs or not broadcasts_to(stack.shape[:-2], leading_shape):
        wanted = ", ".join(map(str, [*leading_shape, "rows", n_inputs]))
        raise InputError(
            f"The stack has shape {stack.shape}. Pass shape ({wanted}), or one that broadcasts to "
            "it. For one row of each table, pass x[..., None, :]."
        )
    dtype = np.promote_types(maps.matrices.dtype, float_type(stack.dtype))
    shape = (count, n_rows, n_outputs)
    what = f"A result of {count:,} tables of {n_rows:,} x {n_outputs:,}"
    require_room(math.prod(shape) * dtype.itemsize / 8, what, "Pass fewer rows at a time.")

    out = np.empty(shape, dtype)
    if out.size:
        stack = np.broadcast_to(for_kernels(stack), (*leading_shape, n_rows, n_inputs))
        first_nonfinite = np.full(min(MAX_PARTS, count * -(-n_rows // _STRIP_ROWS)), _ALL_FINITE)
        follow_thread_limit(stack.size + out.size)
        _map_parts(out, strided(stack), maps, first_nonfinite)
        numbers = first_nonfinite[first_nonfinite != _ALL_FINITE]
        if len(numbers) and not propagates:
            place = place_of(numbers[0], leading_shape)
            require_finite(stack[place], place, _REMEDY)
    return out.reshape(*leading_shape, n_rows, n_outputs)


@kernel
def _map_parts(out: Array, stack: Strided, maps: Maps, first_nonfinite: Array) -> None:
    count, n_rows, n_outputs = out.shape
    n_inputs = maps.matrices.shape[1]
    work = count * n_rows * (_CELL_WORK * (n_inputs + n_outputs) + n_inputs * n_outputs)
    parallel_for(_map_part, (out, stack, maps, first_nonfinite), len(first_nonfinite), work)


@step
def _map_part(part: int, out: Array, stack: Strided, maps: Maps, first_nonfinite: Array) -> None:
    """Map this part's strips of rows. Record its first table with a cell that is not finite."""
    count, n_rows, n_outputs = out.shape
    n_inputs = maps.matrices.shape[1]
    strips_per_table = ceil_div(n_rows, _STRIP_ROWS)
    per_part = ceil_div(count * strips_per_table, len(first_nonfinite))
    # Each holds a strip transposed: a column of the table in each row.
    inputs = on_stack(_STRIP_COLUMNS, _STRIP_ROWS)
    outputs = on_stack(_STRIP_COLUMNS, _STRIP_ROWS)

    for strip in fixed_share(part, per_part, count * strips_per_table):
        number, strip_in_table = divmod(strip, strips_per_table)
        top = strip_in_table * _STRIP_ROWS
        rows = stack.candidates[locate(stack, number)][top : top + _STRIP_ROWS]
        for left in range(0, n_outputs, _STRIP_COLUMNS):
            sums = outputs[: n_outputs - left]
            for r in range(len(sums)):
                store(sums, (r, 0), zeros(_STRIP_ROWS))
            for first in range(0, n_inputs, _STRIP_COLUMNS):
                columns = inputs[: n_inputs - first]
                is_finite = _load_strip(columns, rows, first, maps, number)
                if not is_finite and first_nonfinite[part] == _ALL_FINITE:
                    first_nonfinite[part] = number
                _add_product(sums, columns, maps.matrices[number, first:, left:])
            _store_strip(out[number, top : top + _STRIP_ROWS], left, sums, maps, number)


@inline
def _load_strip(columns: Array, rows: Array, first: int, maps: Maps, number: int) -> bool:
    """Read the columns from `first`, centred and scaled to project. Say if all are finite."""
    for j in range(len(columns)):
        at = (number, first + j)
        origin = 0.0 if maps.is_inverse else entry(maps.origin, at)
        store(columns, (j, 0), zeros(_STRIP_ROWS))
        for i in range(len(rows)):
            columns[np.uintp(j), np.uintp(i)] = difference(entry(rows, (i, first + j)), origin)
    zero_or_nan = zeros(_STRIP_ROWS)
    for j in range(len(columns)):
        at = (number, first + j)
        column = load(columns, (j, 0), zero_or_nan)
        zero_or_nan = fma(column, 0.0, zero_or_nan)
        if not maps.is_inverse:
            column -= entry(maps.remainder, at)
            if entry(maps.scale, at) != 1:  # Division is slow.
                column /= entry(maps.scale, at)
            store(columns, (j, 0), column)
    return total(zero_or_nan) == 0


@inline
def _add_product(sums: Array, columns: Array, matrix: Array) -> None:
    for r in range(len(sums)):
        column_sum = load(sums, (r, 0), zeros(_STRIP_ROWS))
        for j in range(len(columns)):
            loading = np.float64(entry(matrix, (j, r)))
            column_sum = fma(load(columns, (j, 0), column_sum), loading, column_sum)
        store(sums, (r, 0), column_sum)


@inline
def _store_strip(rows: Array, left: int, sums: Array, maps: Maps, number: int) -> None:
    """Write the columns from `left`, with their scale and mean restored to reconstruct."""
    for r in range(len(sums)):
        if maps.is_inverse:
            at = (number, left + r)
            column = load(sums, (r, 0), zeros(_STRIP_ROWS))
            about_origin = fma(column, entry(maps.scale, at), entry(maps.remainder, at))
            store(sums, (r, 0), about_origin + entry(maps.origin, at))
        for i in range(len(rows)):
            rows[np.uintp(i), np.uintp(left + r)] = entry(sums, (r, i))
