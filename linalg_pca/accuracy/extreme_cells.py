"""Refusal of a table in which a few enormous cells, such as fill values, hide the others.

One such cell costs nothing: its column takes a component of its own. But where a row holds several,
some combination of their columns cancels them. That component's variance comes from the ordinary
cells, and lies within the rounding of the enormous ones. Nor could axes and a mean held in float64
give its scores. The rank rule would call it zero, which it is not.
"""

import math

import numpy as np

from linalg_pca.accuracy.resolution import zero_deviation_share
from linalg_pca.accuracy.spectrum import spectrum_of
from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import fits
from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.preconditioned.one_sided import orthogonalise
from linalg_pca.products.dense import product, squared_lengths
from linalg_pca.tables.passes.centred import ALL, Centred

# A column is examined if its deviation is this many times one of its cells. Cells start to hide
# others near 1e14, so a sample of the rows is enough to find a small one.
SUSPECT_RATIO = 1e9
SAMPLE_ROWS = 64
# The rank rule centres the table, and this test does not. The margin covers the difference.
ZERO_MARGIN = 4
# A component is real if it is this many times the rounding of the cells that it comes from.
REAL_MARGIN = 1000
# The test holds about this many dense copies of the suspect columns, and is skipped without room.
COPIES = 6


def require_nothing_hidden(centred: Centred) -> None:
    """Raise if far cells hide a component of this measured table."""
    if centred.is_factor:  # The cells as they were stored are gone.
        return
    weights = np.ones(centred.n) if centred.weights is None else centred.weights
    rows = np.flatnonzero(weights)
    columns = _suspect_columns(centred, rows)
    if len(columns) < 2 or not fits(COPIES * len(rows) * len(columns)):
        return

    stored = centred.cells(ALL, columns)[rows]
    cells = stored / centred.deviations[columns]
    if _large_rows_hide_rank(cells, weights[rows], centred):
        i, j = _cell_to_blame(cells)
        place = centred.name_of_cell(int(rows[i]), int(columns[j]))
        raise extreme_cells_error(stored[i, j], f"at {place}")


def extreme_cells_error(value: float, place: str) -> InputError:
    return InputError(
        f"The table holds {value:.3g} {place}. "
        "Cells this far out, in several columns, hide the variance of the other rows in rounding. "
        "If they are fill values, make them NaN and use missing='drop' or missing='impute'. "
        "Otherwise leave such rows out, or give them a weight of 0."
    )


def _suspect_columns(centred: Centred, rows: Array) -> Array:
    """Return the columns whose deviation dwarfs a cell of theirs, or of any sparse column."""
    if centred.table.is_sparse:
        sample = centred.x.data
    else:
        stride = len(rows) // SAMPLE_ROWS + 1
        sample = centred.x[rows[::stride]]
    sizes = np.abs(sample, dtype=np.float64)
    smallest = sizes.min(axis=0, where=sizes > 0, initial=np.inf)
    return np.flatnonzero(centred.deviations / SUSPECT_RATIO > smallest)


def _large_rows_hide_rank(cells: Array, weights: Array, centred: Centred) -> bool:
    """Return whether the numerical rank rises when all rows are brought to one size.

    Scaling rows changes no true rank. So if it seems to rise, the large rows were hiding something.
    """
    row_sizes = np.abs(cells).max(axis=1)
    # Differences from one row have the rank of the centred rows. Unlike the mean, the smallest row
    # rounds none of the others away.
    differences = cells if centred.is_precentred else cells - cells[row_sizes.argmin()]

    as_fitted = differences * np.sqrt(weights[:, None])
    as_fitted /= np.sqrt(squared_lengths(as_fitted.T))
    fitted_rank = _rank(as_fitted, ZERO_MARGIN * zero_deviation_share(centred.d))

    equalised = differences / np.where(row_sizes > 0, row_sizes, 1)[:, None]
    true_rank = _rank(equalised, REAL_MARGIN * EPS * math.sqrt(equalised.size))
    return true_rank > fitted_rank


def _cell_to_blame(cells: Array) -> tuple[int, int]:
    """Return the largest cell of the row that holds the most cells near their column's largest."""
    sizes = np.abs(cells)
    is_far = sizes >= sizes.max(axis=0) / 2
    i = int(is_far.sum(axis=1).argmax())
    return i, int(sizes[i].argmax())


def _rank(matrix: Array, level: float) -> int:
    """Return how many singular values exceed `level`, by one-sided Jacobi."""
    wide = matrix if len(matrix) <= matrix.shape[1] else matrix.T
    # The eigenvectors of the Gram matrix make the rows nearly orthogonal, and rotations finish.
    preconditioner = spectrum_of(product(wide, wide.T)).axes
    rows = product(preconditioner, wide)

    def drop_short(rows: Array) -> None:
        rows[squared_lengths(rows) <= level**2] = 0

    orthogonalise(rows, drop=drop_short)
    return int((squared_lengths(rows) > level**2).sum())
