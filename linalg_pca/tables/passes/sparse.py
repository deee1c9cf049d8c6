"""A sparse matrix as a centred table, which stays sparse.

The mean is taken out of each product, not out of the entries. That cancels only in a column that
is nearly full, so such columns are filled in and shifted, in a sparse copy.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from linalg_pca.core.results import Array
from linalg_pca.products.sparse import (
    first_not_finite,
    in_lanes,
    parts_of,
    sparse_product,
)
from linalg_pca.runtime.access import padded
from linalg_pca.runtime.simd import W
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.sparse_kernels import (
    HEIGHT,
    PANEL,
    add_scatter,
    spread_rows,
    take_notes,
)
from linalg_pca.tables.passes.tiles import ORIGIN, REACH, REMAINDER, SCALE, SQUARES, UNIT
from linalg_pca.tables.table import Table


class Sparse(Centred):
    """`shifted` is x·unit − origin. For most tables, that is x itself."""

    def __init__(self, table: Table, weights: Array | None = None) -> None:
        super().__init__(table, weights)
        self.shifted = self.x

    def place(self, origin: Array, remainder: Array, divisors: Array | float) -> None:
        super().place(origin, remainder, divisors)
        if origin.any():  # A dense fit gives every column an origin. Only full ones can keep it.
            is_full = 2 * np.bincount(self.x.indices, minlength=self.d) > self.n
            self.frame[REMAINDER] += self.frame[ORIGIN] * ~is_full
            self.frame[ORIGIN] *= is_full
        self._shift()

    def _shift(self) -> None:
        self.__dict__.pop("_by_columns", None)
        unit, origin, self.shifted = self.frame[UNIT], self.frame[ORIGIN], self.x
        if self._in_units:
            self.shifted = self.x @ diags_array(unit)
        if origin.any():
            self.shifted = self.shifted - csr_array(np.ones((self.n, 1))) @ csr_array(origin[None])

    @cached_property
    def _by_columns(self) -> Any:
        return self.shifted.tocsc()

    def block(self, rows: slice, columns: slice, room: Array) -> Array:
        part = self.shifted[rows] if columns == slice(None) else self._by_columns[rows, columns]
        z = room[: part.shape[0], : part.shape[1]]
        np.multiply(
            part.toarray() - self.frame[REMAINDER, columns], self.frame[SCALE, columns], out=z
        )
        return self._weighted(z, rows)

    def _weighted(self, values: Array, rows: slice) -> Array:
        if len(self.roots):
            values *= self.roots[rows, None]
        return values

    def write_scores(self, y: Array, axes: Array, offset: Array | None, top: int = 0) -> bool:
        axes = axes * self.frame[SCALE, :, None]
        rows, of_mean = slice(top, top + len(y)), np.einsum("j,jk->k", self.frame[REMAINDER], axes)
        sparse_product(self.shifted, axes, y, top, less=of_mean)
        self._weighted(y, rows)
        if offset is not None:
            y += offset
        return bool(np.isfinite(y[:, 0]).all())

    def combine(self, weights: Array) -> Array:
        lanes = self._weighted(in_lanes(weights.T, least=W), slice(None))
        parts = 1 if self.x.nnz < 20 * self.d else 2 if self.x.nnz < 2000 * self.d else 8
        sums = padded(parts, self.d * lanes.shape[1])[:, : self.d * lanes.shape[1]]
        sums = sums.reshape(parts, self.d, -1)
        spread_rows(sums, parts_of(self.shifted), lanes)
        out = sums.sum(axis=0).T[: len(weights)].copy()
        out -= np.outer(np.einsum("ik->k", lanes)[: len(weights)], self.frame[REMAINDER])
        out *= self.frame[SCALE]
        return out

    def _take_notes(self, with_scatter: bool) -> tuple[Array, Any]:
        parts = np.zeros((1 + min(self.x.nnz // (50 * self.d), 15), self.d, 4))
        take_notes(parts, parts_of(self.shifted), self.roots)
        with np.errstate(all="ignore"):  # The caller looks for overflow in the notes.
            notes = parts.sum(axis=0).T
        notes[REACH] = parts[..., REACH].max(axis=0)
        return notes, self._scatter() if with_scatter else None

    def _scatter(self) -> Array:
        panels = -(-self.d // PANEL)
        scatter = np.zeros((self.d, panels * PANEL))
        for top in range(0, self.n, HEIGHT):
            rows = self.shifted[top : top + HEIGHT]
            if len(self.roots):
                rows = diags_array(self.roots[top : top + HEIGHT]) @ rows
            add_scatter(scatter, parts_of(rows.tocsc()), rows.shape[0])
        return scatter[:, : self.d]

    def _guess_origin(self) -> None:
        self.frame[ORIGIN] = 0
        self._shift()

    def _move_origin(self, notes: Array) -> None:
        remainder = self.frame[REMAINDER]
        self.frame[ORIGIN] += remainder * (self.weight * remainder**2 > 3 * notes[SQUARES])
        self._shift()

    def _largest(self) -> Array:
        return abs(self.x).max(axis=0).toarray().ravel().astype(float)

    def _first_not_finite(self) -> tuple[int, int, float] | None:
        return first_not_finite(self.x)
