"""`top_eigenpairs`: validate, scale, solve by block Lanczos or by `eigh`, and unscale."""

from dataclasses import replace
from typing import Any

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import ConvergenceError, InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array, TopEigenpairs
from linalg_pca.core.signs import signs
from linalg_pca.eigen.lanczos.advice import FOR_SMALLEST, refuse_eigsh_options
from linalg_pca.eigen.lanczos.convergence import StoppingRule
from linalg_pca.eigen.lanczos.inputs import CheckedMatrix, checked_matrix
from linalg_pca.eigen.lanczos.missed_copies import solve_with_every_copy
from linalg_pca.eigen.lanczos.operators import Operator
from linalg_pca.eigen.lanczos.small_values import (
    ROW_PROBES,
    is_rounding,
    is_usable,
    own_row_sizes,
    row_sizes,
)
from linalg_pca.eigen.lanczos.which import LARGEST, SMALLEST, Which, checked_which
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.top_by_eigh import can_afford_eigh, prefers_eigh, solve_by_eigh

# For this many products, `top_eigenpairs` aims at residuals that are small beside each eigenvalue.
# Then it settles for residuals that are small beside ‖A‖, and still leave each value its digits.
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
    **eigsh_options: Any,
) -> TopEigenpairs:
    """Return k eigenpairs from the ends of a real symmetric matrix's spectrum, most wanted first.

    By default they are the algebraically largest, so 1 comes before −9. SciPy's ``eigsh`` takes the
    largest in magnitude by default. The two agree for a positive semidefinite matrix.

    A repeated eigenvalue appears as often as it occurs among the top k. The same input gives the
    same bits.

    The method is block Lanczos. But a dense matrix that is small, or of which k is a large share,
    is solved whole by `eigh`, which needs no `tol`, `start` or `max_products`.

    Lanczos errs by about ε‖A‖. If far larger rows, such as penalties, make that too much for a
    wanted value, the matrix is solved by `eigh` too. Above order 4,096, an error is raised instead.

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
        Bounds ‖Av − λv‖/‖A‖ for each pair, down to rounding. The aim is ‖Av − λv‖ ≤ tol·|λ|.
    start : (n,) or (n, b) array, optional
        Guesses at the eigenvectors, in columns. A poor guess costs time only.
    max_products : int, optional
        Give up after multiplying this many vectors. By default, 20n + 10,000.
    **eigsh_options
        ``eigsh``'s other keywords, such as `sigma` and `M`, are refused with what to do instead.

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
    refuse_eigsh_options(which_or_tol, eigsh_options)
    which, tol = _which_and_tol(which_or_tol, which, tol)
    wanted = checked_which(which)
    matrix = checked_matrix(a)
    k = whole_number(k, "k", 1, matrix.operator.n, ", the order of the matrix")
    rule = _checked_stopping_rule(tol, max_products)
    guesses = None if start is None else _checked_guesses(start, matrix.operator.n)

    # Scale.
    operator = matrix.operator.scaled(matrix.max_abs)

    # Solve and unscale.
    try:
        if matrix.entries is not None and prefers_eigh(operator.n, k):
            found = solve_by_eigh(matrix.entries, operator, k, wanted)
        else:
            found = _solve_by_lanczos(operator, k, rule, guesses, which=wanted)
            found = _with_small_values_resolved(found, matrix, operator, rule, wanted)
    except ConvergenceError as error:
        error.partial = _by_convention(error.partial, matrix.result_type)
        raise
    return _by_convention(found, matrix.result_type)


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
    return _solve_by_lanczos(a, k, rule, None, deflated)


def _solve_by_lanczos(
    a: Operator,
    k: int,
    rule: StoppingRule,
    guesses: Array | None,
    deflated: Array | None = None,
    which: Which = LARGEST,
) -> TopEigenpairs:
    """Return the pairs of the scaled operator, unscaled."""
    try:
        found = solve_with_every_copy(a, k, rule, guesses, deflated, which)
    except ConvergenceError as error:
        error.partial = _unscaled(error.partial, a)
        raise
    return _unscaled(found, a)


def _with_small_values_resolved(
    found: TopEigenpairs, matrix: CheckedMatrix, a: Operator, rule: StoppingRule, which: Which
) -> TopEigenpairs:
    """Return Lanczos's pairs if large rows have cost them no digits. If not, use `eigh`, or raise.

    `a` is the scaled operator of the matrix. The pairs come and go unscaled.
    """
    values, vectors = found
    k = len(values)
    meets_tol = found.residuals <= rule.tol * np.abs(values)
    if meets_tol.all():
        return found

    own_sizes = own_row_sizes(row_sizes(a.apply, a.n), vectors)
    products = found.products + ROW_PROBES
    is_resolved = meets_tol | is_rounding(found.residuals * a.scale, own_sizes, a.eps)
    note("rows_measured", ROW_PROBES, bool(is_resolved.all()))
    if is_resolved.all():
        return replace(found, products=products)

    products_with_array = products + (a.n if matrix.entries is None else 0)
    if can_afford_eigh(a.n) and products_with_array <= (rule.max_products or _LARGEST_COUNT):
        whole = solve_by_eigh(matrix.as_array(), a, k, which)
        return replace(whole, products=products_with_array + whole.products)

    # A Rayleigh quotient is rounded only beside its own rows, and a Ritz value beside ‖A‖.
    values, residuals = a.rayleigh_quotients(values * a.scale, vectors.T)
    note("residuals_measured", residuals, a)
    order = which.order(values)
    measured = TopEigenpairs(values[order], vectors[:, order], residuals[order], products + k)
    if not (is_resolved | is_usable(values, residuals, own_sizes, a.eps)).all():
        raise ConvergenceError(
            "Lanczos iteration cannot resolve these eigenvalues beside the matrix's largest rows. "
            "If those hold penalties that fix unknowns, delete them and their columns. Otherwise "
            "pass the matrix as an array to eigh, or take this error's .partial, whose values are "
            "right to within its residuals." + (f" {FOR_SMALLEST}" if which == SMALLEST else ""),
            _unscaled(measured, a),
        )
    return _unscaled(measured, a)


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
    require_room(2 * block.size, "The starting block", "Pass fewer columns.")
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
