"""The annotations of a transposed table: columns that describe its rows, such as a gene's symbol.

`sample_roles` tells them from the samples, and `name_rows` takes each row's name from them.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.text import counted, listed
from linalg_pca.io.cells import any_value, is_gap, is_number
from linalg_pca.io.columns.names import column_names, composed, distinct, resolve
from linalg_pca.io.columns.roles import (
    IDENTIFIER,
    MIN_COUNTER_ROWS,
    Roles,
    ambiguous_column,
    assign_roles,
)
from linalg_pca.io.layout.numeric_header import is_monotonic
from linalg_pca.io.layout.row_labels import is_summary
from linalg_pca.io.opened import OpenFile
from linalg_pca.io.options import Options

ANNOTATION = "annotation of the rows"
SUMMARY = "a total or a statistic of the samples"

# Names of numeric annotations, which no sample would have. A unit may follow.
_ANNOTATION = re.compile(
    r"(?i)(gene|probe|feature|variable|entrez([\W_]?gene)?([\W_]?id)?|gene[\W_]?id"
    r"|(gene|transcript|effective|chrom)?[\W_]?(start|end|stop|length|width)([\W_]position)?"
    r"|chr(om(osome)?)?(_name)?|pos(ition)?|\(c\)m|strand|gc([\W_]content)?|gweight"
    r"|basemean|aveexpr|log2?[\W_]?(fc|foldchange)|p[\W_]?val(ue)?|padj|fdr"
    r"|wave[\W_]?(length|number)s?|raman[\W_]?shift|frequency|nm|cm\^?-1|ppm|m/?z)"
    r"([\W_]+(nm|[uµμ]m|cm\^?-1|1/cm|hz|bp)\W?)?"
)

Annotations = Mapping[str, Sequence[str]]

# A column of names has at least this share of distinct cells, unlike one of chromosomes.
MIN_DISTINCT_SHARE = 0.5


def sample_roles(opened: OpenFile, options: Options) -> Roles:
    """Return the samples as the used columns, and the annotations as the labels.

    The options must name only columns. As in any table, --columns overrides every rule.
    """
    names = column_names(opened)
    chosen = set(resolve(options.columns, names))
    declared = {j: why for j, name in enumerate(names) if (why := _why_no_sample(name, options))}
    if opened.names and not opened.names[0] and _is_an_axis(opened):
        declared[0] = ANNOTATION
    roles = assign_roles(
        replace(opened, declared_labels={**declared, **opened.declared_labels}), options
    )
    if not chosen:
        roles = _with_numbered_ids(roles, names)
    roles.require_numbers()
    if opened.names is None and roles.labels and options.header is None:
        # Samples are often numbered, and nothing tells such a header from a row of counts.
        raise InputError(
            "The first row could be the samples' numbers, or a variable. "
            "Give --header the row of the samples' names, or 0 if they have none."
        )

    is_bare_array = opened.names is None and 0 in opened.declared_numeric
    first_may_be_an_axis = roles.used[0] == names[0] and not (
        roles.labels or chosen or is_bare_array
    )
    if first_may_be_an_axis and _is_an_axis(opened):
        raise ambiguous_column(names[0], opened.sample[0])
    return roles


def _with_numbered_ids(roles: Roles, names: list[str]) -> Roles:
    """Make samples of columns such as "ID_17", which were taken for columns of identifiers."""
    ids = [name for name, reason in roles.set_aside.items() if reason == IDENTIFIER]
    samples = {*roles.used, *(name for name in ids if name[-1].isdigit())}
    return roles._replace(
        used=[name for name in names if name in samples],
        labels=[name for name in roles.labels if name not in samples],
        set_aside={name: why for name, why in roles.set_aside.items() if name not in samples},
    )


def _why_no_sample(name: str, options: Options) -> str | None:
    if _ANNOTATION.fullmatch(name):
        return ANNOTATION
    return SUMMARY if is_summary(name.lower()) and options.totals != "keep" else None


def _is_an_axis(opened: OpenFile) -> bool:
    """Return whether the first column only rises or only falls, as wavelengths do."""
    values = np.array(list(map(any_value, opened.sample[0])), float)
    return len(values) >= MIN_COUNTER_ROWS and bool(is_monotonic(values))


def name_rows(
    annotations: Annotations, n_rows: int, preferred: Collection[str], fitted: Collection[str]
) -> tuple[list[str], list[str]]:
    """Return the rows' names, and notes on them. A column of a model's `fitted` names is best."""
    if not annotations:
        note = f"Transposed the table. No column names its rows, so they are V1 to V{n_rows}."
        return [f"V{i + 1}" for i in range(n_rows)], [note]

    column = _naming_column(annotations, preferred, set(fitted))
    notes = [f"Transposed the table. Its rows are the variables, named by {column!r:.60}."]
    rows = zip(annotations[column], *annotations.values(), strict=True)
    names = [_first_name(cells) or f"V{i + 1}" for i, cells in enumerate(rows)]

    repeated = [name for name, uses in Counter(names).items() if uses > 1]
    if repeated:
        names, added = _made_distinct(names, set(repeated), annotations)
        count = counted(len(repeated), "repeated name")
        notes.append(f"Kept every row of {count}, told apart by {added}: {listed(repeated, 3)}.")
    return names, notes


def _naming_column(annotations: Annotations, preferred: Collection[str], fitted: set[str]) -> str:
    words = [name for name, cells in annotations.items() if not all(map(_is_no_word, cells))]
    chosen = [name for name in words if name in preferred]

    def preference(name: str) -> tuple[int, bool, bool, bool]:
        kinds = set(annotations[name])
        is_varied = len(kinds) >= MIN_DISTINCT_SHARE * len(annotations[name])
        return len(kinds & fitted), is_varied, chosen == [name], name in words

    return max(annotations, key=preference)  # Of equals, the first.


def _is_no_word(cell: str) -> bool:
    return is_gap(cell) or is_number(cell)


def _first_name(cells: Sequence[str]) -> str:
    """Return the first cell that is no gap, so that a gene with no symbol is named by its id."""
    return composed(next((cell for cell in cells if not is_gap(cell)), cells[0]))


def _made_distinct(
    names: list[str], repeated: set[str], annotations: Annotations
) -> tuple[list[str], str]:
    """Add an id to each repeated name, or else a count, and say which was added.

    An id is preferred, since it names the same row in a file that is sorted otherwise.
    """
    for column, cells in annotations.items():
        pairs = zip(names, cells, strict=True)
        longer = [f"{name} ({composed(id_)})" if name in repeated else name for name, id_ in pairs]
        if len(set(longer)) == len(longer):
            return longer, f"{column!r:.60}"
    return distinct(names), "their order in the file"
