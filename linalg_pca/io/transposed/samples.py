"""Which columns of a transposed table are samples, and which annotate its rows."""

import re
from dataclasses import replace

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.io.cells import any_value
from linalg_pca.io.columns.names import column_names, resolve
from linalg_pca.io.columns.roles import COUNTED_ROWS, IDENTIFIER, Roles, assign_roles, unclear
from linalg_pca.io.layout.row_labels import is_summary
from linalg_pca.io.opened import OpenFile
from linalg_pca.io.options import Options

ANNOTATION = "annotation of the rows"
SUMMARY = "a total or a statistic of the samples"

# Names that head numbers in such tables, and that no sample would have. A unit may follow.
_ANNOTATION = re.compile(
    r"(?i)(gene|probe|feature|variable|entrez([\W_]?gene)?([\W_]?id)?|gene[\W_]?id"
    r"|(gene|transcript|effective|chrom)?[\W_]?(start|end|stop|length|width)([\W_]position)?"
    r"|chr(om(osome)?)?(_name)?|pos(ition)?|\(c\)m|strand|gc([\W_]content)?|gweight"
    r"|basemean|aveexpr|log2?[\W_]?(fc|foldchange)|p[\W_]?val(ue)?|padj|fdr"
    r"|wave[\W_]?(length|number)s?|raman[\W_]?shift|frequency|nm|cm\^?-1|ppm|m/?z)"
    r"([\W_]+(nm|[uµμ]m|cm\^?-1|1/cm|hz|bp)\W?)?"
)


def sample_roles(opened: OpenFile, options: Options) -> Roles:
    """Return the samples as the used columns, and the annotations as the labels.

    The options must name only columns. As in any table, --columns overrides every rule.
    """
    names = column_names(opened)
    chosen = set(resolve(options.columns, names))
    declared = {j: why for j, name in enumerate(names) if (why := _why_no_sample(name, options))}
    if opened.names and not opened.names[0] and _is_an_axis(opened):
        declared[0] = ANNOTATION
    roles = assign_roles(replace(opened, labels={**declared, **opened.labels}), options)
    if not chosen:
        roles = _with_numbered_ids(roles, names)
    roles.require_numbers()
    if opened.names is None and roles.labels and options.header is None:
        # Samples are often numbered, and nothing tells such a header from a row of counts.
        raise InputError(
            "The first row could be the samples' numbers, or a variable. "
            "Give --header the row of the samples' names, or 0 if they have none."
        )

    is_bare_array = opened.names is None and 0 in opened.typed
    first_is_doubtful = roles.used[0] == names[0] and not (roles.labels or chosen or is_bare_array)
    if first_is_doubtful and _is_an_axis(opened):
        raise unclear(names[0], opened.sample[0])
    return roles


def _with_numbered_ids(roles: Roles, names: list[str]) -> Roles:
    """Take back columns such as "ID_17". That is one sample's id, and heads no column of ids."""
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
    steps = np.diff(np.array(list(map(any_value, opened.sample[0])), float))
    return len(steps) + 1 >= COUNTED_ROWS and bool((steps > 0).all() or (steps < 0).all())
