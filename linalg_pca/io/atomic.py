"""Files that are written whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linalg_pca.core.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a new, empty file that takes the place of `path` if the block succeeds.

    The new file has the target's suffix, and lies in its folder so that renaming it is atomic.
    """
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"{path} is a folder or a device. Name a file to write.")
    target = Path(os.path.realpath(path))  # Write through a link, as opening it would.
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"{path} is read-only. Choose another name.")
    draft = target.with_name(f".part-{os.urandom(8).hex()}{Path(path).suffix}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Check its folder.") from error
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
