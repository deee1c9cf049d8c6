"""A sparse matrix as a centred table, which stays sparse.

The mean is taken out of each product, not out of the entries: (X − 1mᵀ)A = XA − 1(mᵀA). In the
terms of transform.py, the origin is zero and the whole mean is the remainder. That cancels only in
a column that is nearly full. Such a column gets an origin, and is filled in, in a sparse copy.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from linalg_pca.core.results import Array
from linalg_pca.products.sparse import first_not_finite, in_lanes, parts_of, sparse_product
from linalg_pca.runtime.access import padded
from linalg_pca.runtime.simd import W
from linalg_pca.tables.passes.centred import ALL, Centred
from linalg_pca.tables.passes.sparse_kernels import (
    PANEL_HEIGHT,
    PANEL_WIDTH,
    add_scatter,
    add_stats,
    transposed_product,
)
from linalg_pca.tables.passes.transform import MAX_ABS, N_STATS
from linalg_pca.tables.table import Fill, Table

# A column gets an origin if its squared mean is this many times its variance, which it can be only
# if it is three quarters full. `measure_columns` asks for a move from 4 times, so this includes
# all those.
_LARGE_SQUARED_MEAN = 3

# Threads take parts of the rows, and each part has sums of its own for all the columns. Clearing
# and adding up those pays only if the columns have enough entries, on average.
_ENTRIES_FOR_TWO_PARTS = 20
_ENTRIES_FOR_EIGHT_PARTS = 2000
_ENTRIES_PER_STATS_PART = 50
_MOST_STATS_PARTS = 16


class Sparse(Centred):
    """The passes over a CSR matrix. `Centred` says what each method does.

    Attributes
    ----------
    x : CSR matrix
        If the table has a `Fill`, this is a copy with its values in the gaps.
    shifted : CSR matrix
        x·prescale − origin. For most tables, that is x itself.
    """

    def __init__(self, table: Table, weights: Array | None = None) -> None:
        super().__init__(table, weights)
        self._fill_remainders: Any = None
        if table.fill is not None:
            self.x, self._fill_remainders = _filled(self.x, table.fill)
        self.shifted = self.x
        self._shifted_csc: Any = None

    def set_transform(self, origin: Array, remainder: Array, divisors: Array | float) -> None:
        super().set_transform(origin, remainder, divisors)
        if origin.any():
            # A dense fit gives every column an origin. To subtract it would fill the column, so
            # one that is half empty takes it as a part of the remainder.
            entries = np.bincount(self.x.indices, minlength=self.d)
            is_half_empty = 2 * entries <= self.n
            self.transform.remainder[is_half_empty] += self.transform.origin[is_half_empty]
            self.transform.origin[is_half_empty] = 0
        self._update_shifted()

    def block(self, rows: slice, columns: slice, workspace: Array) -> Array:
        entries = self.shifted[rows] if columns == ALL else self._by_columns()[rows, columns]
        z = workspace[: entries.shape[0], : entries.shape[1]]
        centred = entries.toarray() - self.transform.remainder[columns]
        np.multiply(centred, self.transform.scale[columns], out=z)
        self._apply_weights(z, rows)
        return z

    def write_scores(self, y: Array, axes: Array, offset: Array | None, top: int = 0) -> bool:
        axes = axes * self.transform.scale[:, None]
        remainder_scores = np.einsum("j,jk->k", self.transform.remainder, axes)
        sparse_product(self.shifted, axes, y, top, offset=-remainder_scores)
        self._apply_weights(y, slice(top, top + len(y)))
        if offset is not None:
            y += offset
        # A NaN or an infinity in a row spoils all its scores, so one is enough to test.
        return bool(np.isfinite(y[:, 0]).all())

    def combine_rows(self, coefficients: Array) -> Array:
        k = len(coefficients)
        lanes = in_lanes(coefficients.T, least=W)  # n x k, padded to whole vectors.
        self._apply_weights(lanes, ALL)
        out = self._transposed_times(lanes).T[:k].copy()
        coefficient_sums = np.einsum("ik->k", lanes)[:k]
        out -= np.outer(coefficient_sums, self.transform.remainder)
        out *= self.transform.scale
        return out

    def first_not_finite(self) -> tuple[int, int, float] | None:
        return first_not_finite(self.x)

    def guess_origin(self) -> None:
        self.transform.origin.fill(0.0)
        self._update_shifted()

    def gather_stats(self, with_scatter: bool) -> tuple[Array, Any]:
        parts = min(1 + self.x.nnz // (_ENTRIES_PER_STATS_PART * self.d), _MOST_STATS_PARTS)
        # A column's statistics lie side by side, padded to half a cache line.
        part_stats = np.zeros((parts, self.d, N_STATS + 1))
        add_stats(part_stats, parts_of(self.shifted), self.sqrt_weights)
        with np.errstate(all="ignore"):  # The caller looks for overflow in the statistics.
            stats = part_stats.sum(axis=0).T
        stats[MAX_ABS] = part_stats[..., MAX_ABS].max(axis=0)
        scatter = self._upper_scatter() if with_scatter else None
        return stats, scatter

    def move_origin(self, centred_squares: Array) -> None:
        remainder = self.transform.remainder
        is_large = self.total_weight * remainder**2 > _LARGE_SQUARED_MEAN * centred_squares
        self.transform.origin[is_large] += remainder[is_large]
        self._update_shifted()

    def max_abs(self) -> Array:
        return abs(self.x).max(axis=0).toarray().ravel().astype(float)

    def _update_shifted(self) -> None:
        shifted = self.x
        if self.is_prescaled:
            shifted = shifted @ diags_array(self.transform.prescale)
        if self.transform.origin.any():
            ones = csr_array(np.ones((self.n, 1)))
            shifted = shifted - ones @ csr_array(self.transform.origin[None])
        if self._fill_remainders is not None:
            shifted = shifted + self._fill_remainders @ diags_array(self.transform.prescale)
        self.shifted = shifted
        self._shifted_csc = None

    def _by_columns(self) -> Any:
        """Return `shifted` in a form from which columns are quick to cut."""
        if self._shifted_csc is None:
            self._shifted_csc = self.shifted.tocsc()
        return self._shifted_csc

    def _apply_weights(self, values: Array, rows: slice) -> None:
        if self.weights is not None:
            values *= self.sqrt_weights[rows, None]

    def _transposed_times(self, lanes: Array) -> Array:
        """Return shiftedᵀ·lanes."""
        if self.x.nnz < _ENTRIES_FOR_TWO_PARTS * self.d:
            parts = 1
        elif self.x.nnz < _ENTRIES_FOR_EIGHT_PARTS * self.d:
            parts = 2
        else:
            parts = 8
        part_size = self.d * lanes.shape[1]
        part_sums = padded(parts, part_size)[:, :part_size].reshape(parts, self.d, -1)
        transposed_product(part_sums, parts_of(self.shifted), lanes)
        return part_sums.sum(axis=0)

    def _upper_scatter(self) -> Array:
        panels = (self.d + PANEL_WIDTH - 1) // PANEL_WIDTH
        scatter = np.zeros((self.d, panels * PANEL_WIDTH))
        for top in range(0, self.n, PANEL_HEIGHT):
            rows = slice(top, top + PANEL_HEIGHT)
            block = self.shifted[rows]
            if self.weights is not None:
                block = diags_array(self.sqrt_weights[rows]) @ block
            add_scatter(scatter, parts_of(block.tocsc()), block.shape[0])
        return scatter[:, : self.d]


def _filled(x: Any, fill: Fill) -> tuple[Any, Any]:
    """Return a copy with the fill's values in its gaps, and a matrix of their remainders."""
    is_gap = np.isnan(x.data)
    values = np.where(is_gap, fill.value[x.indices], x.data)
    remainders = np.where(is_gap, fill.remainder[x.indices], 0.0)
    layout = (x.indices, x.indptr)
    return csr_array((values, *layout), x.shape), csr_array((remainders, *layout), x.shape)
