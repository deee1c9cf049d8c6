"""Eigenpairs from the tridiagonal form alone, with errors of about ε‖A‖.

These are the steps of Jacobi's preconditioner, applied to A itself. `large` says when they suffice.
"""

import math

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.jacobi.extract import write_unit_rows
from linalg_pca.eigen.jacobi.precondition import solve_tridiagonal
from linalg_pca.eigen.jacobi.workspace import Squares
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.reduction.householder import Reduction as Reduction
from linalg_pca.eigen.reduction.householder import back_transform, tridiagonalise
from linalg_pca.eigen.reduction.inverse_iteration import eigenvectors_at
from linalg_pca.products.vectors import mirror
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.simd import W

# Inverse iteration finds k vectors in about n·k² slow steps, and divide and conquer finds them all
# in n³ quick ones. They take about as long where k is this many times √n.
_INVERSE_ITERATION_UP_TO = 5


def reduce(loaded: Array) -> Reduction:
    """Reduce the matrix whose upper triangle `load_matrix` wrote."""
    _mirror_diagonal_blocks(loaded)
    reduction = tridiagonalise(loaded)
    note("matrix_tridiagonalised")
    return reduction


@kernel
def _mirror_diagonal_blocks(a: Array) -> None:
    for start in range(0, len(a), W):
        mirror(a[start : start + W, start : start + W])


def eigenvalues(reduction: Reduction, squares: Squares) -> tuple[Array, bool]:
    """Return all the eigenvalues, ascending, and whether they converged."""
    values = reduction.d.copy()
    converged = solve_tridiagonal(values, reduction.e, squares.workspace(squares.x), False)
    note("values_found")
    return values[::-1], converged


def all_pairs(reduction: Reduction, squares: Squares, vectors: Array) -> tuple[Array, bool]:
    """Write every eigenvector into a row of `vectors`, and return as `eigenvalues` does."""
    values, z, converged = _by_divide_and_conquer(reduction, squares)
    _write_vectors(z, reduction, squares, vectors[::-1])
    return values[::-1], converged


def some_vectors(
    reduction: Reduction, values: Array, wanted: slice, squares: Squares
) -> Array | None:
    """Return the eigenvectors of values[wanted] in rows, or None if they did not converge."""
    n = len(values)
    k = wanted.stop - wanted.start
    vectors = np.empty((k, n))
    if k == 0:
        return vectors
    if k <= _INVERSE_ITERATION_UP_TO * math.sqrt(n):
        z = squares.transform[:k, :n]
        converged = eigenvectors_at(reduction.d, reduction.e, values[wanted], z)
        note("inverse_iteration", k, converged)
        if converged:
            _write_vectors(z, reduction, squares, vectors)
            return vectors

    _, z, converged = _by_divide_and_conquer(reduction, squares)
    _write_vectors(z[n - wanted.stop : n - wanted.start], reduction, squares, vectors[::-1])
    return vectors if converged else None


def _by_divide_and_conquer(reduction: Reduction, squares: Squares) -> tuple[Array, Array, bool]:
    """Return T's eigenvalues, descending, its eigenvectors in rows, and whether they converged."""
    values = reduction.d.copy()
    converged = solve_tridiagonal(values, reduction.e, squares.workspace(squares.x), True)
    note("pairs_of_tridiagonal_found")
    return values, squares.transform[: len(values), : len(values)], converged


def _write_vectors(z: Array, reduction: Reduction, squares: Squares, vectors: Array) -> None:
    """Turn the rows of Z, eigenvectors of T, into those of A."""
    back_transform(z, reduction, squares.scratch)
    write_unit_rows(z, vectors)
    note("vectors_transformed", len(z))
