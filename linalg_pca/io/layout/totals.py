"""Rows that summarise the others. One is skipped only if its label and its values both say so."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.text import counted
from linalg_pca.io.layout import sums
from linalg_pca.io.layout.row_labels import (
    MAYBE_MEAN,
    MAYBE_TOTAL,
    TOTAL,
    TOTAL_OF_A_GROUP,
    label_of,
    named_rows,
    summary_word,
)
from linalg_pca.io.layout.rows import JUDGED_COLUMNS, Row, non_empty, user_skips, values_of

# A long file cannot be added up in advance. A row that outweighs this many is rarely data.
LEADING_ROWS = 2000
# Skipped rows beyond this many are counted, and not listed.
MAX_LISTED = 8

# The positions of the rows that may be summaries, each with its evidence unless both kinds agree.
Evidence = dict[int, str | None]
BY_LABEL = "its label, which its values do not prove"
BY_VALUES = "its values alone"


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
    """Return the labels to ask about further down. Those that the data on top use are data."""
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
    named = named_rows(labels)
    if len(named) == len(rows):  # With no rows to summarise, the statistics are the data.
        return {}
    values = values_of(rows, range(min(len(rows[0].cells), JUDGED_COLUMNS)))
    evidence = _of_doubtful_rows(values, labels, named)
    hinted = {i for i, label in enumerate(labels) if MAYBE_TOTAL.search(label)}
    for i in sums.sum_of_the_rest(values, hinted, named, whole):
        evidence[i] = None if i in hinted else BY_VALUES
    return evidence | _of_named_rows(values, labels, named, whole)


def _of_named_rows(values: Array, labels: list[str], named: list[int], whole: bool) -> Evidence:
    """Every row that is plainly called a total or a statistic is skipped or asked about."""
    data_rows = np.delete(np.arange(len(values)), named)
    data = values[data_rows]
    totals = [i for i in named if TOTAL.fullmatch(labels[i])]
    agreed = [i for i in totals if sums.is_total(values[i], data)]

    # Between other rows, "Average" may be a grade, whose values are middling too.
    at_an_end = [i for i in named if not data_rows[0] < i < data_rows[-1]]
    statistics = [i for i in at_an_end if i not in totals]
    # One statistic vouches for those beside it. Part of a table cannot check any.
    if not whole or any(sums.is_statistic(values[i], data) for i in statistics):
        agreed += statistics
    return dict.fromkeys(named, BY_LABEL) | dict.fromkeys(agreed, None)


def _of_doubtful_rows(values: Array, labels: list[str], named: list[int]) -> Evidence:
    """Judge labels such as "East Total", "World" or a repeated "Total", which may name data.

    Rows that share the word are judged together, since one among many may add up by chance.
    """
    words = list(map(summary_word, labels))
    doubtful = {i for i, word in enumerate(words) if word} - set(named)
    if not doubtful:
        return {}
    summaries = sorted(doubtful.union(named))
    rows = values[summaries]
    groups = sums.groups_around(values, summaries)
    is_mean = np.array([bool(MAYBE_MEAN.search(labels[i])) for i in summaries])
    proven = groups.summed_by(rows) & ~is_mean
    likely = np.where(is_mean, groups.averaged_by(rows), proven | groups.perhaps_summed_by(rows))

    judged = [(k, i) for k, i in enumerate(summaries) if i in doubtful]
    uses = Counter(words[i] for _, i in judged)
    likely_uses = Counter(words[i] for k, i in judged if likely[k])
    return {
        i: None if proven[k] else BY_LABEL
        for k, i in judged
        if 2 * likely_uses[words[i]] >= uses[words[i]]
    }
