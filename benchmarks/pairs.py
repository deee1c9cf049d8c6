"""Eigenproblems with a second matrix."""

from functools import partial

import numpy as np
import scipy.linalg

import linalg_pca as lp
from benchmarks import peers
from benchmarks.case import OURS, Case, Race, size
from benchmarks.errors import eigenpair_error
from benchmarks.families import covariance, stack_height

LOOP = "a loop of SciPy"


def loop_of_scipy(a, b):
    pairs = zip(*np.broadcast_arrays(a, b), strict=True)
    found = [scipy.linalg.eigh(*pair, check_finite=False) for pair in pairs]
    return tuple(map(np.array, zip(*found, strict=True)))


def by_cholesky(xp, a, b):
    """What one writes for a stack in NumPy or JAX, whose `eigh` takes no second matrix."""
    inverse = xp.linalg.inv(xp.linalg.cholesky(b))
    values, vectors = xp.linalg.eigh(inverse @ a @ inverse.mT)
    return values, inverse.mT @ vectors


def one_pair(n):
    a = covariance(size(n, 45))
    b = covariance(len(a), seed=1)
    calls = {
        OURS: partial(lp.eigh, a, b=b),
        "SciPy": partial(scipy.linalg.eigh, a, b, check_finite=False),
    }
    return Race(calls, partial(eigenpair_error, a, b=b))


def stack(n, shares_b=False):
    height = min(5000, stack_height(n * n))
    a = covariance(n, height)
    b = covariance(n, seed=1) if shares_b else covariance(n, height, seed=1)
    calls = {
        OURS: partial(lp.eigh, a, b=b),
        "NumPy": partial(by_cholesky, np, a, b),
        LOOP: partial(loop_of_scipy, a, b),
    }
    return Race(calls | peers.jax(by_cholesky, a, b), partial(eigenpair_error, a, b=b))


def cases():
    case = partial(Case, "A second matrix")
    for n, target in {5: 1, 33: 1, 203: 1, 401: 1.1, 1009: 1.1, 1901: 1.1}.items():
        yield case(f"n = {n:,}", partial(one_pair, n), target)
    for n in 2, 4:
        yield case(f"stack, n = {n}", partial(stack, n), 1, {LOOP: 20})
    yield case("stack with one b, n = 3", partial(stack, 3, shares_b=True), 1, {LOOP: 20})
    for n in 11, 50:
        yield case(f"stack, n = {n}", partial(stack, n))
