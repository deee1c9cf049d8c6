"""A distinct name for each row of a transposed table, from the columns that annotate it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from linalg_pca.core.text import counted, listed
from linalg_pca.io.cells import is_gap, is_number
from linalg_pca.io.columns.names import composed, distinct

Annotations = Mapping[str, Sequence[str]]

# A column of names has at least this share of different cells. One of chromosomes has not.
VARIED = 0.5


class RowNames(NamedTuple):
    """The names, the column that gave them, and what a reader should know about them."""

    names: list[str]
    column: str | None
    notes: list[str]


def name_rows(
    annotations: Annotations, n_rows: int, preferred: Collection[str], fitted: Collection[str]
) -> RowNames:
    """Name the rows by the column that holds a model's `fitted` names, or else the likeliest."""
    if not annotations:
        note = f"Transposed the table. No column names its rows, so they are V1 to V{n_rows}."
        return RowNames([f"V{i + 1}" for i in range(n_rows)], None, [note])

    column = _naming_column(annotations, preferred, set(fitted))
    notes = [f"Transposed the table. Its rows are the variables, named by {column!r:.60}."]
    rows = zip(annotations[column], *annotations.values(), strict=True)
    names = [_first_name(cells) or f"V{i + 1}" for i, cells in enumerate(rows)]

    repeated = [name for name, uses in Counter(names).items() if uses > 1]
    if repeated:
        names, means = _told_apart(names, set(repeated), annotations)
        count = counted(len(repeated), "repeated name")
        notes.append(f"Kept every row of {count}, told apart by {means}: {listed(repeated, 3)}.")
    return RowNames(names, column, notes)


def _naming_column(annotations: Annotations, preferred: Collection[str], fitted: set[str]) -> str:
    words = [name for name, cells in annotations.items() if not all(map(_is_no_word, cells))]
    chosen = [name for name in words if name in preferred]

    def merits(name: str) -> tuple[int, bool, bool, bool]:
        kinds = set(annotations[name])
        is_varied = len(kinds) >= VARIED * len(annotations[name])
        return len(kinds & fitted), is_varied, chosen == [name], name in words

    return max(annotations, key=merits)  # Of equals, the first.


def _is_no_word(cell: str) -> bool:
    return is_gap(cell) or is_number(cell)


def _first_name(cells: Sequence[str]) -> str:
    """A gene with no symbol goes by its id."""
    return composed(next((cell for cell in cells if not is_gap(cell)), cells[0]))


def _told_apart(
    names: list[str], repeated: set[str], annotations: Annotations
) -> tuple[list[str], str]:
    """Add an id to each repeated name, since an id holds in a file of another order. Or a count."""
    for column, cells in annotations.items():
        pairs = zip(names, cells, strict=True)
        longer = [f"{name} ({composed(id_)})" if name in repeated else name for name, id_ in pairs]
        if len(set(longer)) == len(longer):
            return longer, f"{column!r:.60}"
    return distinct(names), "their order in the file"
