"""A file's bytes in chunks, whether it is plain or compressed."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from linalg_pca.core.errors import InputError
from linalg_pca.io import opened

# The first block decides the encoding, the layout and the kind of each column.
HEAD_BYTES = 1 << 20
HEAD_LINES = 80
# The last block holds at least this many lines, so that totals and footnotes fall within it.
TAIL_LINES = 20
# The first chunk of a very wide table grows until it has those lines, or this many bytes.
LONGEST_HEAD = 32 << 20

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}


def unpacked_chunks(file: IO[bytes]) -> Iterator[bytes]:
    stream = _unpacker(file)
    try:
        yield head_of(stream)
        yield from iter(lambda: stream.read(opened.PIECE_BYTES), b"")
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"The file is damaged or cut short ({error}). Copy it again.") from error


def first_bytes(path: Path) -> bytes:
    """Return the start of the file, unpacked."""
    with path.open("rb") as file:
        return next(unpacked_chunks(file))


def _unpacker(file: IO[bytes]) -> IO[bytes]:
    start = file.read(max(map(len, _UNPACKERS)))
    file.seek(0)
    for signature, unpack in _UNPACKERS.items():
        if start.startswith(signature):
            return unpack(file)
    return file


def head_of(stream: IO[bytes]) -> bytes:
    """Read the first chunk, and double it until it has enough lines."""
    head = stream.read(HEAD_BYTES)
    while len(head) < LONGEST_HEAD:
        n_lines = max(head.count(b"\r"), head.count(b"\n"))
        if n_lines >= HEAD_LINES + TAIL_LINES:
            break
        more = stream.read(len(head))
        if not more:
            break
        head += more
    return head
