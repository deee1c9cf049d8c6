"""The file formats, told apart by their first bytes and not by their suffixes.

A new format gets a module in this folder, whose `open_file(path, options)` returns an `OpenFile`,
and a line in `SIGNATURES`. If `unsupported` lists the format, its line there goes.
"""

import re
from importlib import import_module
from pathlib import Path

from linalg_pca.io.formats.text.unpacking import first_bytes
from linalg_pca.io.formats.unsupported import refusal, unsupported_archive, unsupported_format
from linalg_pca.io.opened import OpenFile
from linalg_pca.io.options import Options

# Each format's module, and how its files begin. A module is imported only when it is needed.
SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x08\x0e-\x1f]",  # Text may begin with a column called PAR1.
    "npy": rb"\x93NUMPY",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "text": rb"",  # Anything else, so it comes last.
}
# Enough for every signature.
SIGNATURE_BYTES = 512


def open_file(path: Path, options: Options) -> OpenFile:
    """Open a file with the module of its format, or name the format if it has none."""
    name = format_of(path)
    _require_supported(path, name)
    return import_module(f"{__name__}.{name}").open_file(path, options)


def format_of(path: Path) -> str:
    with path.open("rb") as file:
        return _format_beginning(file.read(SIGNATURE_BYTES))


def _format_beginning(start: bytes) -> str:
    return next(name for name, signature in SIGNATURES.items() if re.match(signature, start))


def _require_supported(path: Path, name: str) -> None:
    """Other formats pass for text, which has no signature, or for workbooks, which are zipped."""
    other = None
    if name == "workbook":
        other = unsupported_archive(path)
    elif name == "text":
        unpacked = first_bytes(path)
        other = unsupported_format(unpacked)
        if other is None and _format_beginning(unpacked) != "text":
            other = "a compressed Parquet file, array or workbook"
    if other:
        raise refusal(other)
