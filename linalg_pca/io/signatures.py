"""The formats that a file's first bytes show: those that are read, and others that errors name.

Nothing heavy is imported here, since --help lists the formats.
"""

import re
from pathlib import Path
from typing import NamedTuple

# Enough for every signature.
SIGNATURE_BYTES = 512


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
_BINARY = [known.name for module, known in FORMATS.items() if module != "text"]
ANY_FORMAT = f"{', '.join(_BINARY)} or {FORMATS['text'].name}"
ANY_BINARY_FORMAT = f"{', '.join(_BINARY[:-1])} or {_BINARY[-1]}"

_START_OF_TEXT = rb"(\xef\xbb\xbf)?\s*"
_UNSUPPORTED = {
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


def format_of(path: Path) -> str:
    """Return the file's key in `FORMATS`."""
    with path.open("rb") as file:
        return _format_of_bytes(file.read(SIGNATURE_BYTES))


def unsupported_content(unpacked: bytes) -> str | None:
    """Describe a file that passed for text, if its first bytes, once unpacked, show otherwise."""
    for name, signature in _UNSUPPORTED.items():
        if re.match(signature, unpacked):
            return name
    inside = _format_of_bytes(unpacked)
    return None if inside == "text" else f"{FORMATS[inside].name} inside a compressed file"


def _format_of_bytes(start: bytes) -> str:
    return next(module for module, known in FORMATS.items() if re.match(known.signature, start))
