"""One table in one or more files, read in batches as often as needed."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import EPS, Array
from linalg_pca.core.rounding import storage_epsilon
from linalg_pca.io.cells import Notation, is_number
from linalg_pca.io.formats import open_source
from linalg_pca.io.numbers import find_notation, piece_numbers
from linalg_pca.io.paths import File, PathLike, blaming, files_of, matches
from linalg_pca.io.roles import EMPTY, assign_roles, column_names, listed
from linalg_pca.io.rounding import RoundedIntegers
from linalg_pca.io.source import Options, Piece, Request, Source
from linalg_pca.tables.table import Table, stacked


class Batch(NamedTuple):
    """Consecutive rows with NaN in gaps, their numbers in the file, and the share read so far.

    `epsilon` is the relative spacing of the type that the file stores each column in.
    """

    numbers: Array
    epsilon: Array
    weights: Array | None
    labels: dict[str, list[str]]
    rows: Sequence[int]
    done: float


class TableStream:
    """The roles of a table's columns, decided from its first rows, and its batches."""

    def __init__(
        self, files: Sequence[File], options: Options, fitted: Sequence[str] | None = None
    ) -> None:
        self.files, self.options = files, options
        self._for_a_model = fitted is not None
        self._notes: dict[str, list[str]] = {}
        for file in files:
            with blaming(file.name):
                self._first, self._source = file, _open(file, options)
            if self._source.sample and self._source.sample[0]:
                break
        with blaming(file.name):
            if not (self._source.sample and self._source.sample[0]):
                raise InputError("There are no rows of data. Check the export, or --header.")
            self.roles = assign_roles(self._source, options, fitted)
            if not self.roles.used:
                raise InputError(
                    f"No column of numbers is left among {listed(list(self.roles.set_aside))}. "
                    "Name the numeric ones with --columns, or check --delimiter and --header."
                )

    @property
    def notes(self) -> list[str]:
        """What was guessed or skipped so far. With several files, each note names its own."""
        where: dict[str, dict[str, None]] = {}
        for name, notes in self._notes.items():
            for note in notes:
                where.setdefault(note, {})[name] = None
        return [
            note if len(names) == len(self._notes) else f"{listed(list(names), 3)}: {note}"
            for note, names in where.items()
        ]

    def batches(self, labels: bool = False) -> Iterator[Batch]:
        """Read every row. Labels cost time, so they come only if asked for."""
        sizes = np.array([file.path.stat().st_size for file in self.files], float)
        # A model's rows are measured against the spread that it was fitted to, not their own.
        rounded = RoundedIntegers(self._source, [] if self._for_a_model else self.roles.used)
        for i, file in enumerate(self.files):
            with blaming(file.name):
                source = self._source if file is self._first else _open(file, self.options)
                self._notes[file.name] = source.notes
                for batch in self._read(source, self.roles.labels if labels else []):
                    done = (sizes[:i].sum() + batch.done * sizes[i]) / sizes.sum()
                    rounded.watch(batch.numbers)
                    yield batch._replace(done=float(done))
        with blaming(self._first.name):
            rounded.require_negligible()

    def in_memory(self, remedy: str) -> list[Batch]:
        """Return all the batches with their labels, or refuse as soon as they prove too many."""
        batches, held = [], 0
        for batch in self.batches(labels=True):
            batches.append(batch)
            held += batch.numbers.size
            require_room(3 * held / max(batch.done, 1e-9), "The table", remedy)
        return batches

    def _read(self, source: Source, labels: Sequence[str]) -> Iterator[Batch]:
        names, roles = column_names(source), self.roles
        self._require_same_columns(names)
        position = {name: j for j, name in enumerate(names)}
        measured = [position[name] for name in [*roles.used, *filter(None, [roles.weights])]]
        empty = [position[name] for name, why in roles.set_aside.items() if why == EMPTY]
        notation = find_notation(source, measured, self.options)
        # Without labels, only its place ties a row to its scores, so an empty row keeps its place.
        text = [position[name] for name in labels] + empty
        with closing(source.pieces(Request(measured, text, notation, not roles.labels))) as pieces:
            for piece in pieces:
                for j in empty:
                    _require_no_numbers(piece, j, names[j], notation)
                numbers = piece_numbers(piece, measured, names, notation)
                weights = _weights(numbers[:, -1], piece, roles.weights) if roles.weights else None
                found = {name: list(piece.columns[position[name]]) for name in labels}
                d = len(roles.used)
                epsilon = np.array([_epsilon(piece.columns[j]) for j in measured[:d]])
                yield Batch(numbers[:, :d], epsilon, weights, found, piece.rows, piece.done)

    def _require_same_columns(self, names: Sequence[str]) -> None:
        expected = column_names(self._source)
        if differing := set(expected) ^ set(names):
            lacks, adds = ([n for n in side if n in differing] for side in (expected, names))
            faults = [
                f"{verb} {listed(n, 4)}" for verb, n in [("lacks", lacks), ("adds", adds)] if n
            ]
            raise InputError(
                f"Its columns differ from those of {self._first.name} from row 1 on: it "
                f"{' and '.join(faults)}. Give all files the same columns."
            )


def joined(batches: Sequence[Batch]) -> tuple[Table, Array | None]:
    """Return the batches as one table, and their weights."""
    table = stacked([Table(batch.numbers, batch.epsilon) for batch in batches])
    weights = [batch.weights for batch in batches if batch.weights is not None]
    return table, np.concatenate(weights) if weights else None


def _epsilon(column: Array | Sequence[str]) -> float:
    """Text and integers have been rounded to float64."""
    return max(storage_epsilon(column.dtype), EPS) if isinstance(column, np.ndarray) else EPS


def _require_no_numbers(piece: Piece, j: int, name: str, notation: Notation) -> None:
    """Refuse to drop a column that only began empty."""
    numbers = {c for c in set(piece.columns[j]) if is_number(c) and c not in notation.gaps}
    for row, cell in zip(piece.rows, piece.columns[j], strict=True) if numbers else ():
        if cell in numbers:
            raise InputError(
                f"Row {row}, column {name!r} holds {cell!r:.60}, though the column began empty. "
                "Use it by naming it in --columns, or leave it out with --exclude."
            )


def _weights(weights: Array, piece: Piece, name: str) -> Array:
    if (weights < 0).any():
        i = int((weights < 0).argmax())
        raise InputError(
            f"Row {piece.rows[i]}, column {name!r} holds the weight {weights[i]:g}. "
            "Make every weight zero or more."
        )
    return weights


def _open(file: File, options: Options) -> Source:
    source = open_source(file.path, options)
    for name, value in file.partition:
        if source.names is not None and name not in source.names:
            source = _with_label(source, name, value)
    return source


def _with_label(source: Source, name: str, value: str) -> Source:
    """Return the source with one more column, which holds this value in every row."""
    added = len(source.sample)

    def pieces(request: Request) -> Generator[Piece, None, None]:
        numbers = [j for j in request.numbers if j != added]
        text = [j for j in request.text if j != added]
        with closing(source.pieces(request._replace(numbers=numbers, text=text))) as stored:
            for piece in stored:
                yield piece._replace(columns={**piece.columns, added: [value] * len(piece.rows)})

    return replace(
        source,
        names=[*(source.names or ()), name],
        sample=[*source.sample, [value] * len(source.sample[0])],
        pieces=pieces,
        labels={**source.labels, added: "folder names"},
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
