"""The encoding of a text file, and its bytes as UTF-8."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from chardetng_py import EncodingDetector

from linalg_pca.core.errors import InputError
from linalg_pca.io.formats.text import unpacking
from linalg_pca.io.known_formats import ANY_BINARY_FORMAT

# The detector follows the web's Encoding Standard, where a byte-order mark is read before it,
# and where these names stand for Windows' supersets.
_BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
_SUPERSETS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950"}
# The detector weighs only letters. With none to go by, it would take these for Polish or Chinese.
_WESTERN_SYMBOLS = "µ£€¥°±²".encode("cp1252")


def guess_encoding(path: Path) -> str:
    head = unpacking.first_bytes(path)
    for encoding, marks in _BYTE_ORDER_MARKS.items():
        if head.startswith(marks):
            return encoding
    if b"\0" in head:
        raise InputError(
            f"The file holds control characters, and is not {ANY_BINARY_FORMAT}. "
            "Save it as CSV, or name its encoding if it is text, as in --encoding utf-16-le."
        )
    if not head.isascii() and head.translate(None, delete=_WESTERN_SYMBOLS).isascii():
        return "cp1252"
    detector = EncodingDetector()
    whole = len(head) < unpacking.HEAD_BYTES  # A longer file may be cut inside a letter.
    detector.feed(head, last=whole)
    found = detector.guess(tld=None, allow_utf8=True)
    return _SUPERSETS.get(found, found)


def standard_name(encoding: str) -> str:
    """Return Python's name for an encoding. A byte-order mark is removed in any case."""
    try:
        "".encode(encoding)
    except LookupError as error:
        raise InputError(f"{encoding!r} is no encoding. Try utf-8, cp1252 or cp932.") from error
    return codecs.lookup(encoding).name.removesuffix("-sig")


def in_utf8(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Transcode. Bytes that are invalid stay so, and are refused with their row when parsed."""
    if standard_name(encoding) == "utf-8":
        return chunks
    return (
        text.encode(errors="surrogatepass")
        for text in codecs.iterdecode(chunks, encoding, errors="surrogateescape")
    )
