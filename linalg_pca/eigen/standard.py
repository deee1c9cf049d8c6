"""Ax = λx, for a real or a complex matrix."""

from linalg_pca.core.results import Array, EighResult
from linalg_pca.eigen.request import Request
from linalg_pca.eigen.symmetric import solve_symmetric


def solve_standard(a: Array, request: Request) -> EighResult:
    if a.dtype.kind != "c":
        return solve_symmetric(a, request)
    # Users of real matrices are spared the import.
    from linalg_pca.eigen.hermitian.solve import solve_hermitian

    return solve_hermitian(a, request)
