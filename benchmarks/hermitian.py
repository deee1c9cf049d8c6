"""Complex Hermitian eigenproblems."""

from functools import partial

import numpy as np

import linalg_pca as lp
from benchmarks.case import OURS, Case, Race, normwise_error, random, size
from benchmarks.matrices import values_alone


def covariance(n, *stack):
    real, imaginary = random().standard_normal((2, *stack, 2 * n, n))
    x = real + 1j * imaginary
    return x.conj().mT @ x / (4 * n)


def stack(n):
    return covariance(n, size(2**19 // n**2, 50))


def graded(n):
    gains = np.geomspace(1, 1e-6, n)
    return covariance(n) * np.outer(gains, gains)


def pairs_error(a, true, found):
    """The worst of the error in the values, the residual, and the loss of orthogonality."""
    values, v = found
    residual = np.abs(a @ v - v * values[..., None, :]).max() / np.abs(true).max()
    overlap = np.abs(v.conj().mT @ v - np.eye(a.shape[-1])).max()
    return float(max(normwise_error(values, true), residual, overlap))


def all_pairs(a):
    calls = {OURS: partial(lp.eigh, a), "numpy": partial(np.linalg.eigh, a)}
    return Race(calls, partial(pairs_error, a, np.linalg.eigvalsh(a)))


def cases():
    section = "Complex Hermitian"
    for n in 2, 3, 4, 6, 8:
        yield Case(section, f"stack, n = {n}", lambda n=n: all_pairs(stack(n)), 2)
    yield Case(section, "eigvalsh, stack, n = 4", lambda: values_alone(stack(4)), 2)
    for n in 200, 600, 1500:
        yield Case(section, f"n = {n}", lambda n=n: all_pairs(covariance(size(n, 40))), 0.4)
    yield Case(section, "eigvalsh, n = 600", lambda: values_alone(covariance(size(600, 40))), 0.4)
    # The price of relative accuracy, which NumPy does not promise.
    yield Case(section, "graded, n = 200", lambda: all_pairs(graded(size(200, 40))), 0.4)
