"""A mean and a scatter that merge, with every digit kept.

A covariance matrix loses the small variances of collinear columns, and a stream cannot be read
again to recover them. So the scatter is held as a square root: a few rows F with the same FᵀF as
the centred table. Merging stacks the roots, with one more row for the gap between the means. A
tall stack is a table in memory, which a second pass can reduce to d rows without loss.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from linalg_pca.core.memory import require_room
from linalg_pca.core.results import EPS, Array
from linalg_pca.runtime.access import padded
from linalg_pca.tables.far_cells import far_cells_error, require_nothing_hidden
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.dense import Dense
from linalg_pca.tables.passes.exact_scores import two_sum
from linalg_pca.tables.second_pass import diagonalised, resolve
from linalg_pca.tables.table import Table

#: Rows this many times larger than others, in two columns, leave no digit of the others' variance.
HIDING_RATIO = 1e14


@dataclass(frozen=True, eq=False)
class Root:
    """The mean is origin + remainder, and F is the `blocks`, stacked."""

    weight: float
    origin: Array
    remainder: Array
    blocks: tuple[Array, ...]

    @classmethod
    def of(cls, rows: Centred) -> "Root":
        root = _reduced(rows) if rows.weight else np.empty((0, rows.d))
        return cls(rows.weight, *rows.mean(), (root,))

    def __add__(self, other: "Root") -> "Root":
        # The mean moves least from the heavier side.
        heavy, light = (self, other) if self.weight >= other.weight else (other, self)
        if not light.weight:
            return heavy
        _require_neither_hidden(heavy, light)
        weight = heavy.weight + light.weight
        gap = (light.origin - heavy.origin) + (light.remainder - heavy.remainder)
        origin, remainder = two_sum(heavy.origin, heavy.remainder + gap * (light.weight / weight))
        between = math.sqrt(heavy.weight / weight * light.weight) * gap[None]
        merged = Root(weight, origin, remainder, (*heavy.blocks, *light.blocks, between))
        if sum(map(len, merged.blocks)) <= 2 * few_rows(len(gap)):
            return merged
        return replace(merged, blocks=(_reduced(merged.as_table()),))

    def as_table(self, least_rows: int = 1) -> Centred:
        """Return F as a table that is centred already."""
        d, height = len(self.origin), sum(map(len, self.blocks))
        require_room(2 * max(height, least_rows) * d, f"The moments of {d:,} columns", "Use fewer.")
        padding = np.zeros((max(least_rows - height, 0), d))
        table = Dense(Table(np.vstack([*self.blocks, padding]), EPS))
        table.known_mean = (self.origin, self.remainder)
        return table

    def columns(self, at: list[int]) -> "Root":
        blocks = tuple(block[:, at] for block in self.blocks)
        return Root(self.weight, self.origin[at], self.remainder[at], blocks)


def _require_neither_hidden(one: Root, other: Root) -> None:
    """Refuse a chunk of nothing but fill values, which looks harmless until it meets others."""
    for near, far in ((one, other), (other, one)):
        far_sizes = np.abs(far.origin) / HIDING_RATIO
        if np.count_nonzero(far_sizes > np.abs(near.origin)) < 2:
            continue
        near_deviations, far_deviations = _rough_deviations(near), _rough_deviations(far)
        is_hidden = (near_deviations > 0) & (far_sizes > near_deviations + np.abs(near.origin))
        if len(columns := np.flatnonzero(is_hidden & (far_sizes > far_deviations))) >= 2:
            raise far_cells_error(far.origin[columns[0]], f"in column {columns[0]} of a chunk")


def _rough_deviations(root: Root) -> Array:
    sizes = [np.abs(block).max(axis=0, initial=0) for block in root.blocks]
    return np.max(sizes, axis=0) / math.sqrt(root.weight)


def few_rows(d: int) -> int:
    """Return how many rows are not worth reducing, which costs about 10d³ and a rounding."""
    return max(2 * d, 512)


def _reduced(rows: Centred) -> Array:
    """Return few rows with the scatter of these."""
    if rows.n <= few_rows(rows.d):
        require_room(4 * rows.n * rows.d, f"The moments of {rows.d:,} columns", "Use fewer.")
        rows.measure(1.0, False, with_covariance=False)
        require_nothing_hidden(rows)
        return np.ldexp(rows.block(slice(None), slice(None), padded(rows.n, rows.d)), rows.exponent)
    # Standardised, so that rounding is small beside each column and not just beside the largest.
    correlations = rows.measure(1.0, True, with_covariance=True)
    require_nothing_hidden(rows)
    found = resolve(rows, *diagonalised(correlations))
    kept = found.variances > 0
    return np.sqrt(found.variances[kept, None]) * found.axes[kept] * rows.deviations
