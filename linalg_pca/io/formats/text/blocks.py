"""A text file as blocks of whole rows in UTF-8, whatever its compression and encoding."""

import codecs
import csv
import io
from collections.abc import Generator, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.io.formats.text.decoding import (
    MAX_HEAD_BYTES,
    TAIL_LINES,
    head_of,
    in_utf8,
    unpacked_chunks,
)
from linalg_pca.io.options import ALL_ROWS

# Text without a line end is carried over to the next block. This limit bounds its memory.
MAX_CARRIED_BYTES = 2 * MAX_HEAD_BYTES


class Block(NamedTuple):
    """Whole rows of a file. Its lines are counted from 1."""

    data: bytes
    first_line: int
    n_lines: int
    done: float  # The share of the file that has been read.
    last: bool


def read_blocks(path: Path, encoding: str, lines: range = ALL_ROWS) -> Generator[Block, None, None]:
    """Yield these lines in blocks. A file that fits in the first chunk is one block."""
    size = max(1, path.stat().st_size)
    with path.open("rb") as file:
        chunks = in_utf8(unpacked_chunks(file), encoding)
        head = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
        newline = _line_end(head)
        if lines != ALL_ROWS:
            chunks = _only_lines(chain([head], chunks), lines, newline)
            # The first chunk may be a short remainder, or far longer than is needed for a head.
            start = io.BytesIO(next(chunks, b"") + next(chunks, b""))
            head = head_of(start)
            chunks = chain([start.read()], chunks)
        second = next(chunks, b"")
        if not second:
            yield Block(head, lines.start, count(head, newline), done=1.0, last=True)
            return

        carried = b""
        line = lines.start
        for chunk in chain([head, second], chunks):
            data, carried = _cut_between_rows(carried, chunk, newline)
            if len(carried) > MAX_CARRIED_BYTES:
                raise InputError(f"Rows from {line} on are too long. Save them as Parquet.")
            n_lines = count(data, newline)
            if n_lines:
                yield Block(data, line, n_lines, done=file.tell() / size, last=False)
                line += n_lines
        yield Block(carried, line, count(carried, newline), done=1.0, last=True)


def _only_lines(chunks: Iterator[bytes], lines: range, newline: bytes) -> Iterator[bytes]:
    line = 1  # The line in which the chunk begins.
    for chunk in chunks:
        ends = np.flatnonzero(np.frombuffer(chunk, np.uint8) == newline[0]) + 1
        starts = np.concatenate([[0], ends, [len(chunk)]])
        start, stop = np.clip([lines.start - line, lines.stop - line], 0, len(ends) + 1)
        if starts[start] < starts[stop]:
            yield chunk[starts[start] : starts[stop]]
        line += len(ends)
        if line >= lines.stop:
            return


def _line_end(head: bytes) -> bytes:
    """Return the byte that ends lines. It is CR only where CR far outnumbers LF."""
    return b"\r" if head.count(b"\r") > 2 * head.count(b"\n") else b"\n"


def _cut_between_rows(carried: bytes, chunk: bytes, newline: bytes) -> tuple[bytes, bytes]:
    """Return whole rows, and the text to carry over. The cut is outside quotes, and near the end.

    `TAIL_LINES` lines are carried over, so that the last block holds any totals and footnotes.
    """
    before_tail = len(chunk)
    for _ in range(TAIL_LINES + 1):
        before_tail = chunk.rfind(newline, 0, max(before_tail, 0))
    line_end = _outside_quotes(carried, chunk, before_tail, newline)
    if line_end < 0 and carried:  # The place to cut may lie in the carried text.
        return _cut_between_rows(b"", carried + chunk, newline)
    if line_end < 0 and before_tail > csv.field_size_limit():
        # No cell is this long, so the odd quote is a lone one, such as an inch sign.
        line_end = before_tail
    if line_end < 0:
        return b"", chunk
    cut = line_end + (2 if chunk.startswith(b"\r\n", line_end) else 1)
    return carried + memoryview(chunk)[:cut], chunk[cut:]


def _outside_quotes(carried: bytes, chunk: bytes, cut: int, newline: bytes) -> int:
    """Return the last line end up to `cut` that has an even number of quotes before it, or -1."""
    quotes = carried.count(b'"')
    if b'"' in chunk:  # Searching is quicker than counting.
        quotes += count(memoryview(chunk)[: cut + 1], b'"')
    while quotes % 2 and cut >= 0:
        earlier = chunk.rfind(newline, 0, cut)
        quotes -= chunk.count(b'"', earlier + 1, cut)
        cut = earlier
    return cut


def count(data: bytes | memoryview, byte: bytes) -> int:
    """Count a byte several times faster than ``bytes.count`` does."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == byte[0]))
