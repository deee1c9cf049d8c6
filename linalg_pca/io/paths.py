"""The files that a name stands for: a pipe's copy, a pattern's matches or a folder's parts."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple
from urllib.parse import unquote

from linalg_pca.core.errors import InputError
from linalg_pca.io.formats import format_of

PathLike = str | os.PathLike[str]

# An output is Parquet if its name ends so.
PARQUET_SUFFIXES = (".parquet", ".pq")


class File(NamedTuple):
    """``partition`` holds the columns that its folders spell out, as in ``year=2020/``."""

    name: str
    path: Path
    partition: tuple[tuple[str, str], ...] = ()


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put the file's name in front of any error."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}. Check the name and its access.") from error
    except UnicodeError as error:
        raise InputError(f"{name}: {error}. Name its encoding with --encoding.") from error


def matches(name: PathLike) -> list[str]:
    """Expand a pattern such as ``parts/*.csv``, which Windows' shells leave to the program."""
    name = os.fspath(name)
    if os.path.lexists(name):
        return [name]
    found = glob.glob(name)  # noqa: PTH207 (it may be absolute)
    return sorted(found, key=_natural_order) or [name]


def files_of(name: str, stack: ExitStack) -> list[File]:
    """Return files that can be read many times. `stack` removes the copy of a pipe."""
    if name == "-":
        with blaming("standard input"):
            copy = _copied(sys.stdin.buffer, not sys.stdin.buffer.isatty(), stack)
        return [File("standard input", copy)]
    path = Path(name)
    with blaming(name):
        if path.is_dir():
            return _parquet_parts(path)
        if path.is_file():
            return [File(name, path)]
        with path.open("rb") as stream:
            return [File(name, _copied(stream, path.is_fifo(), stack))]


def _copied(stream: IO[bytes], is_pipe: bool, stack: ExitStack) -> Path:
    if not is_pipe:
        raise InputError("It is a terminal or a device. Name a file, or pipe one in.")
    copy = Path(stack.enter_context(TemporaryDirectory())) / "table"
    with copy.open("wb") as target:
        shutil.copyfileobj(stream, target)
    return copy


def _parquet_parts(folder: Path) -> list[File]:
    """Return the parts of a data set, as Spark, Dask and Arrow write it."""
    if (folder / "_delta_log").exists() or any(folder.glob("metadata/*.metadata.json")):
        raise InputError(
            "It is a Delta or Iceberg table, whose files also hold deleted rows. "
            "Export the table as plain Parquet."
        )
    parts = []
    for path in sorted(folder.rglob("*"), key=_natural_order):
        steps = path.relative_to(folder).parts
        bookkeeping = any(step.startswith((".", "_")) and "=" not in step for step in steps)
        if bookkeeping or not path.is_file():
            continue
        if path.suffix == ".parquet" or format_of(path) == "parquet":
            pairs = [step.partition("=") for step in steps[:-1] if "=" in step]
            partition = tuple((unquote(key), unquote(value)) for key, _, value in pairs)
            parts.append(File(str(path), path, partition))
    if not parts:
        raise InputError("The folder has no Parquet files. Name its tables, as in folder/*.csv.")
    return parts


def _natural_order(path: PathLike) -> list[str | int]:
    """Put part.9 before part.10."""
    runs = re.split(r"(\d+)", os.fspath(path))
    return [int(run) if run.isdecimal() else run for run in runs]
