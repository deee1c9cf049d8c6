"""The singular value decomposition."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

import linalg_pca as lp
from benchmarks.case import OURS, Case, Race, random, size


def triplet_error(found, a, true):
    """The worst of the values, both residuals and both orthonormalities, beside each norm."""
    u, s, vh = found
    v = vh.mT
    transposed = a.T if sparse.issparse(a) else a.mT
    norms = true[..., :1, None]
    identity = np.eye(s.shape[-1])
    errors = [
        (np.sort(s)[..., ::-1] - true) / true[..., :1],
        (a @ v - u * s[..., None, :]) / norms,
        (transposed @ u - v * s[..., None, :]) / norms,
        u.mT @ u - identity,
        vh @ v - identity,
    ]
    return float(max(np.abs(error).max() for error in errors))


def all_triplets(a):
    calls = {OURS: partial(lp.svd, a), "numpy": partial(np.linalg.svd, a, full_matrices=False)}
    return Race(calls, partial(triplet_error, a=a, true=np.linalg.svd(a, compute_uv=False)))


def with_singular_values(m, values):
    n = len(values)
    generator = random()
    u = np.linalg.qr(generator.standard_normal((m, n)))[0]
    return u * values @ np.linalg.qr(generator.standard_normal((n, n)))[0]


KINDS = {
    "random": lambda m, n: random().standard_normal((m, n)),
    "1/i": lambda m, n: with_singular_values(m, 1 / np.arange(1, n + 1)),
    "decaying to 1e-12": lambda m, n: with_singular_values(m, np.geomspace(1, 1e-12, n)),
    "rank 10": lambda m, n: with_singular_values(m, 1.0 * (np.arange(n) < 10)),
    "scaled columns": lambda m, n: KINDS["random"](m, n) * 10 ** random().uniform(-8, 8, n),
}


def one_matrix(kind, m, n):
    return all_triplets(KINDS[kind](size(m, 50 if m == n else 300), size(n, 50)))


def stack(m, n):
    return all_triplets(random().standard_normal((size(2**20 // (m * n), 50), m, n)))


def leading_triplets(kind, k):
    m, n = size(100_000, 1000), size(20_000, 200)
    a = sparse.random_array((m, n), density=10 / n, rng=0, format="csr")
    if kind == "decaying":
        a = (a @ sparse.diags_array(np.arange(1, n + 1) ** -0.5)).tocsr()
    peer = partial(svds, a, k, rng=0)
    true = np.sort(peer()[1])[::-1]
    calls = {OURS: partial(lp.svd, a, k), "svds": peer}
    return Race(calls, partial(triplet_error, a=a, true=true))


def cases():
    case = partial(Case, "Singular values", tolerance=1e-12)
    for m, n in (20_000, 200), (100_000, 50), (5000, 500):
        yield case(f"random, {m:,} x {n}", partial(one_matrix, "random", m, n), 3)
    for n in 200, 500, 1500:
        yield case(f"random, {n:,} x {n:,}", partial(one_matrix, "random", n, n))
    for kind in list(KINDS)[1:]:
        yield case(f"{kind}, 20,000 x 200", partial(one_matrix, kind, 20_000, 200), 3)
        yield case(f"{kind}, 500 x 500", partial(one_matrix, kind, 500, 500))
    for m, n in (2, 2), (3, 3), (4, 4), (6, 3), (8, 8), (20, 10):
        yield case(f"stack of {m} x {n}", partial(stack, m, n), 5 if m == n == 3 else 1)
    for kind, k in ("flat", 10), ("decaying", 10), ("decaying", 50):
        name = f"sparse {kind}, 100,000 x 20,000, k = {k}"
        yield case(name, partial(leading_triplets, kind, k), 2)
