"""The singular value decomposition."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

import linalg_pca as lp
from benchmarks import peers
from benchmarks.case import OURS, TOLERANCE, Case, Race, random, size
from benchmarks.errors import normwise_error, triplet_error, worst
from benchmarks.families import orthonormal, stack_height


def all_triplets(a):
    calls = {OURS: partial(lp.svd, a), "NumPy": partial(np.linalg.svd, a, full_matrices=False)}
    if a.ndim > 2:
        calls |= peers.jax(lambda jnp, a: jnp.linalg.svd(a, full_matrices=False), a)
    return Race(calls, partial(triplet_error, a))


def with_singular_values(m, values):
    n = len(values)
    return orthonormal(m, n) * values @ orthonormal(n, n, seed=1)


FAMILIES = {
    "random": lambda m, n: random().standard_normal((m, n)),
    "decaying to 1e-12": lambda m, n: with_singular_values(m, np.geomspace(1, 1e-12, n)),
    "rank 10": lambda m, n: with_singular_values(m, 1.0 * (np.arange(n) < 10)),
    "half rank": lambda m, n: with_singular_values(m, np.linspace(1, -1, n).clip(0)),
    "scaled columns": lambda m, n: FAMILIES["random"](m, n) * 10 ** random(1).uniform(-8, 8, n),
}


def one_matrix(family, m, n):
    return all_triplets(FAMILIES[family](size(m, 40 if m == n else 200), size(n, 40)))


def stack(m, n):
    return all_triplets(random().standard_normal((stack_height(2 * m * n), m, n)))


def leading_triplets(family, k):
    m = size(50_000, 500)
    n = size(10_000, 100)
    a = sparse.random_array((m, n), density=10 / n, rng=0, format="csr")
    if family == "decaying":
        a = (a @ sparse.diags_array(np.arange(1, n + 1) ** -0.5)).tocsr()
    # `svds` squares its tolerance.
    peer = partial(svds, a, k, tol=np.sqrt(TOLERANCE / 2), rng=0)
    true = np.sort(peer()[1])

    def error(found):
        return worst(normwise_error(np.sort(found[1]), true), triplet_error(a, found))

    return Race({OURS: partial(lp.svd, a, k), "svds": peer}, error)


def cases():
    section = "Singular values"
    case = partial(Case, section, tolerance=1e-12)
    shapes = [("random", 100_003, 50), ("random", 5003, 401), ("random", 1009, 1009)]
    shapes += [(family, m, n) for family in FAMILIES for m, n in [(10_007, 151), (401, 401)]]
    for family, m, n in shapes:
        tall_target = 3 if family == "random" else 2
        target = 1 if m == n else tall_target
        yield case(f"{family}, {m:,} x {n:,}", partial(one_matrix, family, m, n), target)
    yield case("stack of 3 x 3", partial(stack, 3, 3), 1, {"NumPy": 5})
    for m, n in (8, 8), (20, 10):
        yield case(f"stack of {m} x {n}", partial(stack, m, n))
    for family, k in ("flat", 10), ("decaying", 10), ("decaying", 50):
        name = f"sparse {family}, 50,000 x 10,000, k = {k}"
        yield Case(section, name, partial(leading_triplets, family, k), 2)
