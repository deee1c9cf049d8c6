"""Ax = λx, for a real or a complex matrix."""

from linalg_pca.core.results import Array, EighResult
from linalg_pca.eigen.request import Request
from linalg_pca.eigen.symmetric import solve_symmetric


def solve_standard(a: Array, request: Request) -> EighResult:
    return solve_symmetric(a, request)
