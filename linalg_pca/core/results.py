"""The types that solvers take and return."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
EPS = float(np.finfo(np.float64).eps)


class EighResult(NamedTuple):
    """What `eigh` returns. Unpacks as ``values, vectors``.

    Attributes
    ----------
    eigenvalues : (..., k) array
        In ascending order.
    eigenvectors : (..., n, k) array
        Column i belongs to eigenvalue i.
    """

    eigenvalues: Array
    eigenvectors: Array


@dataclass(frozen=True, eq=False)
class TopEigenpairs:
    """The wanted eigenpairs, with the evidence for them. Unpacks as ``values, vectors``.

    Attributes
    ----------
    eigenvalues : (k,) array
        Most wanted first: by default, the algebraically largest.
    eigenvectors : (n, k) array
    residuals : (k,) array
        ‖Av − λv‖ of each pair.
    products : int
        How many vectors were multiplied by the matrix.
    """

    eigenvalues: Array
    eigenvectors: Array
    residuals: Array
    products: int

    def __iter__(self) -> Iterator[Array]:
        return iter((self.eigenvalues, self.eigenvectors))

    def __getitem__(self, index: int) -> Array:
        return (self.eigenvalues, self.eigenvectors)[index]
