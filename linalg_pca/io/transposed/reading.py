"""Every row of a transposed table, in memory. No sample is whole before the last row is read."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import compress
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.io.cells import Notation, are_measurements, bare_values, is_gap
from linalg_pca.io.columns.names import column_names
from linalg_pca.io.columns.numbers import find_notation, piece_numbers
from linalg_pca.io.columns.roles import EMPTY, Roles
from linalg_pca.io.layout.header import SUBHEADER_LABEL
from linalg_pca.io.layout.rows import TOP_ROWS
from linalg_pca.io.opened import OpenFile, Piece, Request
from linalg_pca.io.options import Options
from linalg_pca.io.parts import Parts
from linalg_pca.io.stream import require_no_numbers, require_room_for_all

# Rows of words are looked for in this many samples, since each cell is read once more for it.
SEARCHED_SAMPLES = 8
_REMEDY = "--transpose needs it whole. Choose fewer samples with --columns, or filter the rows."


class FileRows(NamedTuple):
    """Consecutive rows of the file.

    Attributes
    ----------
    numbers : (rows, samples) array
        NaN in gaps, and throughout the rows that are kept as `words`.
    words : dict
        The cells of each row that labels the samples, by its position among these rows.
    annotations : dict
        The cells of each column that labels the rows, by its name.
    rows : sequence of int
        Their numbers in the file.
    epsilon : float
        The relative spacing of the coarsest type that a sample is stored in.
    """

    numbers: Array
    words: dict[int, list[str]]
    annotations: dict[str, list[str]]
    rows: Sequence[int]
    epsilon: float
    notation: Notation
    done: float


def read_rows(parts: Parts, columns: Roles, named: Collection[str]) -> FileRows:
    """Read all the files. The `named` rows are kept as words, whatever they hold."""
    known_labels: set[tuple[str, ...]] = set()

    def reader(opened: OpenFile) -> Iterator[FileRows]:
        earlier = set(known_labels)  # Each file may repeat the rows that label the samples.
        for block in _read_file(opened, columns, named, parts.options):
            labels = {i: _whole_row(block, i) for i in block.words}
            known_labels.update(labels.values())
            yield _without(block, {i for i, row in labels.items() if row in earlier})

    blocks: list[FileRows] = []
    held = 0
    for block in parts.read(reader):
        blocks.append(block)
        held += block.numbers.size
        require_room_for_all(held, block.done, _REMEDY)
    return _joined(blocks)


def _read_file(
    opened: OpenFile, columns: Roles, named: Collection[str], options: Options
) -> Iterator[FileRows]:
    names = column_names(opened)
    position = {name: j for j, name in enumerate(names)}
    samples = [position[name] for name in columns.used]
    annotations = [position[name] for name in columns.labels]
    empty = [position[name] for name, reason in columns.set_aside.items() if reason == EMPTY]
    notation = find_notation(opened, samples, options)

    def block(piece: Piece, worded: Sequence[int]) -> FileRows:
        is_numbers = np.ones(len(piece.rows), bool)
        is_numbers[list(worded)] = False
        numbers = np.full((len(piece.rows), len(samples)), np.nan)
        numbers[is_numbers] = piece_numbers(_only(piece, is_numbers), samples, names, notation)
        return FileRows(
            numbers=numbers,
            words={i: _cells(piece, i, samples, notation) for i in worded},
            annotations={names[j]: list(piece.columns[j]) for j in annotations},
            rows=piece.rows,
            epsilon=max(map(piece.epsilon, samples)),
            notation=notation,
            done=piece.done,
        )

    if headers := opened.further_headers:
        cells = dict(enumerate(zip(*headers.values(), strict=True)))
        yield block(Piece(cells, list(headers), done=0), worded=range(len(headers)))
    request = Request(samples, annotations + empty, notation, keep_empty_rows=False)
    with closing(opened.pieces(request)) as pieces:
        for piece in pieces:
            for j in empty:
                require_no_numbers(piece, j, names[j], notation)
            by_name = _labels_by_name(piece, annotations, named)
            yield block(piece, sorted(by_name | _labels_by_cells(piece, samples, notation)))


def _labels_by_name(piece: Piece, annotations: list[int], named: Collection[str]) -> set[int]:
    """Return the rows that the user named, and any "Batch" or "Group" near the header."""
    found = set()
    for j in annotations:
        for i, (row, cell) in enumerate(zip(piece.rows, piece.columns[j], strict=True)):
            if cell in named or (row <= TOP_ROWS and _names_groups(piece, i, cell, annotations)):
                found.add(i)
    return found


def _names_groups(piece: Piece, i: int, cell: str, annotations: list[int]) -> bool:
    """The word must be the row's only annotation, or it could be the description of a variable."""
    if not SUBHEADER_LABEL.fullmatch(cell):
        return False
    return all(piece.columns[j][i] in ("", cell) for j in annotations)


def _labels_by_cells(piece: Piece, samples: list[int], notation: Notation) -> set[int]:
    """Return the rows of words. A stray word among numbers is a fault, and is left to be one."""
    with_a_word = set()
    for j in samples[:SEARCHED_SAMPLES]:
        column = piece.columns[j]
        if not isinstance(column, np.ndarray) and bare_values(column, notation.mark) is None:
            with_a_word |= {i for i, cell in enumerate(column) if notation.read(cell) is None}

    def holds_words(i: int) -> bool:
        cells = _cells(piece, i, samples, notation)
        known = [cell for cell in cells if not is_gap(cell, notation.gaps)]
        # A mark such as "-" may fill most of a row, and stand for zeros or gaps.
        unread = "".join(cell for cell in known if notation.read(cell) is None)
        return any(map(str.isalnum, unread)) and not are_measurements(known)

    return set(filter(holds_words, with_a_word))


def _cells(piece: Piece, i: int, samples: list[int], notation: Notation) -> list[str]:
    cells = (piece.columns[j][i] for j in samples)
    return [cell if isinstance(cell, str) else notation.spelled(cell) for cell in cells]


def _only(piece: Piece, kept: Array) -> Piece:
    if kept.all():
        return piece
    columns = {
        j: column[kept] if isinstance(column, np.ndarray) else list(compress(column, kept))
        for j, column in piece.columns.items()
    }
    return Piece(columns, list(compress(piece.rows, kept)), piece.done)


def _whole_row(block: FileRows, i: int) -> tuple[str, ...]:
    return *(cells[i] for cells in block.annotations.values()), *block.words[i]


def _without(block: FileRows, dropped: set[int]) -> FileRows:
    if not dropped:
        return block
    kept = [i for i in range(len(block.rows)) if i not in dropped]
    return block._replace(
        numbers=block.numbers[kept],
        words={new: block.words[old] for new, old in enumerate(kept) if old in block.words},
        annotations={name: [cells[i] for i in kept] for name, cells in block.annotations.items()},
        rows=[block.rows[i] for i in kept],
    )


def _joined(blocks: list[FileRows]) -> FileRows:
    words: dict[int, list[str]] = {}
    top = 0
    for block in blocks:
        words |= {top + i: cells for i, cells in block.words.items()}
        top += len(block.rows)
    return FileRows(
        numbers=np.vstack([block.numbers for block in blocks]),
        words=words,
        annotations={
            name: [cell for block in blocks for cell in block.annotations[name]]
            for name in blocks[0].annotations
        },
        rows=[row for block in blocks for row in block.rows],
        epsilon=max(block.epsilon for block in blocks),
        notation=blocks[0].notation,
        done=1.0,
    )
