"""The options of `eigh`, checked. Every way of solving takes them in this one form."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.arrays import complex_type, float_type
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array, EighResult
from linalg_pca.core.subsets import ByIndex, ByValue, Subset, chosen_from, has_end_within_rounding

#: The index of a matrix or a table in its stack.
Place = tuple[int, ...]


class Request(NamedTuple):
    #: "L" or "U" to read one triangle, or None to require symmetry.
    triangle: str | None
    with_vectors: bool
    precondition: bool
    #: Whether a matrix that is not finite gets results of NaN, in place of an error.
    propagates: bool
    subset: Subset | None
    #: Whether to use Jacobi's method on a definite matrix even if the tridiagonal form is enough.
    prefers_jacobi: bool = False


def empty_results(a: Array, request: Request) -> tuple[Array, Array]:
    """Return room for all the eigenvalues or a subset by index, and for the vectors in rows.

    Given no rows, the solvers find the eigenvalues alone.
    """
    stack_shape = a.shape[:-2]
    n = a.shape[-1]
    subset = request.subset
    count = subset.last + 1 - subset.first if isinstance(subset, ByIndex) else n
    values = np.empty((*stack_shape, count), float_type(a.dtype))
    row_type = complex_type(a.dtype) if a.dtype.kind == "c" else values.dtype
    return values, np.empty((*stack_shape, count if request.with_vectors else 0, n), row_type)


def solve_and_choose(solve_whole: Callable[[Request], EighResult], request: Request) -> EighResult:
    """Return the request's subset, given a solver for all the eigenpairs."""
    subset = request.subset
    if subset is None:
        return solve_whole(request)
    whole = solve_whole(request._replace(subset=None))
    values = whole.eigenvalues
    if isinstance(subset, ByValue) and has_end_within_rounding(values, subset, values.dtype):
        # `eigh` and `eigvalsh` round differently, and the caller may have taken an end from either.
        other = request._replace(subset=None, with_vectors=not request.with_vectors)
        other_values = solve_whole(other).eigenvalues
        if np.isin(subset, other_values).sum() > np.isin(subset, values).sum():
            whole = whole._replace(eigenvalues=other_values)
    return chosen_from(whole, subset)


def propagates_nan(nan_policy: Any) -> bool:
    if not isinstance(nan_policy, str) or nan_policy not in ("raise", "propagate"):
        raise InputError(f"nan_policy is {nan_policy!r:.30}. Choose 'raise' or 'propagate'.")
    return nan_policy == "propagate"
