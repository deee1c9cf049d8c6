"""Eigenpairs from the tridiagonal form alone, with errors of about ε‖A‖.

These are the steps of Jacobi's preconditioner, applied to A itself. `large` says when they suffice.
"""

import math

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.preconditioned.extract import write_unit_rows
from linalg_pca.eigen.tridiagonal.householder import Reduction as Reduction
from linalg_pca.eigen.tridiagonal.inverse_iteration import eigenvectors_at
from linalg_pca.eigen.tridiagonal.steps import back_transform, solve_tridiagonal, tridiagonalise
from linalg_pca.eigen.tridiagonal.workspace import EIGENVALUES, Lists, Squares, lend
from linalg_pca.products.vectors import mirror
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.procedures import procedure
from linalg_pca.runtime.simd import W

# Inverse iteration finds k vectors in about n·k² slow steps, and divide and conquer finds them all
# in n³ quick ones. They take about as long where k is this many times √n.
_INVERSE_ITERATION_UP_TO = 5


@procedure
def reduce(loaded: Array, lists: Lists) -> Reduction:
    """Reduce the matrix whose upper triangle `load_matrix` wrote."""
    _mirror_diagonal_blocks(loaded)
    reduction = tridiagonalise(loaded, lists)
    note("matrix_tridiagonalised", reduction)
    return reduction


@kernel
def _mirror_diagonal_blocks(a: Array) -> None:
    for start in range(0, len(a), W):
        mirror(a[start : start + W, start : start + W])


@procedure
def eigenvalues(reduction: Reduction, squares: Squares, values: Array) -> bool:
    """Write all the eigenvalues, ascending, and return whether they converged."""
    converged = _divide_and_conquer(reduction, squares, values, False)
    note("values_found")
    return converged


@procedure
def all_pairs(reduction: Reduction, squares: Squares, values: Array, vectors: Array) -> bool:
    """Do as `eigenvalues` does, and write every eigenvector into a row of `vectors`."""
    n = len(values)
    converged = _divide_and_conquer(reduction, squares, values, True)
    note("pairs_of_tridiagonal_found")
    _write_vectors(squares.transform[:n, :n], reduction, squares.lists, vectors[::-1])
    return converged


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
            _write_vectors(z, reduction, squares.lists, vectors)
            return vectors

    converged = _divide_and_conquer(reduction, squares, np.empty(n), True)
    note("pairs_of_tridiagonal_found")
    z = squares.transform[n - wanted.stop : n - wanted.start, :n]
    _write_vectors(z, reduction, squares.lists, vectors[::-1])
    return vectors if converged else None


@procedure
def _divide_and_conquer(
    reduction: Reduction, squares: Squares, values: Array, with_vectors: bool
) -> bool:
    """Write T's eigenvalues, ascending. Its eigenvectors go to `squares.transform`, descending."""
    descending = squares.lists.reals[EIGENVALUES, : len(values)]
    _copy_list(descending, reduction.d)
    converged = solve_tridiagonal(descending, reduction.e, lend(squares, squares.x), with_vectors)
    _copy_list(values, descending[::-1])
    return converged


@kernel
def _copy_list(out: Array, x: Array) -> None:
    for i in range(len(x)):
        out[i] = x[i]


@procedure
def _write_vectors(z: Array, reduction: Reduction, lists: Lists, vectors: Array) -> None:
    """Turn the rows of Z, eigenvectors of T, into those of A."""
    back_transform(z, reduction, lists)
    write_unit_rows(z, vectors, lists.reals, lists.indices)
    note("vectors_transformed", len(z))
