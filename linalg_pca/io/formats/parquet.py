"""A Parquet file, read in batches however large its row groups are.

arro3 decodes it a page at a time. Polars would load a whole row group for each batch.
"""

import json
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from arro3.core import DataType, RecordBatchReader, Schema
from arro3.io import read_parquet

from linalg_pca.core.errors import InputError
from linalg_pca.core.forking import polars_has_threads
from linalg_pca.core.results import Array
from linalg_pca.io.columns.roles import ROW_NAMES
from linalg_pca.io.opened import OpenFile, Piece, Request, rows_in_piece
from linalg_pca.io.options import Options

# The first cells decide the columns' roles. They are about as many as in a megabyte of text.
SAMPLE_CELLS = 200_000
FEWEST_SAMPLED_ROWS = 20
# Each batch has a fixed cost for every column, so even a wide table gets this many rows in one.
FEWEST_BATCH_ROWS = 1000

# pandas counts these periods from 1970, as NumPy counts the units that they map to.
_PERIOD_UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "s": "s"}


def open_file(path: Path, options: Options) -> OpenFile:
    _check_footer(path)
    with _batches(path, 1) as batches:
        schema = batches.schema
    sampled_rows = max(FEWEST_SAMPLED_ROWS, SAMPLE_CELLS // max(1, len(schema)))
    with _batches(path, sampled_rows) as batches:
        top = next(iter(batches), None) or schema.empty_table()
        columns = list(map(_series, top.columns))
    pandas_notes = json.loads(schema.metadata.get(b"pandas", "{}"))
    return OpenFile(
        names=schema.names,
        sample=list(map(_cells, columns)),
        pieces=partial(_pieces, path, schema),
        typed=frozenset(j for j, column in enumerate(columns) if column.dtype.is_float()),
        labels=_declared_labels(schema.names, columns, pandas_notes.get("index_columns", [])),
    )


@contextmanager
def _batches(path: Path, n_rows: int) -> Iterator[RecordBatchReader]:
    try:
        yield read_parquet(path, batch_size=n_rows)
    except Exception as error:  # arro3 raises no narrower kind.
        raise _damaged(error) from error


def _check_footer(path: Path) -> None:
    """Polars raises an error for a file that is cut short, where arro3 would panic."""
    try:
        with path.open("rb") as file:
            pl.read_parquet_metadata(file)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise _damaged(error) from error


def _damaged(error: Exception) -> InputError:
    return InputError(f"The Parquet file is damaged ({error}). Copy it again.")


def _series(column: Any) -> pl.Series:
    """Hand an Arrow column to Polars, which lacks 256-bit decimals and zones such as +05:30."""
    if DataType.is_decimal256(column.type):
        column = column.cast(DataType.float64())
    elif _has_offset_zone(column.type):
        column = column.cast(DataType.string())
    return pl.Series(column)


def _has_offset_zone(kind: DataType) -> bool:
    return DataType.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-"))


def _pieces(path: Path, schema: Schema, request: Request) -> Generator[Piece, None, None]:
    n_rows = _count_rows(path, schema)
    first = 1
    with _batches(path, max(FEWEST_BATCH_ROWS, rows_in_piece(len(schema)))) as batches:
        for batch in batches:
            numbers = {j: _numbers(_series(batch.column(j))) for j in request.numbers}
            text = {j: _cells(_series(batch.column(j))) for j in request.text}
            rows = range(first, first + batch.num_rows)
            yield Piece(numbers | text, rows, done=(rows.stop - 1) / n_rows)
            first = rows.stop


def _count_rows(path: Path, schema: Schema) -> float:
    """Return the number of rows, for the progress bar, or infinity if Polars cannot tell."""
    names_repeat = len(set(schema.names)) < len(schema)
    if names_repeat or any(map(_has_offset_zone, schema.types)) or not polars_has_threads():
        return np.inf
    with path.open("rb") as file:
        return pl.scan_parquet(file).select(pl.len()).collect().item()


def _declared_labels(
    names: list[str], columns: list[pl.Series], index: list[str]
) -> dict[int, str]:
    """Return the columns that may be stored as numbers but are times, or pandas' index."""
    kinds = enumerate(column.dtype for column in columns)
    labels = {j: "text" for j, kind in kinds if kind == pl.Duration or _period_frequency(kind)}
    return labels | {j: ROW_NAMES for j, name in enumerate(names) if name in index}


def _period_frequency(kind: pl.DataType) -> str | None:
    """pandas stores its periods as integers, in a type of its own."""
    if isinstance(kind, pl.BaseExtension) and kind.ext_name() == "pandas.period":
        return json.loads(kind.ext_metadata() or "")["freq"]
    return None


def _period_cells(counts: pl.Series, frequency: str) -> list[str]:
    unit = frequency.partition("-")[0]

    def spelled(count: int) -> str:
        if unit == "Q":
            return f"{1970 + count // 4}Q{count % 4 + 1}"
        if unit in _PERIOD_UNITS:
            return str(np.array(count, f"datetime64[{_PERIOD_UNITS[unit]}]"))
        return f"{frequency} {count}"

    return ["" if count is None else spelled(count) for count in counts.to_list()]


def _stored(column: pl.Series) -> pl.Series:
    return column.ext.storage() if isinstance(column.dtype, pl.BaseExtension) else column


def _numbers(column: pl.Series) -> Array | list[str]:
    column = _stored(column)
    if column.dtype.is_float():  # A code for gaps is matched in the stored type.
        return column.to_numpy()
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Duration):
        return column.cast(pl.Float64).to_numpy()
    return _cells(column)


def _cells(column: pl.Series) -> list[str]:
    frequency = _period_frequency(column.dtype)
    column = _stored(column)
    if frequency:
        return _period_cells(column, frequency)
    if not column.dtype.is_nested():
        with suppress(pl.exceptions.PolarsError):  # Durations and raw bytes have no cast to text.
            column = column.cast(pl.String)
    return ["" if cell is None else str(cell).strip() for cell in column.to_list()]
