"""Where the table lies among rows of text: below comments, titles and headers, above footnotes."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse, takewhile
from typing import NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io.cells import is_amount, is_gap, is_number
from linalg_pca.io.rows import JUDGED_COLUMNS, TOP_ROWS, Row, usual_width, values_of
from linalg_pca.io.source import Options

# "#1" and "%fat" are names, so those marks need a space, or a second mark, after them.
_COMMENT = re.compile(r'"?!|//|[#%][#% ]|\s*$')
# A footnote begins with a symbol, or with a caption such as "Last updated:".
_FOOTNOTE = re.compile(r"\W|.*:(\s|$)")
_FURTHER_HEADER = re.compile(r"(?i)\W*(units?|label|class|group|batch)\W*")

# Names are nearly all different, though a few may repeat.
NEARLY_ALL = 0.9
# Wavelengths are printed rounded, so their steps may differ by this share.
STEP_TOLERANCE = 0.1
# A row stands apart if this share of it lies over a column's range beyond that column. The range of
# a few rows understates the spread, so they get a wider margin.
SHARE_APART = 0.8
FEW_ROWS = 10
MARGIN_OF_FEW_ROWS = 20


class Layout(NamedTuple):
    """The column names, if there are any, how many cells a row has, and the first row of data."""

    names: list[str] | None
    width: int
    first: int


def first_row(lines: Sequence[str], options: Options, notes: list[str]) -> int:
    """Return the number of the first row to parse: comments need not follow the table's syntax."""
    if options.header:
        return options.header
    comments = list(takewhile(_COMMENT.match, lines))
    # The last two may be names and units, as numpy.savetxt writes them.
    if any(line.startswith(("#", "%")) for line in comments[-2:]):
        comments = comments[:-2]
    if "".join(comments).strip():
        notes.append(f"Skipped {_span(1, len(comments))} above the data: comments.")
    return len(comments) + 1


def find_layout(rows: Sequence[Row], options: Options, notes: list[str]) -> Layout:
    """Find the header among the rows from `first_row` on, and note what is skipped."""
    filled = [row for row in rows if any(row.cells)]
    if options.header and not (filled and filled[0].number == options.header):
        raise InputError(f"Row {options.header} is empty. Give --header the row of names.")
    if not filled:
        raise InputError("The file is empty. Save or export it again.")
    width = usual_width(filled[1:] or filled)
    if options.header is None:
        header, first = _find_header(filled[:TOP_ROWS], width, options.gaps, notes)
    else:
        header = filled[0] if options.header else None
        first = options.header + 1
    if skipped := [row.number for row in filled if row.number < first and row is not header]:
        span = _span(skipped[0], skipped[-1])
        notes.append(f"Skipped {span} above the data: titles or further headers.")
    if header is None:
        notes.append(f"There is no header, so the columns are named V1 to V{width}.")
        return Layout(None, width, first)
    names = _fitted_names(header, [row for row in filled if row.number >= first], width)
    return Layout(names, len(names), first)


def _span(first: int, last: int) -> str:
    return f"row {first}" if first == last else f"rows {first} to {last}"


