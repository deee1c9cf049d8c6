"""The file formats, told apart by their first bytes and not by their suffixes.

A new format gets a module in this folder, whose `open_file(path, options)` returns an `OpenFile`,
and a line in `signatures.FORMATS`. If `signatures` lists it as unsupported, remove that line.
"""

import zipfile
from importlib import import_module
from pathlib import Path

from linalg_pca.core.errors import InputError
from linalg_pca.io.formats.text.decoding import first_bytes
from linalg_pca.io.opened import OpenFile
from linalg_pca.io.options import Options
from linalg_pca.io.signatures import ANY_FORMAT, format_of, unsupported_content


def open_file(path: Path, options: Options) -> OpenFile:
    """Open a file with the module of its format, or name the format if it has none."""
    name = format_of(path)
    # Other formats pass for text, which has no signature, or for workbooks, which are zipped.
    other = None
    if name == "text":
        other = unsupported_content(first_bytes(path))
    elif name == "workbook":
        other = _unsupported_archive(path)
    if other:
        raise InputError(
            f"The file is {other}, which is not read. Save or unpack the table as {ANY_FORMAT}."
        )
    module = import_module(f"{__name__}.{name}")  # Only now, since some take long to import.
    return module.open_file(path, options)


def _unsupported_archive(path: Path) -> str | None:
    """Describe a zip file that is no workbook. A damaged one is left to the workbook's reader."""
    try:
        with zipfile.ZipFile(path) as archive:
            parts = archive.namelist()
    except zipfile.BadZipFile:
        return None
    if any(part.startswith("xl/") or part == "content.xml" for part in parts):
        return None
    arrays = all(part.endswith(".npy") for part in parts)
    return "a NumPy .npz archive" if arrays else "a zip archive"
