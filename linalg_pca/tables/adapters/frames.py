"""pandas, Polars and PyArrow data frames as a `Table`, and results as such frames."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.rounding import storage_epsilon
from linalg_pca.tables.adapters.arrays import from_sparse, readable
from linalg_pca.tables.adapters.integers import keep_large_integers
from linalg_pca.tables.table import Frame, Names, Table, column_names, column_positions

LIBRARIES = ("pandas", "polars", "pyarrow")


def is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns")


def from_frame(frame: Any, expected: Names) -> Table:
    if hasattr(type(frame), "iloc"):
        return _from_pandas(frame, expected)
    return _through_narwhals(frame, expected)


def _from_pandas(frame: Any, expected: Names) -> Table:
    """Narwhals reads a schema column by column, which would outlast the fit of a wide frame."""
    names = column_names(frame.columns.tolist())
    if expected not in (None, names):
        frame = frame.iloc[:, column_positions(names, expected or ())]
        names = expected or ()
    origin = Frame("pandas", frame.columns, frame.index)
    dtypes = frame.dtypes.tolist()
    kinds = set(dtypes)
    if kinds and all(getattr(kind, "fill_value", None) == 0 for kind in kinds):
        return replace(from_sparse(frame.sparse.to_coo()), names=names, frame=origin)

    if all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in kinds):
        values = frame.to_numpy()
    else:
        columns = [_pandas_numbers(frame.iloc[:, j], name) for j, name in enumerate(names)]
        dtypes = [column.dtype for column in columns]
        values = np.array(columns).T
    table = Table(readable(values), _epsilons(dtypes), names, frame=origin)
    return keep_large_integers(table, lambda j: _known_cells(frame.iloc[:, j]))


def _pandas_numbers(column: Any, name: str) -> Array:
    """Return a column of any of pandas' types that hold numbers, with NaN in its gaps."""
    if column.dtype.name == "category" or column.dtype.kind not in "fiubO":
        raise _not_numbers(name, column.dtype)
    try:
        known = real_array(_known_cells(column), "column")
    except InputError:
        raise _not_numbers(name, "text or other objects") from None
    if len(known) == len(column):
        return known
    numbers = np.full(len(column), np.nan, known.dtype if known.dtype.kind == "f" else np.float64)
    numbers[np.asarray(column.notna())] = known
    return numbers


def _known_cells(column: Any) -> Array:
    return np.asarray(column.dropna().infer_objects())


def _through_narwhals(native: Any, expected: Names) -> Table:
    import narwhals

    if type(native).__name__ == "RecordBatch":
        native = import_module("pyarrow").table(native)
    if hasattr(type(native), "column_names"):
        column_names(native.column_names)  # Narwhals has an error of its own for a repeated name.
    frame = narwhals.from_native(native, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(
            f"The table is a {type(native).__name__}, which is lazy or of an unknown kind. "
            "Collect it into a pandas, Polars or PyArrow frame, or pass its batches as chunks."
        )
    names = column_names(frame.columns)
    if expected not in (None, names):
        frame = frame[:, column_positions(names, expected or ())]
        names = expected or ()

    if converted := _as_int64(frame):
        frame = frame.with_columns(converted)
    dtypes = []
    for name, kind in frame.schema.items():
        if not (kind.is_numeric() or kind == narwhals.Boolean):
            raise _not_numbers(name, kind)
        dtypes.append(np.dtype(_NUMPY_FLOATS.get(type(kind).__name__, np.int64)))
    values = frame.to_numpy() if names else np.empty((len(frame), 0))
    if values.dtype == object:  # Decimals, or booleans among numbers.
        values = frame.select(narwhals.all().cast(narwhals.Float64)).to_numpy()
    origin = Frame(narwhals.get_native_namespace(frame).__name__, names)
    table = Table(readable(values), _epsilons(dtypes), names, frame=origin)
    return keep_large_integers(table, lambda j: frame[:, j].drop_nulls().to_numpy())


def _as_int64(frame: Any) -> list[Any]:
    """Return the columns of whole numbers that NumPy has no type for, in one that it has."""
    import narwhals

    columns = []
    for name, kind in frame.schema.items():
        if kind in (narwhals.Int128, narwhals.UInt128) or getattr(kind, "scale", None) == 0:
            floats = frame[name].cast(narwhals.Float64)
            fits = (floats.abs().max() or 0) < np.iinfo(np.int64).max
            columns.append(frame[name].cast(narwhals.Int64) if fits else floats)
    return columns


_NUMPY_FLOATS = {"Float16": "f2", "Float32": "f4", "Float64": "f8", "Decimal": "f8"}


def _epsilons(dtypes: list[Any]) -> Array | float:
    epsilon_of = {dtype: storage_epsilon(dtype) for dtype in set(dtypes)}
    if len(epsilon_of) == 1:
        return epsilon_of[dtypes[0]]
    return np.array([epsilon_of[dtype] for dtype in dtypes])


def _not_numbers(name: str, kind: Any) -> InputError:
    return InputError(f"Column {name!r} holds {kind}, not numbers. Convert it, or leave it out.")


def labelled_frame(library: str | None, key: str, labels: Any, columns: Mapping[str, Any]) -> Any:
    """Return a frame whose row labels are pandas' index, or else a first column named `key`.

    With no `library`, it is pandas if that is installed, and Polars if not.
    """
    library = library or ("pandas" if find_spec("pandas") else "polars")
    if library not in LIBRARIES or not find_spec(library):
        raise InputError(
            f"Cannot make a {library!r} frame. "
            "Set library to 'pandas', 'polars' or 'pyarrow', whichever is installed."
        )
    module = import_module(library)
    if library == "pandas":
        index = labels if isinstance(labels, module.Index) else module.Index(labels, name=key)
        return module.DataFrame(columns, index=index)
    build = module.DataFrame if library == "polars" else module.table
    return build({key: labels, **columns})
