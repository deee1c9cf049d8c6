"""Checks on the options that the solvers share."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError

Choice = TypeVar("Choice")


def chosen(value: Any, name: str, choices: Mapping[str, Choice]) -> Choice:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} is {value!r}. Choose one of {', '.join(map(repr, choices))}.")
    return choices[value]


def step_limit(value: Any, name: str, least: int = 1) -> int:
    return whole_number(value, name, least, 10**9)


def tolerance(tol: Any) -> float:
    if not (isinstance(tol, float | np.floating) and 0 < tol < 1):
        raise InputError(f"tol is {tol!r}. Choose a number between 0 and 1, such as 1e-12.")
    return float(tol)
