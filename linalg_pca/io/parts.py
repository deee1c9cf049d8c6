"""The files that make up one table. The first that has rows decides the columns of all."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.text import listed
from linalg_pca.io.columns.names import column_names
from linalg_pca.io.formats import open_file
from linalg_pca.io.opened import OpenFile, Piece, Request
from linalg_pca.io.options import ALL_ROWS, Options
from linalg_pca.io.paths import File, blaming


class Parts:
    """A table's files, of which the `first` with rows is kept open, as `opened_first`."""

    def __init__(self, files: Sequence[File], options: Options) -> None:
        self.files = files
        self.options = options
        self.first, self.opened_first = _first_with_rows(files, options)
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
        """Yield the reader's tuples for each file in turn, with `done` as a share of all files."""
        sizes = np.array([file.path.stat().st_size for file in self.files], float)
        for i, file in enumerate(self.files):
            with blaming(file.name):
                opened = self.opened_first if file is self.first else _open(file, self.options)
                self._notes[file.name] = opened.notes
                self._require_same_columns(column_names(opened))
                for rows in reader(opened):
                    done = (sizes[:i].sum() + rows.done * sizes[i]) / sizes.sum()
                    yield rows._replace(done=float(done))

    def _require_same_columns(self, names: Sequence[str]) -> None:
        expected = column_names(self.opened_first)
        differing = set(expected) ^ set(names)
        if differing:
            lacking = [name for name in expected if name in differing]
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
        with blaming(file.name):
            opened = _open(file, options)
        if opened.sample and opened.sample[0]:
            return file, opened
    with blaming(files[-1].name):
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
        labels={**opened.labels, added: "folder names"},
    )
