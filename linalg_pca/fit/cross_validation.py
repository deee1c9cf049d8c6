"""The result of choosing the number of components by held-out cells."""

from typing import NamedTuple

from linalg_pca.core.results import Array


class CrossValidation(NamedTuple):
    counts: Array
    errors: Array
    n_components: int
