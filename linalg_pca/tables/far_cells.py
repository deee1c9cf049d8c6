"""Refusal of a table in which a few enormous cells, such as fill values, hide the others.

One such cell costs nothing: its column takes a component of its own. But where a row holds several,
some combination of their columns cancels them. That component's variance comes from the ordinary
cells, and lies within the rounding of the enormous ones. Nor could axes and a mean held in float64
give its scores. The rank rule would call it zero, which it is not.
"""

import math
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import fits
from linalg_pca.core.results import EPS, Array
from linalg_pca.core.sparse import is_sparse
from linalg_pca.eigen.jacobi.one_sided import orthogonalise
from linalg_pca.products.dense import product, squared_lengths
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.second_pass import descending, zero_level

# A column is examined if its deviation is this many times one of its cells, in a sample of rows.
SUSPECT_RATIO = 1e9
SAMPLE_ROWS = 64
# The rank rule centres the table, and this test does not. The margin covers the difference.
ZERO_MARGIN = 4
# A component is real if it is this many times the rounding of the cells that it comes from.
REAL_MARGIN = 1000


def require_nothing_hidden(table: Centred) -> None:
    """Raise if far cells hide a component of this measured table.

    Scaling rows changes no rank. So if the rank seems to rise when all rows are brought to one
    size, the large rows were hiding something.
    """
    if table.is_centred:  # The cells as they were stored are gone.
        return
    weights = np.ones(table.n) if table.weights is None else table.weights
    rows = np.flatnonzero(weights)
    columns = np.flatnonzero(table.deviations / SUSPECT_RATIO > _smallest_cells(table.x, rows))
    if len(columns) < 2 or not fits(6 * len(rows) * len(columns)):
        return

    stored = table.x[:, columns]
    stored = (stored.toarray() if is_sparse(stored) else stored)[rows]
    cells = stored / table.deviations[columns]
    row_sizes = np.abs(cells).max(axis=1)
    differences = cells - cells[row_sizes.argmin()]  # These have the rank of the centred rows.

    as_fitted = differences * np.sqrt(weights[rows, None])
    as_fitted /= np.sqrt(squared_lengths(as_fitted.T))
    rank_seen = _rank(as_fitted, ZERO_MARGIN * zero_level(table.d))
    equalised = differences / np.where(row_sizes > 0, row_sizes, 1)[:, None]
    if _rank(equalised, REAL_MARGIN * EPS * math.sqrt(equalised.size)) <= rank_seen:
        return

    i = _row_with_most_far_cells(cells)
    j = np.abs(cells[i]).argmax()
    names, first_row = table.table.names, table.table.first_row
    name = names[columns[j]] if names else int(columns[j])
    raise far_cells_error(stored[i, j], f"at row {first_row + rows[i]}, column {name!r}")


def far_cells_error(value: float, place: str) -> InputError:
    return InputError(
        f"The table holds {value:.3g} {place}. "
        "Cells this far out, in several columns, hide the variance of the other rows in rounding. "
        "If they are fill values, make them NaN and use missing='drop' or missing='impute'. "
        "Otherwise leave such rows out."
    )


def _smallest_cells(x: Any, rows: Array) -> Array:
    """Return the size of a small cell, not zero, for each column or for all of a sparse table."""
    sample = x.data if is_sparse(x) else x[rows[:: len(rows) // SAMPLE_ROWS + 1]]
    sizes = np.abs(sample, dtype=np.float64)
    return sizes.min(axis=0, where=sizes > 0, initial=np.inf)


def _row_with_most_far_cells(cells: Array) -> int:
    is_far = np.abs(cells) >= np.abs(cells).max(axis=0) / 2
    return int(is_far.sum(axis=1).argmax())


def _rank(matrix: Array, level: float) -> int:
    """Return how many singular values exceed `level`, by one-sided Jacobi."""
    wide = matrix if len(matrix) <= matrix.shape[1] else matrix.T
    rows = product(descending(product(wide, wide.T)).axes, wide)

    def drop_short(rows: Array) -> None:
        rows[squared_lengths(rows) <= level**2] = 0

    orthogonalise(rows, drop=drop_short)
    return int((squared_lengths(rows) > level**2).sum())
