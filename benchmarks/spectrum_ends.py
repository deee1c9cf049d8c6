"""The smallest pairs, and the largest in magnitude, against `eigsh` without shift-invert."""

import math
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import eigsh
from scipy.spatial import KDTree

import linalg_pca as lp
from benchmarks.case import OURS, Case, Race, random, size
from benchmarks.matrices import large, scattered

TOL = 1e-10
NEIGHBOURS = 10
# Shift-invert at this point below zero gives a Laplacian's true values.
SHIFT = -1e-3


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


def error_of_pairs(found, a, true, norm, reach):
    """The worst of the values' errors, the residuals and the loss of orthogonality."""
    values, vectors = found
    return max(
        np.abs(np.sort(reach(values)) - np.sort(reach(true))).max() / norm,
        np.linalg.norm(a @ vectors - vectors * values, axis=0).max() / norm,
        np.abs(vectors.T @ vectors - np.eye(len(values))).max(),
    )


def race(a, k, which, error):
    start = random().uniform(-1, 1, a.shape[0])
    calls = {
        OURS: partial(lp.top_eigenpairs, a, k, which=which, tol=TOL),
        "eigsh": partial(eigsh, a, k, which=which, tol=TOL, v0=start),
    }
    return Race(calls, error)


def smallest(graph, n, k, normed=False):
    a = laplacian(graph(size(n, 300)), normed=normed).tocsr()
    start = random().uniform(-1, 1, a.shape[0])
    true = eigsh(a.tocsc(), 2 * k, sigma=SHIFT, v0=start, return_eigenvectors=False)
    norm = abs(a).sum(axis=1).max()
    error = partial(error_of_pairs, a=a, true=np.sort(true)[:k], norm=norm, reach=np.negative)
    return race(a, k, "SA", error)


def magnitude(matrix, k):
    a = matrix()
    start = random().uniform(-1, 1, a.shape[0])
    true = eigsh(a, k + 2, tol=TOL, v0=start, return_eigenvectors=False)
    true = np.sort(np.abs(true))[-k:]
    return race(a, k, "LM", partial(error_of_pairs, a=a, true=true, norm=true[-1], reach=np.abs))


def gaussian(n):
    x = random().standard_normal((size(n, 250),) * 2)
    return x + x.T


def cases():
    graphs = {
        "grid": grid_graph,
        "neighbours in 2D": partial(neighbour_graph, dimensions=2),
        "neighbours in 3D": partial(neighbour_graph, dimensions=3),
        "5 clusters": partial(neighbour_graph, dimensions=2, clusters=5),
    }
    section = "Smallest pairs of a Laplacian"
    for name, graph in graphs.items():
        for n, k in (2000, 2), (2000, 10), (20_000, 10):
            yield Case(section, f"{name}, n = {n:,}, k = {k}", partial(smallest, graph, n, k))
    for name in "grid", "neighbours in 2D":
        prepare = partial(smallest, graphs[name], 100_000, 6, normed=True)
        yield Case(section, f"{name}, normalised, n = 100,000, k = 6", prepare)

    matrices = {
        "dense indefinite, n = 2000": partial(gaussian, 2000),
        "dense 1/i, n = 2000": partial(large, "1/i", 2000),
        "dense flat, n = 2000": partial(large, "covariance", 2000),
        "sparse indefinite, n = 100,000": partial(scattered, "random"),
        "bipartite grid, n = 10,000": lambda: grid_graph(size(10_000, 300)),
    }
    for name, matrix in matrices.items():
        for k in 1, 10:
            yield Case("Largest in magnitude", f"{name}, k = {k}", partial(magnitude, matrix, k))
