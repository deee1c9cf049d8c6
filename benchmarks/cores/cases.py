"""The calls that are recorded. Each case makes its data only when it is chosen."""

from functools import partial

import numpy as np
from scipy import sparse

import linalg_pca as lp
from benchmarks.case import random


def table(n, d, dtype=np.float64):
    """Return rows with a hundred common factors, whose variances fall as 1/i, and some noise."""
    rng = random()
    factors = min(d, 100)
    loadings = rng.standard_normal((factors, d)) / np.sqrt(1 + np.arange(factors))[:, None]
    x = rng.standard_normal((n, factors), np.float32) @ loadings.astype(np.float32)
    x += rng.random((n, d), np.float32)
    return x.astype(dtype, copy=False)


def covariances(*shape):
    x = random().standard_normal((*shape, 2 * shape[-1]))
    return x @ x.mT


def stack(count, n):
    return partial(lp.eigh, covariances(count, n))


def stack_of_tables(count, n, d):
    return partial(lp.pca_stack, random().standard_normal((count, n, d)))


def fit(n, d, k=None, dtype=np.float64):
    return partial(lp.pca, table(n, d, dtype), k)


def projection(n, d, k):
    x = table(n, d, np.float32)
    return partial(lp.pca(x, k).project, x)


def sparse_fit(n, d, entries_per_row, k):
    """As with counts of words, some columns are far fuller than others."""
    rng = random()
    rows = np.repeat(np.arange(n, dtype=np.int32), entries_per_row)
    columns = (d * rng.random(len(rows)) ** 2).astype(np.int32)
    x = sparse.csr_array((rng.random(len(rows)), (rows, columns)), shape=(n, d))
    return partial(lp.pca, x, k)


def all_pairs(n):
    return partial(lp.eigh, covariances(n))


def top_pairs(n, k):
    x = table(n, n)
    return partial(lp.top_eigenpairs, x.T @ x, k)


CASES = {
    "`eigh`, stack of 500,000 of order 3": partial(stack, 500_000, 3),
    "`eigh`, stack of 10,000 of order 16": partial(stack, 10_000, 16),
    "`eigh`, stack of 2,000 of order 32": partial(stack, 2000, 32),
    "`eigh`, stack of 500 of order 64": partial(stack, 500, 64),
    "`eigh`, stack of 64 of order 200": partial(stack, 64, 200),
    "`pca_stack`, 200,000 tables of 20 x 3": partial(stack_of_tables, 200_000, 20, 3),
    "`pca`, 100,000 x 128": partial(fit, 100_000, 128),
    "`pca`, 1,000,000 x 32": partial(fit, 1_000_000, 32),
    "`pca`, 100,000 x 700 in float32, top 50": partial(fit, 100_000, 700, 50, np.float32),
    "`pca`, 30,000 x 2,000, top 50": partial(fit, 30_000, 2000, 50),
    "`pca`, wide, 500 x 50,000, top 20": partial(fit, 500, 50_000, 20),
    "`project`, 50,000 x 700 in float32, to 100": partial(projection, 50_000, 700, 100),
    "`pca`, sparse, 200,000 x 1,000, top 50": partial(sparse_fit, 200_000, 1000, 30, 50),
    "`pca`, sparse, 100,000 x 20,000, top 20": partial(sparse_fit, 100_000, 20_000, 50, 20),
    "`eigh`, n = 2,000": partial(all_pairs, 2000),
    "`top_eigenpairs`, n = 3,000, top 10": partial(top_pairs, 3000, 10),
}
