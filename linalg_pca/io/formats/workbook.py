"""A sheet of an Excel or OpenDocument workbook."""

import zipfile
from collections.abc import Generator
from pathlib import Path
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from linalg_pca.core.errors import InputError
from linalg_pca.io.formats.workbook_limits import refuse_huge_archive, refuse_huge_sheet
from linalg_pca.io.layout import find_layout, rows_above, rows_to_search
from linalg_pca.io.layout.comments import first_row
from linalg_pca.io.layout.rows import Row, piece_of
from linalg_pca.io.opened import OpenFile, Piece, Request
from linalg_pca.io.options import Options


def open_file(path: Path, options: Options) -> OpenFile:
    """Spell the sheet's cells as text, and find the table among them as in a text file."""
    notes: list[str] = []
    cells = _read_cells(path, options.sheet, notes)
    mark = options.decimal or "."
    rows = [Row(n, [_spelled(cell, mark) for cell in row]) for n, row in enumerate(cells, 1)]
    searched = rows_to_search(options)
    above = rows_above(options)
    earlier = [row for row in rows if row.number in above]
    rows = rows[searched.start - 1 : searched.stop - 1]
    first = first_row(["\t".join(row.cells) for row in rows], searched.start, options, notes)
    layout = find_layout(earlier, rows[first - searched.start :], options, notes, last=True)

    def pieces(request: Request) -> Generator[Piece, None, None]:
        yield piece_of(layout.top, layout.width, request, done=1.0)

    # Cells stored as numbers are spelled with `mark`, so text must not outvote them.
    stores_fractions = any(
        isinstance(cell, float) and not cell.is_integer() for row in cells for cell in row
    )
    return OpenFile(
        names=layout.names,
        sample=layout.sample(),
        pieces=pieces,
        further_headers=layout.further_headers,
        certain_mark=mark if stores_fractions else None,
        notes=notes,
    )


def _read_cells(path: Path, sheet: str | None, notes: list[str]) -> list[list]:
    try:
        refuse_huge_archive(path)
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
        refuse_huge_sheet(path, name)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        cells = sheet.to_python(skip_empty_area=False)
        if cells:
            if wanted is None and len(book.sheet_names) > 1:
                notes.append(f"Read the sheet {name!r}, of {names} (--sheet overrides).")
            return cells
    return []


def _spelled(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return str(cell).strip()
