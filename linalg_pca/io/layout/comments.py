"""Comments above a table, and footnotes below it."""

import re
from collections.abc import Sequence
from itertools import takewhile

from linalg_pca.io.cells import is_amount, is_gap
from linalg_pca.io.layout.row_labels import is_summary, label_of
from linalg_pca.io.layout.rows import Row, non_empty, span, user_skips
from linalg_pca.io.options import Options

# "#1" and "%fat" are names, so those marks need a space, or a second mark, after them.
_COMMENT = re.compile(r'"?!|//|[#%][#% ]|\s*$')
# "!Sample" and "!Kung" are names too, if further cells follow and the table is next.
_ROW_WITH_A_MARK = re.compile(r'"?!\w.*[\t;|, ][^\t;|,\s]')
# A footnote begins with a symbol, or with a caption such as "Last updated:".
_FOOTNOTE = re.compile(r"\W|.*:(\s|$)")
# A caption may have a number beside it, as in "Rows exported:,120".
_CAPTION = re.compile(r"^!\w|\w:$")


def first_row(lines: Sequence[str], start: int, options: Options, notes: list[str]) -> int:
    """Return the number of the first row to parse, given that of the first line.

    Comments are skipped unparsed, since they need not follow the table's syntax.
    """
    if options.header:
        return start
    comments = list(takewhile(_COMMENT.match, lines))
    while comments and _ROW_WITH_A_MARK.match(comments[-1]):
        comments.pop()
    # The last two may be names and units, as numpy.savetxt writes them.
    if any(line.startswith(("#", "%")) for line in comments[-2:]):
        comments = comments[:-2]
    if "".join(comments).strip():
        notes.append(f"Skipped {span(start, start + len(comments) - 1)} above the data: comments.")
    return start + len(comments)


def without_footnotes(
    rows: list[Row], width: int, choice: str | None, notes: list[str]
) -> list[Row]:
    """Return a file's last rows, less the footnotes, given the `choice` of --totals.

    Footnotes lie below the last row that is plainly data, and begin at the first row there that
    is empty or written as a note. If a footnote holds a number, the user must decide on it.
    """
    end = len(rows)
    for i in reversed(range(len(rows))):
        row = rows[i]
        if _is_empty_or_comment(row.cells, width):
            end = i
        elif _holds_values(row.cells) and not _is_number_with_a_caption(row, width):
            break
        elif _is_written_as_note(row.cells, width):
            end = i

    for i in reversed(range(end, len(rows))):
        row = rows[i]
        may_be_data = not _is_empty_or_comment(row.cells, width) and _holds_values(row.cells)
        if may_be_data and not user_skips(row, "a note, but holds a number", choice):
            end = i + 1
            break
    notes += [f"Skipped row {row}: a note below the data." for row in non_empty(rows[end:])]
    return rows[:end]


def _is_empty_or_comment(cells: list[str], width: int) -> bool:
    filled = list(filter(None, cells))
    if not filled:
        return True
    if _CAPTION.search(filled[0]):  # It could label a row of data, if the row had the right length.
        return len(cells) != width
    unlike_data = len(cells) != width or 2 * len(filled) <= width
    return unlike_data and bool(_COMMENT.match(filled[0]))


def _holds_values(cells: list[str]) -> bool:
    filled = list(filter(None, cells))
    return any(map(is_amount, filled)) or is_gap(filled[-1])


def _is_number_with_a_caption(row: Row, width: int) -> bool:
    """Return whether words come first, and numbers fill less than half of the row."""
    first, *others = filter(None, row.cells)
    if is_amount(first) or is_gap(first) or is_summary(label_of(row)):
        return False
    return any(map(is_amount, others)) and 2 * len(others) < width


def _is_written_as_note(cells: list[str], width: int) -> bool:
    first, *others = filter(None, cells)
    lone_cell = not others and len(cells) < width
    return lone_cell or bool(_FOOTNOTE.match(first))
