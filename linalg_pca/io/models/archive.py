"""A header and arrays as a NumPy archive, which is a zip of .npy files."""

import io
import json
import os
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io.atomic import atomic_write
from linalg_pca.io.models.schema import FORMAT, SHAPES, Arrays, Header

# What the zip, npy and JSON readers raise on bytes that are not theirs.
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    KeyError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    TypeError,
    ValueError,
)


def write_archive(path: str | os.PathLike[str], header: Header, arrays: dict[str, Any]) -> None:
    text = json.dumps(header, default=lambda numpy_scalar: numpy_scalar.item())
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez(file, header=np.bytes_(text), **arrays)


def read_archive(path: str | os.PathLike[str]) -> tuple[Header, Arrays]:
    """Return the header, and those of the arrays that this release knows."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115 (only its own errors mean a wrong name)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            _require_intact(archive)
            header = json.loads(_member(archive, "header").item())
            if header["format"] != FORMAT:
                raise ValueError(header["format"])
            present = [name for name in SHAPES if f"{name}.npy" in archive.namelist()]
            return header, {name: _member(archive, name) for name in present}
    except _UNREADABLE as error:
        raise InputError(
            f"{path} is not a saved model, or is damaged. Make one with save, or with fit --save."
        ) from error


def _require_intact(archive: zipfile.ZipFile) -> None:
    """No checksum covers the zip's directory, where a flipped bit could hide an optional array."""
    for entry in archive.infolist():
        archive.open(entry).close()  # This compares the two copies of its name.
        if b".npy" in entry.comment + entry.extra:
            raise zipfile.BadZipFile("One entry of the directory has run over the next.")


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    checked = io.BytesIO(archive.read(f"{name}.npy"))  # The checksum comes before any parsing.
    array = np.lib.format.read_array(checked, allow_pickle=False)
    in_native_order = array.dtype.newbyteorder("=")
    return array.astype(in_native_order, copy=False)
