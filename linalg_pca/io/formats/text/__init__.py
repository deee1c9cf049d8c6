"""Delimited text, such as CSV. A file is read in these steps:

decoding    decompresses its bytes, and converts them to UTF-8
blocks      cuts them into blocks of whole rows
dialect     splits a block into cells with Python's csv module, which defines the reading
regular     parses a block faster with Polars, where the result is sure to be the same
"""

import io
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from linalg_pca.core.errors import InputError
from linalg_pca.core.forking import polars_has_threads
from linalg_pca.core.machine import large_stacks
from linalg_pca.io.cells import is_gap
from linalg_pca.io.formats.text.blocks import Block, read_blocks
from linalg_pca.io.formats.text.decoding import guess_encoding, standard_name
from linalg_pca.io.formats.text.dialect import find_dialect, given_dialect
from linalg_pca.io.layout import Layout, rows_above, rows_to_search
from linalg_pca.io.layout.comments import first_row
from linalg_pca.io.layout.rows import Row, piece_of
from linalg_pca.io.opened import OpenFile, Piece, Request
from linalg_pca.io.options import Options

# Blocks that are parsed at once. Polars has threads of its own, so a few are enough.
BLOCKS_AHEAD = 3
# The decimal marks that go with a delimiter, the likeliest first.
_LIKELY_MARKS = {",": ".", ";": ",."}


def open_file(path: Path, options: Options) -> OpenFile:
    file = _TextFile(path, options)
    marks = _LIKELY_MARKS.get(file.dialect.delimiter, ".,")
    return file.layout.open_file(pieces=file.pieces, marks=marks)


class _TextFile:
    """A file's encoding, dialect and layout, all found from its first block."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        notes: list[str] = []
        self.encoding = standard_name(options.encoding or guess_encoding(path))
        if not options.encoding and self.encoding != "utf-8":
            notes.append(f"Guessed the encoding {self.encoding} (--encoding overrides).")
        self.lines = rows_to_search(options)
        text, is_whole = self._first_text(self.lines)
        lines = list(io.StringIO(text, newline=None))
        first = first_row(lines, self.lines.start, options, notes)
        text = "".join(lines[first - self.lines.start :])
        above = rows_above(options)
        text_above, _ = self._first_text(above)
        delimiter = options.delimiter
        self.dialect = given_dialect(delimiter) if delimiter else find_dialect(text, text_above)
        earlier = self.dialect.rows(text_above, above.start, strict=False)
        rows = self.dialect.rows(text, first)
        self.layout = Layout(earlier, rows, options, notes, is_whole)
        # Polars takes one spelling of a gap, so it is told the one that was met last.
        self.gap = "NA"

    def _first_text(self, lines: range) -> tuple[str, bool]:
        """Return the first block of these lines, and whether it has all of them."""
        if not lines:
            return "", True
        with closing(read_blocks(self.path, self.encoding, lines)) as every_block:
            head = next(every_block)
        return _decoded(head, self.encoding), head.last

    def pieces(self, request: Request) -> Generator[Piece, None, None]:
        parse = partial(self._read_with_polars, request)
        with closing(read_blocks(self.path, self.encoding, self.lines)) as every_block:
            for block, piece in _parsed_ahead(parse, every_block):
                yield piece or self._read_with_csv(request, block)

    def _read_with_polars(self, request: Request, block: Block) -> Piece | None:
        """Return a regular block's rows. The first and last blocks may hold more than data."""
        is_first = block.first_line == self.lines.start
        if is_first or block.last or self.dialect.starts or not polars_has_threads():
            return None
        # Imported here, so that a small file does not wait for Polars.
        from linalg_pca.io.formats.text.regular import regular_piece

        return regular_piece(block, self.dialect.delimiter, self.layout, request, self.gap)

    def _read_with_csv(self, request: Request, block: Block) -> Piece:
        rows = self.layout.top
        if block.first_line > self.lines.start:
            rows = self.dialect.rows(_decoded(block, self.encoding), block.first_line)
            rows = self.layout.later_rows(rows, block.last)
            self.gap = _spelling_of_gaps(rows, request) or self.gap
        return piece_of(rows, self.layout.width, request, block.done)


def _decoded(block: Block, encoding: str) -> str:
    try:
        return block.data.decode()
    except UnicodeDecodeError as error:
        lines_so_far = block.data[: error.start + 1].splitlines()
        row = block.first_line + len(lines_so_far) - 1
        raise InputError(
            f"Row {row} is not valid {encoding}. Name the file's encoding, as in --encoding cp1252."
        ) from error


def _spelling_of_gaps(rows: Sequence[Row], request: Request) -> str | None:
    cells = (row.cells[j] for row in rows for j in request.numbers if j < len(row.cells))
    return next((cell for cell in cells if cell and is_gap(cell, request.notation.gaps)), None)


def _parsed_ahead(
    parse: Callable[[Block], Piece | None], every_block: Iterator[Block]
) -> Iterator[tuple[Block, Piece | None]]:
    """Parse the next blocks while the caller works, and keep their order."""
    pending: deque[Future[tuple[Block, Piece | None]]] = deque()
    with ThreadPoolExecutor(BLOCKS_AHEAD) as pool:
        for block in every_block:
            with large_stacks():  # The pool may start a thread.
                pending.append(pool.submit(lambda block: (block, parse(block)), block))
            if len(pending) > BLOCKS_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
