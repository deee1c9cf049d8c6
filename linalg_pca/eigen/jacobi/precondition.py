"""The preconditioner: the eigenvectors of a Gram matrix, by way of its tridiagonal form.

That way runs at the speed of matrix products, but its errors are small only beside the norm. So its
result is no more than a start for Jacobi's rotations, which need it only to be orthogonal.
"""

from linalg_pca.core.results import Array
from linalg_pca.core.scaling import square_scale_to
from linalg_pca.eigen.check_symmetric import LOWER_ONLY
from linalg_pca.eigen.jacobi.stacks import SOLVED, rotate_stack
from linalg_pca.eigen.jacobi.workspace import Workspace
from linalg_pca.eigen.notes import note, without_notes
from linalg_pca.eigen.reduction.divide import tridiagonal_eigh
from linalg_pca.eigen.reduction.householder import back_transform, tridiagonalise

# The largest entry is brought near 2^this. Sums of squares of entries then still fit in a float,
# and most of the range is left for the small entries.
_WORKING_EXPONENT = 400


def working_scale(largest: float) -> float:
    """Return the power of four by which to multiply a matrix with this largest entry."""
    return square_scale_to(largest, _WORKING_EXPONENT)


def approximate_eigenvectors(gram: Array, workspace: Workspace) -> Array:
    """Return an orthogonal Q whose rows nearly diagonalise `gram`, largest eigenvalue first.

    `gram` is an upper triangle as `multiply` leaves one, on the working scale. It is destroyed.
    Q lies in `workspace.transform`.
    """
    n = len(gram)
    reduction = tridiagonalise(gram)
    note("tridiagonalised")
    # The vectors are orthogonal even if they have not converged, so the outcome does not matter.
    solve_tridiagonal(reduction.d, reduction.e, workspace, with_vectors=True)
    note("tridiagonal_solved")
    q = workspace.transform[:n, :n]
    back_transform(q, reduction, workspace.scratch)
    note("back_transformed")
    return q


def solve_tridiagonal(d: Array, e: Array, workspace: Workspace, with_vectors: bool) -> bool:
    """Run `tridiagonal_eigh`, with Jacobi for its leaves. Vectors go to `workspace.transform`."""
    squares = (workspace.transform, workspace.scratch, workspace.merge_scratch)
    return tridiagonal_eigh(d, e, _solve_leaves, *squares, with_vectors)


@without_notes
def _solve_leaves(leaves: Array, values: Array, vectors: Array) -> bool:
    return rotate_stack(leaves, values, vectors, LOWER_ONLY) == SOLVED
