"""Singular triplets (u, σ, v) as every route returns them, and their scaling and signs."""

from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.signs import signs

#: Jacobi scales the largest entry to just under 2^this. Then 2³⁸ squares add up without overflow.
WORKING_EXPONENT = 492
#: A row whose squared length is no more than this counts as zero, since its cosines would be lost
#: to underflow. Its length is under 1e-300 of the largest entry.
NEGLIGIBLE_SQUARE = 2.0**-1012
#: An error of ε·σ₁ leaves 13 digits in a singular value of this share of σ₁.
RELATIVELY_ACCURATE_SHARE = 1e-3


class SVDResult(NamedTuple):
    """What `svd` returns: A = U·diag(S)·Vh. Unpacks as ``u, s, vh``.

    Attributes
    ----------
    U : (..., m, k) array
        The left singular vectors, in orthonormal columns.
    S : (..., k) array
        The singular values, largest first.
    Vh : (..., k, n) array
        The right singular vectors, in orthonormal rows.
    """

    U: Array
    S: Array
    Vh: Array


def transposed(found: SVDResult) -> SVDResult:
    """Return views that are the decomposition of Aᵀ."""
    return SVDResult(found.Vh.mT, found.S, found.U.mT)


def leading(found: SVDResult, k: int) -> SVDResult:
    """Return the first k triplets. If they are not all, they are copied, to free the rest."""
    if k == found.S.shape[-1]:
        return found
    return SVDResult(found.U[..., :k].copy(), found.S[..., :k].copy(), found.Vh[..., :k, :].copy())


def with_conventional_signs(found: SVDResult) -> SVDResult:
    """Give the rows of Vh the signs of `core.signs`, in place, and flip U's columns to match."""
    u, _, vh = found
    flips = signs(vh.T)
    u *= flips
    vh *= flips[:, None]
    return found


def largest_entry(a: Array) -> float:
    """Return the largest |a_ij|, which is finite only if they all are. It copies nothing."""
    return float(np.maximum(float(a.max(initial=0)), -float(a.min(initial=0))))


def unscaled(found: SVDResult, scale: float) -> SVDResult:
    """Return the triplets of A, given those of scale·A."""
    with np.errstate(over="ignore"):  # Finite entries can have a norm that no float holds.
        return found._replace(S=found.S / scale)
