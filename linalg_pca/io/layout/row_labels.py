"""The labels that mark a row as a total or a statistic of other rows."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, islice

from linalg_pca.io.layout.rows import Row

TOTAL = re.compile(
    r"(grand |sub-?)?tota(l[se]?|al)|sum|summe|(ins)?gesamt|somme|итого|всего|[合総总小]?[計计]"
)
TOTAL_OF_A_GROUP = re.compile(r".+ total|total .+")
STATISTIC = re.compile(
    r"mean|average|avg|mittelwert|moyenne|平均値?|median|count|variance|minimum|maximum"
    r"|st(andar)?d?[._ ]*(dev(iation)?|err(or)?)|标准差|標準偏差"
)
# These may also name a row of data: "World" a region, "Total fat" an item, "Max" a person.
MAYBE_TOTAL = re.compile(
    r"\b(total|all|overall|world|national)\b|^(全国|全國|全体|総数|전국|합계)$"
)
MAYBE_MEAN = re.compile(r"\b(mean|average)\b")
_MAYBE_STATISTIC = re.compile(r"s\.?d|std|sem?|var|cv|n|min|max|range|q[13]|(25|50|75)%")


def label_of(row: Row) -> str:
    """Return the row's first cell, or else the name of a total that follows a code."""
    cells = [cell.lower().rstrip(" :.") for cell in islice(filter(None, row.cells), 2)]
    last = cells[-1]
    if last[:1].isalpha() and (TOTAL.fullmatch(last) or MAYBE_TOTAL.search(last)):
        return last
    return cells[0]


def is_summary(label: str) -> bool:
    return bool(TOTAL.fullmatch(label) or STATISTIC.fullmatch(label))


def summary_word(label: str) -> str | None:
    """Return the word by which a label may mark a total or a mean: "total" in "east total"."""
    match = TOTAL.fullmatch(label) or MAYBE_TOTAL.search(label) or MAYBE_MEAN.search(label)
    return match[0] if match else None


def labelled_summaries(labels: Sequence[str]) -> list[int]:
    """Return the rows that are plainly called totals or statistics."""
    uses = Counter(labels)  # A label that rows share may be a category, unless it is "Subtotal".
    own = [label if uses[label] == 1 or label.startswith("sub") else "" for label in labels]
    named: list[int] = []
    for may_be_summaries, adjoining in groupby(range(len(own)), lambda i: _may_be_summary(own[i])):
        if may_be_summaries:
            run = list(adjoining)
            named += run[_first_summary([own[i] for i in run]) :]
    return named


def _may_be_summary(label: str) -> bool:
    return is_summary(label) or bool(_MAYBE_STATISTIC.fullmatch(label))


def _first_summary(labels: Sequence[str]) -> int:
    """Return where the summaries begin. "sd" or "n" counts only after "mean" or the like.

    If both "min" and "max" are among the labels, all of them count.
    """
    if {"min", "max"} <= set(labels):
        return 0
    return next((i for i, label in enumerate(labels) if is_summary(label)), len(labels))
