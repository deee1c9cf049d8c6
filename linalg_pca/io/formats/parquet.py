"""A Parquet file, read in batches however large its row groups are."""

import json
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io.columns.roles import ROW_NAMES
from linalg_pca.io.opened import OpenFile, Piece, Request, rows_in_piece
from linalg_pca.io.options import Options

# The first cells decide the columns' roles. They are about as many as in a megabyte of text.
SAMPLE_CELLS = 200_000
FEWEST_SAMPLED_ROWS = 20
# Each batch has a fixed cost for every column, so even a wide table gets this many rows in one.
FEWEST_BATCH_ROWS = 1000
# Each column is read through a buffer of this size, and not a whole row group at a time.
BUFFER_BYTES = 1 << 16

_NUMERIC = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean)
# pandas counts these periods from 1970, as NumPy counts the units that they map to.
_PERIOD_UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "s": "s"}


def open_file(path: Path, options: Options) -> OpenFile:
    with _opened(path) as file:
        schema = file.schema_arrow
        sampled_rows = max(FEWEST_SAMPLED_ROWS, SAMPLE_CELLS // max(1, len(schema)))
        top = next(file.iter_batches(sampled_rows, use_threads=False), None)
    periods = _periods(schema)
    sample: list[list[str]] = [[] for _ in schema]
    if top is not None:
        sample = [_cells(column, periods.get(j)) for j, column in enumerate(top.columns)]
    return OpenFile(
        names=schema.names,
        sample=sample,
        pieces=partial(_pieces, path, schema),
        typed=frozenset(j for j, kind in enumerate(schema.types) if pa.types.is_floating(kind)),
        labels=_declared_labels(schema),
    )


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        # An open file, because pyarrow would take a name such as "s3://x" for an address.
        with pa.OSFile(bytes(path)) as file:
            yield pq.ParquetFile(file, pre_buffer=False, buffer_size=BUFFER_BYTES)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The Parquet file is damaged ({error}). Copy it again.") from error


def _pieces(path: Path, schema: pa.Schema, request: Request) -> Generator[Piece, None, None]:
    periods = _periods(schema)
    text = set(request.text)
    wanted = sorted({*request.numbers, *text})
    first = 1
    with _opened(path) as file:
        for batch in _batches(file, schema, wanted):
            columns = {
                j: _cells(column, periods.get(j)) if j in text else _numbers(column)
                for j, column in zip(wanted, batch.columns, strict=True)
            }
            rows = range(first, first + len(batch))
            yield Piece(columns, rows, done=(rows.stop - 1) / file.metadata.num_rows)
            first = rows.stop


def _batches(
    file: pq.ParquetFile, schema: pa.Schema, wanted: list[int]
) -> Iterator[pa.RecordBatch]:
    """Yield batches of the columns at the wanted positions."""
    names = schema.names
    step = max(FEWEST_BATCH_ROWS, rows_in_piece(len(names)))
    # Names would select the wrong columns where they repeat, or hold a dot.
    if len(set(names)) < len(names) or any(map(pa.types.is_nested, schema.types)):
        return (batch.select(wanted) for batch in file.iter_batches(step))
    return file.iter_batches(step, columns=[names[j] for j in wanted])


def _declared_labels(schema: pa.Schema) -> dict[int, str]:
    """Return the columns that may be stored as numbers but are times, or pandas' index."""
    durations = [j for j, kind in enumerate(schema.types) if pa.types.is_duration(kind)]
    labels = dict.fromkeys([*durations, *_periods(schema)], "text")
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return labels | {j: ROW_NAMES for j, name in enumerate(schema.names) if name in index}


def _periods(schema: pa.Schema) -> dict[int, str]:
    """Return the frequency of each column of pandas periods, which are stored as integers."""
    found = {}
    for j, field in enumerate(schema):
        metadata = field.metadata or {}
        if getattr(field.type, "extension_name", None) == "pandas.period":  # pandas is loaded.
            found[j] = field.type.freq
        elif metadata.get(b"ARROW:extension:name") == b"pandas.period":
            found[j] = json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    return found


def _period_cells(column: pa.Array, frequency: str) -> list[str]:
    unit = frequency.partition("-")[0]

    def spelled(count: int) -> str:
        if unit == "Q":
            return f"{1970 + count // 4}Q{count % 4 + 1}"
        if unit in _PERIOD_UNITS:
            return str(np.array(count, f"datetime64[{_PERIOD_UNITS[unit]}]"))
        return f"{frequency} {count}"

    counts = getattr(column, "storage", column).to_pylist()
    return ["" if count is None else spelled(count) for count in counts]


def _numbers(column: pa.Array) -> Array | list[str]:
    column = getattr(column, "storage", column)
    if pa.types.is_duration(column.type):
        column = column.cast(pa.int64())
    if not any(is_kind(column.type) for is_kind in _NUMERIC):
        return _cells(column)
    # Through a tensor, because `to_numpy` imports pandas, which takes a second.
    batch = pa.RecordBatch.from_arrays([column.cast(pa.float64(), safe=False)], ["x"])
    numbers = np.asarray(batch.to_tensor(null_to_nan=True))[:, 0]
    if pa.types.is_floating(column.type):  # A code for gaps is matched in the stored type.
        return numbers.astype(f"float{column.type.bit_width}", copy=False)
    return numbers


def _cells(column: pa.Array, period_frequency: str | None = None) -> list[str]:
    if period_frequency is not None:
        return _period_cells(column, period_frequency)
    if pa.types.is_duration(column.type):  # Arrow would spell a bare count, and Python has no ns.
        column = column.cast(pa.duration("us"), safe=False)
    else:
        with suppress(pa.ArrowException):  # Lists, records and raw bytes have no cast to text.
            column = column.cast(pa.string())
    return ["" if cell is None else str(cell).strip() for cell in column.to_pylist()]
