"""Values that are given for each row, such as weights, go with the rows by position.

A labelled series whose rows are in another order than the table's would silently describe other
rows, so it is refused.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.tables.adapters.labelled import is_labelled_array
from linalg_pca.tables.adapters.lazy import is_dask_frame


def labels_of(data: Any) -> Any:
    """Return the pandas index along the first axis of a pandas, xarray or Dask object, or None."""
    if is_labelled_array(data):
        return data.indexes.get(data.dims[0]) if data.dims else None
    if is_dask_frame(data):
        return data.index.compute()
    return data.index if hasattr(type(data), "iloc") else None


def labels_by_name(per_row: Mapping[str, Any]) -> dict[str, Any]:
    """Return the labels of those arguments that have any."""
    found = {name: labels_of(values) for name, values in per_row.items() if values is not None}
    return {name: labels for name, labels in found.items() if labels is not None}


def require_same_order(labelled: Mapping[str, Any], index: Any) -> None:
    """Compare what `labels_by_name` returned with the table's index, if the table has one."""
    for name, labels in labelled.items():
        if index is not None and _is_in_another_order(labels, index):
            raise InputError(
                f"{name} has the table's rows in another order. Align it with .loc[table.index], "
                "or pass its .to_numpy() if it is meant to go by position."
            )


def _is_in_another_order(labels: Any, index: Any) -> bool:
    if len(labels) != len(index) or labels.equals(index):  # A wrong length has its own error.
        return False
    table_labels = set(index)
    if _is_default(labels) or _is_default(index):
        # pandas numbers the rows of any new object, so some shared numbers are no evidence.
        return table_labels <= set(labels)
    misplaced = set(enumerate(labels)) - set(enumerate(index))
    return any(label in table_labels for _, label in misplaced)


def _is_default(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
