"""The scatter of rows whose gaps hold their columns' means, in a form that merges.

The means are not known until the last row has been read, and a stream is read only once. So the
table X is kept with M beside it, where M is 1 in the gaps and 0 elsewhere. If the means move by δ,
X becomes X + M·diag(δ). That is a linear map of the columns of [X M], so it can be applied to
their scatter factor, without the rows.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.rounding import two_sum
from linalg_pca.moments.factor import ScatterFactor
from linalg_pca.tables.known_means import with_means_in_gaps
from linalg_pca.tables.passes import as_centred
from linalg_pca.tables.table import Table


@dataclass(frozen=True, eq=False)
class GappyFactor:
    """The factor of [X M], where each gap of X holds the mean of its column.

    M has a column for each of `gap_columns` only. `known_weights` has one for each column of X.
    """

    joint: ScatterFactor
    gap_columns: Array
    known_weights: Array

    @classmethod
    def of(cls, table: Table, weights: Array | None) -> "GappyFactor":
        gap_columns, joint_table = _beside_its_gaps(table)
        joint_table, known_weights = with_means_in_gaps(joint_table, weights)
        joint = ScatterFactor.of(as_centred(joint_table, weights))
        if known_weights is None:
            return cls.without_gaps(joint)
        return cls(joint, gap_columns, known_weights[: table.n_columns])

    @classmethod
    def without_gaps(cls, factor: ScatterFactor) -> "GappyFactor":
        return cls(factor, np.empty(0, int), np.full(factor.n_columns, factor.weight))

    @property
    def weight(self) -> float:
        return self.joint.weight

    @property
    def n_columns(self) -> int:
        return len(self.known_weights)

    def filled(self) -> ScatterFactor:
        """Return the factor of X alone."""
        return self.joint.columns(list(range(self.n_columns)))

    def columns(self, positions: list[int]) -> "GappyFactor":
        """Return the same rows with their columns in this order."""
        of_gaps = range(self.n_columns, self.joint.n_columns)
        new_places = np.argsort(positions)
        joint = self.joint.columns([*positions, *of_gaps])
        return GappyFactor(joint, new_places[self.gap_columns], self.known_weights[positions])

    def __add__(self, other: "GappyFactor | ScatterFactor") -> "GappyFactor":
        if isinstance(other, ScatterFactor):
            other = GappyFactor.without_gaps(other)
        gap_columns = np.union1d(self.gap_columns, other.gap_columns)
        means = _common_means(self, other)
        joint = self._refilled(*means, gap_columns) + other._refilled(*means, gap_columns)
        return GappyFactor(joint, gap_columns, self.known_weights + other.known_weights)

    __radd__ = __add__

    def _means(self) -> tuple[Array, Array]:
        return self.joint.origin[: self.n_columns], self.joint.remainder[: self.n_columns]

    def _refilled(self, origin: Array, remainder: Array, gap_columns: Array) -> ScatterFactor:
        """Return the joint factor with these means in its gaps, and with M for `gap_columns`."""
        d = self.n_columns
        own = self.gap_columns
        own_origin, own_remainder = self._means()
        delta = ((origin - own_origin) + (remainder - own_remainder))[own]
        places = np.concatenate([np.arange(d), d + gap_columns.searchsorted(own)])

        def widened(values: Array) -> Array:
            wide = np.zeros((*values.shape[:-1], d + len(gap_columns)))
            wide[..., places] = values
            return wide

        blocks = tuple(map(widened, self.joint.blocks))
        for block in blocks:
            block[:, own] += block[:, places[d:]] * delta

        # The mean of X is measured back from the new fill, so an empty column gets just that.
        new_origin = widened(self.joint.origin)
        new_remainder = widened(self.joint.remainder)
        known_shares = self.known_weights[own] / (self.weight or 1)
        new_origin[own] = origin[own]
        new_remainder[own] = remainder[own] - known_shares * delta
        return replace(self.joint, origin=new_origin, remainder=new_remainder, blocks=blocks)


def _common_means(a: GappyFactor, b: GappyFactor) -> tuple[Array, Array]:
    """Return the mean of the known cells of both. It is updated from the side that has more."""
    a_is_heavier = a.known_weights >= b.known_weights
    heavy = np.where(a_is_heavier, a._means(), b._means())
    light = np.where(a_is_heavier, b._means(), a._means())
    delta = (light - heavy).sum(axis=0)
    both = a.known_weights + b.known_weights
    light_share = np.minimum(a.known_weights, b.known_weights) / np.where(both > 0, both, 1)
    origin, remainder = heavy
    return two_sum(origin, remainder + light_share * delta)


def _beside_its_gaps(table: Table) -> tuple[Array, Table]:
    """Return the columns that have gaps, and the table [X M]."""
    x = table.values
    is_gap: Any
    if table.is_sparse:
        from scipy import sparse

        is_gap = sparse.csr_array((np.isnan(x.data), x.indices, x.indptr), x.shape)
        gap_columns = np.unique(x.indices[is_gap.data])
        values = sparse.hstack([x, is_gap[:, gap_columns]], format="csr", dtype=x.dtype)
    else:
        is_gap = np.isnan(x)
        gap_columns = np.flatnonzero(is_gap.any(axis=0))
        values = np.hstack([x, is_gap[:, gap_columns]])

    more = (0, len(gap_columns))
    base = None if table.base is None else np.pad(table.base, more)
    epsilon = np.pad(table.column_epsilons, more)
    return gap_columns, replace(table, values=values, base=base, epsilon=epsilon, fill=None)
