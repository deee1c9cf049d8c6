"""Many small Bayesian linear regressions at once, each with its own normal equations."""

from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import load_part, store_part
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.simd import W, fma


class Gaussians(NamedTuple):
    """What is known of m vectors of length k: (m, k) means and (m, k, k) covariances."""

    means: Array
    covariances: Array

    def second_moments(self) -> Array:
        """Return E[vvᵀ] for each vector v."""
        return self.covariances + self.means[:, :, None] * self.means[:, None, :]

    def transformed(self, matrix: Array) -> "Gaussians":
        """Return what is known of matrix·v."""
        means = np.einsum("ij,mj->mi", matrix, self.means)
        return Gaussians(means, matrix @ self.covariances @ matrix.T)


def posteriors(grams: Array, targets: Array, noise: float, prior_precision: Array) -> Gaussians:
    """Return the posterior of v in each regression y = Av + noise, from AᵀA and Aᵀy.

    The prior of v has mean zero, and `noise` is a variance.
    """
    inverses = grams + noise * prior_precision
    invert_each(inverses)
    return Gaussians(np.einsum("mij,mj->mi", inverses, targets), noise * inverses)


@kernel
def invert_each(stack: Array) -> None:
    """Invert positive definite matrices in place, by Gauss–Jordan elimination.

    Such matrices need no pivoting.
    """
    order = stack.shape[1]
    for m in range(len(stack)):
        a = stack[m]
        for p in range(order):
            reciprocal = 1 / a[p, p]
            a[p, p] = 1.0
            for j in range(0, order, W):
                store_part(a, (p, j), reciprocal * load_part(a, (p, j)))
            for i in range(order):
                if i == p:
                    continue
                multiplier = a[i, p]
                for j in range(0, order, W):
                    updated = fma(-multiplier, load_part(a, (p, j)), load_part(a, (i, j)))
                    store_part(a, (i, j), updated)
                a[i, p] = -multiplier * reciprocal
