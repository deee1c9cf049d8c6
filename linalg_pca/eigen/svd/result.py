"""What `svd` returns."""

from typing import NamedTuple

from linalg_pca.core.results import Array
from linalg_pca.core.signs import signs


class SVDResult(NamedTuple):
    """A = U·diag(S)·Vh. S descends, and the columns of U and the rows of Vh are orthonormal."""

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
    """Make the leader of each row of Vh positive, in place. The columns of U follow."""
    u, _, vh = found
    flips = signs(vh.T)
    u *= flips
    vh *= flips[:, None]
    return found
