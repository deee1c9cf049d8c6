"""The quick reading of a block in which every line is a full row of plainly written numbers."""

import polars as pl

from linalg_pca.io.blocks import Block, count
from linalg_pca.io.source import Piece, Request


def regular_piece(
    block: Block, delimiter: str, width: int, request: Request, gap: str
) -> Piece | None:
    """Return the block's rows, or None if anything in it calls for the careful reading."""
    numeric = {str(j) for j in request.numbers} - {str(j) for j in request.text}
    try:
        frame = pl.read_csv(
            block.data,
            has_header=False,
            separator=delimiter,
            quote_char='"' if b'"' in block.data else None,  # Parsing is quicker without one.
            schema={str(j): pl.Float64 if str(j) in numeric else pl.String for j in range(width)},
            null_values=dict.fromkeys(numeric, gap) if gap[0].encode() in block.data else None,
            decimal_comma=request.notation.mark == ",",
        )
    except pl.exceptions.PolarsError:
        return None
    if not _is_regular(frame, block, delimiter, request):
        return None
    series = frame.get_columns()
    columns = {
        j: series[j].to_numpy() if str(j) in numeric else _cells(series[j])
        for j in (*request.numbers, *request.text)
    }
    return Piece(columns, range(block.first, block.first + block.lines), block.done)


def _cells(column: pl.Series) -> list[str]:
    return column.fill_null("").str.strip_chars().to_list()


def _is_regular(frame: pl.DataFrame, block: Block, delimiter: str, request: Request) -> bool:
    """Rule out what Polars lets pass, and the careful reading treats otherwise."""
    text = [column for column in frame if column.dtype == pl.String]

    def outside_text(mark: str) -> int:
        inside = sum(column.str.count_matches(mark, literal=True).sum() for column in text)
        return count(block.data, mark.encode()) - int(inside)

    if frame.height != block.lines:  # A line break inside a cell.
        return False
    if request.notation.mark == "," and outside_text("."):  # 1.234 would be taken for 1,234.
        return False
    if b'"' in block.data and any(column.str.starts_with(' "').any() for column in text):
        return False
    if delimiter == " ":  # Runs of spaces, and tabs, are one delimiter.
        return not (b"  " in block.data or b"\t" in block.data or frame[:, -1].has_nulls())
    if not frame[:, -1].has_nulls():
        return True
    # Polars fills a short row with gaps, and keeps an empty one.
    return (
        outside_text(delimiter) == frame.height * (frame.width - 1)
        and not frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
    )
