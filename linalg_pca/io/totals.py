"""Rows that summarise the others. One is skipped only if its label and its values both say so."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.io.rows import JUDGED_COLUMNS, Row, values_of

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
    whole = last and not top
    in_view = [*top[:LEADING_ROWS], *rows] if last else rows[:LEADING_ROWS]
    filled = [row for row in in_view if any(row.cells)]
    if choice == "keep" or not (rows and filled):
        return rows
    labels = list(map(_label, filled))
    named = _named_rows(labels, last)
    values = values_of(filled, range(min(len(filled[0].cells), JUDGED_COLUMNS)))
    data = np.delete(values, named, axis=0)
    if not len(data):  # With no rows to summarise, the statistics are the data.
        return rows
    totals = [i for i in named if _TOTAL.fullmatch(labels[i])]
    statistics = [i for i in named if i not in totals]
    sums = _other_sums(values, labels, named, whole)

    agreed = [i for i in totals if _is_total(values[i], data)]
    agreed += [i for i in sums if _MAYBE_TOTAL.fullmatch(labels[i])]
    if not whole or any(_is_statistic(values[i], data) for i in statistics):
        agreed += statistics
    suspects = {filled[i].number: i for i in named + sums if filled[i].number >= rows[0].number}
    for i in sorted(suspects.values()):
        if choice is None and i not in agreed:
            evidence = "its label, but not by its values" if i in named else "its values alone"
            raise InputError(
                f"Row {filled[i]} looks like a total or a statistic of the others by {evidence}. "
                "Pass --totals skip if it is one, or --totals keep if it is data."
            )
        notes.append(f"Skipped row {filled[i]}: a total or a statistic of the others.")
    return [row for row in rows if row.number not in suspects]


def _label(row: Row) -> str:
    """Return the row's first cell, or else the name of a total that follows a code."""
    first, *others = islice(filter(None, row.cells), 2)
    for cell in others:
        name = cell.lower().rstrip(" :.")
        if name[:1].isalpha() and (_TOTAL.fullmatch(name) or _MAYBE_TOTAL.fullmatch(name)):
            return name
    return first.lower().rstrip(" :.")


def _named_rows(labels: Sequence[str], last: bool) -> list[int]:
    """Return the rows that are called totals, and the statistics that end the table."""
    uses = Counter(labels)  # A label that rows share is a category, unless it is "Subtotal".
    single = [label if uses[label] == 1 or label.startswith("sub") else "" for label in labels]
    named = {i for i, label in enumerate(single) if _TOTAL.fullmatch(label)}
    for i in reversed(range(len(single) if last else 0)):
        sure = i in named or _STATISTIC.fullmatch(single[i])
        if not (sure or _MAYBE_STATISTIC.fullmatch(single[i])):
            break
        if sure or {"min", "max"} <= set(single[i:]):
            named.update(range(i, len(single)))
    return sorted(named)


def _other_sums(values: Array, labels: Sequence[str], named: list[int], whole: bool) -> list[int]:
    """Return the row, if there is just one, that sums the rest in half of its columns."""
    data = np.nan_to_num(values)
    data[named] = 0
    rest = data.sum(axis=0) - data
    if whole:
        equal = np.isclose(data, rest, rtol=ROUNDING_OF_SUMS, atol=0) & (data != 0)
    else:  # Part of a table can only show that a row outweighs it.
        equal = (data > rest) & (data >= 0).all(axis=0)
    telling = equal & (abs(data) >= SMALLEST_SUM) & (np.count_nonzero(data, axis=0) > FEWEST_PARTS)
    needed = np.maximum(2, np.count_nonzero(data, axis=1) / 2)
    found = [
        i
        for i in np.flatnonzero(equal.sum(axis=1) >= needed).tolist()
        if _MAYBE_TOTAL.fullmatch(labels[i]) or telling[i].sum() >= needed[i]
    ]
    return found if len(found) == 1 else []  # Two equal outliers each equal the rest.


def _is_total(row: Array, data: Array) -> bool:
    """Totals may cover rows that are not shown, and have rates beside them, so little is asked."""
    adds_up = np.isclose(row, np.nansum(data, axis=0), rtol=ROUNDING, atol=0) & (row != 0)
    exceeds = abs(row) > np.fmax.reduce(abs(data))
    return bool(adds_up.any() or 2 * exceeds.sum() > np.isfinite(row).sum() or np.isnan(row).all())


def _is_statistic(row: Array, data: Array) -> bool:
    """Return whether half of the row's values are some usual statistic of their column."""
    matches = []
    for value, column in zip(row, data.T, strict=True):
        x = column[~np.isnan(column)]
        if len(x) > 1 and not np.isnan(value):
            sd = x.std(ddof=1)
            spreads = [sd, x.std(), sd**2, sd / len(x) ** 0.5]
            usual = [x.mean(), np.median(x), x.min(), x.max(), len(x), *spreads]
            matches.append(np.isclose(value, usual, ROUNDING, ROUNDING_OF_DEVIATION * sd).any())
    return 2 * matches.count(True) >= len(matches)
