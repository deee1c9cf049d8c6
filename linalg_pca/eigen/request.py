"""The options of `eigh`, checked. Every way of solving takes them in this one form."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.checks import flag
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EighResult
from linalg_pca.core.subsets import ByValue, Subset, chosen_from, has_end_within_rounding


class Request(NamedTuple):
    #: "L" or "U" to read one triangle, or None to require symmetry.
    triangle: str | None
    with_vectors: bool
    precondition: bool
    #: Whether a matrix that is not finite gets results of NaN, in place of an error.
    propagates: bool
    subset: Subset | None


def checked_request(
    uplo: Any, with_vectors: bool, precondition: Any, nan_policy: Any, subset: Subset | None
) -> Request:
    propagates = propagates_nan(nan_policy)
    precondition = flag(precondition, "precondition")
    if uplo is not None and not (isinstance(uplo, str) and uplo in ("L", "U", "l", "u")):
        raise InputError(f"UPLO is {uplo!r:.30}. Choose 'L' or 'U'. Pass a second matrix as b=.")
    triangle = None if uplo is None else uplo.upper()
    return Request(triangle, with_vectors, precondition, propagates, subset)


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
