"""Refusal of a workbook that is too large, before it is loaded."""

import re
import zipfile
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from linalg_pca.core.errors import TooLargeError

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


def refuse_huge_archive(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
    if size > MAX_BYTES:
        raise TooLargeError(
            "The workbook unpacks to over 1 GB. Save the table as CSV, which is streamed."
        )


def refuse_huge_sheet(path: Path, name: str) -> None:
    """Measure a sheet of xlsx before it is loaded. The size that it states counts formats too."""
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
            "Save the table as CSV, which is streamed, or clear stray cells far from it."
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
