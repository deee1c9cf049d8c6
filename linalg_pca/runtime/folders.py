"""The folders that cache compiled kernels, and reading and writing their files safely.

A kernel's file is a pickle that holds machine code, so whoever can write one can run anything in
this process. A folder or a file is *trusted* if only this user can change it, or someone who could
change the package itself.
"""

import hashlib
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numba

PACKAGE = Path(__file__).parents[1]
#: A wheel carries its kernels here. They are a part of the package, and as trusted as its code.
PREBUILT = PACKAGE / "kernels"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_SUPERUSER = 0
# Anyone may read and only the owner may write, however much more the umask allows.
_FOLDER_MODE = 0o755
_FILE_MODE = 0o644


def cache_folders() -> Iterator[Path]:
    """Yield the folders for kernels that are compiled here, in the order of preference."""
    if numba.config.CACHE_DIR:
        chosen = Path(numba.config.CACHE_DIR)
        yield chosen
        if sys.platform != "win32":  # For a folder that users share, such as /tmp.
            yield chosen / f"linalg_pca-{os.geteuid()}"
        return
    if not getattr(sys, "frozen", False):  # A frozen application may be unpacked anew for each run.
        yield PACKAGE / "__pycache__"
    from platformdirs import user_cache_path

    yield user_cache_path("linalg_pca", appauthor=False)


def writable_folder() -> Path | None:
    """Return the first trusted folder that takes a file. `os.access` cannot tell on Windows."""
    for folder in cache_folders():
        with suppress(OSError):
            folder.mkdir(_FOLDER_MODE, parents=True, exist_ok=True)
            if is_trusted(folder.stat()):
                trial = folder / f"trial-{os.urandom(8).hex()}"
                write_whole(trial, b"")
                trial.unlink()
                return folder
    return None


def is_trusted(status: os.stat_result) -> bool:
    if sys.platform == "win32":  # Its permissions are lists, which `stat` does not report.
        return True
    owners = {os.geteuid(), _SUPERUSER}
    forbidden = stat.S_IWGRP | stat.S_IWOTH
    with suppress(OSError):  # A package in an archive has no folder.
        package = PACKAGE.stat()
        owners.add(package.st_uid)
        if package.st_mode & stat.S_IWOTH:
            forbidden = 0
        elif package.st_mode & stat.S_IWGRP and package.st_gid == status.st_gid:
            forbidden = stat.S_IWOTH
    return status.st_uid in owners and not status.st_mode & forbidden


def read_intact(path: Path) -> bytes | None:
    """Return what `write_whole` wrote, or None if the file is absent, damaged or not trusted.

    Damaged machine code would crash the process, so a file starts with its checksum.
    """
    try:
        with path.open("rb") as file:
            # Test the open file, since another could be put at the path after a test of the path.
            statuses = os.fstat(file.fileno()), path.parent.stat()
            if path.parent != PREBUILT and not all(map(is_trusted, statuses)):
                return None
            checksum = file.read(_CHECKSUM_BYTES)
            content = file.read()
    except OSError:
        return None
    return content if hashlib.sha256(content).digest() == checksum else None


def write_whole(path: Path, content: bytes) -> None:
    """Write a file that other processes see whole, or not at all."""
    draft = path.with_suffix(f".{os.urandom(8).hex()}.part")
    try:
        draft.touch(_FILE_MODE, exist_ok=False)
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
