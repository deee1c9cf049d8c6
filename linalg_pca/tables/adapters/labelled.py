"""An xarray `DataArray`: an array, in memory or in Dask, whose second coordinate names columns."""

from dataclasses import replace
from typing import Any

from linalg_pca.tables.adapters.arrays import from_array, require_rows_by_columns
from linalg_pca.tables.adapters.lazy import DaskArray, is_dask
from linalg_pca.tables.table import Names, Source, column_names, column_positions


def is_labelled_array(data: Any) -> bool:
    return all(hasattr(type(data), attribute) for attribute in ("dims", "indexes", "data"))


def from_labelled_array(array: Any, expected: Names) -> Source:
    require_rows_by_columns(array.shape)
    labels = array.indexes.get(array.dims[1])
    names = None if labels is None else column_names(labels)
    if names and expected not in (None, names):
        array = array[:, column_positions(names, expected or ())]
        names = expected
    if is_dask(array.data):
        return DaskArray(array.data, names)
    return replace(from_array(array.data), names=names)
