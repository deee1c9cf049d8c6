"""The mean of each column's known cells, which stands in its gaps under missing="mean"."""

from dataclasses import replace

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.rounding import two_sum
from linalg_pca.products.dense import product
from linalg_pca.products.sums import pairwise_sum
from linalg_pca.tables.passes import as_centred
from linalg_pca.tables.table import Fill, Table

# A slab has about this many cells, so that it and its temporaries stay in the level-2 cache.
_SLAB_CELLS = 2**15


def with_means_in_gaps(table: Table, weights: Array | None) -> tuple[Table, Array | None]:
    """Return the table with a `fill`, and the weight of each column's known cells.

    The cells are not copied. A table without gaps is returned as it is, with None. A column with
    no known cell is filled with zeros.
    """
    if not table.has_gaps():
        return table, None
    row_weights = np.ones(table.n_rows) if weights is None else weights
    # The sums are taken about a known cell. That removes any offset, and is exact for a constant.
    sum_known = _sum_sparse if table.is_sparse else _sum_dense
    with np.errstate(over="ignore", invalid="ignore"):
        origin, sums, known_weights = sum_known(table, row_weights)
    if not np.isfinite(sums).all():
        require_finite_known_cells(table)
        raise InputError("The sum of a column's known cells overflows. Scale the table down.")
    remainder = sums / np.where(known_weights > 0, known_weights, 1)
    return replace(table, fill=Fill(*two_sum(origin, remainder))), known_weights


def require_finite_known_cells(table: Table) -> None:
    zeros = np.zeros(table.n_columns)
    as_centred(replace(table, fill=Fill(zeros, zeros))).require_finite()


def _slab_height(table: Table) -> int:
    return 1 + _SLAB_CELLS // table.n_columns


def _sum_dense(table: Table, weights: Array) -> tuple[Array, Array, Array]:
    """Return an origin, the weighted sum of the known cells less it, and their weight."""
    origin = _first_known_cells(table, weights)

    def of_slab(rows: slice) -> Array:
        differences = table.values[rows] - origin
        is_gap = np.isnan(table.values[rows])
        np.copyto(differences, 0.0, where=is_gap)
        slab_weights = weights[None, rows]
        sums = product(slab_weights, differences)
        is_known = np.logical_not(is_gap, out=differences)  # As floats, which `product` takes.
        return np.vstack([sums, product(slab_weights, is_known)])

    sums, known_weights = pairwise_sum(of_slab, table.n_rows, _slab_height(table))
    return origin, sums, known_weights


def _first_known_cells(table: Table, weights: Array) -> Array:
    """Return a known cell of each column, from a row that has weight, or 0 if there is none."""
    cells = np.full(table.n_columns, np.nan)
    height = _slab_height(table)
    for top in range(0, table.n_rows, height):
        rows = slice(top, top + height)
        wanted = np.flatnonzero(np.isnan(cells))
        if not len(wanted):
            break
        candidates = table.values[rows, wanted][weights[rows] > 0]
        cells[wanted] = np.fmax.reduce(candidates, initial=np.nan)  # It passes over NaN.
    return np.where(np.isnan(cells), 0.0, cells)


def _sum_sparse(table: Table, weights: Array) -> tuple[Array, Array, Array]:
    """Do as `_sum_dense` does. The cells that are not stored are known, and are zero."""
    d = table.n_columns
    has_weight = weights > 0
    entries = table.values[has_weight].tocsc()
    entry_weights = weights[has_weight][entries.indices]
    counts = np.diff(entries.indptr)
    columns = np.repeat(np.arange(d), counts)
    is_known = ~np.isnan(entries.data)

    def column_sums(terms: Array) -> Array:
        sums = np.zeros(d)
        # It adds pairwise, where np.bincount would add in turn.
        sums[counts > 0] = np.add.reduceat(terms, entries.indptr[:-1][counts > 0])
        return sums

    origin = np.zeros(d)
    origin[columns[is_known]] = entries.data[is_known]
    has_unstored_zeros = counts < has_weight.sum()
    origin[has_unstored_zeros] = 0

    sums = column_sums(entry_weights * np.where(is_known, entries.data - origin[columns], 0))
    zero_weights = np.where(has_unstored_zeros, weights.sum() - column_sums(entry_weights), 0)
    return origin, sums, zero_weights + column_sums(entry_weights * is_known)
