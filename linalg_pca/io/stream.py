"""One table in one or more files, read in batches as often as needed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array
from linalg_pca.io.cells import Notation, any_value, is_gap, is_number
from linalg_pca.io.columns.names import column_names, resolve
from linalg_pca.io.columns.numbers import find_notation, piece_numbers
from linalg_pca.io.columns.roles import EMPTY, Roles, assign_roles
from linalg_pca.io.columns.value_checks import FillValues, RoundedIntegers
from linalg_pca.io.layout.rows import Row
from linalg_pca.io.layout.second_table import second_table
from linalg_pca.io.opened import OpenFile, Piece, Request
from linalg_pca.io.options import Options
from linalg_pca.io.parts import Parts, blaming
from linalg_pca.tables.table import Table, stacked

# Rows in memory need room for their batches, for those joined, and for a working copy.
COPIES_IN_MEMORY = 3


class Batch(NamedTuple):
    """Consecutive rows with NaN in gaps, their numbers in the file, and the share read so far.

    `epsilon` is the relative spacing of the type that the file stores each column in.
    `notation` is how the file writes numbers and gaps.
    """

    numbers: Array
    epsilon: Array
    weights: Array | None
    labels: dict[str, list[str]]
    rows: Sequence[int]
    done: float
    notation: Notation

    def usable_rows(self, with_gaps: bool) -> Array:
        """Return a mask of the rows that have every number or, `with_gaps`, at least one.

        If there are weights, a row must have its weight too.
        """
        # `minimum` gives NaN if any cell is a gap, and `fmin` only if all are.
        least = np.fmin if with_gaps else np.minimum
        usable: Array = ~np.isnan(least.reduce(self.numbers, axis=1))
        if self.weights is not None:
            usable &= ~np.isnan(self.weights)
        return usable

    def label_cells(self, name: str) -> list[str]:
        """Return a label's cells, with "" for every spelling of a gap."""
        return ["" if is_gap(cell, self.notation.gaps) else cell for cell in self.labels[name]]

    def only_usable_rows(self, with_gaps: bool) -> "Batch":
        kept = self.usable_rows(with_gaps)
        if kept.all():
            return self
        return self._replace(
            numbers=self.numbers[kept],
            weights=None if self.weights is None else self.weights[kept],
            labels={name: list(compress(cells, kept)) for name, cells in self.labels.items()},
            rows=list(compress(self.rows, kept)),
        )


# Takes the batches of a pass and the name of its task, and yields the same batches.
Progress = Callable[[Iterable[Batch], str], Iterable[Batch]]


def silently(batches: Iterable[Batch], task: str) -> Iterable[Batch]:
    """The `Progress` that shows nothing."""
    return batches


class TableStream(ABC):
    """An open table: the roles of its columns, and its batches."""

    parts: Parts
    roles: Roles
    fill_values: FillValues
    #: What a reader must know before the rows and columns are counted.
    preface: Sequence[str] = ()

    @property
    def notes(self) -> list[str]:
        """What was guessed or skipped so far."""
        return self.parts.notes + self.fill_values.notes

    @abstractmethod
    def batches(self, labels: bool = False) -> Iterator[Batch]:
        """Read every row. Labels cost time, so they come only if asked for."""

    @abstractmethod
    def named(self, requests: Sequence[str]) -> list[str]:
        """Return what each of an option's names, lists and ranges stands for."""

    def in_memory(self, remedy: str) -> list[Batch]:
        """Return all the batches with their labels, or refuse as soon as they prove too many."""
        batches = []
        held = 0
        for batch in self.batches(labels=True):
            batches.append(batch)
            held += batch.numbers.size
            require_room_for_all(held, batch.done, remedy)
        return batches

    def label_numbers(self, batch: Batch, name: str) -> Array:
        """Return a label's cells as numbers, read as strictly as those of a measurement."""
        piece = Piece({0: batch.labels[name]}, batch.rows, batch.done)
        return piece_numbers(piece, [0], [name], batch.notation)[:, 0]


