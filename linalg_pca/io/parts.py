"""The files that make up one table: a pattern's matches, a folder's Parquet files or a pipe.

They are read in turn. The first that has rows decides the columns of all.
"""

import glob
import os
import re
import shutil
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.text import listed
from linalg_pca.io.columns.names import column_names
from linalg_pca.io.formats import open_file
from linalg_pca.io.opened import OpenFile, Piece, Request
from linalg_pca.io.options import ALL_ROWS, Options
from linalg_pca.io.signatures import format_of

PathLike = str | os.PathLike[str]

# An output with one of these suffixes is written as Parquet.
PARQUET_SUFFIXES = (".parquet", ".pq")


class File(NamedTuple):
    """``partition`` holds the columns that its folders spell out, as in ``year=2020/``."""

    name: str
    path: Path
    partition: tuple[tuple[str, str], ...] = ()


@contextmanager
def naming_in_errors(name: str) -> Iterator[None]:
    """Put the file's name in front of any error that the block raises."""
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
        with naming_in_errors("standard input"):
            copy = _copied(sys.stdin.buffer, not sys.stdin.buffer.isatty(), stack)
        return [File("standard input", copy)]
    path = Path(name)
    with naming_in_errors(name):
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


class Parts:
    """A table's files. The `first` that has rows is kept open, as `opened_first`.

    `names` are its columns' names, and `sample` holds their first cells by name.
    """

    def __init__(self, files: Sequence[File], options: Options) -> None:
        self.files = files
        self.options = options
        self.first, self.opened_first = _first_with_rows(files, options)
        self.names = column_names(self.opened_first)
        self.sample = dict(zip(self.names, self.opened_first.sample, strict=True))
        self._notes: dict[str, list[str]] = {}

    @property
    def notes(self) -> list[str]:
        """What was guessed or skipped so far. With several files, each note names its own."""
        where: dict[str, dict[str, None]] = {}  # For each note, an ordered set of files.
        for name, notes in self._notes.items():
            for note in notes:
                where.setdefault(note, {})[name] = None
        return self._chosen_rows() + [
            note if len(names) == len(self._notes) else f"{listed(list(names), most=3)}: {note}"
            for note, names in where.items()
        ]

    def _chosen_rows(self) -> list[str]:
        rows = self.options.row_numbers
        if rows == ALL_ROWS:
            return []
        last = "the end" if rows.stop == ALL_ROWS.stop else rows[-1]
        files = " of each file" if len(self.files) > 1 else ""
        return [f"Read only rows {rows.start} to {last}{files}."]

    def read(self, reader: Callable[[OpenFile], Iterator[Any]]) -> Iterator[Any]:
        """Yield the reader's batches for each file in turn. `done` becomes a share of all files."""
        sizes = np.array([file.path.stat().st_size for file in self.files], float)
        for i, file in enumerate(self.files):
            with naming_in_errors(file.name):
                opened = self.opened_first if file is self.first else _open(file, self.options)
                self._notes[file.name] = opened.notes
                self._require_same_columns(column_names(opened))
                for rows in reader(opened):
                    done = (sizes[:i].sum() + rows.done * sizes[i]) / sizes.sum()
                    yield rows._replace(done=float(done))

    def _require_same_columns(self, names: Sequence[str]) -> None:
        differing = set(self.names) ^ set(names)
        if differing:
            lacking = [name for name in self.names if name in differing]
            added = [name for name in names if name in differing]
            faults = [
                f"{verb} {listed(columns, most=4)}"
                for verb, columns in [("lacks", lacking), ("adds", added)]
                if columns
            ]
            raise InputError(
                f"Its columns differ from those of {self.first.name} from row 1 on: it "
                f"{' and '.join(faults)}. Give all files the same columns."
            )


def _first_with_rows(files: Sequence[File], options: Options) -> tuple[File, OpenFile]:
    """Open the file that decides the roles. A data set may begin with empty parts."""
    for file in files:
        with naming_in_errors(file.name):
            opened = _open(file, options)
        if opened.sample and opened.sample[0]:
            return file, opened
    with naming_in_errors(files[-1].name):
        raise InputError("There are no rows of data. Check the export, --header and --rows.")


def _open(file: File, options: Options) -> OpenFile:
    """Open a file, with the columns that its folders spell out as labels."""
    opened = open_file(file.path, options)
    for name, value in file.partition:
        if opened.names is not None and name not in opened.names:
            opened = _with_label(opened, name, value)
    return opened


def _with_label(opened: OpenFile, name: str, value: str) -> OpenFile:
    """Return the file with one more column, which holds this value in every row."""
    added = len(opened.sample)

    def pieces(request: Request) -> Generator[Piece, None, None]:
        numbers = [j for j in request.numbers if j != added]
        text = [j for j in request.text if j != added]
        with closing(opened.pieces(request._replace(numbers=numbers, text=text))) as stored:
            for piece in stored:
                yield piece._replace(columns={**piece.columns, added: [value] * len(piece.rows)})

    return replace(
        opened,
        names=[*(opened.names or ()), name],
        sample=[*opened.sample, [value] * len(opened.sample[0])],
        pieces=pieces,
        declared_labels={**opened.declared_labels, added: "folder names"},
    )
