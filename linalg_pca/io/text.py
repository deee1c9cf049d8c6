"""Delimited text. Python's csv module defines the reading, and Polars takes the regular blocks."""

import codecs
import io
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from linalg_pca.core.errors import InputError
from linalg_pca.io.blocks import Block, blocks, guess_encoding
from linalg_pca.io.cells import is_gap
from linalg_pca.io.dialect import Dialect, find_dialect
from linalg_pca.io.layout import body, find_layout, first_row
from linalg_pca.io.rows import Row, columns_of, piece_of
from linalg_pca.io.source import Options, Piece, Request, Source
from linalg_pca.io.totals import without_totals

# Blocks in flight. Polars has threads of its own, so a few keep every core busy.
AHEAD = 3
_LIKELY_MARKS = {",": ".", ";": ",."}


def open_text(path: Path, options: Options) -> Source:
    file = _TextFile(path, options)
    return Source(
        names=file.layout.names,
        sample=columns_of([row for row in file.top if any(row.cells)], file.layout.width),
        pieces=file.pieces,
        marks=_LIKELY_MARKS.get(file.dialect.delimiter, ".,"),
        notes=file.notes,
    )


class _TextFile:
    """A file's encoding, dialect and layout, all found from its first block."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        self.totals = options.totals
        self.notes: list[str] = []
        self.encoding = _known(options.encoding or guess_encoding(path))
        if not options.encoding and self.encoding != "utf-8":
            self.notes.append(f"Guessed the encoding {self.encoding} (--encoding overrides).")
        with closing(blocks(path, self.encoding)) as every_block:
            head = next(every_block)
        lines = list(io.StringIO(_decoded(head, self.encoding), newline=None))
        first = first_row(lines, options, self.notes)
        text = "".join(lines[first - 1 :])
        given = options.delimiter
        self.dialect = Dialect(_one_character(given)) if given else find_dialect(text)
        rows = self.dialect.rows(text, first)
        self.layout = find_layout(rows, options, self.notes)
        rows = body(rows, self.layout, head.last, self.notes)
        self.top = without_totals(rows, self.totals, self.notes, head.last)
        # Polars takes one spelling of a gap, so it is told the one that was met last.
        self.gap = "NA"

    def pieces(self, request: Request) -> Generator[Piece, None, None]:
        with closing(blocks(self.path, self.encoding)) as every_block:
            for block, piece in _ahead(partial(self._quickly, request), every_block):
                yield piece or self._carefully(request, block)

    def _quickly(self, request: Request, block: Block) -> Piece | None:
        if block.first == 1 or block.last or self.dialect.starts:
            return None
        from linalg_pca.io.regular import regular_piece  # A small file is spared the import.

        return regular_piece(block, self.dialect.delimiter, self.layout.width, request, self.gap)

    def _carefully(self, request: Request, block: Block) -> Piece:
        rows = self.top
        if block.first > 1:
            rows = self.dialect.rows(_decoded(block, self.encoding), block.first)
            rows = body(rows, self.layout, block.last, self.notes)
            if block.last:
                rows = without_totals(rows, self.totals, self.notes, last=True, top=self.top)
            self.gap = _spelling_of_gaps(rows, request) or self.gap
        return piece_of(rows, self.layout.width, request, block.done)


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError as error:
        raise InputError(f"{encoding!r} is no encoding. Try utf-8, cp1252 or cp932.") from error
    return codecs.lookup(encoding).name.removesuffix("-sig")


def _one_character(delimiter: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter, delimiter)
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
        raise InputError(f"{delimiter!r} cannot be a delimiter. Give one character, tab or space.")
    return delimiter


def _decoded(block: Block, encoding: str) -> str:
    try:
        return block.data.decode()
    except UnicodeDecodeError as error:
        row = block.first + len(block.data[: error.start + 1].splitlines()) - 1
        raise InputError(
            f"Row {row} is not valid {encoding}. Name the file's encoding, as in --encoding cp1252."
        ) from error


def _spelling_of_gaps(rows: Sequence[Row], request: Request) -> str | None:
    cells = (row.cells[j] for row in rows for j in request.numbers if j < len(row.cells))
    return next((cell for cell in cells if cell and is_gap(cell, request.notation.gaps)), None)


def _ahead(
    parse: Callable[[Block], Piece | None], every_block: Iterator[Block]
) -> Iterator[tuple[Block, Piece | None]]:
    """Parse the next blocks while the caller works, and keep their order."""
    pending: deque[Future[tuple[Block, Piece | None]]] = deque()
    with ThreadPoolExecutor(AHEAD) as pool:
        for block in every_block:
            pending.append(pool.submit(lambda block: (block, parse(block)), block))
            if len(pending) > AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
