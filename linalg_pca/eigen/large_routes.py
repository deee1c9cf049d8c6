"""The choice of method for one scaled, real symmetric matrix above order 32.

Rows with nothing off the diagonal are split off first. Then, except in the two cases listed last,
Cholesky's factorisation is tried, and shows whether the matrix is definite.

    positive semidefinite, or negative definite   preconditioned Jacobi   `preconditioned.solve`
    any other, if it has a small row              implicit Jacobi         `preconditioned.implicit`
    any other                                     the tridiagonal route   `tridiagonal.solve`

Both forms of Jacobi's method keep relative accuracy on a graded matrix. The tridiagonal route takes
far fewer flops, but errs by ε‖A‖ in every eigenvalue. That is as good in two more cases, which it
also takes:

- The diagonal is even and no row is small, and only the eigenvalues or a subset are wanted.
- A subset is wanted, and all its eigenvalues are at least ‖A‖/200.

`jacobi.graded` defines a small row and an even diagonal, and this package's docstring the rest.
"""

from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.subsets import ByIndex, ByValue, Subset, has_end_within_rounding
from linalg_pca.eigen.jacobi.graded import HARMLESS_RATIO
from linalg_pca.eigen.jacobi.stacks import GRADED_INDEFINITE, SOLVED, UNCONVERGED
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.preconditioned import implicit
from linalg_pca.eigen.preconditioned import solve as preconditioned
from linalg_pca.eigen.preconditioned.factor import ScaledMatrix, factorise, load_matrix
from linalg_pca.eigen.tridiagonal import solve as tridiagonal
from linalg_pca.eigen.tridiagonal.householder import Reduction
from linalg_pca.eigen.tridiagonal.workspace import MATRICES_OF_SOLVE, Workspace, allocate_workspace
from linalg_pca.runtime.procedures import procedure

# An outcome of `solve_in_workspace`, in addition to those of `jacobi.stacks`.
_HAS_ISOLATED_ROWS = -1


class Solution(NamedTuple):
    """Eigenvalues, ascending, and eigenvectors in rows, as they stood when the solver ended."""

    values: Array
    vectors: Array
    converged: bool


def solve(a: ScaledMatrix, vectors: Array) -> Solution:
    """Return all the eigenpairs. The eigenvectors go into the rows of `vectors`, if it has any."""
    n = len(a.entries)
    workspace = allocate_workspace(n, MATRICES_OF_SOLVE)
    values = np.empty(n)
    outcome = solve_in_workspace(a, workspace, values, vectors)
    if outcome == _HAS_ISOLATED_ROWS:
        is_coupled = workspace.cholesky.radii[:n] > 0
        del workspace  # The next solver allocates its own.
        return _solve_without_isolated_rows(a, is_coupled, vectors)
    if outcome == GRADED_INDEFINITE:
        del workspace
        matrix = np.multiply(np.tril(a.entries), a.scale, dtype=np.float64)
        (values,), (vectors[:],), converged = implicit.solve(matrix[None], len(vectors) > 0, True)
        return Solution(values, vectors, converged)
    return Solution(values, vectors, outcome == SOLVED)


@procedure
def solve_in_workspace(a: ScaledMatrix, workspace: Workspace, values: Array, vectors: Array) -> int:
    """Choose the route, take it if it needs no more memory, and return the outcome."""
    n = len(values)
    loaded = workspace.matrix[:n, :n]
    sizes = load_matrix(a, loaded, workspace.cholesky)
    if sizes.has_isolated_rows:
        return _HAS_ISOLATED_ROWS
    if len(vectors) == 0 and sizes.has_even_diagonal and not sizes.has_small_row:
        note("diagonal_is_even")
        reduction = tridiagonal.reduce(loaded, workspace.reduction)
        converged = _values_alone(a, reduction, sizes.rounding, workspace, values)
        return SOLVED if converged else UNCONVERGED

    factor = factorise(a, loaded, sizes.rounding, workspace.cholesky)
    if factor.sign != 0:
        converged = preconditioned.solve(factor, sizes.decades, workspace, values, vectors)
    elif sizes.has_small_row:
        return GRADED_INDEFINITE
    else:
        note("found_indefinite")
        load_matrix(a, loaded, workspace.cholesky)
        reduction = tridiagonal.reduce(loaded, workspace.reduction)
        converged = tridiagonal.solve_reduced(reduction, workspace, values, vectors)
    return SOLVED if converged else UNCONVERGED


