"""`impute`: missing cells predicted by probabilistic PCA of the known ones."""

from typing import Any

from linalg_pca.core.checks import flag
from linalg_pca.fit.gaps.filling import imputed
from linalg_pca.tables.adapters import as_table


def impute(
    table: Any, n_components: Any = None, *, standardize: bool = False, weights: Any = None
) -> Any:
    """Return a copy of the table with every missing cell predicted from the rest of its row.

    Parameters
    ----------
    table : array, masked array, data frame, iterable of chunks or Dask collection
        NaN, null and masked cells are missing. The others are returned unchanged.
    n_components : int, fraction or None
        The most components to predict from. For None, a fraction, or all of them, it is the number
        that best predicts some known cells.
    standardize : bool
        Predict from standardised columns. That is done anyway if one column dominates the rest,
        unless the table's own units predict some known cells better.
    weights : (n,) array, optional
        As for `pca`. A row of weight zero is filled, but has no effect on the others.

    Raises
    ------
    ConvergenceError
        If the predictions do not settle.

    Examples
    --------
    >>> import numpy as np
    >>> import linalg_pca as lp
    >>> lp.impute([[1, 2], [2, 4], [3, np.nan], [4, 8], [7, 14]], 1)[2].round(4)
    array([3., 6.])
    """
    filled = imputed(as_table(table), n_components, flag(standardize, "standardize"), weights)
    values = filled.values
    if filled.base is not None:
        values = filled.less(0.0)  # This adds back what was taken from columns of large integers.
    if filled.frame is None:
        return values
    return filled.frame.like(values, filled.frame.labels)
