"""The file formats, told apart by their first bytes and not by their suffixes.

A new format gets a module in this folder, whose `open_file(path, options)` returns an `OpenFile`,
and a line in `known_formats`. If `unsupported` lists the format, its line there goes.
"""

import re
from importlib import import_module
from pathlib import Path

from linalg_pca.io.formats.text.unpacking import first_bytes
from linalg_pca.io.formats.unsupported import refusal, unsupported_archive, unsupported_format
from linalg_pca.io.known_formats import FORMATS
from linalg_pca.io.opened import OpenFile
from linalg_pca.io.options import Options

# Enough for every signature.
SIGNATURE_BYTES = 512


def open_file(path: Path, options: Options) -> OpenFile:
    """Open a file with the module of its format, or name the format if it has none."""
    name = format_of(path)
    _require_supported(path, name)
    module = import_module(f"{__name__}.{name}")  # Only now, since some take long to import.
    return module.open_file(path, options)


def format_of(path: Path) -> str:
    with path.open("rb") as file:
        return _format_beginning(file.read(SIGNATURE_BYTES))


def _format_beginning(start: bytes) -> str:
    return next(name for name, known in FORMATS.items() if re.match(known.signature, start))


def _require_supported(path: Path, name: str) -> None:
    """Other formats pass for text, which has no signature, or for workbooks, which are zipped."""
    other = None
    if name == "workbook":
        other = unsupported_archive(path)
    elif name == "text":
        unpacked = first_bytes(path)
        other = unsupported_format(unpacked)
        inside = _format_beginning(unpacked)
        if other is None and inside != "text":
            other = f"{FORMATS[inside].name} inside a compressed file"
    if other:
        raise refusal(other)
