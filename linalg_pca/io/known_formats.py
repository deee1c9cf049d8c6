"""The formats that are read. Nothing heavy is imported here, since --help lists them."""

from collections.abc import Iterable
from typing import NamedTuple


class Format(NamedTuple):
    name: str  # As messages and help give it.
    signature: bytes  # A pattern for its first bytes.


# Each key is a module in `formats/`.
FORMATS = {
    "parquet": Format("Parquet", rb"PAR1[\x00-\x08\x0e-\x1f]"),  # A column may be called PAR1.
    "npy": Format(".npy", rb"\x93NUMPY"),
    "workbook": Format("a workbook", rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
    "text": Format("text such as CSV", rb""),  # Anything else, so it comes last.
}


def _in_words(modules: Iterable[str]) -> str:
    *others, last = (FORMATS[module].name for module in modules)
    return f"{', '.join(others)} or {last}"


ANY_FORMAT = _in_words(FORMATS)
ANY_BINARY_FORMAT = _in_words(module for module in FORMATS if module != "text")
