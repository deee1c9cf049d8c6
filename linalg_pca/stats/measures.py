"""T², Q and cos² of one block of rows."""

from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.as_fitted import score_unit
from linalg_pca.fit.components import Components
from linalg_pca.fit.incomplete import Completed, completed
from linalg_pca.fit.residuals import split_complete
from linalg_pca.stats.limits.gaps import q_factors
from linalg_pca.tables.table import Table


class Measures(NamedTuple):
    """The measures of one block of rows, and its kind of frame. `t2_terms` holds each yᵢ²/λᵢ."""

    t2_terms: Array
    cos2: Array
    distances: Array
    library: str | None
    index: Any


def row_measures(fit: Components, table: Table, missing: str | None = None) -> Measures:
    """Return the measures of each row. Squares are taken in `score_unit`, to stay in range."""
    unit = score_unit(fit)
    parts = [scores_and_q(fit, block) for block in completed(fit, table, missing)]
    scores, q = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    whitened_scores = scores / (fit._score_divisors / unit)
    squares = scores**2
    squared_lengths = (squares.sum(axis=1) + q)[:, None]
    # A row at the mean keeps its squares, which are zeros.
    cos2 = np.divide(squares, squared_lengths, out=squares, where=squared_lengths > 0)
    return Measures(
        t2_terms=whitened_scores**2,
        cos2=cos2,
        distances=unit * np.sqrt(q),
        library=table.library,
        index=table.index,
    )


def scores_and_q(fit: Components, block: Completed) -> tuple[Array, Array]:
    """Return both in `score_unit`. The Q of a row with gaps is scaled to that of a complete row."""
    rows = split_complete(fit, block.table)
    q = rows.residuals + rows.strays
    if len(block.gap_rows) and fit._has_residual:
        q *= q_factors(fit, block)
    return rows.scores, q
