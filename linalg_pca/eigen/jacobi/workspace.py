"""The square matrices in which preconditioned and one-sided Jacobi work."""

from typing import NamedTuple

from linalg_pca.core.results import Array
from linalg_pca.eigen.reduction.divide import LEAF
from linalg_pca.runtime.access import padded


class Workspace(NamedTuple):
    """Four squares that a step may overwrite, in their top left corners.

    `merge_scratch` may be the square of R or X, lent while that matrix is not in use.
    """

    #: The upper triangle of a Gram matrix, such as XXᵀ.
    gram: Array
    #: The matrix that is about to multiply X.
    transform: Array
    #: A product on its way back into X, or the intermediate results of any other step.
    scratch: Array
    #: The second square that divide and conquer needs, beside `scratch`.
    merge_scratch: Array


class Squares(NamedTuple):
    """All the memory of one solve. R and X lend their squares to the workspace while idle."""

    r: Array
    gram: Array
    transform: Array
    scratch: Array
    x: Array

    @classmethod
    def allocate(cls, n: int) -> "Squares":
        return cls(*allocate_squares(len(cls._fields), n))

    def workspace(self, idle: Array) -> Workspace:
        return Workspace(self.gram, self.transform, self.scratch, merge_scratch=idle)


def allocate_squares(count: int, n: int) -> list[Array]:
    """Return uninitialised matrices of at least n x n, in whole leaves for divide and conquer."""
    size = -(-n // LEAF) * LEAF
    block = padded(count, size, size)
    return [block[i] for i in range(count)]


def allocate_workspace(n: int) -> Workspace:
    return Workspace(*allocate_squares(len(Workspace._fields), n))
