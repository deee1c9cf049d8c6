"""A Parquet file, read in batches however large its row groups are.

arro3 decodes it a page at a time. Polars would load a whole row group for each batch.
"""

import json
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from arro3.core import Array as ArrowArray
from arro3.core import DataType, RecordBatch, list_array

from linalg_pca.core.errors import InputError
from linalg_pca.core.forking import polars_has_threads
from linalg_pca.core.results import Array
from linalg_pca.io.columns.roles import ROW_NAMES, TEXT
from linalg_pca.io.formats.parquet_decoder import (
    DecodingError,
    as_decoding_errors,
    batches,
    count_rows,
)
from linalg_pca.io.opened import OpenFile, Piece, Request, rows_in_piece
from linalg_pca.io.options import Options

# The first cells decide the columns' roles. They are about as many as in a megabyte of text.
SAMPLE_CELLS = 200_000
MIN_SAMPLED_ROWS = 20
# Each batch has a fixed cost for every column, so even a wide table gets this many rows in one.
MIN_BATCH_ROWS = 1000
# Databases store "infinity" as the largest integer. Polars' calendar ends just beyond this.
MAX_SECONDS = 200_000 * 365 * 86_400

_TICKS_IN_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# pandas counts these periods from 1970, as NumPy counts the units that they map to.
_PERIOD_UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "s": "s"}


def open_file(path: Path, options: Options) -> OpenFile:
    rows = options.row_numbers
    with _refusing_damage():
        [no_rows] = batches(path, range(1, 1), batch_rows=1)
        schema = no_rows.schema
        batch_rows = max(MIN_BATCH_ROWS, rows_in_piece(len(schema)))
        sampled = rows[: max(MIN_SAMPLED_ROWS, SAMPLE_CELLS // max(1, len(schema)))]
        sample: list[list[str]] = [[] for _ in schema.names]
        for batch in batches(path, sampled, min(sampled[-1], batch_rows)):
            for cells, column in zip(sample, batch.columns, strict=True):
                cells += _cells(column)
        labels = _declared_labels(no_rows)

    n_rows: float = len(sample[0]) if sample else 0
    if n_rows == len(sampled):  # More may follow.
        n_rows = _count_rows(path, rows)
    return OpenFile(
        names=schema.names,
        sample=sample,
        pieces=partial(_pieces, path, rows, batch_rows, n_rows),
        declared_numeric=frozenset(j for j, kind in enumerate(schema.types) if _is_float(kind)),
        declared_labels=labels,
    )


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        with as_decoding_errors():
            yield
    except DecodingError as error:
        raise InputError(
            f"The Parquet file is damaged ({error!s:.200}). Copy or export it again."
        ) from error


def _count_rows(path: Path, rows: range) -> float:
    """Count the rows to read, for the progress bar. Return infinity if they cannot be counted."""
    last = count_rows(path) if polars_has_threads() else None
    return len(range(rows.start, min(rows.stop, (last or 0) + 1))) or np.inf


def _pieces(
    path: Path, rows: range, batch_rows: int, n_rows: float, request: Request
) -> Generator[Piece, None, None]:
    with _refusing_damage(), closing(batches(path, rows, batch_rows)) as every_batch:
        next(every_batch)  # The first batch has only the schema.
        start = 0
        for batch in every_batch:
            numbers = {j: _numbers(batch.column(j)) for j in request.numbers}
            text = {j: _cells(batch.column(j)) for j in request.text}
            end = start + batch.num_rows
            yield Piece(numbers | text, rows[start:end], done=end / n_rows)
            start = end


def _polars_has(kind: DataType) -> bool:
    """Polars lacks zones such as +05:30, and panics on some types inside lists and structs."""
    kind = _stored_type(kind)
    if DataType.is_timestamp(kind) and kind.tz:
        try:
            pl.Series(ArrowArray([], DataType.int64()).cast(kind))
        except pl.exceptions.PolarsError:
            return False
    return not DataType.is_nested(kind)


def _stored_type(kind: DataType) -> DataType:
    """Return the type of the values of a dictionary, and any other type as it is."""
    return (DataType.is_dictionary(kind) and kind.value_type) or kind


def _is_float(kind: DataType) -> bool:
    kind = _stored_type(kind)
    return DataType.is_floating(kind) or DataType.is_decimal256(kind)


def _series(column: ArrowArray) -> pl.Series:
    """Hand an Arrow column to Polars, which lacks 256-bit decimals."""
    if DataType.is_decimal256(_stored_type(column.type)):
        column = column.cast(DataType.float64())
    series = pl.Series(column)
    return series.ext.storage() if isinstance(series.dtype, pl.BaseExtension) else series


def _declared_labels(no_rows: RecordBatch) -> dict[int, str]:
    """Return the columns of durations and periods, which are labels, and pandas' index."""
    schema = no_rows.schema
    index = json.loads(schema.metadata.get(b"pandas", "{}")).get("index_columns", [])
    labels = {
        j: TEXT
        for j, column in enumerate(no_rows.columns)
        if DataType.is_duration(column.type) or _period_frequency(column)
    }
    return labels | {j: ROW_NAMES for j, name in enumerate(schema.names) if name in index}


def _period_frequency(column: ArrowArray) -> str | None:
    """pandas stores its periods as integers, in a type of its own."""
    notes = column.field.metadata
    if notes.get(b"ARROW:extension:name") == b"pandas.period":
        return json.loads(notes[b"ARROW:extension:metadata"])["freq"]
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


def _numbers(column: ArrowArray) -> Array | list[str]:
    if not _polars_has(column.type):
        return _cells(column)
    series = _series(column)
    if series.dtype.is_float():  # A code for gaps is matched in the stored type.
        return series.to_numpy()
    if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Duration):
        return series.cast(pl.Float64).to_numpy()
    return _cells(column)


def _cells(column: ArrowArray) -> list[str]:
    """Return a column of any type as text, with "" for nulls."""
    if frequency := _period_frequency(column):
        return _period_cells(_series(column), frequency)
    kind = _stored_type(column.type)
    if not (DataType.is_date(kind) or DataType.is_timestamp(kind) or DataType.is_duration(kind)):
        return _spelled(column)

    column = column.cast(kind)
    ticks = pl.Series(column.cast(DataType.int64())).fill_null(0).to_numpy()
    is_days = DataType.is_date32(kind)
    seconds = ticks * (86_400 if is_days else 1 / _TICKS_IN_SECOND[kind.time_unit or "ms"])
    is_finite = abs(seconds) < MAX_SECONDS
    cells = np.where(seconds > 0, "infinity", "-infinity").astype(object)
    cells[is_finite] = _spelled(column.take(np.flatnonzero(is_finite)))
    return cells.tolist()


def _spelled(column: ArrowArray) -> list[str]:
    if not _polars_has(column.type):
        return _spelled_by_arrow(column)
    series = _series(column)
    with suppress(pl.exceptions.PolarsError):  # Durations and raw bytes have no cast to text.
        series = series.cast(pl.String)
    return ["" if cell is None else str(cell).strip() for cell in series.to_list()]


def _spelled_by_arrow(column: ArrowArray) -> list[str]:
    """Arrow spells a value of any type inside a list, so each cell becomes a list of one."""
    lists = list_array(ArrowArray(np.arange(len(column) + 1, dtype=np.int32)), column)
    try:
        return [cell[1:-1] for cell in lists.cast(DataType.string()).to_pylist()]
    except Exception:  # An unknown time zone must not keep the other columns from being read.
        return ["(unreadable)"] * len(column)
