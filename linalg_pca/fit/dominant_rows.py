"""The few rows that make nearly all of PC1, as a row of fill values such as −999 does."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linalg_pca.core.results import Array

if TYPE_CHECKING:
    from linalg_pca.tables.passes.centred import Centred

#: Rows dominate if so few of them make this share of PC1's variance. Gaussian rows hardly ever do.
MIN_SHARE = 0.75
MAX_ROWS = 5
#: In a short table, any few rows hold much of the variance. So one row in this many may be named.
ROWS_PER_DOMINANT_ROW = 10
#: This many leading rows are scored first, to spare nearly every fit another pass over its table.
SAMPLE_ROWS = 24
#: Beside dominant rows, the others average under 1 − MIN_SHARE of an equal share. A sample that
#: averages over twice that is taken to show that there are none.
MIN_ORDINARY_SHARE = 2 * (1 - MIN_SHARE)


class DominantRows(NamedTuple):
    """What a message calls each row, largest first, and their joint share of PC1's variance."""

    names: tuple[str, ...]
    share: float


def named_row(label: object) -> str:
    """Return what a message calls the row with this label, which may be "row 7" already."""
    text = str(label)
    return text if re.fullmatch(r"row \d+", text) else f"row {text!r:.60}"


def dominant_among(
    shares: Array, n_rows: int, name_of: Callable[[int], str]
) -> DominantRows | None:
    """Return the rows that dominate a table of `n_rows`, given at least the largest shares."""
    most = min(MAX_ROWS, n_rows // ROWS_PER_DOMINANT_ROW)
    candidates = np.flatnonzero(shares >= (1 - MIN_SHARE) / MAX_ROWS)
    largest = candidates[np.argsort(-shares[candidates], kind="stable")[:most]]
    share = float(shares[largest].sum())
    if not share >= MIN_SHARE:
        return None
    return DominantRows(tuple(name_of(int(i)) for i in largest), min(share, 1.0))


def dominant_rows(
    centred: "Centred", axis: Array, variance: float, name_of: Callable[[int], str]
) -> DominantRows | None:
    """Return the rows that dominate the component with this axis and variance."""
    n = centred.n
    if centred.is_factor or n < ROWS_PER_DOMINANT_ROW or not variance > 0:
        return None
    sample_size = min(n, SAMPLE_ROWS)
    squares = np.square(centred.scores(axis[:, None], slice(0, sample_size))).ravel().tolist()
    has_no_large_row = max(squares) < MIN_SHARE / MAX_ROWS * variance
    if has_no_large_row and sum(squares) / sample_size > MIN_ORDINARY_SHARE * variance / n:
        return None
    scores = centred.scores(axis[:, None], slice(0, n)).ravel()
    return dominant_among(scores**2 / variance, n, name_of)
