"""Numbers such as -999 that probably mark gaps. They are reported, and never taken as gaps."""

from collections.abc import Sequence

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.text import listed
from linalg_pca.io.cells import Notation

# A far value that occurs less often than this is an outlier.
MIN_REPEATS = 3
# A value is far if the nearest other lies this many interquartile ranges away, and this many usual
# steps between values. The second keeps the ends of a scale such as 1 to 5 from being far.
MIN_QUARTILE_RANGES = 1.5
MIN_STEPS = 5
# A code is far in at least this share of the columns that hold it. A large count is far in few.
MIN_SHARE_OF_COLUMNS = 0.25
# These bound the time that a wide table takes, and the length of the account.
MAX_COLUMNS = 100
MAX_NOTES = 3


class FillValues:
    """Looks for a value that recurs far from the others, whenever a column's range grows."""

    def __init__(self) -> None:
        self._ends: Array | float = np.nan
        self._notes: dict[float, str] = {}

    @property
    def notes(self) -> list[str]:
        return list(self._notes.values())[:MAX_NOTES]

    def watch(self, numbers: Array, names: Sequence[str], notation: Notation) -> None:
        if len(numbers) <= MIN_REPEATS:
            return
        ends = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
        before = np.broadcast_to(self._ends, ends.shape)
        self._ends = np.array([np.fmin(ends[0], before[0]), np.fmax(ends[1], before[1])])
        sides, columns = np.nonzero((self._ends != before) & ~np.isnan(ends))
        values = ends[sides, columns]
        recurs = (numbers[:, columns] == values).sum(axis=0) >= MIN_REPEATS

        judged = np.unique(columns[recurs])[:MAX_COLUMNS]
        far_columns: dict[float, list[str]] = {}
        for j, value in zip(columns[recurs], values[recurs].tolist(), strict=True):
            if j <= judged[-1] and _is_far(value, numbers[:, j]):
                far_columns.setdefault(value, []).append(names[j])
        for value, far in far_columns.items():
            n_holding = (numbers[:, judged] == value).any(axis=0).sum()
            if len(far) >= MIN_SHARE_OF_COLUMNS * n_holding:
                code = notation.spelled(value)
                self._notes.setdefault(
                    value,
                    f"The value {code} recurs far from all others in {listed(far, most=3)}. It was "
                    f"read as a number. If it marks a missing cell, pass --na {code}.",
                )


def _is_far(value: float, column: Array) -> bool:
    others = column[(column != value) & ~np.isnan(column)]
    distinct = np.unique(others)
    if len(distinct) < 2:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        distance = abs(distinct - value).min()
        lower, upper = np.quantile(others, [0.25, 0.75])
        step = np.median(np.diff(distinct))
        return bool(distance > max(MIN_QUARTILE_RANGES * (upper - lower), MIN_STEPS * step))
