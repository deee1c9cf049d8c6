"""Two checks on the numbers as they are read, for values that may not be what they seem.

`FillValues` notes codes such as -999, which probably mark gaps but are never taken as gaps.
`RoundedIntegers` refuses integers that float64 would blur, such as times in nanoseconds.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.text import listed
from linalg_pca.io.cells import Notation

# An extreme value that occurs less often than this is an outlier, and no code.
MIN_REPEATS = 3
# A value is extreme if the nearest other lies this many interquartile ranges away, and this many
# median steps between values. The second condition spares the ends of a scale such as 1 to 5.
MIN_QUARTILE_RANGES = 1.5
MIN_STEPS = 5
# A code is extreme in at least this share of the columns that hold it. A large count is so in few.
MIN_SHARE_OF_COLUMNS = 0.25
# These bound the time that a wide table takes, and the length of the account.
MAX_COLUMNS = 100
MAX_NOTES = 3

# Rounding by this share of a column's range leaves its variance about six right digits.
MAX_RELATIVE_ROUNDING = 1e-6
# 2⁵³ has 16 digits, and the largest float64 has 309.
_INEXACT_DIGITS = range(16, 309)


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
        extreme_in: dict[float, list[str]] = {}
        for j, value in zip(columns[recurs], values[recurs].tolist(), strict=True):
            if j <= judged[-1] and _is_extreme(value, numbers[:, j]):
                extreme_in.setdefault(value, []).append(names[j])
        for value, extreme in extreme_in.items():
            n_holding = (numbers[:, judged] == value).any(axis=0).sum()
            if len(extreme) >= MIN_SHARE_OF_COLUMNS * n_holding:
                code = notation.spelled(value)
                self._notes.setdefault(
                    value,
                    f"The value {code} recurs far from all others in {listed(extreme, most=3)}. It "
                    f"was read as a number. If it marks a missing cell, pass --na {code}.",
                )


def _is_extreme(value: float, column: Array) -> bool:
    others = column[(column != value) & ~np.isnan(column)]
    distinct = np.unique(others)
    if len(distinct) < 2:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        distance = abs(distinct - value).min()
        lower, upper = np.quantile(others, [0.25, 0.75])
        step = np.median(np.diff(distinct))
        return bool(distance > max(MIN_QUARTILE_RANGES * (upper - lower), MIN_STEPS * step))


class RoundedIntegers:
    """Follows the range of each column whose first cells are integers that float64 rounds."""

    def __init__(self, sample: Mapping[str, Sequence[str]], used: Sequence[str]) -> None:
        self.names = {j: name for j, name in enumerate(used) if _are_rounded(sample[name])}
        self.low = dict.fromkeys(self.names, np.inf)
        self.high = dict.fromkeys(self.names, -np.inf)

    def watch(self, numbers: Array) -> None:
        for j in self.names:
            self.low[j] = np.fmin.reduce(numbers[:, j], initial=self.low[j])
            self.high[j] = np.fmax.reduce(numbers[:, j], initial=self.high[j])

    def require_negligible(self) -> None:
        for j, name in self.names.items():
            low = self.low[j]
            high = self.high[j]
            step = np.spacing(max(abs(low), abs(high)))
            if step > MAX_RELATIVE_ROUNDING * (high - low):
                raise InputError(
                    f"Column {name!r} holds integers that would be rounded to multiples of "
                    f"{step:,.0f}, though they span only about {max(high - low, step):,.0f}. "
                    f"Subtract {low:.0f} from them, or set the column aside with --label."
                )


def _are_rounded(cells: Sequence[str]) -> bool:
    long = {cell.lstrip("+-") for cell in cells if len(cell) in _INEXACT_DIGITS}
    rounded = any(digits.isdecimal() and int(digits) != float(digits) for digits in long)
    return rounded and len(set(cells)) > 1  # Rounding does not harm a constant.
