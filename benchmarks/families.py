"""The matrices that the cases solve."""

import math
from functools import lru_cache

import numpy as np
import scipy.io
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from benchmarks.case import CORPUS, random, size

NEIGHBOURS = 10


def covariance(n, *stack, seed=0):
    x = random(seed).standard_normal((*stack, 2 * n, n))
    return x.mT @ x / (2 * n)


def complex_covariance(n, *stack):
    real, imaginary = random().standard_normal((2, *stack, 2 * n, n))
    x = real + 1j * imaginary
    return x.conj().mT @ x / (4 * n)


def stack_height(entries_each):
    """A stack holds about a million numbers."""
    return size(2**20 // entries_each, 20 if entries_each <= 32**2 else 2)


def orthonormal(m, n, seed=0):
    return np.linalg.qr(random(seed).standard_normal((m, n)))[0]


def with_spectrum(values):
    q = orthonormal(len(values), len(values))
    a = q * values @ q.T
    return (a + a.T) / 2


def indefinite(n):
    x = random().standard_normal((n, n))
    return x + x.T


def graded(n, decades=16):
    scales = 10 ** random(1).uniform(-decades / 2, decades / 2, n)
    return covariance(n) * np.outer(scales, scales)


def rbf_kernel(n):
    """Of points in five dimensions, with scikit-learn's default width."""
    points = random().standard_normal((n, 5))
    return np.exp(-cdist(points, points, "sqeuclidean") / 5)


def tridiagonal(diagonal, beside):
    return np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)


DENSE = {
    "covariance": covariance,
    "indefinite": indefinite,
    "RBF kernel": rbf_kernel,
    "clustered": lambda n: with_spectrum(random().choice([1e-3, 1, 2], n)),
    "second difference": lambda n: tridiagonal(np.full(n, 2.0), np.full(n - 1, -1.0)),
    "random tridiagonal": lambda n: tridiagonal(random().normal(size=n), random(1).random(n - 1)),
    "decaying to 1e-12": lambda n: with_spectrum(np.geomspace(1, 1e-12, n)),
    "singular": lambda n: with_spectrum(np.linspace(-1, 1, n).clip(0)),
    "graded": graded,
    "scales over 2 decades": lambda n: graded(n, 2),
    "scales over 6 decades": lambda n: graded(n, 6),
    "1/i": lambda n: with_spectrum(1 / np.arange(1, n + 1)),
}


@lru_cache(2)
def dense(family, n, quick_n=45):
    return DENSE[family](size(n, quick_n))


def real_matrix(name):
    a = scipy.io.mmread(CORPUS / "matrices" / f"{name}.mtx").toarray()
    n = size(len(a), 45)
    return a[:n, :n]


def scattered(family, n):
    """A sparse matrix with about ten entries in a row."""
    n = size(n, 500)
    entries = random().standard_normal if family == "indefinite" else None
    a = sparse.random_array((n, n), density=5 / n, rng=0, data_sampler=entries)
    a = (a + a.T).tocsr()
    return a / 1000 + sparse.diags_array(1 / np.arange(1, n + 1)) if family == "1/i" else a


def neighbour_graph(n, dimensions, clusters=1):
    """Join each point to its nearest neighbours. The clusters are too far apart to be joined."""
    points = random().uniform(size=(n, dimensions))
    points[:, 0] += 10 * (np.arange(n) % clusters)
    nearest = KDTree(points).query(points, NEIGHBOURS + 1)[1][:, 1:]
    sources = np.arange(n).repeat(NEIGHBOURS)
    edges = sparse.csr_array((np.ones(nearest.size), (sources, nearest.ravel())), shape=(n, n))
    return edges.maximum(edges.T)


def grid_graph(n):
    """The sides differ, since `eigsh` can miss the double eigenvalues of a square."""
    rows = math.isqrt(n * 4 // 5)
    paths = [sparse.eye_array(m, k=1) + sparse.eye_array(m, k=-1) for m in (rows, n // rows)]
    return sparse.kronsum(*paths, format="csr")
