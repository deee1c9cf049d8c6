"""`impute`: missing cells predicted by probabilistic PCA of the known ones."""

import warnings
from typing import Any

import numpy as np

from linalg_pca.core.text import counted, listed
from linalg_pca.fitting.gaps.filling import imputed
from linalg_pca.fitting.job import Settings
from linalg_pca.tables.adapters import as_table
from linalg_pca.tables.table import Table


def impute(
    table: Any,
    n_components: Any = None,
    *,
    standardize: bool = False,
    scale: Any = None,
    weights: Any = None,
) -> Any:
    """Return a copy of the table with every missing cell predicted from the rest of its row.

    Parameters
    ----------
    table : array, masked array, data frame, iterable of chunks or Dask collection
        NaN, null and masked cells are missing. The others are returned unchanged. A column with
        no value at all stays NaN, and a warning names it.
    n_components : int, fraction, "cv" or None
        An int is the most components to predict from. "cv" is the count that ``pca(table, "cv",
        missing="impute")`` chooses. None, a fraction, or an int that would keep every component
        gives the fewest components whose error on held-out cells is within 2% of the least.
    standardize : bool
        Predict from standardised columns. That is done anyway if one column dominates the rest,
        unless the table's own units predict some known cells better.
    scale : None, "pareto" or (d,) array
        Predict from columns that are divided by the roots of their standard deviations, or by these
        positive numbers. A column that dominates the rest even so is dealt with as above.
    weights : (n,) array, optional
        How many observations each row stands for, as in `pca`. A row of weight zero is filled, but
        has no effect on the others.

    Returns
    -------
    (n, d) array or data frame
        The completed table. A data frame comes back as one of the same kind.

    Raises
    ------
    InputError
        If the table is sparse, or holds infinity.
    ConvergenceError
        If the model of `n_components` components does not converge.

    Examples
    --------
    >>> import numpy as np
    >>> import linalg_pca as lp
    >>> lp.impute([[1, 2], [2, 4], [3, np.nan], [4, 8], [7, 14]], 1)[2].round(4)
    array([3., 6.])
    """
    settings = Settings(n_components, standardize, scale=scale).checked()
    filled = imputed(as_table(table, per_row={"weights": weights}), settings, weights)
    _warn_of_empty_columns(filled)
    values = filled.values
    if filled.base is not None:
        values = filled.less(0.0)  # This adds back what was taken from columns of large integers.
    if filled.frame is None:
        return values
    return filled.frame.like(values, filled.frame.labels)


def _warn_of_empty_columns(filled: Table) -> None:
    empty = np.flatnonzero(np.isnan(filled.values[:1])).tolist()  # No other gaps are left.
    if empty:
        names: list[Any] = [filled.names[j] for j in empty] if filled.names else empty
        warnings.warn(
            f"No value to impute from in {counted(len(empty), 'column')}, left as NaN: "
            f"{listed(names)}.",
            stacklevel=3,
        )
