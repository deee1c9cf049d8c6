"""Many small Bayesian linear regressions at once, each with its own normal equations.

Symmetric matrices that are summed over a table's cells are *packed*: the rows of the upper triangle
lie end to end. That halves the largest products of a round.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import load, store
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.simd import W, fma


class Gaussians(NamedTuple):
    """What is known of m vectors of length k: (m, k) means and (m, k, k) covariances."""

    means: Array
    covariances: Array

    def second_moments(self) -> Array:
        """Return E[vvᵀ] for each vector v, packed."""
        m, k = self.means.shape
        moments = np.empty((m, packed_size(k)))
        _pack_moments(moments, self.means, self.covariances)
        return moments

    def transformed(self, matrix: Array) -> "Gaussians":
        """Return what is known of matrix·v."""
        transpose = np.ascontiguousarray(matrix.T)  # NumPy is slow on a stack of strided products.
        means = np.einsum("ij,mj->mi", matrix, self.means)
        return Gaussians(means, matrix @ self.covariances @ transpose)


def packed_size(order: int) -> int:
    return order * (order + 1) // 2


def unpacked(packed: Array) -> Array:
    """Return the symmetric matrix of each packed triangle."""
    return packed.take(_packed_positions(packed.shape[-1]), axis=-1)


@cache
def _packed_positions(size: int) -> Array:
    """Return where each entry of a symmetric matrix lies in its packed triangle of this size."""
    order = math.isqrt(2 * size)
    i, j = np.triu_indices(order)
    positions = np.empty((order, order), np.intp)
    positions[i, j] = positions[j, i] = np.arange(size)
    return positions


@kernel
def _pack_moments(moments: Array, means: Array, covariances: Array) -> None:
    order = means.shape[1]
    for m in range(len(means)):
        position = 0
        for i in range(order):
            for j in range(i, order):
                moments[m, position] = covariances[m, i, j] + means[m, i] * means[m, j]
                position += 1


def posteriors(grams: Array, targets: Array, noise: float, prior_precision: Array) -> Gaussians:
    """Return the posterior of v in each regression y = Av + noise, from AᵀA, packed, and Aᵀy.

    The prior of v has mean zero, and `noise` is a variance.
    """
    m, k = targets.shape
    found = Gaussians(np.empty((m, k)), np.empty((m, k, k)))
    _solve_each(found.means, found.covariances, grams, targets, noise, prior_precision)
    return found


@kernel
def _solve_each(
    means: Array, covariances: Array, grams: Array, targets: Array, noise: float, prior: Array
) -> None:
    """covariance = σ²(AᵀA + σ²·prior)⁻¹, and mean = covariance·Aᵀy/σ²."""
    order = len(prior)
    for m in range(len(means)):
        a = covariances[m]
        position = 0
        for i in range(order):
            for j in range(i, order):
                a[i, j] = a[j, i] = grams[m, position] + noise * prior[i, j]
                position += 1
        _invert(a)
        for i in range(order):
            mean = 0.0
            for j in range(order):
                mean += a[i, j] * targets[m, j]
                a[i, j] *= noise
            means[m, i] = mean


@kernel
def invert_each(stack: Array) -> None:
    """Invert positive definite matrices in place."""
    for m in range(len(stack)):
        _invert(stack[m])


@step
def _invert(a: Array) -> None:
    """Gauss–Jordan elimination. A positive definite matrix needs no pivoting."""
    order = len(a)
    # A partial vector is slower than its few numbers are, one at a time.
    whole_vectors_end = order // W * W
    for p in range(order):
        reciprocal = 1 / a[p, p]
        a[p, p] = 1.0
        for j in range(order):
            a[p, j] *= reciprocal
        for i in range(order):
            if i == p:
                continue
            multiplier = a[i, p]
            for j in range(0, whole_vectors_end, W):
                store(a, (i, j), fma(-multiplier, load(a, (p, j)), load(a, (i, j))))
            for j in range(whole_vectors_end, order):
                a[i, j] -= multiplier * a[p, j]
            a[i, p] = -multiplier * reciprocal
