"""One table in one or more files, read in batches as often as needed."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import EPS, Array
from linalg_pca.core.rounding import storage_epsilon
from linalg_pca.core.text import listed
from linalg_pca.io.cells import Notation, is_number
from linalg_pca.io.columns.long_integers import RoundedIntegers
from linalg_pca.io.columns.names import column_names
from linalg_pca.io.columns.notation import find_notation
from linalg_pca.io.columns.numbers import piece_numbers
from linalg_pca.io.columns.roles import EMPTY, assign_roles
from linalg_pca.io.formats import open_file
from linalg_pca.io.opened import OpenFile, Piece, Request
from linalg_pca.io.options import Options
from linalg_pca.io.paths import File, PathLike, blaming, files_of, matches
from linalg_pca.tables.table import Imputation, Table, stacked

# Rows in memory need room for their batches, for those joined, and for a working copy.
COPIES_IN_MEMORY = 3


class Batch(NamedTuple):
    """Consecutive rows with NaN in gaps, their numbers in the file, and the share read so far.

    `epsilon` is the relative spacing of the type that the file stores each column in.
    `imputation` says how the gaps were filled, if they were.
    """

    numbers: Array
    epsilon: Array
    weights: Array | None
    labels: dict[str, list[str]]
    rows: Sequence[int]
    done: float
    imputation: Imputation | None = None

    def complete_rows(self) -> Array:
        """Return a mask of the rows that have every number, and a weight if there are weights."""
        complete: Array = ~np.isnan(self.numbers.min(axis=1))  # The minimum of a gap is NaN.
        if self.weights is not None:
            complete &= ~np.isnan(self.weights)
        return complete

    def without_incomplete_rows(self) -> "Batch":
        kept = self.complete_rows()
        if kept.all():
            return self
        return self._replace(
            numbers=self.numbers[kept],
            weights=None if self.weights is None else self.weights[kept],
            labels={name: list(compress(cells, kept)) for name, cells in self.labels.items()},
            rows=list(compress(self.rows, kept)),
        )


class TableStream:
    """The roles of a table's columns, decided from its first rows, and its batches."""

    def __init__(
        self, files: Sequence[File], options: Options, fitted: Sequence[str] | None = None
    ) -> None:
        self.files = files
        self.options = options
        self._for_a_model = fitted is not None
        self._notes: dict[str, list[str]] = {}
        self._first, self._opened_first = _first_with_rows(files, options)
        with blaming(self._first.name):
            self.roles = assign_roles(self._opened_first, options, fitted)
            if not self.roles.used:
                raise InputError(
                    f"No column of numbers is left among {listed(list(self.roles.set_aside))}. "
                    "Name the numeric ones with --columns, or check --delimiter and --header."
                )

    @property
    def notes(self) -> list[str]:
        """What was guessed or skipped so far. With several files, each note names its own."""
        where: dict[str, dict[str, None]] = {}  # For each note, an ordered set of files.
        for name, notes in self._notes.items():
            for note in notes:
                where.setdefault(note, {})[name] = None
        return [
            note if len(names) == len(self._notes) else f"{listed(list(names), most=3)}: {note}"
            for note, names in where.items()
        ]

    def batches(self, labels: bool = False) -> Iterator[Batch]:
        """Read every row. Labels cost time, so they come only if asked for."""
        sizes = np.array([file.path.stat().st_size for file in self.files], float)
        # A model's rows are measured against the spread that it was fitted to, not their own.
        rounded = RoundedIntegers(self._opened_first, [] if self._for_a_model else self.roles.used)
        for i, file in enumerate(self.files):
            with blaming(file.name):
                opened = self._opened_first if file is self._first else _open(file, self.options)
                self._notes[file.name] = opened.notes
                for batch in self._read(opened, self.roles.labels if labels else []):
                    done = (sizes[:i].sum() + batch.done * sizes[i]) / sizes.sum()
                    rounded.watch(batch.numbers)
                    yield batch._replace(done=float(done))
        with blaming(self._first.name):
            rounded.require_negligible()

    def in_memory(self, remedy: str) -> list[Batch]:
        """Return all the batches with their labels, or refuse as soon as they prove too many."""
        batches = []
        held = 0
        for batch in self.batches(labels=True):
            batches.append(batch)
            held += batch.numbers.size
            expected = held / batch.done if batch.done else held
            require_room(COPIES_IN_MEMORY * expected, "The table", remedy)
        return batches

    def _read(self, opened: OpenFile, labels: Sequence[str]) -> Iterator[Batch]:
        """Yield the batches of one file, whose columns may be in an order of its own."""
        roles = self.roles
        names = column_names(opened)
        self._require_same_columns(names)
        position = {name: j for j, name in enumerate(names)}
        numeric = [position[name] for name in roles.numeric]
        empty = [position[name] for name, reason in roles.set_aside.items() if reason == EMPTY]
        notation = find_notation(opened, numeric, self.options)
        request = Request(
            numbers=numeric,
            text=[position[name] for name in labels] + empty,
            notation=notation,
            # Without labels, only its place ties a row to its scores.
            keep_empty_rows=not roles.labels,
        )
        d = len(roles.used)
        with closing(opened.pieces(request)) as pieces:
            for piece in pieces:
                for j in empty:
                    _require_no_numbers(piece, j, names[j], notation)
                numbers = piece_numbers(piece, numeric, names, notation)
                weights = None
                if roles.weights:
                    weights = numbers[:, d]
                    _require_no_negative_weight(weights, piece, roles.weights)
                yield Batch(
                    numbers=numbers[:, :d],
                    epsilon=np.array([_epsilon(piece.columns[j]) for j in numeric[:d]]),
                    weights=weights,
                    labels={name: list(piece.columns[position[name]]) for name in labels},
                    rows=piece.rows,
                    done=piece.done,
                )

    def _require_same_columns(self, names: Sequence[str]) -> None:
        expected = column_names(self._opened_first)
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
                f"Its columns differ from those of {self._first.name} from row 1 on: it "
                f"{' and '.join(faults)}. Give all files the same columns."
            )


