"""Eigenproblems with a second matrix."""

from functools import partial

import numpy as np
import scipy.linalg

import linalg_pca as lp
from benchmarks.case import OURS, Case, Race, normwise_error, random, size


def covariances(n, *stack):
    x = random().standard_normal((2, *stack, 2 * n, n))
    return x.mT @ x / (2 * n)


def loop_of_scipy(a, b):
    found = [scipy.linalg.eigh(*pair) for pair in zip(*np.broadcast_arrays(a, b), strict=True)]
    return tuple(map(np.array, zip(*found, strict=True)))


def race(a, b):
    peer = partial(scipy.linalg.eigh if a.ndim == 2 else loop_of_scipy, a, b)
    true = peer()[0]

    def error(found):
        """The worst of the values, of AV = BVΛ and of VᵀBV = I."""
        values, vectors = found
        return max(
            normwise_error(values, true),
            normwise_error(b @ vectors * values[..., None, :], a @ vectors),
            normwise_error(vectors.mT @ b @ vectors, np.eye(a.shape[-1])),
        )

    return Race({OURS: partial(lp.eigh, a, b=b), "scipy": peer}, error)


def one_pair(n):
    return race(*covariances(size(n, 70)))


def stack(n, shares_b=False):
    a, b = covariances(n, size(min(10_000, 2**20 // n**2), 5))
    return race(a, b[0] if shares_b else b)


def cases():
    section = "A second matrix"
    for n in 5, 16, 32, 33, 64, 200, 512, 1000, 2000:
        yield Case(section, f"n = {n}", partial(one_pair, n))
    for n, target in {2: 20, 3: 20, 4: 20, 8: 1, 32: 1, 64: 1}.items():
        yield Case(section, f"stack, n = {n}", partial(stack, n), target)
    yield Case(section, "stack with one b, n = 3", partial(stack, 3, shares_b=True), 20)
