"""An array, of any strides and real type, as a centred table."""

from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import padded
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.scatter import upper_scatter
from linalg_pca.tables.passes.tiles import (
    ORIGIN,
    REMAINDER,
    centre_block,
    combine_rows,
    estimate_origin,
    take_scores,
)

_NO_NOTES, _NO_OFFSET = np.empty((0, 0)), np.empty(0)


class Dense(Centred):
    def block(self, rows: slice, columns: slice, room: Array) -> Array:
        x = self.x[rows, columns]
        centre_block(room, x, self.frame[:, columns], self.roots[rows], _NO_NOTES)
        return room[: len(x), : x.shape[1]]

    def write_scores(self, y: Array, axes: Array, offset: Array | None, top: int = 0) -> bool:
        x, offset = self.x[top : top + len(y)], _NO_OFFSET if offset is None else offset
        if len(x) > 100:  # Worth aligning.
            aligned = padded(*axes.shape)
            aligned[:, : y.shape[1]], aligned[:, y.shape[1] :], axes = axes, 0, aligned
        return take_scores(y, x, self.frame, self.roots[top:], axes, offset)

    def combine(self, weights: Array, notes: Array = _NO_NOTES) -> Array:
        out = np.empty((len(weights), self.d))
        combine_rows(out, weights, self.x, self.frame, self.roots, notes)
        return out

    def _take_notes(self, with_scatter: bool) -> tuple[Array, Any]:
        if with_scatter:
            return upper_scatter(self.x, self.frame, self.roots)
        notes = np.zeros((3, self.d))
        self.combine(np.empty((0, self.n)), notes)
        return notes, None

    def _guess_origin(self) -> None:
        if not self.is_centred:
            estimate_origin(
                self.x, self.frame, self.roots, int(self.roots.argmax()) if len(self.roots) else 0
            )

    def _move_origin(self, notes: Array) -> None:
        self.frame[ORIGIN] += self.frame[REMAINDER]

    def _largest(self) -> Array:
        rows: Any = {"where": self.roots[:, None] > 0 if len(self.roots) else True, "initial": 0}
        return np.maximum(self.x.max(0, **rows).astype(float), -self.x.min(0, **rows).astype(float))

    def _first_not_finite(self) -> tuple[int, int, float] | None:
        for rows in self.slabs(self.d):
            finite = np.isfinite(self.x[rows])
            if not finite.all():
                i, j = divmod(int(finite.argmin()), self.d)
                return rows.start + i, j, float(self.x[rows][i, j])
        return None
