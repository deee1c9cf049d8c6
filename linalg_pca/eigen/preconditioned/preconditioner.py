"""The preconditioner: the eigenvectors of a Gram matrix, by way of its tridiagonal form.

That method runs at the speed of matrix products, but its errors are about ε times the norm. So its
result is no more than a start for Jacobi's rotations, which need it only to be orthogonal.
"""

from linalg_pca.core.results import Array
from linalg_pca.core.scaling import square_scale_to
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.tridiagonal.solve import back_transform, solve_tridiagonal, tridiagonalise
from linalg_pca.eigen.tridiagonal.workspace import Workspace
from linalg_pca.runtime.procedures import procedure

# The largest entry is brought near 2^this. Sums of squares of entries then still fit in a float,
# and most of the range is left for the small entries.
_WORKING_EXPONENT = 400

_square_scale_to = procedure(square_scale_to)


@procedure
def working_scale(largest: float) -> float:
    """Return the power of four by which to multiply a matrix with this largest entry."""
    return _square_scale_to(largest, _WORKING_EXPONENT)


def approximate_eigenvectors(gram: Array, workspace: Workspace) -> Array:
    """Return the Q of `find_preconditioner`. A kernel cannot return an array."""
    find_preconditioner(gram, workspace)
    return workspace.transform[: len(gram), : len(gram)]


@procedure
def find_preconditioner(gram: Array, workspace: Workspace) -> None:
    """Find an orthogonal Q whose rows nearly diagonalise `gram`, largest eigenvalue first.

    `gram` is an upper triangle for `tridiagonalise`, scaled by `working_scale`. It is destroyed.
    Q is written into `workspace.transform`.
    """
    n = len(gram)
    reduction = tridiagonalise(gram, workspace.reduction)
    note("tridiagonalised", reduction)
    # The vectors are orthogonal even if they have not converged, so the outcome does not matter.
    solve_tridiagonal(reduction.d, reduction.e, workspace, reduction.d, True)
    note("tridiagonal_solved")
    q = workspace.transform[:n, :n]
    back_transform(q, reduction, workspace.scratch)
    note("back_transformed")