def joined(batches: Sequence[Batch]) -> tuple[Table, Array | None]:
    """Return the batches as one table, and their weights."""
    table = stacked([Table(b.numbers, b.epsilon, imputation=b.imputation) for b in batches])
    weights = [batch.weights for batch in batches if batch.weights is not None]
    return table, np.concatenate(weights) if weights else None


def _epsilon(column: Array | Sequence[str]) -> float:
    """Text and integers have been rounded to float64."""
    return max(storage_epsilon(column.dtype), EPS) if isinstance(column, np.ndarray) else EPS


def _require_no_numbers(piece: Piece, j: int, name: str, notation: Notation) -> None:
    """Refuse to drop a column that only began empty."""
    numbers = {c for c in set(piece.columns[j]) if is_number(c) and c not in notation.gaps}
    if not numbers:
        return
    for row, cell in zip(piece.rows, piece.columns[j], strict=True):
        if cell in numbers:
            raise InputError(
                f"Row {row}, column {name!r} holds {cell!r:.60}, though the column began empty. "
                "Use it by naming it in --columns, or leave it out with --exclude."
            )


def _require_no_negative_weight(weights: Array, piece: Piece, name: str) -> None:
    if (weights < 0).any():
        i = int((weights < 0).argmax())
        raise InputError(
            f"Row {piece.rows[i]}, column {name!r} holds the weight {weights[i]:g}. "
            "Make every weight zero or more."
        )


def _first_with_rows(files: Sequence[File], options: Options) -> tuple[File, OpenFile]:
    """Open the file that decides the roles. A data set may begin with empty parts."""
    for file in files:
        with blaming(file.name):
            opened = _open(file, options)
        if opened.sample and opened.sample[0]:
            return file, opened
    with blaming(files[-1].name):
        raise InputError("There are no rows of data. Check the export, or --header.")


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


@contextmanager
def open_table(
    paths: Sequence[PathLike], options: Options, fitted: Sequence[str] | None = None
) -> Iterator[TableStream]:
    """Open files as one table. "-" is standard input. `fitted` names a model's columns."""
    if not paths:
        raise InputError("No file was given. Name at least one.")
    with ExitStack() as stack:
        names = [name for path in paths for name in matches(path)]
        files = [file for name in names for file in files_of(name, stack)]
        yield TableStream(files, options, fitted)
