"""The choice of method for one scaled, real symmetric matrix above order 32.

For a whole solve, rows with nothing off the diagonal are split off first. Then, except in the cases
listed last, Cholesky's factorisation is tried, and shows whether the matrix is definite.

    positive semidefinite, or negative definite   preconditioned Jacobi   `preconditioned.solve`
    any other, if it has a small row              implicit Jacobi         `preconditioned.implicit`
    any other                                     the tridiagonal route   `tridiagonal.solve`

Both forms of Jacobi's method keep relative accuracy on a graded matrix. The tridiagonal route takes
far fewer flops, but errs by ε‖A‖ in every eigenvalue. That is as good in these cases, which it also
takes unless the call has method="jacobi":

- The diagonal is even and no row is small.
- A subset is wanted, and all its eigenvalues are at least ‖A‖/200 in magnitude.
- A subset is wanted, and the matrix is indefinite with no small row.

`jacobi.graded` defines a small row and an even diagonal, and this package's docstring the rest.
"""

import numpy as np

from linalg_pca.core.results import Array, EighResult
from linalg_pca.core.subsets import ByIndex, ByValue, Subset, has_end_within_rounding
from linalg_pca.eigen.jacobi.graded import HARMLESS_RATIO
from linalg_pca.eigen.jacobi.stacks import GRADED_INDEFINITE, SOLVED, UNCONVERGED
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.preconditioned import solve as preconditioned
from linalg_pca.eigen.preconditioned.factor import ScaledMatrix, factorise, load_matrix
from linalg_pca.eigen.tridiagonal import solve as tridiagonal
from linalg_pca.eigen.tridiagonal.workspace import MATRICES_OF_SOLVE, Workspace, allocate_workspace
from linalg_pca.runtime.procedures import procedure

#: An outcome of `solve_in_workspace`, in addition to those of `jacobi.stacks`.
HAS_ISOLATED_ROWS = -1


@procedure
def solve_in_workspace(
    a: ScaledMatrix, prefers_jacobi: bool, workspace: Workspace, values: Array, vectors: Array
) -> int:
    """Choose the route, take it if the workspace is enough, and return the outcome.

    Isolated rows and implicit Jacobi need new arrays, so the caller acts on those two outcomes.
    """
    n = len(values)
    loaded = workspace.matrix[:n, :n]
    sizes = load_matrix(a, loaded, workspace.cholesky)
    if sizes.has_isolated_rows:
        return HAS_ISOLATED_ROWS
    skips_cholesky = sizes.is_even and not prefers_jacobi
    if skips_cholesky:
        note("diagonal_is_even")
    else:
        factor = factorise(a, loaded, sizes.rounding, workspace.cholesky)
        if factor.sign != 0:
            converged = preconditioned.solve(factor, sizes.decades, workspace, values, vectors)
            return SOLVED if converged else UNCONVERGED
        if sizes.has_small_row:
            return GRADED_INDEFINITE
        note("found_indefinite")
        load_matrix(a, loaded, workspace.cholesky)

    with_vectors = len(vectors) > 0
    reduction = tridiagonal.reduce(loaded, workspace.reduction)
    converged = tridiagonal.solve_reduced(reduction, workspace, values, with_vectors)
    if skips_cholesky:
        _set_exact_zeros(a, sizes.rounding, workspace, values)
    if with_vectors:  # This comes last, since the vectors may overwrite A.
        tridiagonal.write_vectors(workspace.transform[:n, :n], reduction, workspace, vectors[::-1])
    return SOLVED if converged else UNCONVERGED


def solve_subset(a: ScaledMatrix, subset: Subset, with_vectors: bool) -> EighResult | None:
    """Return a subset of the eigenpairs, by the tridiagonal route.

    Returns None if that might be less accurate than the whole solution, which the caller must find.
    """
    n = len(a.entries)
    workspace = allocate_workspace(n, MATRICES_OF_SOLVE)
    loaded = workspace.matrix[:n, :n]
    sizes = load_matrix(a, loaded, workspace.cholesky)
    if not (sizes.is_even or _may_be_near_the_norm(a, subset)):
        return None

    reduction = tridiagonal.reduce(loaded, workspace.reduction)
    values = np.empty(n)
    converged = tridiagonal.solve_reduced(reduction, workspace, values, False)
    _set_exact_zeros(a, sizes.rounding, workspace, values)
    wanted = _places(values, subset, a)
    if not converged or wanted is None:
        return None
    is_indefinite = values[0] < -sizes.rounding and values[-1] > sizes.rounding
    norm = max(-values[0], values[-1])
    is_near_the_norm = (abs(values[wanted]) >= norm / HARMLESS_RATIO).all()
    if not (sizes.is_even or (is_indefinite and not sizes.has_small_row) or is_near_the_norm):
        return None

    note("subset_chosen", wanted.stop - wanted.start, sizes.is_even, is_near_the_norm)
    if not with_vectors:
        return EighResult(values[wanted], np.empty((n, 0)))
    vectors = tridiagonal.some_vectors(reduction, values, wanted, workspace)
    return None if vectors is None else EighResult(values[wanted], vectors.T)


@procedure
def _set_exact_zeros(a: ScaledMatrix, rounding: float, workspace: Workspace, values: Array) -> None:
    """If A is semidefinite, give it the zeros that Jacobi's route would. Cholesky counts them."""
    if abs(values[0]) > rounding:
        return
    n = len(values)
    loaded = workspace.gram[:n, :n]
    load_matrix(a, loaded, workspace.cholesky)
    factor = factorise(a, loaded, rounding, workspace.cholesky)
    if factor.sign > 0:
        note("zeros_counted", n - factor.rank)
        for k in range(n):
            if k < n - factor.rank or values[k] < 0:
                values[k] = 0.0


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