def solve_subset(a: ScaledMatrix, subset: Subset, with_vectors: bool) -> Solution | None:
    """Return a subset of the eigenpairs, by the tridiagonal route.

    Returns None if that might be less accurate than the whole solution, which the caller must find.
    """
    n = len(a.entries)
    workspace = allocate_workspace(n, MATRICES_OF_SOLVE)
    loaded = workspace.matrix[:n, :n]
    sizes = load_matrix(a, loaded, workspace.cholesky)
    is_even = sizes.has_even_diagonal and not sizes.has_small_row
    if not (is_even or _may_be_near_the_norm(a, subset)):
        return None

    reduction = tridiagonal.reduce(loaded, workspace.reduction)
    values = np.empty(n)
    converged = _values_alone(a, reduction, sizes.rounding, workspace, values)
    wanted = _places(values, subset, a)
    if not converged or wanted is None:
        return None
    is_indefinite = values[0] < -sizes.rounding and values[-1] > sizes.rounding
    norm = max(-values[0], values[-1])
    is_near_the_norm = (abs(values[wanted]) >= norm / HARMLESS_RATIO).all()
    if not (is_even or (is_indefinite and not sizes.has_small_row) or is_near_the_norm):
        return None

    note("subset_chosen", wanted.stop - wanted.start, is_even, is_near_the_norm)
    if not with_vectors:
        return Solution(values[wanted], np.empty((0, n)), True)
    vectors = tridiagonal.some_vectors(reduction, values, wanted, workspace)
    return None if vectors is None else Solution(values[wanted], vectors, True)


@procedure
def _values_alone(
    a: ScaledMatrix, reduction: Reduction, rounding: float, workspace: Workspace, values: Array
) -> bool:
    """Write the eigenvalues, with the exact zeros that Jacobi's route gives a singular matrix."""
    n = len(values)
    no_vectors = workspace.transform[:0]
    converged = tridiagonal.solve_reduced(reduction, workspace, values, no_vectors)
    if abs(values[0]) <= rounding:
        loaded = workspace.gram[:n, :n]
        load_matrix(a, loaded, workspace.cholesky)
        factor = factorise(a, loaded, rounding, workspace.cholesky)
        if factor.sign > 0:
            for k in range(n):
                if k < n - factor.rank or values[k] < 0:
                    values[k] = 0.0
    return converged


def _may_be_near_the_norm(a: ScaledMatrix, subset: Subset) -> bool:
    """Guess from the diagonal whether the tridiagonal route will do, as for most indefinite A."""
    diagonal = np.sort(a.entries.diagonal())
    if diagonal[0] < 0:
        return True
    least_wanted = diagonal[subset.first] if isinstance(subset, ByIndex) else subset.low
    return bool(least_wanted >= diagonal[-1] / HARMLESS_RATIO)


def _places(values: Array, subset: Subset, a: ScaledMatrix) -> slice | None:
    """Return where the subset lies, or None if rounding decides whether a value is in it."""
    if isinstance(subset, ByIndex):
        return slice(subset.first, subset.last + 1)
    # An end that overflows is beyond every value too.
    ends = ByValue(subset.low * a.scale, subset.high * a.scale)
    if has_end_within_rounding(values, ends, a.entries.dtype):
        return None
    return slice(*values.searchsorted(ends))


def _solve_without_isolated_rows(a: ScaledMatrix, is_coupled: Array, vectors: Array) -> Solution:
    """A row with nothing off the diagonal is an exact eigenpair, so solve the others alone."""
    coupled = np.flatnonzero(is_coupled)
    isolated = np.flatnonzero(~is_coupled)
    m = len(coupled)
    note("rows_isolated", len(isolated), m)

    values = np.empty(len(is_coupled))
    values[m:] = a.entries.diagonal()[isolated]
    values[m:] *= a.scale
    corner = vectors[:m, :m]
    converged = True
    if m:
        submatrix = ScaledMatrix(a.entries[np.ix_(coupled, coupled)], a.scale, a.largest)
        values[:m], _, converged = solve(submatrix, corner)

    order = values.argsort(kind="stable")
    if len(vectors):
        place = order.argsort()
        coupled_vectors = corner.copy()
        vectors[:] = 0
        vectors[np.ix_(place[:m], coupled)] = coupled_vectors
        vectors[place[m:], isolated] = 1
    return Solution(values[order], vectors, converged)
