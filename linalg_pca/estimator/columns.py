"""A caller's rows, opened with scikit-learn's own checks of their names and number of columns."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from linalg_pca.core.errors import InputError, TooLargeError
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.adapters.frames import is_frame
from linalg_pca.tables.adapters.lazy import is_dask
from linalg_pca.tables.table import Names, Source, Table


def checked_source(estimator: BaseEstimator, X: Any, reset: bool, weights: Any = None) -> Source:
    """Return the rows. With `reset` they set the estimator's columns, or else must match those."""
    if type(X) is not np.ndarray and _is_frame_in_memory(X):
        # Unlike `pca`, scikit-learn wants the columns in their fitted order.
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    names = _fitted_names(estimator)
    source = _opened(X, None if reset else names, weights)
    return _checked_table(estimator, source, names, reset) if isinstance(source, Table) else source


def set_columns(estimator: BaseEstimator, d: int, names: Names) -> None:
    estimator.n_features_in_ = d
    vars(estimator).pop("feature_names_in_", None)
    if names:
        estimator.feature_names_in_ = np.array(names, dtype=object)


def _checked_table(estimator: BaseEstimator, table: Table, names: Names, reset: bool) -> Table:
    if table.frame is None and 0 in table.values.shape:
        check_array(table.values, accept_sparse=True)  # It raises scikit-learn's error.
    if table.library == "pandas" and names is None:
        return replace(table, names=None)  # Labels that are not strings do not count.
    if reset:
        set_columns(estimator, table.n_columns, table.names)
        return table
    lacks_fitted_names = not table.names and names is not None
    d = table.n_columns
    if lacks_fitted_names or d != getattr(estimator, "n_features_in_", d):
        # It warns of the first, and raises for the second.
        validate_data(estimator, table.values, reset=False, skip_check_array=True)
    return table


def _fitted_names(estimator: BaseEstimator) -> Names:
    names = vars(estimator).get("feature_names_in_")
    return None if names is None else tuple(names)


def _opened(X: Any, names: Names, weights: Any) -> Source:
    """Open the rows. A bad array gets scikit-learn's error, since code may look for its wording."""
    try:
        return open_source(X, names, None if weights is None else {"sample_weight": weights})
    except InputError as error:
        # scikit-learn would copy a table that is too large, and has no remedy for a 3-D array.
        if type(X) is np.ndarray and X.ndim <= 2 and not isinstance(error, TooLargeError):
            check_array(X, ensure_all_finite=False)
        raise


def _is_frame_in_memory(X: Any) -> bool:
    return is_frame(X) and not is_dask(X) and hasattr(X, "shape")