class _Judge(NamedTuple):
    """Tells names from data by what a row holds in the columns that are numeric further down."""

    numeric: list[int]
    width: int
    gaps: frozenset[str]

    def split(self, row: Row) -> tuple[list[str], list[str]]:
        """Return the row's numbers and its words, in those columns."""
        cells = [""] * (len(row.cells) == self.width - 1) + row.cells  # R's row names have no name.
        filled = [cells[j] for j in self.numeric if j < len(cells)]
        filled = [cell for cell in filled if not is_gap(cell, self.gaps)]
        return list(filter(is_number, filled)), list(filterfalse(is_number, filled))

    def is_data(self, row: Row) -> bool:
        numbers, _ = self.split(row)
        full = len(row.cells) == self.width and 2 * len(numbers) >= len(self.numeric)
        return full and not _FURTHER_HEADER.fullmatch(row.cells[0])

    def is_names(self, row: Row) -> bool:
        numbers, words = self.split(row)
        wide = 2 * len(words) >= len(self.numeric) and 2 * len(row.cells) >= self.width
        return wide and len(words) > len(numbers)

    def continues(self, header: Row, row: Row) -> bool:
        """Return whether a row below a header holds names, groups or units, and not stray words."""
        numbers, words = self.split(row)
        if _FURTHER_HEADER.fullmatch(row.cells[0]):  # Groups may be numbered, and then repeat.
            numbered = all(map(str.isdecimal, numbers)) and len(set(numbers)) < len(numbers)
            return numbered or not numbers
        if self.is_names(row) and _distinct(row) > _distinct(header):
            return True
        if numbers or not words:
            return False
        label = "" if 0 in self.numeric else row.cells[0]
        if not label[:1].isalnum():  # Units have no label. One word alone may be a slip.
            return len(words) > 1 or 0 not in self.numeric
        repeats = Counter(filterfalse(is_amount, words)).values()
        names = len(repeats) >= NEARLY_ALL * len(self.numeric)
        return len(repeats) > 1 and (names or min(repeats) > 1)


