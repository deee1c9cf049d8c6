"""Whole weights as scikit-learn means them: a weight of 2 gives just the fit of a repeated row."""

from typing import Any

import numpy as np

from linalg_pca.core.checks import row_weights
from linalg_pca.core.memory import require_room
from linalg_pca.tables.table import Table


def with_rows_for_every_component(table: Table, weights: Any, k: int | None) -> tuple[Table, Any]:
    """Return the table and its weights, with rows repeated if k components need more of them.

    A fit has no more components than rows. Repeating a row adds one, though it has no variance.
    """
    weights = row_weights(weights, table.n_rows)
    counted = np.flatnonzero(weights)
    wanted = min(table.n_columns if k is None else k, table.n_columns, float(weights.sum()))
    if wanted <= len(counted) or (weights != np.floor(weights)).any():
        return table, weights
    require_room(int(wanted) * table.n_columns, f"{wanted:,.0f} axes", "Ask for fewer components.")

    # The first rows are copied as often as their weights allow, until there are enough.
    copies_so_far = np.minimum((weights[counted] - 1).cumsum(), wanted - len(counted))
    copies = np.diff(copies_so_far, prepend=0).astype(int)
    rows = np.concatenate([counted, counted.repeat(copies)])
    return table.rows(rows), np.concatenate([weights[counted] - copies, np.ones(copies.sum())])
