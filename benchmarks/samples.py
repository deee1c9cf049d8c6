"""The tables that the cases fit, and their true components."""

from functools import lru_cache, partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator, eigsh

from benchmarks.case import CORPUS, random, size
from benchmarks.errors import component_error

BLOCK_ROWS = 500
# Above this order, Lanczos finds the leading variances sooner than a full solve.
MAX_SOLVED_WHOLE = 1000


@lru_cache(1)
def table(n, d, density=1):
    """Variances that fall as 1/i, with neighbouring columns correlated, about a mean of 1."""
    d = size(d, 70 if n > d else 300)
    n = size(n, 200)
    falling = np.arange(1, d + 1) ** -0.5
    if density < 1:
        x = sparse.random_array((n, d), density=max(density, 5 / d), format="csr", rng=0)
        x.data *= falling[x.indices] ** 0.5
        return x
    x = random().standard_normal((n, d))
    for block in np.array_split(x, 1 + n // BLOCK_ROWS):  # Each stays in the cache.
        block *= falling
        block += 1 + 0.5 * falling * np.roll(block, 1, axis=1)
    return x


def as_bytes(x):
    """Like pixels, which are clipped at both ends."""
    return (64 * x).clip(0, 255).astype(np.uint8)


def with_gaps(x, share):
    return np.where(random(1).random(x.shape) < share, np.nan, x)


def real_table(name):
    return pd.read_csv(CORPUS / "tables" / name, index_col=0).select_dtypes("number").to_numpy()


def centred(x):
    if sparse.issparse(x):
        ones = aslinearoperator(np.ones((x.shape[0], 1)))
        return aslinearoperator(x) - ones @ aslinearoperator(x.mean(axis=0)[None])
    z = np.array(x, float)
    z -= z.mean(axis=0)
    return z


def error_function(z, k=None, divisor=None):
    """Return the error function for (variances, axes) of a table that is centred and scaled."""
    n, d = z.shape
    divisor = divisor or n - 1
    is_dense = isinstance(z, np.ndarray)
    if is_dense and n > d:
        covariance = smaller = z.T @ z / divisor
    else:
        operator = aslinearoperator(z)
        covariance = operator.T @ operator / divisor
        smaller = z @ z.T / divisor if is_dense else covariance
    if is_dense and (k is None or len(smaller) <= MAX_SOLVED_WHOLE):
        true = np.linalg.eigvalsh(smaller)
    else:  # A value's error is about the square of its residual.
        true = np.sort(eigsh(smaller, k, tol=1e-8, rng=0, return_eigenvectors=False))
    return partial(component_error, covariance, true[::-1][:k])
