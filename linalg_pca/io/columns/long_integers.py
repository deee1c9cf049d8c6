"""Integers with more digits than float64 holds, such as times in nanoseconds."""

from collections.abc import Mapping, Sequence

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array

# Rounding by this share of a column's range leaves its variance about six right digits.
NEGLIGIBLE = 1e-6
# 2⁵³ has 16 digits, and the largest float64 has 309.
_INEXACT_DIGITS = range(16, 309)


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
            if step > NEGLIGIBLE * (high - low):
                raise InputError(
                    f"Column {name!r} holds integers that would be rounded to multiples of "
                    f"{step:,.0f}, though they span only about {max(high - low, step):,.0f}. "
                    f"Subtract {low:.0f} from them, or set the column aside with --label."
                )


def _are_rounded(cells: Sequence[str]) -> bool:
    long = {cell.lstrip("+-") for cell in cells if len(cell) in _INEXACT_DIGITS}
    rounded = any(digits.isdecimal() and int(digits) != float(digits) for digits in long)
    return rounded and len(set(cells)) > 1  # A constant stays one.
