"""The singular values of a bidiagonal matrix, each to full relative accuracy.

Its entries determine all of them, however ill conditioned it is (Demmel and Kahan), and LAPACK
finds them. Jacobi's method does so only if the ill conditioning is in the scales of one side.

List the entries as the *chain* a₁₁, a₁₂, a₂₂, a₂₃, …. The symmetric tridiagonal matrix T with a
zero diagonal and that chain as its off-diagonal has the eigenvalues ±σ (Golub and Kahan). The
rounding errors of bisection on T amount to a relative change of a few ε in each entry.
"""

import math

import numpy as np

from linalg_pca.core.results import EPS, Array
from linalg_pca.core.scaling import scale_to
from linalg_pca.eigen.svd.triplets import RELATIVELY_ACCURATE_SHARE
from linalg_pca.runtime.jit import inline, kernel

# The scaled entries are under 1, or 2²⁴ near overflow. A value under _MIN_VALUE counts as 0.
_MIN_VALUE = 1e-300
_MAX_VALUE = 2.0**25
# Each step halves log(high/low). This many steps take it from 710 to under ε.
_BISECTIONS = 62


def correct_bidiagonal_values(a: Array, values: Array) -> None:
    """Replace the leading singular values of each bidiagonal matrix in which some are small."""
    if a.ndim == 2 and a[0, 2:].any():  # That spares most large matrices a copy.
        return
    has_small_values = values[..., -1] < RELATIVELY_ACCURATE_SHARE * values[..., 0]
    if not has_small_values.any():
        return
    matrices = a[has_small_values]
    corrected = values[has_small_values]
    counts = np.count_nonzero(matrices, axis=(1, 2))
    diagonals = matrices.diagonal(0, 1, 2)
    for offset in 1, -1:
        beside = matrices.diagonal(offset, 1, 2)
        chains = np.empty((len(matrices), diagonals.shape[1] + beside.shape[1]))
        chains[:, ::2] = diagonals
        chains[:, 1::2] = beside
        is_bidiagonal = (np.count_nonzero(chains, axis=1) == counts) & beside.any(axis=1)
        if is_bidiagonal.any():
            chains = chains[is_bidiagonal]
            scales = scale_to(np.abs(chains).max(axis=1, keepdims=True))
            found = np.empty((len(chains), values.shape[-1]))
            _bisect(chains * scales, found)
            with np.errstate(over="ignore"):  # The norm of finite entries can overflow.
                corrected[is_bidiagonal] = found / scales
    values[has_small_values] = corrected


@kernel
def _bisect(chains: Array, values: Array) -> None:
    """Write the largest singular values of each chain's matrix, in descending order."""
    for matrix in range(len(chains)):
        chain = chains[matrix]
        for place in range(values.shape[1]):
            low = _MIN_VALUE
            high = _MAX_VALUE
            for _ in range(_BISECTIONS):
                middle = math.sqrt(low) * math.sqrt(high)
                if _count_above(chain, middle) > place:
                    low = middle
                else:
                    high = middle
            values[matrix, place] = low if low > _MIN_VALUE else 0.0


@inline
def _count_above(chain: Array, x: float) -> int:
    """Count the singular values above x > 0. They are as many as the positive pivots of T − xI."""
    count = 0
    pivot = -x
    for i in range(len(chain)):
        pivot = -x - chain[i] * (chain[i] / pivot)
        if pivot > 0:
            count += 1
        elif pivot == 0:
            pivot = -_MIN_VALUE * EPS
    return count
