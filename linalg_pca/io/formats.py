"""Which format a file has. Its first bytes decide, not its suffix."""

import re
import zipfile
from importlib import import_module
from pathlib import Path

from linalg_pca.core.errors import InputError
from linalg_pca.io.blocks import first_bytes
from linalg_pca.io.source import Options, Source

# Enough for every signature, after any white space.
SIGNATURE_BYTES = 512

# Each reader is a module, which is imported only when needed.
_READERS = {
    "parquet": rb"PAR1[\x00-\x08\x0e-\x1f]",  # Text may begin with a column called PAR1.
    "npy": rb"\x93NUMPY",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}
_START_OF_TEXT = rb"(\xef\xbb\xbf)?\s*"
_NOT_READ = {
    "JSON": _START_OF_TEXT + rb'(\{\s*["}]|\[\s*([\[{"\]]|-?[\d.]+,\s*-?\d))',
    "HTML or XML": _START_OF_TEXT + rb"(?i:<([!?]|(html|head|meta|body|div|style|table)[\s>]))",
    "a Matrix Market matrix": rb"%%MatrixMarket",
    "a PDF document": rb"%PDF-",
    "HDF5": rb"\x89HDF",
    "Arrow or Feather": rb"ARROW1\x00",
    "an SQLite database": rb"SQLite format 3\x00",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an R data file": rb"RD[AX]\d\n|X\n\x00",
    "an SPSS file": rb"\$FL[23]@",
    "a Stata file": rb"<stata_dta>",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a tar archive": rb"(?s:.{257})ustar[\x00 ]",
    "compressed with Zstandard": rb"\x28\xb5\x2f\xfd",
    "a compressed Parquet file, array or workbook": b"|".join(_READERS.values()),
}


def reader_of(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(SIGNATURE_BYTES)
    return _matching(_READERS, start) or "text"


def open_source(path: Path, options: Options) -> Source:
    """Open a file with the reader of its format, or name the format if it has none."""
    reader = reader_of(path)
    if reader == "text":
        other = _matching(_NOT_READ, first_bytes(path))
    else:
        other = _archive(path) if reader == "workbook" else None
    if other:
        raise InputError(
            f"The file is {other}, which is not read. "
            "Save or unpack the table as CSV, Parquet, xlsx or .npy."
        )
    module = import_module(f"linalg_pca.io.{reader}")
    source: Source = getattr(module, f"open_{reader}")(path, options)
    return source


def _matching(signatures: dict[str, bytes], start: bytes) -> str | None:
    return next((name for name, pattern in signatures.items() if re.match(pattern, start)), None)


def _archive(path: Path) -> str | None:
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
