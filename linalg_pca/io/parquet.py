"""A Parquet file, read in batches however large its row groups are."""

import json
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io import source
from linalg_pca.io.source import Options, Piece, Request, Source

SAMPLE_CELLS = 200_000
_NUMERIC = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean)
# pandas counts these periods from 1970, as NumPy counts the units that they map to.
_PERIOD_UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "s": "s"}


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        # An open file, because pyarrow would take a name such as "s3://x" for an address.
        with pa.OSFile(bytes(path)) as file:
            yield pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The Parquet file is damaged ({error}). Copy it again.") from error


def open_parquet(path: Path, options: Options) -> Source:
    with _opened(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        names, width = schema.names, max(1, len(schema))
        top = next(file.iter_batches(max(20, SAMPLE_CELLS // width), use_threads=False), None)
    periods = _periods(schema)

    def cells(j: int, column: pa.Array) -> list[str]:
        return _period_cells(column, periods[j]) if j in periods else _cells(column)

    sample = [[] if top is None else cells(j, top.column(j)) for j in range(len(schema))]

    def pieces(request: Request) -> Generator[Piece, None, None]:
        first, text = 1, set(request.text)
        wanted = sorted({*request.numbers, *text})
        # Names would select the wrong columns where they repeat, or hold a dot.
        plain = len(set(names)) == width and not any(map(pa.types.is_nested, schema.types))
        chosen = [names[j] for j in wanted] if plain else None
        step = max(1000, source.PIECE_BYTES // 8 // width)
        with _opened(path) as file:
            for batch in file.iter_batches(step, columns=chosen):
                found = batch.columns if plain else [batch.column(j) for j in wanted]
                columns = {
                    j: cells(j, column) if j in text else _numbers(column)
                    for j, column in zip(wanted, found, strict=True)
                }
                end = first + len(batch)
                yield Piece(columns, range(first, end), (end - 1) / n_rows)
                first = end

    index = (schema.pandas_metadata or {}).get("index_columns", [])
    times = [j for j, kind in enumerate(schema.types) if j in periods or pa.types.is_duration(kind)]
    labels = dict.fromkeys(times, "text")
    labels |= {j: "row names" for j, name in enumerate(names) if name in index}
    floats = frozenset(j for j, kind in enumerate(schema.types) if pa.types.is_floating(kind))
    return Source(names=names, sample=sample, pieces=pieces, typed=floats, labels=labels)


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


def _cells(column: pa.Array) -> list[str]:
    if pa.types.is_duration(column.type):  # Arrow would spell a bare count, and Python has no ns.
        column = column.cast(pa.duration("us"), safe=False)
    else:
        with suppress(pa.ArrowException):  # Lists, records and raw bytes have no cast to text.
            column = column.cast(pa.string())
    return ["" if cell is None else str(cell).strip() for cell in column.to_pylist()]