class FileStream(TableStream):
    """A table whose rows are those of its files. The first rows decide the columns' roles."""

    def __init__(self, parts: Parts, fitted: Sequence[str] | None = None) -> None:
        self.parts = parts
        self.fill_values = FillValues()
        self._for_a_model = fitted is not None
        with blaming(parts.first.name):
            self.roles = assign_roles(parts.opened_first, parts.options, fitted)
            self.roles.require_numbers()

    def batches(self, labels: bool = False) -> Iterator[Batch]:
        first = self.parts.opened_first
        sample = dict(zip(column_names(first), first.sample, strict=True))
        # A model's rows are measured against the spread that it was fitted to, not their own.
        rounded = RoundedIntegers(sample, [] if self._for_a_model else self.roles.used)
        reader = partial(self._read, labels=self.roles.labels if labels else [])
        for batch in self.parts.read(reader):
            rounded.watch(batch.numbers)
            self.fill_values.watch(batch.numbers, self.roles.used, batch.notation)
            yield batch
        with blaming(self.parts.first.name):
            rounded.require_negligible()

    def named(self, requests: Sequence[str]) -> list[str]:
        return resolve(requests, column_names(self.parts.opened_first))

    def _read(self, opened: OpenFile, labels: Sequence[str]) -> Iterator[Batch]:
        """Yield the batches of one file, whose columns may be in an order of its own."""
        roles = self.roles
        names = column_names(opened)
        position = {name: j for j, name in enumerate(names)}
        numeric = [position[name] for name in roles.numeric]
        empty = [position[name] for name, reason in roles.set_aside.items() if reason == EMPTY]
        notation = find_notation(opened, numeric, self.parts.options)
        request = Request(
            numbers=numeric,
            text=[position[name] for name in labels] + empty,
            notation=notation,
            # Without labels, only its place ties a row to its scores.
            keep_empty_rows=not roles.labels,
        )
        d = len(roles.used)
        header = np.array([any_value(name, notation.mark) for name in roles.used], float)
        with closing(opened.pieces(request)) as pieces:
            for piece in pieces:
                for j in empty:
                    require_no_numbers(piece, j, names[j], notation)
                numbers = piece_numbers(piece, numeric, names, notation)
                _require_no_repeated_header(numbers[:, :d], header, piece, self.parts.options)
                weights = None
                if roles.weights:
                    weights = numbers[:, d]
                    _require_no_negative_weight(weights, piece, roles.weights)
                yield Batch(
                    numbers=numbers[:, :d],
                    epsilon=np.array([piece.epsilon(j) for j in numeric[:d]]),
                    weights=weights,
                    labels={name: list(piece.columns[position[name]]) for name in labels},
                    rows=piece.rows,
                    done=piece.done,
                    notation=notation,
                )


def require_room_for_all(held: int, done: float, remedy: str) -> None:
    """Refuse a table that will not fit, given the cells `held` after this share of it."""
    expected = held / done if done else held
    require_room(COPIES_IN_MEMORY * expected, "The table", remedy)


def joined(batches: Sequence[Batch]) -> tuple[Table, Array | None]:
    """Return the batches as one table, and their weights."""
    table = stacked([Table(b.numbers, b.epsilon) for b in batches])
    weights = [batch.weights for batch in batches if batch.weights is not None]
    return table, np.concatenate(weights) if weights else None


def require_no_numbers(piece: Piece, j: int, name: str, notation: Notation) -> None:
    """Refuse to drop a column that only began empty."""
    numbers = {c for c in set(piece.columns[j]) if is_number(c) and c not in notation.gaps}
    if not numbers:
        return
    for row, cell in zip(piece.rows, piece.columns[j], strict=True):
        if cell in numbers:
            raise InputError(
                f"Row {row}, column {name!r} holds {cell!r:.60}, though the column began empty. "
                "List it with the others in --columns, or leave it out with --exclude."
            )


def _require_no_repeated_header(
    numbers: Array, header: Array, piece: Piece, options: Options
) -> None:
    """Joined files repeat their header. If it holds wavelengths or years, it reads as data."""
    if np.isnan(header).any() or len(header) < 2 or options.totals == "keep":
        return
    counts_columns = header[0] in (0, 1) and (np.diff(header) == 1).all()  # So could a ranking.
    repeats = np.flatnonzero((numbers == header).all(axis=1))
    if len(repeats) and (not counts_columns or (numbers % 1 > 0).any()):
        raise second_table(Row(piece.rows[repeats[0]], [f"{header[0]:g}"]), options)


def _require_no_negative_weight(weights: Array, piece: Piece, name: str) -> None:
    if (weights < 0).any():
        i = int((weights < 0).argmax())
        raise negative_weight(piece.rows[i], name, weights[i])


def negative_weight(row: int, column: str, weight: float) -> InputError:
    return InputError(
        f"Row {row}, column {column!r} holds the weight {weight:g}. Make every weight zero or more."
    )
