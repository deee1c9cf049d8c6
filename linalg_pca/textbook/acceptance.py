"""When an iteration may stop: its pairs are eigenpairs, and they are the ones that were wanted.

A small residual ‖Av − λv‖ shows only the first. An iteration cannot see an eigenvector that its
start lacks, such as the second one of a repeated eigenvalue. Counting settles that. By Sylvester's
law of inertia, A has as many eigenvalues below x as the elimination of A − xI has negative pivots.

The count costs n³, as finding every pair would. It is here so that a plain iteration can be
trusted, and is no part of the methods themselves.
"""

import numpy as np

from linalg_pca.core.results import EPS, Array
from linalg_pca.textbook.householder import tridiagonalize
from linalg_pca.textbook.options import tolerance
from linalg_pca.textbook.vectors import length


class Acceptance:
    """The tests for a matrix that was scaled to ‖A‖ ≈ 1, and a tolerance relative to ‖A‖."""

    def __init__(self, a: Array, tol: float) -> None:
        self.a = a
        self.tridiagonal = tridiagonalize(a).matrix
        # No column is longer than ‖A‖. Those of T come within √3 of it, having three entries.
        norm = max(map(length, self.tridiagonal), default=0) or 1.0
        self.largest_residual = tolerance(tol) * norm
        self.rounding = 10 * len(a) * EPS * norm  # A generous bound on how far a count can err.
        self.margin = self.largest_residual + self.rounding

    def count_below(self, x: float) -> int:
        """Return how many eigenvalues are less than x."""
        beside = [0.0, *self.tridiagonal.diagonal(-1).tolist()]
        count = 0
        pivot = 1.0
        for entry, coupling in zip(self.tridiagonal.diagonal().tolist(), beside, strict=True):
            pivot = entry - x - coupling**2 / pivot
            pivot = pivot or EPS**2  # The next row must not divide by zero.
            count += pivot < 0
        return count

    def count_between(self, low: float, high: float) -> int:
        return max(self.count_below(float(high)) - self.count_below(float(low)), 0)

    def are_largest(self, values: Array, vectors: Array) -> bool:
        """Return whether orthonormal vectors and their descending values are the top pairs."""
        residuals = self.a @ vectors - vectors * values
        return max(map(length, residuals.T)) <= self.largest_residual and all(
            self.count_between(value + self.margin, np.inf) <= rank
            for rank, value in enumerate(values)
        )

    def is_nearest(self, value: float, shift: float) -> bool:
        """Return whether no eigenvalue is nearer to the shift than this one."""
        low, high = sorted([value, 2 * shift - value])
        return self.count_between(low + self.margin, high - self.margin) == 0

    def is_farthest(self, value: float, shift: float) -> bool:
        """Return whether no eigenvalue is farther from the shift than this one."""
        low, high = sorted([value, 2 * shift - value])
        return self.count_between(low - self.margin, high + self.margin) == len(self.a)
