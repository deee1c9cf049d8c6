"""A shorter route for a mildly graded definite matrix: eigenvalues as Rayleigh quotients.

1. Factor ±A = RᵀR by pivoted Cholesky, which also puts the largest rows first.
2. Find the eigenvectors of A, in that order of rows, by the tridiagonal form. They are rows of V.
3. Form Y = VRᵀ. The squared length of its row i is the Rayleigh quotient |v_iᵀAv_i|.
4. If some eigenvalues are close, rotate the rows of Y until their lengths no longer change.

The tridiagonal form errs by ε‖A‖, but a Rayleigh quotient only by (ε‖A‖)²/gap, where the gap is the
distance to the next eigenvalue (Kato and Temple). Step 4 is one-sided Jacobi, and needs no gap.
The saving is that V is orthogonal already, where preconditioned Jacobi must test and rotate its X.
"""

from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.preconditioned.factor import Factor, ScaledMatrix
from linalg_pca.eigen.preconditioned.one_sided import try_to_orthogonalise
from linalg_pca.eigen.preconditioned.solve import extract_eigenpairs
from linalg_pca.eigen.tridiagonal import solve as tridiagonal
from linalg_pca.eigen.tridiagonal.workspace import Workspace
from linalg_pca.products.dense import B_LOWER, multiply
from linalg_pca.products.vectors import copy
from linalg_pca.runtime.access import entry
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.procedures import procedure

# The first diagonal entry of R may be this many times the last. A then has a condition number of
# about 1e6. Beyond that, step 4 takes back the saving, and the vectors lose too many digits.
_MAX_PIVOT_RATIO = 1000
# The residual of an eigenvector from the tridiagonal form is about this many times ε‖A‖.
_RESIDUAL_ROUNDINGS = 4


@procedure
def is_mildly_graded(factor: Factor) -> bool:
    """Return whether the matrix with this factor suits `solve`."""
    n = len(factor.pivots)
    return factor.rank == n and factor.r[0, 0] <= _MAX_PIVOT_RATIO * factor.r[n - 1, n - 1]


@procedure
def solve(
    a: ScaledMatrix, factor: Factor, workspace: Workspace, values: Array, vectors: Array
) -> bool:
    """Go on from step 1. Write the eigenpairs, ascending, and return whether they converged."""
    n = len(values)
    note("mildly_graded")

    # 2. V
    permuted = workspace.gram[:n, :n]
    _copy_permuted(permuted, a.entries, a.scale, factor.pivots)
    reduction = tridiagonal.reduce(permuted, workspace.reduction)
    converged = tridiagonal.solve_reduced(reduction, workspace, values, True)
    v = workspace.transform[:n, :n]
    tridiagonal.write_unpivoted_vectors(v, reduction, factor.pivots, workspace, vectors[::-1])

    # 3. Y takes the place of R.
    y = factor.r
    multiply(workspace.scratch[:n, :n], v, factor.r.T, 1.0, B_LOWER)
    copy(y, workspace.scratch[:n, :n])
    note("quotients_formed")

    # 4. One-sided Jacobi
    if has_close_values(values):
        converged &= try_to_orthogonalise(y, workspace, True, n, None)
    extract_eigenpairs(y, factor.pivots, factor.sign, 0, workspace.rows, values, vectors[:0])
    return converged


@kernel
def has_close_values(values: Array) -> bool:
    """Return whether residual²/gap exceeds ε|λ| for any of these ascending eigenvalues."""
    residual = _RESIDUAL_ROUNDINGS * EPS * max(-values[0], values[-1])
    for k in range(1, len(values)):
        gap = values[k] - values[k - 1]
        if residual * residual > gap * EPS * min(abs(values[k - 1]), abs(values[k])):
            return True
    return False


@kernel
def _copy_permuted(out: Array, a: Array, scale: float, pivots: Array) -> None:
    """Scale the lower triangle of A into the upper one of `out`, in the order of the pivots."""
    for i in range(len(out)):
        p = pivots[i]
        for j in range(i, len(out)):
            q = entry(pivots, j)
            out[i, j] = scale * entry(a, (max(p, q), min(p, q)))
