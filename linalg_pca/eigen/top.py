"""`top_eigenpairs`: validate, scale, solve by block Lanczos or by `eigh`, and unscale."""

from dataclasses import replace
from typing import Any

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import ConvergenceError, InputError
from linalg_pca.core.results import Array, TopEigenpairs
from linalg_pca.core.signs import signs
from linalg_pca.eigen.lanczos.convergence import StoppingRule
from linalg_pca.eigen.lanczos.inputs import checked_matrix
from linalg_pca.eigen.lanczos.missed_copies import solve_with_every_copy
from linalg_pca.eigen.lanczos.operators import Operator
from linalg_pca.eigen.lanczos.which import checked_which
from linalg_pca.eigen.top_by_eigh import prefers_eigh, solve_by_eigh

# For this many products, `top_eigenpairs` aims at residuals that are small beside each eigenvalue.
# Then it settles for what it promises: residuals that are small beside ‖A‖.
_PATIENCE = 5000
_DEFAULT_TOL = 1e-10
_LARGEST_COUNT = 2**62  # Within a 64-bit integer.


def top_eigenpairs(
    a: Any,
    k: int,
    which_or_tol: str | float | None = None,
    *,
    which: str | None = None,
    tol: float | None = None,
    start: Any = None,
    max_products: int | None = None,
) -> TopEigenpairs:
    """Return k eigenpairs from the ends of a real symmetric matrix's spectrum, most wanted first.

    By default they are the algebraically largest, so 1 comes before −9. SciPy's ``eigsh`` takes the
    largest in magnitude by default. The two agree for a positive semidefinite matrix.

    A repeated eigenvalue appears as often as it occurs among the top k. The same input gives the
    same bits.

    The method is block Lanczos. But a dense matrix that is small, or of which k is a large share,
    is solved whole by `eigh`, which needs no `tol`, `start` or `max_products`.

    Parameters
    ----------
    a : (n, n) array, SciPy sparse matrix or LinearOperator
        Any object with a `shape` and a `matvec` will do. It is given vectors of shape (n,).
    k : int
        From 1 to n.
    which_or_tol : str or float, optional
        Either of the next two, given by position.
    which : {"largest", "smallest", "magnitude"}, default "largest"
        The largest λ, the smallest λ, or the largest |λ|. ``eigsh``'s "LA", "SA" and "LM" mean the
        same. Of λ and −λ, "magnitude" may put either first, and so keep either as the k-th.
    tol : float, default 1e-10
        Bounds ‖Av − λv‖/‖A‖ for each pair, down to rounding. So the accuracy is absolute: for
        the digits of tiny eigenvalues, use `eigh`.
    start : (n,) or (n, b) array, optional
        Guesses at the eigenvectors, in columns. A poor guess costs time only.
    max_products : int, optional
        Give up after multiplying this many vectors. By default, 20n + 10,000.

    Returns
    -------
    TopEigenpairs
        It unpacks as ``values, vectors``, and has `residuals` and `products` too.

    Raises
    ------
    ConvergenceError
        Its ``partial`` is a `TopEigenpairs` of the best pairs so far, with their residuals.

    Examples
    --------
    >>> values, vectors = top_eigenpairs(np.diag([3.0, -9.0, 3.0, 1.0]), 3)
    >>> values.round(12)
    array([3., 3., 1.])
    >>> top_eigenpairs(np.diag([3.0, -9.0, 3.0, 1.0]), 2, "smallest").eigenvalues.round(12)
    array([-9.,  1.])
    >>> top_eigenpairs(np.diag([3.0, -9.0, 3.0, 1.0]), 2, "magnitude").eigenvalues.round(12)
    array([-9.,  3.])
    """
    # Validate.
    which, tol = _which_and_tol(which_or_tol, which, tol)
    wanted = checked_which(which)
    matrix = checked_matrix(a)
    k = whole_number(k, "k", 1, matrix.operator.n, ", the order of the matrix")
    rule = _checked_stopping_rule(tol, max_products)
    guesses = None if start is None else _checked_guesses(start, matrix.operator.n)

    # Scale.
    operator = matrix.operator.scaled(matrix.max_abs)

    # Solve.
    try:
        if matrix.entries is not None and prefers_eigh(operator.n, k):
            found = solve_by_eigh(matrix.entries, operator, k, wanted)
        else:
            found = solve_with_every_copy(operator, k, rule, guesses, which=wanted)
    except ConvergenceError as error:
        error.partial = _by_convention(_unscaled(error.partial, operator), matrix.result_type)
        raise

    # Unscale.
    return _by_convention(_unscaled(found, operator), matrix.result_type)


