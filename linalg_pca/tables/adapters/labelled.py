"""An xarray `DataArray`: an array, in memory or in Dask, whose second coordinate names columns."""

from dataclasses import replace
from typing import Any

from linalg_pca.tables.adapters.arrays import from_array, require_rows_by_columns
from linalg_pca.tables.adapters.lazy import DaskArray, is_dask
from linalg_pca.tables.table import Names, Source, column_names, positions_to_match


def is_labelled_array(data: Any) -> bool:
    return all(hasattr(type(data), attribute) for attribute in ("dims", "indexes", "data"))


def from_labelled_array(array: Any, expected: Names) -> Source:
    require_rows_by_columns(array)
    labels = array.indexes.get(array.dims[1])
    names = None if labels is None else column_names(labels)
    positions = positions_to_match(names, expected)
    if positions is not None:
        array = array[:, positions]
        names = expected
    if is_dask(array.data):
        return DaskArray(array.data, names)
    return replace(from_array(array.data), names=names)
