"""The properties that make some eigenpairs the largest, the smallest or the largest in size."""

from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.matrices import symmetric_matrix
from linalg_pca.core.sparse import is_sparse
from linalg_pca.verify.measures import largest, top_exponent
from linalg_pca.verify.pairs import eigenpairs, reference_pairs
from linalg_pca.verify.report import Check, Report

# Of two values, the one for which this is greater is the more wanted.
_REACH = {"largest": np.positive, "smallest": np.negative, "magnitude": np.abs}


def top_pairs(
    a: Any, values: Any, vectors: Any, which: str = "largest", *, tol: float = 0
) -> Report:
    """Check that k pairs are eigenpairs, that none is more wanted, and that the best come first.

    `which` is "largest", "smallest" or "magnitude". For the last, either of λ and −λ will do.
    The other parameters and the limits are those of `eigenpairs`.

    Examples
    --------
    >>> a = np.diag([2.0, -3.0])
    >>> top_pairs(a, [-3.0], [[0.0], [1.0]], "magnitude")
    <passed 5 checks>
    >>> top_pairs(a, [2.0], [[1.0], [0.0]], "magnitude")
    <FAILED: selection 3.3e-01 > 2.2e-14>
    """
    if not isinstance(which, str) or which not in _REACH:
        raise InputError(f"which is {which!r:.30}. Choose 'largest', 'smallest' or 'magnitude'.")
    as_pairs = eigenpairs(a, values, vectors, tol=tol, top=False)
    if as_pairs.fault:
        return as_pairs

    a = symmetric_matrix(a.toarray() if is_sparse(a) else a)
    exponent = top_exponent(a)
    exact = reference_pairs(np.ldexp(a, -exponent)).eigenvalues
    norm = largest(exact) or 1
    k = len(values)
    best = np.sort(_REACH[which](exact))[::-1][:k]
    with np.errstate(all="ignore"):  # A wild answer may overflow here, and then it fails.
        found = _REACH[which](np.ldexp(np.asarray(values, np.float64), -exponent))
        shortfall = largest(np.sort(found)[::-1] - best) / norm
        rise = float(np.diff(found).max(initial=0)) / norm
    limit = as_pairs["residual"].limit * np.sqrt(k)  # The residuals can add up in one eigenvalue.
    checks = Check("selection", shortfall, limit), Check("order", rise, limit)
    return Report(as_pairs.checks + checks)
