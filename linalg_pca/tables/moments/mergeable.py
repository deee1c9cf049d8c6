"""`Moments`: all that PCA needs of some rows, in a form that merges."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from linalg_pca.core.checks import float_type, real_array, symmetric_matrix
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EPS, Array
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.description import Description, rows_to_fit
from linalg_pca.tables.moments.backlog import Backlog, most_waiting, stored_numbers
from linalg_pca.tables.moments.roots import Root
from linalg_pca.tables.moments.streams import merged_blocks
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.intake import centred
from linalg_pca.tables.second_pass import descending
from linalg_pca.tables.table import (
    Names,
    Table,
    column_names,
    column_positions,
    require_same_width,
)
from linalg_pca.tables.weights import Tally


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """The weight, mean and scatter of some rows. ``a + b`` merges two, and `pca` fits from one.

    Make them with `of` or `from_covariance`. They can be pickled, to send between processes. Rows
    wait inside as they came while that takes less memory, so moments do not hide their rows.

    Attributes
    ----------
    n_rows : int
    weight : float
        The summed weight of the rows, which is `n_rows` without weights.
    names : tuple of str, or None
        Where both sides of a merge have names, columns are matched by them.

    Examples
    --------
    >>> moments = Moments.of([[0, 1], [2, 1]]) + Moments.of([[4, 4]])
    >>> moments.mean
    array([2., 2.])
    >>> moments.covariance()
    array([[4., 3.],
           [3., 3.]])
    """

    _description: Description
    _root: Root
    _backlog: Backlog

    @classmethod
    def of(
        cls,
        table: Any,
        weights: Any = None,
        names: Any = None,
        *,
        missing: str = "raise",
        first_row: int = 0,
    ) -> "Moments":
        """Return the moments of any table that `pca` takes, of any number of rows.

        `names` names an array's columns. `missing` is "raise" or "drop". Errors count rows from
        `first_row`.
        """
        of_block = partial(_of_block, names=names, missing=missing, skipped=first_row)
        return merged_blocks(open_source(table), of_block, weights)

    @classmethod
    def from_covariance(
        cls, covariance: Any, n_rows: int, mean: Any = None, *, ddof: float = 1, names: Any = None
    ) -> "Moments":
        """Return the moments of `n_rows` rows that have this covariance, with divisor N − ddof.

        The matrix is taken as exact. A variance within its rounding errors is zero.
        """
        labels = getattr(covariance, "columns", None) if names is None else names
        dtype, s = float_type(real_array(covariance, "matrix").dtype), symmetric_matrix(covariance)
        if labels is not None and hasattr(mean, "iloc"):  # A pandas mean is matched by its names.
            mean = mean.iloc[column_positions(list(map(str, mean.index)), list(map(str, labels)))]
        origin = np.zeros(len(s)) if mean is None else real_array(mean, "mean").astype(np.float64)
        if origin.shape != (len(s),) or not np.isfinite(origin).all():
            raise InputError(f"The mean has shape {origin.shape}. Pass {len(s)} finite numbers.")
        if not len(s):
            raise InputError("The covariance is empty. Pass one of at least one column.")
        if not isinstance(n_rows, int | np.integer):
            raise InputError(f"n_rows is {n_rows!r}. Pass the number of rows, as an int.")
        tally = Tally.of(int(n_rows))
        description = Description(tally, EPS, dtype, _given_names(labels, len(s)))
        factor = _square_root(s, float(np.finfo(dtype).eps))
        factor *= math.sqrt(description.divisor(ddof))
        return cls(description, Root(tally.total, origin, np.zeros(len(s)), (factor,)), Backlog())

    @property
    def n_rows(self) -> int:
        return self._description.tally.n_rows

    @property
    def n_columns(self) -> int:
        return len(self._root.origin)

    @property
    def weight(self) -> float:
        return self._description.tally.total

    @property
    def names(self) -> Names:
        return self._description.names

    @property
    def mean(self) -> Array:
        if not self.weight:
            return np.zeros(self.n_columns)
        rows = self._as_centred()
        rows.measure(1.0, False, with_covariance=False)
        return np.add(*rows.mean())

    @property
    def scatter(self) -> Array:
        """Σ w(x − mean)(x − mean)ᵀ"""
        rows = self._as_centred()
        return np.ldexp(rows.measure(1.0, False, with_covariance=True), 2 * rows.exponent)

    def covariance(self, ddof: float = 1) -> Array:
        return self.scatter / self._description.divisor(ddof)

    def __repr__(self) -> str:
        return f"Moments(n_rows={self.n_rows}, weight={self.weight})"

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        other = other._matched_to(self)
        description = self._description + other._description
        merged = Moments(description, self._root + other._root, self._backlog + other._backlog)
        if merged._backlog.size <= most_waiting(self.n_columns):
            return merged
        return Moments(description, merged._root_of_all(), Backlog())

    def __radd__(self, other: Any) -> "Moments":
        return self if other == 0 else NotImplemented  # For sum().

    def _as_centred(self) -> Centred:
        """Return a table with this mean and scatter: the rows themselves, if they all wait."""
        if self.weight and not self._root.weight:
            return self._backlog.as_centred()
        return self._root_of_all().as_table(least_rows=max(min(self.n_rows, self.n_columns), 1))

    def _root_of_all(self) -> Root:
        if not self._backlog.blocks:
            return self._root
        return self._root + Root.of(self._backlog.as_centred())

    def _matched_to(self, other: "Moments") -> "Moments":
        require_same_width(self.n_columns, other.n_columns)
        if not (self.names and other.names) or self.names == other.names:
            return self
        at = column_positions(self.names, other.names)
        return Moments(
            self._description.columns(at), self._root.columns(at), self._backlog.columns(at)
        )


def _of_block(table: Table, weights: Any, names: Any, missing: str, skipped: int) -> Moments:
    names = _given_names(names, table.n_columns) or table.names
    table = replace(table, names=names, first_row=table.first_row + skipped)
    table, weights, description = rows_to_fit(table, weights, missing)
    rows = centred(table, weights)
    if table.base is not None or stored_numbers(table) > most_waiting(rows.d):
        return Moments(description, Root.of(rows), Backlog())
    rows.require_finite()
    no_rows = Root(0.0, np.zeros(rows.d), np.zeros(rows.d), ())
    return Moments(description, no_rows, Backlog.of(table, weights))


def _given_names(labels: Any, d: int) -> Names:
    names = None if labels is None else column_names(labels)
    if names is not None and len(names) != d:
        raise InputError(f"There are {d} columns. Give each one name of its own.")
    return names


def _square_root(s: Array, eps: float) -> Array:
    deviations = np.sqrt(np.abs(s.diagonal()))
    scale = np.where(deviations > 0, deviations, 1)
    found = descending(s / scale / scale[:, None])
    noise = eps * (8 + math.sqrt(len(s))) * math.sqrt(max(found.variances[0], 0))
    if found.variances[-1] < -8 * len(s) * noise or s[deviations == 0].any():
        raise InputError(
            "The matrix has a negative eigenvalue, so it is no covariance. Pairwise deletion "
            "and rounding to a few decimals cause this. Use eigh, or fit the rows."
        )
    kept = found.variances > noise
    return np.sqrt(found.variances[kept, None]) * found.axes[kept] * deviations
