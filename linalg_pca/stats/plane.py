"""The plane of two components, in which rows and variables are drawn."""

from typing import Any

import numpy as np

from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.result import PCAResult


def checked_pair(components: Any, n_components: int, name: str = "components") -> tuple[int, int]:
    """Return two different components, numbered from 1. A fit of only one still has (1, 2)."""
    if not isinstance(components, tuple | list | range | np.ndarray) or np.size(components) != 2:
        raise InputError(f"{name} is {components!r:.60}. Give two numbers, such as (1, 2).")
    most = max(2, n_components)
    remedy = ", or keep more components"
    across, up = (whole_number(i, f"One of {name}", 1, most, remedy) for i in components)
    if across == up:
        raise InputError(f"{name} names component {up} twice. Give two different ones.")
    return across, up


def plane(fit: PCAResult, values: Array, components: tuple[int, int]) -> Array:
    """Return two columns of `values`, numbered from 1. A component with no variance gives zeros."""
    xy = np.zeros((len(values), 2))
    for column, component in enumerate(checked_pair(components, fit.n_components)):
        if component <= fit.rank:
            xy[:, column] = values[:, component - 1]
    return xy


def require_same_axes(result: Any, kind: type[Any], fit: PCAResult) -> None:
    """Refuse to draw a result on another fit's axes. A function named as its `kind` returns it."""
    if not (isinstance(result, kind) and np.array_equal(result.fit.axes, fit.axes)):
        name = kind.__name__.lower()
        raise InputError(f"{name} is not a result of this fit. Pass what lp.{name} returns for it.")
