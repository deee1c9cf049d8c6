"""Which eigenvalues are wanted: those at one end of the spectrum, or at both.

A Krylov space approaches both ends at once. So the choice changes nothing in the Lanczos step. It
only ranks the Ritz values, and so decides which of them a restart keeps.
"""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.eigen.lanczos.advice import FOR_SHIFT

UPPER_END = 1
LOWER_END = -1


class Which(NamedTuple):
    """The ends of the spectrum at which wanted values lie, each given by its sign."""

    ends: tuple[int, ...]

    def priority(self, values: Any) -> Any:
        """Return λ, −λ or |λ|, whichever is larger for the values that are more wanted."""
        return np.abs(values) if len(self.ends) == 2 else self.ends[0] * values

    def order(self, values: Array) -> Array:
        """Return the indices of the values, most wanted first. Ties keep their order."""
        return np.argsort(-self.priority(values), kind="stable")


LARGEST = Which((UPPER_END,))
SMALLEST = Which((LOWER_END,))
MAGNITUDE = Which((UPPER_END, LOWER_END))

# The short names are those of SciPy's `eigsh`.
_BY_NAME = {
    "largest": LARGEST,
    "smallest": SMALLEST,
    "magnitude": MAGNITUDE,
    "LA": LARGEST,
    "SA": SMALLEST,
    "LM": MAGNITUDE,
}
_REFUSALS = {
    "SM": "The values nearest zero can lie inside the spectrum, and only its ends are searched. "
    "For a positive semidefinite matrix, choose 'smallest'. For any other, use eigh, or take "
    f"sigma = 0 in what follows. {FOR_SHIFT}",
    "BE": "For a fixed number from each end, call once with 'largest' and once with 'smallest'.",
}


def checked_which(name: Any) -> Which:
    remedy = "Choose 'largest', 'smallest' or 'magnitude'."
    if isinstance(name, str):
        if name in _BY_NAME:
            return _BY_NAME[name]
        remedy = _REFUSALS.get(name, remedy)
    elif isinstance(name, Real):
        remedy += " To set the tolerance, write tol=."
    raise InputError(f"which is {name!r:.30}. {remedy}")
