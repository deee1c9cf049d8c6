"""Rows with gaps, made ready to score. The rest of the package then sees complete rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.as_fitted import centred_as_fitted, checked_scores, require_fitted_width
from linalg_pca.fit.components import Components
from linalg_pca.fit.conditional import GapModel
from linalg_pca.tables.table import Fill, Table

#: What is done about gaps by default, for each way that a fit can have treated its own.
DEFAULT_RULES = {"raise": "raise", "drop": "raise", "mean": "mean", "impute": "estimate"}
# A dense table is completed in copies of about this many cells, or 32 MB.
_SLAB_CELLS = 2**22
_NO_GAPS = np.empty(0, int)


class Completed(NamedTuple):
    """Rows that can be scored, and the places of the cells that were estimated for that.

    The `log_determinants` are those of `Estimates`.
    """

    table: Table
    gap_rows: Array = _NO_GAPS
    gap_columns: Array = _NO_GAPS
    log_determinants: Array | float = 0.0


def gap_rule(fit: Components, missing: Any) -> str:
    """Return the caller's rule, checked, or the fit's own."""
    if missing is None:
        return DEFAULT_RULES[fit.missing]
    if not isinstance(missing, str) or missing not in DEFAULT_RULES.values():
        raise InputError(f"missing is {missing!r:.60}. Choose 'raise', 'estimate' or 'mean'.")
    if missing == "mean" and not fit.centered and fit._column_means is None:
        raise InputError("This uncentred fit has no means for the gaps. Use missing='estimate'.")
    return missing


def completed(fit: Components, table: Table, missing: str | None) -> Iterator[Completed]:
    """Yield the rows in order, in one block or more. Under "raise", any gaps are still in them."""
    rule = gap_rule(fit, missing)
    if rule == "raise" or not table.has_gaps():
        yield Completed(table)
        return
    require_fitted_width(fit, table)
    if rule == "mean":
        yield Completed(_with_means(fit, table))
    else:
        yield from estimated_blocks(fit, GapModel.of(fit), table)


def estimated_blocks(fit: Components, model: GapModel, table: Table) -> Iterator[Completed]:
    """Yield copies of the rows in order, with what the model expects in their gaps."""
    height = table.n_rows if table.is_sparse else 1 + _SLAB_CELLS // table.n_columns
    for top in range(0, table.n_rows, height):
        yield _estimated(fit, model, table.rows(slice(top, top + height)))


def _with_means(fit: Components, table: Table) -> Table:
    if fit._column_means is None:
        return _filled_with(table, fit.origin, fit.remainder)
    return _filled_with(table, fit._column_means, np.zeros(table.n_columns))


def _filled_with(table: Table, value: Array, remainder: Array) -> Table:
    stored_value = value if table.base is None else value - table.base
    return replace(table, fill=Fill(stored_value, remainder))


def _estimated(fit: Components, model: GapModel, table: Table) -> Completed:
    """Return a copy of the rows, with the value that the model expects in each gap."""
    with_zeros = _filled_with(table, fit.origin, fit.remainder)

    def cells_of(rows: Array) -> Array:
        return centred_as_fitted(fit, with_zeros.rows(rows)).whole()

    rows, columns = gap_places(table)
    takes_part = ~fit._is_empty[columns]
    scaled = np.zeros(len(rows))
    log_determinants = np.zeros(table.n_rows)
    if model.axes.size:
        scores = checked_scores(centred_as_fitted(fit, with_zeros), model.axes, np.float64)
        estimates = model.expected(scores, rows[takes_part], columns[takes_part], cells_of)
        scaled[takes_part] = estimates.values
        log_determinants = estimates.log_determinants
    from_origin = fit.remainder[columns] + fit.scale[columns] * scaled

    if table.is_sparse:
        copy = replace(table, values=table.values.astype(np.float64))
        copy.values.data[np.isnan(copy.values.data)] = fit.origin[columns] + from_origin
    else:  # The copy is held less the origin, so that a large offset does not round the estimates.
        copy = replace(table, values=table.less(fit.origin), base=fit.origin)
        copy.values[rows, columns] = from_origin
    return Completed(copy, rows[takes_part], columns[takes_part], log_determinants)


def gap_places(table: Table) -> tuple[Array, Array]:
    """Return the row and column of each gap, row by row."""
    x = table.values
    if not table.is_sparse:
        rows, columns = np.nonzero(np.isnan(x))
        return rows, columns
    entries = np.flatnonzero(np.isnan(x.data))
    return x.indptr.searchsorted(entries, side="right") - 1, x.indices[entries]
