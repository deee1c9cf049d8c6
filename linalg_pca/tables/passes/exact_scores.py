"""Scores summed in twice the precision, for components far smaller than their columns."""

import math
from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.sparse import is_sparse
from linalg_pca.products.vectors import ceil_div
from linalg_pca.runtime.access import entry, load_part, store_part
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, exact_fma, fma, zeros
from linalg_pca.tables.passes.tiles import ORIGIN, REMAINDER, SCALE, UNIT

_ROWS = 32


def two_sum(x: Any, y: Any) -> tuple[Any, Any]:
    """Return x + y rounded, and exactly what the rounding lost."""
    total = x + y
    from_y = total - x
    return total, (x - (total - from_y)) + (y - from_y)


_two_sum = inline(two_sum)


@kernel
def take_exact_scores(
    y: Array, x: Array, unit: Array, origin: Array, axes: Array, less: Array
) -> None:
    """Y = (x·unit − origin)·axes − less, rounded once. `unit` and `origin` have the shape of x."""
    work = 10 * x.size * max(y.shape[1], W)
    parallel_for(_score_rows, (y, x, unit, origin, axes, less), ceil_div(len(x), _ROWS), work)


@step
def _score_rows(
    task: int, y: Array, x: Array, unit: Array, origin: Array, axes: Array, less: Array
) -> None:
    for first in range(0, y.shape[1], W):
        for i in range(task * _ROWS, min(task * _ROWS + _ROWS, len(x))):
            high, low = -load_part(less, first), zeros(W)
            for j in range(x.shape[1]):
                cell = entry(x, (i, j)) * entry(unit, (i, j))
                z, z_lost = _two_sum(cell, -entry(origin, (i, j)))
                w = load_part(axes, (j, first))
                term = z * w
                product_lost = exact_fma(z, w, -term)
                high, sum_lost = _two_sum(high, term)
                low += sum_lost + fma(z_lost, w, product_lost)
            store_part(y, (i, first), high + low)


def _cells(table: Any, rows: slice, columns: slice) -> tuple[Array, Array, Array]:
    x = table.x[rows, columns]
    x = x.toarray() if is_sparse(x) else x
    unit, origin = (np.broadcast_to(table.frame[row, columns], x.shape) for row in (UNIT, ORIGIN))
    return x, unit, origin


def exact_scores(table: Any, axes: Array, rows: slice) -> Array:
    """Return Z[rows]·axes for a centred table, without its weights, and but for a tiny offset."""
    axes = axes * table.frame[SCALE, :, None]
    y = np.empty((rows.stop - rows.start, axes.shape[1]))
    of_mean = np.einsum("j,jk->k", table.frame[REMAINDER], axes)
    take_exact_scores(y, *_cells(table, rows, slice(None)), axes, of_mean)
    return y


def exact_combination(table: Any, u: Array) -> Array:
    """Return U·Z for a centred table."""
    roots = table.roots if len(table.roots) else np.ones(table.n)
    if not table.is_centred:  # Centring U instead of the table leaves the mean's rounding out.
        u = u - np.outer(np.einsum("ki,i->k", u, roots) / table.weight, roots)
    weights, y = (u * roots).T.copy(), np.empty((table.d, len(u)))
    for left in range(0, table.d, 1024):
        x, unit, origin = _cells(table, slice(None), slice(left, left + 1024))
        take_exact_scores(y[left:], x.T, unit.T, origin.T, weights, np.zeros(len(u)))
    y -= np.outer(table.frame[REMAINDER], [math.fsum(column) for column in weights.T])
    return np.multiply(y.T, table.frame[SCALE], order="C")