def largest_pairs(
    a: Operator,
    k: int,
    tol: float,
    *,
    max_products: int | None = None,
    deflated: Array | None = None,
    undeflated_norm: float = 0.0,
) -> TopEigenpairs:
    """Solve and unscale, for a caller that has built and scaled its own operator.

    The k pairs are orthogonal to the orthonormal rows of `deflated`. They are in float64, with
    arbitrary signs. `undeflated_norm` is ‖A‖ before the deflation, in the caller's units.
    `StoppingRule` says what it and the other limits do.
    """
    rule = StoppingRule(tol, max_products, undeflated_norm=undeflated_norm * a.scale)
    try:
        found = solve_with_every_copy(a, k, rule, None, deflated)
    except ConvergenceError as error:
        error.partial = _unscaled(error.partial, a)
        raise
    return _unscaled(found, a)


def _which_and_tol(third: Any, which: str | None, tol: float | None) -> tuple[str, float]:
    """Take the third argument as `which` if it is text and as `tol` if not, and add defaults."""
    if isinstance(third, str):
        if which is not None:
            raise InputError("which is given both by position and by name. Give it once.")
        which = third
    elif third is not None:
        if tol is not None:
            raise InputError("tol is given both by position and by name. Give it once.")
        tol = third
    return "largest" if which is None else which, _DEFAULT_TOL if tol is None else tol


def _checked_stopping_rule(tol: float, max_products: int | None) -> StoppingRule:
    if not (isinstance(tol, float | int | np.floating) and 0 <= tol < 1):
        raise InputError(f"tol is {tol!r}. Choose a number from 0 to below 1, such as 1e-10.")
    if max_products is None:
        return StoppingRule(tol, patience=_PATIENCE)
    whole_number(max_products, "max_products", 1, _LARGEST_COUNT)
    return StoppingRule(tol, max_products, patience=min(_PATIENCE, max_products))


def _checked_guesses(start: Any, n: int) -> Array:
    """Return the caller's columns as rows, each divided by its largest entry."""
    block = real_array(start, "starting block")
    has_right_shape = block.ndim in (1, 2) and len(block) == n and block.size > 0
    if not (has_right_shape and np.isfinite(block).all()):
        raise InputError(f"The starting block has shape {block.shape}. Pass {n} rows, all finite.")
    rows = block.reshape(n, -1).T.astype(np.float64)
    max_abs = np.abs(rows).max(axis=1, keepdims=True)
    return rows / np.where(max_abs > 0, max_abs, 1)


def _unscaled(found: TopEigenpairs, a: Operator) -> TopEigenpairs:
    """Return the pairs in the units that the matrix had before `Operator.scaled`."""
    values = found.eigenvalues / a.scale
    residuals = found.residuals / a.scale
    return TopEigenpairs(values, found.eigenvectors, residuals, found.products)


def _by_convention(found: TopEigenpairs, dtype: Any) -> TopEigenpairs:
    """Return the pairs with the conventional signs, in the type of the results."""
    vectors = (found.eigenvectors * signs(found.eigenvectors)).astype(dtype, copy=False)
    return replace(found, eigenvalues=found.eigenvalues.astype(dtype), eigenvectors=vectors)
