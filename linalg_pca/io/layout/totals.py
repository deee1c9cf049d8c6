"""Rows that summarise the others. One is skipped only if its label and its values both say so."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io.layout.rows import JUDGED_COLUMNS, Row, non_empty, values_of

_TOTAL = re.compile(
    r"(grand |sub-?)?tota(l[se]?|al)|sum|summe|(ins)?gesamt|somme|итого|всего|[合総总小]?[計计]"
)
_STATISTIC = re.compile(
    r"mean|average|avg|mittelwert|moyenne|平均値?|median|count|variance|minimum|maximum"
    r"|st(andar)?d?[._ ]*(dev(iation)?|err(or)?)|标准差|標準偏差"
)
# These may also name a row of data: "World" a region, "Total fat" an item, "Max" a person.
_MAYBE_TOTAL = re.compile(
    r".*\b(total|all|overall|world|national)\b.*|全国|全國|全体|総数|전국|합계"
)
_MAYBE_STATISTIC = re.compile(r"s\.?d|std|sem?|var|cv|n|min|max|range|q[13]|(25|50|75)%")

# Printed figures are rounded: by about this share of themselves, or of their column's deviation.
ROUNDING = 0.01
ROUNDING_OF_DEVIATION = 0.05
# Where no label says so, a sum must be closer, or some row of data would match by chance.
ROUNDING_OF_SUMS = 0.001
# With fewer parts, or a smaller sum, a row of data often equals the sum by chance.
FEWEST_PARTS = 4
SMALLEST_SUM = 10
# A long file cannot be added up in advance. A row that outweighs this many is rarely data.
LEADING_ROWS = 2000


def without_totals(
    rows: list[Row], choice: str | None, notes: list[str], last: bool, top: Sequence[Row] = ()
) -> list[Row]:
    """Return the rows of data, given the `choice` of --totals.

    A long file is judged in two parts: its first rows, and its `last` ones with those on `top`.
    """
    if choice == "keep" or not rows:
        return rows
    in_view = [*top[:LEADING_ROWS], *rows] if last else rows[:LEADING_ROWS]
    whole = last and not top
    skipped = set()
    for row, sole_evidence in _suspects(non_empty(in_view), last, whole):
        if row.number < rows[0].number:  # It is on top, and has been judged before.
            continue
        if sole_evidence and choice is None:
            raise InputError(
                f"Row {row} looks like a total or a statistic of the others by {sole_evidence}. "
                "Pass --totals skip if it is one, or --totals keep if it is data."
            )
        notes.append(f"Skipped row {row}: a total or a statistic of the others.")
        skipped.add(row.number)
    return [row for row in rows if row.number not in skipped]


def _suspects(rows: list[Row], last: bool, whole: bool) -> list[tuple[Row, str | None]]:
    """Return the rows that may be summaries, each with its evidence unless both kinds agree."""
    labels = list(map(_label, rows))
    named = _named_rows(labels, last)
    if len(named) == len(rows):  # With no rows to summarise, the statistics are the data.
        return []
    values = values_of(rows, range(min(len(rows[0].cells), JUDGED_COLUMNS)))
    data = np.delete(values, named, axis=0)

    totals = [i for i in named if _TOTAL.fullmatch(labels[i])]
    statistics = [i for i in named if i not in totals]
    sums = _unnamed_sums(values, labels, named, whole)
    agreed = [i for i in totals if _is_total(values[i], data)]
    agreed += [i for i in sums if _MAYBE_TOTAL.fullmatch(labels[i])]
    # One statistic vouches for those beside it. Part of a table cannot check any.
    if not whole or any(_is_statistic(values[i], data) for i in statistics):
        agreed += statistics

    evidence: dict[int, str | None] = dict.fromkeys(sums, "its values alone")
    evidence |= dict.fromkeys(named, "its label, but not by its values")
    evidence |= dict.fromkeys(agreed, None)
    return [(rows[i], evidence[i]) for i in sorted(evidence)]


def _label(row: Row) -> str:
    """Return the row's first cell, or else the name of a total that follows a code."""
    cells = [cell.lower().rstrip(" :.") for cell in islice(filter(None, row.cells), 2)]
    last = cells[-1]
    if last[:1].isalpha() and (_TOTAL.fullmatch(last) or _MAYBE_TOTAL.fullmatch(last)):
        return last
    return cells[0]


def _named_rows(labels: Sequence[str], last: bool) -> list[int]:
    """Return the rows that are called totals, and the statistics that end the table."""
    uses = Counter(labels)  # A label that rows share is a category, unless it is "Subtotal".
    own = [label if uses[label] == 1 or label.startswith("sub") else "" for label in labels]
    named = {i for i, label in enumerate(own) if _TOTAL.fullmatch(label)}
    if last:
        named.update(range(_start_of_statistics(own), len(own)))
    return sorted(named)


def _start_of_statistics(labels: Sequence[str]) -> int:
    """A doubtful name counts only below a sure one, or as one of the pair "min" and "max"."""
    start = len(labels)
    for i in reversed(range(len(labels))):
        sure = _TOTAL.fullmatch(labels[i]) or _STATISTIC.fullmatch(labels[i])
        if not (sure or _MAYBE_STATISTIC.fullmatch(labels[i])):
            break
        if sure or {"min", "max"} <= set(labels[i:]):
            start = i
    return start


def _unnamed_sums(values: Array, labels: Sequence[str], named: list[int], whole: bool) -> list[int]:
    """Return the row, if there is just one, that sums the rest in half of its columns."""
    data = np.nan_to_num(values)
    data[named] = 0
    rest = data.sum(axis=0) - data
    if whole:
        equal = np.isclose(data, rest, rtol=ROUNDING_OF_SUMS, atol=0) & (data != 0)
    else:  # Part of a table can only show that a row outweighs it.
        equal = (data > rest) & (data >= 0).all(axis=0)
    enough_parts = np.count_nonzero(data, axis=0) > FEWEST_PARTS
    beyond_chance = equal & enough_parts & (abs(data) >= SMALLEST_SUM)
    needed = np.maximum(2, np.count_nonzero(data, axis=1) / 2)
    found = [
        i
        for i in np.flatnonzero(equal.sum(axis=1) >= needed).tolist()
        if _MAYBE_TOTAL.fullmatch(labels[i]) or beyond_chance[i].sum() >= needed[i]
    ]
    return found if len(found) == 1 else []  # Two equal outliers each equal the rest.


def _is_total(row: Array, data: Array) -> bool:
    """Totals may cover rows that are not shown, and have rates beside them, so little is asked."""
    adds_up = np.isclose(row, np.nansum(data, axis=0), rtol=ROUNDING, atol=0) & (row != 0)
    exceeds = abs(row) > np.fmax.reduce(abs(data))
    n_values = np.isfinite(row).sum()
    return bool(adds_up.any() or 2 * exceeds.sum() > n_values or n_values == 0)


def _is_statistic(row: Array, data: Array) -> bool:
    """Return whether half of the row's values are some usual statistic of their column."""
    matches = []
    for value, column in zip(row, data.T, strict=True):
        x = column[~np.isnan(column)]
        if len(x) > 1 and not np.isnan(value):
            sd = x.std(ddof=1)
            spreads = [sd, x.std(), sd**2, sd / len(x) ** 0.5]
            usual = [x.mean(), np.median(x), x.min(), x.max(), len(x), *spreads]
            close = np.isclose(value, usual, rtol=ROUNDING, atol=ROUNDING_OF_DEVIATION * sd)
            matches.append(close.any())
    return 2 * matches.count(True) >= len(matches)