def _find_header(
    rows: list[Row], width: int, gaps: frozenset[str], notes: list[str]
) -> tuple[Row | None, int]:
    """Return the row of names, if there is one, and the number of the first row of data."""
    full = [row for row in rows if len(row.cells) == width] or rows[-1:]
    numeric = _numeric_columns(full[len(full) // 2 :], gaps)
    if not numeric:
        return full[0], full[0].number + 1
    judge = _Judge(numeric, width, gaps)
    above = list(takewhile(lambda row: not judge.is_data(row), rows))
    headers: list[Row] = []
    for row in above:
        if judge.continues(headers[-1], row) if headers else judge.is_names(row):
            after_title = headers and row.number > headers[-1].number + 1 and judge.is_names(row)
            headers = [row] if after_title else [*headers, row]
    if headers:
        return _most_telling(headers), headers[-1].number + 1
    data = [row for row in full if row not in above or _FURTHER_HEADER.fullmatch(row.cells[0])]
    if data and _numbers_are_names(data, numeric):
        notes.append(f"Took the numbers in row {data[0].number} as names (--header 0 does not).")
        return data[0], data[0].number + 1
    # Rows with many gaps may come before the first full one. A title has no number and no "NA".
    early = (row for row in full if any(row.cells[j] for j in numeric if j) or judge.split(row)[0])
    return None, next(early, full[0]).number


def _numeric_columns(rows: list[Row], gaps: frozenset[str]) -> list[int]:
    numeric = []
    for j, column in enumerate(zip(*(row.cells for row in rows), strict=True)):
        cells = [cell for cell in column if not is_gap(cell, gaps)]
        if cells and 2 * sum(map(is_number, cells)) >= len(cells):
            numeric.append(j)
        if len(numeric) == JUDGED_COLUMNS:
            break
    return numeric


def _distinct(row: Row) -> int:
    return len(set(row.cells) - {""})


def _most_telling(headers: list[Row]) -> Row:
    """Prefer names to groups and units, which repeat, to comments, and to codes with digits."""

    def is_comment_or_codes(row: Row) -> bool:
        codes = [cell for cell in row.cells if re.search(r"\d", cell)]
        return row.cells[0].startswith("# ") or 2 * len(codes) > len(row.cells)

    named = [row for row in headers if not _FURTHER_HEADER.fullmatch(row.cells[0])]
    headers = [headers[0], *named]
    most = max(map(_distinct, headers))
    varied = [row for row in headers if _distinct(row) >= NEARLY_ALL * most]
    return min(varied, key=is_comment_or_codes)


def _numbers_are_names(rows: list[Row], numeric: list[int]) -> bool:
    """Return whether the first row holds names such as years or wavelengths; raise if unclear."""
    table = values_of(rows, numeric)
    known = ~np.isnan(table[0])
    first, rest = table[0, known], table[1:, known]
    if len(first) < 2 or not len(rest):
        return False
    series = _is_series(first, rest) and not _is_series(rest[0], rest)
    apart = _stands_apart(first, rest)
    marked = not known.all() or not rows[0].cells[0]
    # Whole numbers fall into even steps by chance more readily than fractions do.
    long = len(first) >= (5 if (rest % 1 > 0).any() else 10)
    if series + apart + marked >= 2 or (series and (long or _are_years(first))):
        return True
    if series or apart:
        raise InputError(
            f"Row {rows[0].number} holds numbers, but looks unlike the rows below. Pass "
            f"--header {rows[0].number} if they are column names, or --header 0 if they are data."
        )
    return False


def _are_years(values: Array) -> bool:
    return all(1800 <= year <= 2100 and year % 1 == 0 for year in values)


def _is_series(values: Array, rest: Array) -> bool:
    steps = np.diff(values)
    if _are_years(values):
        return bool((steps > 0).all() or (steps < 0).all())
    if len(values) == 2:  # The names that pandas gives, unless the data are counts too.
        return values.tolist() == [0, 1] and bool((rest % 1 > 0).any())
    return bool((abs(steps - steps[0]) < STEP_TOLERANCE * abs(steps[0])).all())


def _stands_apart(first: Array, rest: Array) -> bool:
    """Return whether nearly every value lies far outside its column."""
    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    margin = (high - low) * (MARGIN_OF_FEW_ROWS if len(rest) < FEW_ROWS else 1)
    outside = (first < low - margin) | (first > high + margin)
    return len(rest) >= 3 and bool(outside.mean() > SHARE_APART)


def _fitted_names(header: Row, data: list[Row], width: int) -> list[str]:
    """Return one name for each cell of a row."""
    names = header.cells
    if names[0] == "#" and len(names) > width and names[width]:  # As numpy.savetxt writes it.
        names = names[1:]
    names = [names[0].removeprefix("# "), *names[1:]]
    full = [row.cells for row in data if len(row.cells) == width]
    if not any(names[width:]) and not any(any(cells[len(names) :]) for cells in full):
        return (names + [""] * width)[:width]  # Only one of the two has separators at the end.
    if len(names) == width - 1 and len({cells[0] for cells in full}) == len(full):
        return ["", *names]
    raise InputError(
        f"Row {header.number} has {len(names)} names, but most rows have {width} cells. "
        "Put quotes around cells that hold the separator, or set --delimiter or --header."
    )


def body(rows: Sequence[Row], layout: Layout, last: bool, notes: list[str]) -> list[Row]:
    """Return the rows below the header, less the footnotes if they are a file's `last` rows."""
    rows = [row for row in rows if row.number >= layout.first]
    end = _footnotes_start(rows, layout.width) if last else len(rows)
    notes += [f"Skipped row {row}: a note below the data." for row in rows[end:] if any(row.cells)]
    return [row for row in rows[:end] if row.cells not in ([], [""])]


def _footnotes_start(rows: Sequence[Row], width: int) -> int:
    """Footnotes hold no value. They begin at an empty row, or at one that is written as a note."""
    start = len(rows)
    for i in reversed(range(len(rows))):
        cells = rows[i].cells
        filled = list(filter(None, cells))
        lead = filled[0] if filled else ""
        sparse = len(cells) != width or 2 * len(filled) <= width
        captioned = not filled or (sparse and (_COMMENT.match(lead) or re.search(r"\w:$", lead)))
        if not captioned and (any(map(is_amount, filled)) or is_gap(filled[-1])):
            break
        if captioned or _FOOTNOTE.match(lead) or (len(filled) == 1 and len(cells) < width):
            start = i
    return start
