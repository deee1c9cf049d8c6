"""Rows that summarise the others, such as totals and means.

A row is skipped if its label and its values both show it to be a summary. If only one of them
does, the user decides with --totals.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.text import counted
from linalg_pca.io.layout.row_labels import (
    MAYBE_MEAN,
    MAYBE_TOTAL,
    TOTAL,
    TOTAL_OF_A_GROUP,
    label_of,
    labelled_summaries,
    summary_word,
)
from linalg_pca.io.layout.rows import Row, non_empty, user_skips, values_of

# A long file cannot be summed in advance, so a row is compared with the sum of this many rows.
# A row that exceeds that sum is rarely data.
LEADING_ROWS = 2000
# Skipped rows beyond this many are counted, and not listed.
MAX_LISTED = 8

# For the position of each possible summary: None if it is certain, or else the only sign of it.
Evidence = dict[int, str | None]
BY_LABEL = "its label, which its values do not prove"
BY_VALUES = "its values alone"

# Printed figures are rounded: by about this share of themselves, or of their column's deviation.
ROUNDING = 0.01
ROUNDING_OF_DEVIATION = 0.05
# If only some columns add up, this tolerance applies, or a row of data would match by chance.
ROUNDING_OF_SUMS = 0.001
# With fewer parts, or a smaller sum, a row of data often equals the sum by chance.
MIN_PARTS = 4
MIN_SUM = 10


def without_totals(
    rows: list[Row], choice: str | None, notes: list[str], last: bool, top: Sequence[Row] = ()
) -> list[Row]:
    """Return the rows of data among a file's first or `last` rows, given the `choice` of --totals.

    A long file is judged in two parts: its first rows, and its last ones with those on `top`.
    """
    if choice == "keep" or not rows:
        return rows
    in_view = non_empty([*top, *rows])
    evidence = _evidence(in_view, whole=last and not top)
    skipped = []
    for i, sole_evidence in sorted(evidence.items()):
        row = in_view[i]
        if row.number < rows[0].number:  # It is on top, and has been judged before.
            continue
        if sole_evidence is None or _user_skips_total(row, sole_evidence, choice):
            skipped.append(row)
    return _without(rows, skipped, notes)


def late_total_labels(top: Sequence[Row], choice: str | None) -> re.Pattern[str] | None:
    """Return the labels that mark a total in later rows, less those that the `top` data use."""
    if choice == "keep":
        return None
    labels = set(map(label_of, non_empty(top)))
    unused = [kind for kind in (TOTAL, TOTAL_OF_A_GROUP) if not any(map(kind.fullmatch, labels))]
    return re.compile("|".join(kind.pattern for kind in unused)) if unused else None


def without_late_totals(
    rows: list[Row], labels: re.Pattern[str] | None, choice: str | None, notes: list[str]
) -> list[Row]:
    """Return the rows of data in the middle of a long file, where no sum can be checked."""
    if labels is None:
        return rows
    labelled = [row for row in non_empty(rows) if labels.fullmatch(label_of(row))]
    skipped = [row for row in labelled if _user_skips_total(row, "its label", choice)]
    return _without(rows, skipped, notes)


def _user_skips_total(row: Row, evidence: str, choice: str | None) -> bool:
    return user_skips(row, f"a total or a statistic of the others by {evidence}", choice)


def _without(rows: list[Row], skipped: list[Row], notes: list[str]) -> list[Row]:
    listed = skipped[:MAX_LISTED]
    notes += [f"Skipped row {row}: a total or a statistic of the others." for row in listed]
    if len(skipped) > len(listed):
        more = counted(len(skipped) - len(listed), "more such row")
        notes.append(f"Skipped {more}, up to row {skipped[-1]}.")
    numbers = {row.number for row in skipped}
    return [row for row in rows if row.number not in numbers]


def _evidence(rows: list[Row], whole: bool) -> Evidence:
    labels = list(map(label_of, rows))
    named = labelled_summaries(labels)
    if len(named) == len(rows):  # With no rows to summarise, the statistics are the data.
        return {}
    values = values_of(rows)
    evidence = _of_ambiguous_labels(values, labels, named)
    hinted = {i for i, label in enumerate(labels) if MAYBE_TOTAL.search(label)}
    for i in _sum_of_the_rest(values, hinted, named, whole):
        evidence[i] = None if i in hinted else BY_VALUES
    return evidence | _of_plain_labels(values, labels, named, whole)


def _of_plain_labels(values: Array, labels: list[str], named: list[int], whole: bool) -> Evidence:
    """Every row that is plainly called a total or a statistic is skipped or asked about."""
    data_rows = np.delete(np.arange(len(values)), named)
    data = values[data_rows]
    totals = [i for i in named if TOTAL.fullmatch(labels[i])]
    agreed = [i for i in totals if _is_total(values[i], data)]

    # Between other rows, "Average" may be a grade, whose values are middling too.
    at_an_end = [i for i in named if not data_rows[0] < i < data_rows[-1]]
    statistics = [i for i in at_an_end if i not in totals]
    # If one statistic checks out, all are skipped. So they are in a long file, which has no check.
    if not whole or any(_is_statistic(values[i], data) for i in statistics):
        agreed += statistics
    return dict.fromkeys(named, BY_LABEL) | dict.fromkeys(agreed, None)


def _of_ambiguous_labels(values: Array, labels: list[str], named: list[int]) -> Evidence:
    """Judge labels such as "East Total", "World" or a repeated "Total", which may name data.

    Rows that share the word are judged together, since one among many may add up by chance.
    """
    words = list(map(summary_word, labels))
    ambiguous = {i for i, word in enumerate(words) if word} - set(named)
    if not ambiguous:
        return {}
    summaries = sorted(ambiguous.union(named))
    rows = values[summaries]
    groups = _groups_around(values, summaries)
    is_mean = np.array([bool(MAYBE_MEAN.search(labels[i])) for i in summaries])
    proven = groups.summed_by(rows) & ~is_mean
    likely = np.where(is_mean, groups.averaged_by(rows), proven | groups.perhaps_summed_by(rows))

    judged = [(k, i) for k, i in enumerate(summaries) if i in ambiguous]
    uses = Counter(words[i] for _, i in judged)
    likely_uses = Counter(words[i] for k, i in judged if likely[k])
    return {
        i: None if proven[k] else BY_LABEL
        for k, i in judged
        if 2 * likely_uses[words[i]] >= uses[words[i]]
    }


class _Groups(NamedTuple):
    """For each of m rows, three groups that it could summarise. Both arrays are (3, m, d)."""

    sums: Array
    counts: Array

    def summed_by(self, rows: Array) -> Array:
        sums_of_several = np.where(self.counts > 1, self.sums, np.nan)
        return _match_throughout(rows, sums_of_several, ROUNDING)

    def averaged_by(self, rows: Array) -> Array:
        return _match_throughout(rows, self.sums / np.maximum(self.counts, 1), ROUNDING)

    def perhaps_summed_by(self, rows: Array) -> Array:
        """Return which rows hold a sum beside other figures, such as rates, or copy a lone row."""
        equal = np.isclose(rows, self.sums, rtol=ROUNDING_OF_SUMS, atol=0)
        beyond_chance = equal & (self.counts > 1) & (abs(rows) >= MIN_SUM)
        return beyond_chance.any(axis=(0, 2)) | _match_throughout(rows, self.sums, tolerance=0)


def _groups_around(values: Array, summaries: list[int]) -> _Groups:
    """Return the rows above each summary, those below it up to the next, and all the rows."""
    parts = np.nan_to_num(values)
    parts[summaries] = 0
    known = ~np.isnan(values)
    known[summaries] = False

    def added(table: Array) -> Array:
        runs = np.add.reduceat(table, [0, *summaries], dtype=float)
        return np.array(np.broadcast_arrays(runs[:-1], runs[1:], runs.sum(axis=0)))

    return _Groups(sums=added(parts), counts=added(known))


def _match_throughout(rows: Array, expected: Array, tolerance: float) -> Array:
    """Return which rows equal `expected` for one of the groups, in two or more nonzero values."""
    equal = np.isclose(rows, expected, rtol=tolerance, atol=0) | np.isnan(rows)
    several_values = np.count_nonzero(np.nan_to_num(rows), axis=1) > 1
    return equal.all(axis=2).any(axis=0) & several_values


def _sum_of_the_rest(values: Array, hinted: set[int], named: list[int], whole: bool) -> list[int]:
    """Return the row, if there is just one, that is the others' sum in half of its columns.

    The `named` summaries are left out of the sums. A small sum may match by chance, so it counts
    only in the `hinted` rows, whose labels have a word such as "all".
    """
    data = np.nan_to_num(values)
    data[named] = 0
    rest = data.sum(axis=0) - data
    if whole:
        equal = np.isclose(data, rest, rtol=ROUNDING_OF_SUMS, atol=0) & (data != 0)
    else:  # With only part of the table, a total can only be seen to exceed the sum.
        equal = (data > rest) & (data >= 0).all(axis=0)
    enough_parts = np.count_nonzero(data, axis=0) > MIN_PARTS
    beyond_chance = equal & enough_parts & (abs(data) >= MIN_SUM)
    needed = np.maximum(2, np.count_nonzero(data, axis=1) / 2)
    found = [
        i
        for i in np.flatnonzero(equal.sum(axis=1) >= needed).tolist()
        if i in hinted or beyond_chance[i].sum() >= needed[i]
    ]
    return found if len(found) == 1 else []  # Two equal outliers each equal the rest.


def _is_total(row: Array, data: Array) -> bool:
    """Return whether a row called "Total" has one sum, or mostly values above all the data.

    The test is loose, since a total may cover rows that are not shown, and have rates beside it.
    """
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
            dispersions = [sd, x.std(), sd**2, sd / len(x) ** 0.5]
            usual = [x.mean(), np.median(x), x.min(), x.max(), len(x), *dispersions]
            close = np.isclose(value, usual, rtol=ROUNDING, atol=ROUNDING_OF_DEVIATION * sd)
            matches.append(close.any())
    return 2 * matches.count(True) >= len(matches)
