"""How many components to keep, when the caller gives a count or a fraction of the variance."""

from typing import Any

import numpy as np

from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EPS, Array

#: An int is a number of components. A float is the fraction of the total variance to reach.
Goal = int | float

# A cumulative ratio that falls short of a fraction by only this much rounding has reached it.
_FRACTION_SLACK = 16 * EPS


def is_fraction(goal: Goal) -> bool:
    return isinstance(goal, float)


def checked_goal(n_components: Any, most: int) -> Goal:
    """Return the goal that `n_components` sets, where there are `most` components in all."""
    is_mle = isinstance(n_components, str) and n_components == "mle"
    if n_components is None or is_mle:  # Minka's estimate needs every variance first.
        return most
    if isinstance(n_components, float | np.floating):
        if 0 < n_components < 1:
            return float(n_components)
        raise InputError(
            f"n_components is {n_components}. A fraction of the variance lies between 0 and 1, "
            "a count is an int, and None keeps all."
        )
    alternatives = (
        " (the fewer of the rows and the non-empty columns), a fraction, 'mle', 'cv' or None"
    )
    return whole_number(n_components, "n_components", 1, most, alternatives)


def count_for(goal: Goal, variances: Array, total: float) -> int:
    """Return how many leading variances meet the goal, or one more than there are if all do not."""
    if not is_fraction(goal):
        return int(goal)
    cumulative = variances.clip(0).cumsum()
    falling_short = int(cumulative.searchsorted((goal - _FRACTION_SLACK) * total))
    return falling_short + 1
