"""A sheet of an Excel or OpenDocument workbook, which is measured before it is loaded whole."""

import re
import zipfile
from collections.abc import Generator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from linalg_pca.core.errors import InputError, TooLargeError
from linalg_pca.io.cells import Notation
from linalg_pca.io.layout import Layout, rows_above, rows_to_search
from linalg_pca.io.layout.comments import first_row
from linalg_pca.io.layout.rows import Row, piece_of
from linalg_pca.io.opened import OpenFile, Piece, Request
from linalg_pca.io.options import Options

# A sheet cannot be streamed: its whole rectangle is held in memory, empty cells included.
MAX_CELLS = 20_000_000
MAX_BYTES = 1 << 30
# A sheet's XML is searched in chunks, which overlap so that a tag that two share is seen whole.
CHUNK_BYTES = 1 << 20
OVERLAP_BYTES = 200
# A sheet states its last cell near its start, if at all.
PREAMBLE_BYTES = 4096

_STATED_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
# The column and row of a cell of xlsx that has content, and not just a format.
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^>]*? r="([A-Z]+)(\d+)"[^>]*(?<!/)>\s*<(?!/)')


def open_file(path: Path, options: Options) -> OpenFile:
    """Spell the sheet's cells as text, and find the table among them as in a text file."""
    notes: list[str] = []
    cells = _read_cells(path, options.sheet, notes)
    notation = Notation(options.decimal or ".")
    rows = [Row(n, [_spelled(cell, notation) for cell in row]) for n, row in enumerate(cells, 1)]
    searched = rows_to_search(options)
    above = rows_above(options)
    earlier = [row for row in rows if row.number in above]
    rows = rows[searched.start - 1 : searched.stop - 1]
    first = first_row(["\t".join(row.cells) for row in rows], searched.start, options, notes)
    layout = Layout(earlier, rows[first - searched.start :], options, notes, last=True)

    def pieces(request: Request) -> Generator[Piece, None, None]:
        yield piece_of(layout.top, layout.width, request, done=1.0)

    # Cells stored as numbers are spelled with this mark, whatever the cells of text use.
    stores_fractions = any(
        isinstance(cell, float) and not cell.is_integer() for row in cells for cell in row
    )
    return layout.open_file(pieces=pieces, certain_mark=notation.mark if stores_fractions else None)


def _read_cells(path: Path, sheet: str | None, notes: list[str]) -> list[list]:
    try:
        _refuse_huge_archive(path)
        with path.open("rb") as file:
            return _sheet(CalamineWorkbook.from_filelike(file), path, sheet, notes)
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise InputError(
            f"The file is not a readable workbook ({error}). Unpack or unlock it, or save it again."
        ) from error


def _sheet(book: CalamineWorkbook, path: Path, wanted: str | None, notes: list[str]) -> list[list]:
    """Return the cells of the wanted sheet, or of the first visible one that has any."""
    names = ", ".join(map(repr, book.sheet_names))
    if wanted is not None and wanted not in book.sheet_names:
        raise InputError(f"There is no sheet {wanted!r}. Choose from {names}.")
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    for name in visible if wanted is None else [wanted]:
        _refuse_huge_sheet(path, name)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        cells = sheet.to_python(skip_empty_area=False)
        if cells:
            if wanted is None and len(book.sheet_names) > 1:
                notes.append(f"Read the sheet {name!r}, of {names} (--sheet overrides).")
            return cells
    return []


def _spelled(cell: object, notation: Notation) -> str:
    return notation.spelled(cell) if isinstance(cell, float) else str(cell).strip()


def _refuse_huge_archive(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
    if size > MAX_BYTES:
        raise TooLargeError(
            "The workbook unpacks to over 1 GB. Save the table as CSV, which is streamed."
        )


def _refuse_huge_sheet(path: Path, name: str) -> None:
    """Measure a sheet of xlsx. Its stated size may be too large: it counts formatted cells too."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        part = _part_of_sheet(archive, name)
        if part is None:
            return
        with archive.open(part) as xml:
            cells = _extent(xml)
    if cells > MAX_CELLS:
        raise TooLargeError(
            f"The sheet {name!r} spans over {MAX_CELLS:,} cells. "
            "Save the table as CSV, which is streamed, or clear isolated cells far from it."
        )


def _part_of_sheet(archive: zipfile.ZipFile, name: str) -> str | None:
    """Follow the workbook's link from a sheet's name to its XML. Other formats have none."""
    parts = archive.namelist()
    if "xl/_rels/workbook.xml.rels" not in parts or "xl/workbook.xml" not in parts:
        return None
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        if sheet.get("name") == name:
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            # The target is written from the archive's root, or from its folder xl.
            part = "xl/" + targets.get(link, "").removeprefix("/").removeprefix("xl/")
            return part if part in parts else None
    return None


def _extent(xml: IO[bytes]) -> int:
    """Return a bound on the cells from A1 to the last row and column that have content."""
    height = 0
    columns: set[bytes] = set()
    overlap = b""
    while chunk := xml.read(CHUNK_BYTES):
        stated = _STATED_CORNER.search(chunk, 0, PREAMBLE_BYTES)
        if stated:
            bound = _column_number(stated[1]) * int(stated[2])
            if bound <= MAX_CELLS:  # The usual case, which needs no search.
                return bound
        found = _FILLED_CELL.findall(overlap + chunk)
        if found:
            letters, rows = zip(*found, strict=True)
            columns.update(letters)
            height = max(height, *map(int, set(rows)))
        overlap = chunk[-OVERLAP_BYTES:]
    return height * max(map(_column_number, columns), default=0)


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
