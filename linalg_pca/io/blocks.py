"""A text file as blocks of whole rows in UTF-8, whatever its compression and encoding."""

import bz2
import codecs
import csv
import gzip
import lzma
import zlib
from collections.abc import Callable, Generator, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from chardetng_py import EncodingDetector

from linalg_pca.core.errors import InputError
from linalg_pca.io import source

# The first block decides the encoding, the layout and the kind of each column.
HEAD_BYTES = 1 << 20
HEAD_LINES = 80
# The last block holds at least this many lines, so that totals and footnotes fall within it.
TAIL_LINES = 20
LONGEST_LINE = 32 << 20

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
# The detector follows the web's Encoding Standard, where a byte-order mark is read before it,
# and where these names stand for Windows' supersets.
_BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
_SUPERSETS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950"}


class Block(NamedTuple):
    """Whole rows, the number of their first line, their lines, and the share of the file read."""

    data: bytes
    first: int
    lines: int
    done: float
    last: bool


def _unpacked(file: IO[bytes]) -> Iterator[bytes]:
    magic = file.read(max(map(len, _UNPACKERS)))
    file.seek(0)
    stream = next((open_(file) for m, open_ in _UNPACKERS.items() if magic.startswith(m)), file)
    try:
        head = stream.read(HEAD_BYTES)
        while max(map(head.count, b"\r\n")) < HEAD_LINES + TAIL_LINES and len(head) < LONGEST_LINE:
            if not (more := stream.read(len(head))):
                break
            head += more
        yield head
        yield from iter(lambda: stream.read(source.PIECE_BYTES), b"")
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"The file is damaged or cut short ({error}). Copy it again.") from error


def first_bytes(path: Path) -> bytes:
    """Return the start of the file, unpacked."""
    with path.open("rb") as file:
        return next(_unpacked(file))


def guess_encoding(path: Path) -> str:
    head = first_bytes(path)
    for encoding, marks in _BYTE_ORDER_MARKS.items():
        if head.startswith(marks):
            return encoding
    if b"\0" in head:
        raise InputError(
            "The file holds control characters, and is not Parquet, a workbook or .npy. "
            "Save it as CSV, or name its encoding if it is text, as in --encoding utf-16-le."
        )
    detector = EncodingDetector()
    detector.feed(head, last=len(head) < HEAD_BYTES)  # A longer file may be cut inside a letter.
    found = detector.guess(tld=None, allow_utf8=True)
    return _SUPERSETS.get(found, found)


def blocks(path: Path, encoding: str) -> Generator[Block, None, None]:
    """Yield the file's blocks. Only a small file comes as one."""
    size = max(1, path.stat().st_size)
    with path.open("rb") as file:
        chunks = _in_utf8(_unpacked(file), encoding)
        head = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
        newline = b"\r" if head.count(b"\r") > 2 * head.count(b"\n") else b"\n"
        carried, first = head, 1
        if second := next(chunks, b""):
            carried = b""
            for chunk in chain([head, second], chunks):
                data, carried = _divided(carried, chunk, newline)
                if len(carried) > LONGEST_LINE * 2:
                    raise InputError(f"Rows from {first} on are too long. Save them as Parquet.")
                if lines := count(data, newline):
                    yield Block(data, first, lines, file.tell() / size, last=False)
                    first += lines
        yield Block(carried, first, count(carried, newline), 1.0, last=True)


def _in_utf8(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Transcode. Bytes that are invalid stay so, and are refused with their row when parsed."""
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return chunks
    return (
        text.encode(errors="surrogatepass")
        for text in codecs.iterdecode(chunks, encoding, errors="surrogateescape")
    )


def _divided(carried: bytes, chunk: bytes, newline: bytes) -> tuple[bytes, bytes]:
    """Cut before the last few lines, and outside quotes."""
    cut = len(chunk)
    for _ in range(TAIL_LINES + 1):
        cut = chunk.rfind(newline, 0, max(cut, 0))
    outside = _outside_quotes(carried, chunk, cut, newline)
    if outside < 0 and carried:
        return _divided(b"", carried + chunk, newline)
    # No cell is this long, so the odd quote is a lone one, such as an inch sign.
    cut = cut if outside < 0 and cut > csv.field_size_limit() else outside
    cut += 2 if cut >= 0 and chunk.startswith(b"\r\n", cut) else 1
    return carried + memoryview(chunk)[:cut], chunk[cut:]


def _outside_quotes(carried: bytes, chunk: bytes, cut: int, newline: bytes) -> int:
    """Return the last line end up to `cut` that has an even number of quotes before it, or -1."""
    quotes = carried.count(b'"') + (b'"' in chunk and count(memoryview(chunk)[: cut + 1], b'"'))
    while quotes % 2 and cut >= 0:
        end, cut = cut, chunk.rfind(newline, 0, cut)
        quotes -= chunk.count(b'"', cut + 1, end)
    return cut


def count(data: bytes | memoryview, byte: bytes) -> int:
    """Count a byte several times faster than ``bytes.count`` does."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == byte[0]))
