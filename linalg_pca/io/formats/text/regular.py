"""Polars' parsing of a regular block: one in which every line is a full row of plain numbers."""

import re

import polars as pl

from linalg_pca.io.formats.text.blocks import Block, count
from linalg_pca.io.layout import Layout
from linalg_pca.io.opened import Piece, Request


def regular_piece(
    block: Block, delimiter: str, layout: Layout, request: Request, gap: str
) -> Piece | None:
    """Return the block's rows, or None if anything in it needs Python's csv module."""
    numeric = {str(j) for j in request.numbers} - {str(j) for j in request.text}
    schema = {str(j): pl.Float64 if str(j) in numeric else pl.String for j in range(layout.width)}
    # Parsing is quicker with no quotes and no gaps to look for.
    has_quotes = b'"' in block.data
    may_have_gaps = gap[0].encode() in block.data
    try:
        frame = pl.read_csv(
            block.data,
            has_header=False,
            separator=delimiter,
            quote_char='"' if has_quotes else None,
            schema=schema,
            null_values=dict.fromkeys(numeric, gap) if may_have_gaps else None,
            decimal_comma=request.notation.mark == ",",
        )
    except pl.exceptions.PolarsError:
        return None
    if not _is_regular(frame, block, delimiter, request):
        return None
    if layout.total_labels and _may_hold_label(frame, layout.total_labels):
        return None
    series = frame.get_columns()
    columns = {
        j: series[j].to_numpy() if str(j) in numeric else _cells(series[j])
        for j in (*request.numbers, *request.text)
    }
    return Piece(columns, range(block.first_line, block.first_line + block.n_lines), block.done)


def _cells(column: pl.Series) -> list[str]:
    return column.fill_null("").str.strip_chars().to_list()


def _may_hold_label(frame: pl.DataFrame, labels: re.Pattern[str]) -> bool:
    """A row's label is in one of its first two cells, or further on if the row begins empty."""
    pattern = rf"(?i)^\s*({labels.pattern})[\s:.]*$"
    columns = frame.get_columns()[:2]
    if columns[0].has_nulls():
        columns += frame.filter(columns[0].is_null()).get_columns()
    return any(c.str.contains(pattern).any() for c in columns if c.dtype == pl.String)


def _is_regular(frame: pl.DataFrame, block: Block, delimiter: str, request: Request) -> bool:
    """Return whether the csv module would have read the block as Polars did."""
    text = [column for column in frame if column.dtype == pl.String]

    def outside_text(mark: str) -> int:
        inside = sum(column.str.count_matches(mark, literal=True).sum() for column in text)
        return count(block.data, mark.encode()) - int(inside)

    if frame.height != block.n_lines:  # A line break inside a cell.
        return False
    if request.notation.mark == "," and outside_text("."):  # 1.234 would be taken for 1,234.
        return False
    if b'"' in block.data and any(column.str.starts_with(' "').any() for column in text):
        return False  # The csv module skips a space before an opening quote.
    if delimiter == " ":  # Runs of spaces, and tabs, are one delimiter.
        return not (b"  " in block.data or b"\t" in block.data or frame[:, -1].has_nulls())
    if not frame[:, -1].has_nulls():
        return True
    # Polars fills a short row with gaps, and keeps an empty one.
    no_short_row = outside_text(delimiter) == frame.height * (frame.width - 1)
    return no_short_row and not frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
