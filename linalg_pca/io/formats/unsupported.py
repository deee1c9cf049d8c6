"""Common formats that are not read, so that the error can name them."""

import re
import zipfile
from pathlib import Path

from linalg_pca.core.errors import InputError
from linalg_pca.io.known_formats import ANY_FORMAT

_START_OF_TEXT = rb"(\xef\xbb\xbf)?\s*"
_SIGNATURES = {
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
}


def refusal(description: str) -> InputError:
    return InputError(
        f"The file is {description}, which is not read. Save or unpack the table as {ANY_FORMAT}."
    )


def unsupported_format(start: bytes) -> str | None:
    """Describe a file that begins with these bytes, if its format is one of those above."""
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, start)), None)


def unsupported_archive(path: Path) -> str | None:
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
