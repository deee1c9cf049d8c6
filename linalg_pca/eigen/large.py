"""One real symmetric matrix above order 32: the choice between three routes.

    preconditioned Jacobi   keeps the digits of a semidefinite matrix's eigenvalues, in any units
    implicit Jacobi         does so for an indefinite matrix
    the tridiagonal form    takes far fewer flops, but errs by ε‖A‖ in every eigenvalue

All the eigenvectors of a semidefinite matrix come from Jacobi's method. The tridiagonal form is
used alone only where its error keeps the same promise:

- If the rows are of like sizes, the promised n·ε·κ·|λ| is no less than ε‖A‖, for any λ.
- An eigenvalue near the norm keeps its digits whatever the rows.
"""

import math

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.core.subsets import ByIndex, ByValue, Subset, has_end_within_rounding
from linalg_pca.eigen import direct
from linalg_pca.eigen.jacobi.lost_digits import HARMLESS_RATIO, has_small_row
from linalg_pca.eigen.jacobi.stacks import GRADED_INDEFINITE, SOLVED, UNCONVERGED
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.preconditioned import implicit
from linalg_pca.eigen.preconditioned import solve as preconditioned
from linalg_pca.eigen.preconditioned.factor import ScaledMatrix, Sizes, factorise, load_matrix
from linalg_pca.eigen.preconditioned.preconditioner import working_scale
from linalg_pca.eigen.tridiagonal.workspace import Squares, allocate_squares
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.procedures import procedure

# The rows' scales √|a_ii| may span this ratio, and so the diagonal its square. On the working
# scale, that leaves the least entry near 1e-210, with room for its rounding errors below it.
_WIDEST_ROW_RATIO = 1e-165
# With no entry above this, every normal float is within that range.
_ALWAYS_IN_RANGE = 1e10
# A diagonal is nearly even if the rows' scales span at most a factor of 4. The norm is then at most
# 16κ times the least eigenvalue, and 16 is under half of any order that comes here.
_EVEN_DECADES = math.log10(4)


@procedure
def is_within_range(a: Array, largest: float) -> bool:
    """Return whether the diagonal spans few enough powers of ten for these routes: about 330."""
    if largest < _ALWAYS_IN_RANGE:
        return True
    least_allowed = largest * _WIDEST_ROW_RATIO * _WIDEST_ROW_RATIO
    for i in range(len(a)):  # noqa: SIM110 (Kernels have no generators.)
        if 0 < abs(float(a[i, i])) < least_allowed:
            return False
    return True


@procedure
def scale(a: Array, largest: float) -> ScaledMatrix:
    """Return the matrix with this largest entry on the scale that the routes need."""
    power_of_four = working_scale(largest)
    return ScaledMatrix(a, power_of_four, largest * power_of_four)


def solve(a: ScaledMatrix, vectors: Array) -> tuple[Array, bool]:
    """Return the scaled matrix's eigenvalues, ascending, and whether they converged.

    The eigenvectors go into the rows of `vectors`, if it has any. If they did not converge, the
    pairs are given as they stand.
    """
    n = len(a.entries)
    squares = allocate_squares(n)
    sizes = load_matrix(a, squares.r[:n, :n], squares.lists)
    if sizes.has_isolated_rows:
        is_coupled = sizes.radii > 0
        del squares, sizes  # The smaller problem allocates its own.
        return _solve_without_isolated_rows(a, is_coupled, vectors)
    values = np.empty(n)
    outcome = solve_loaded(a, sizes, squares, values, vectors)
    if outcome == GRADED_INDEFINITE:
        del squares, sizes
        matrix = np.multiply(np.tril(a.entries), a.scale, dtype=np.float64)
        (values,), (vectors[:],), converged = implicit.solve(matrix[None], len(vectors) > 0, True)
        return values, converged
    return values, outcome == SOLVED


@procedure
def solve_loaded(
    a: ScaledMatrix, sizes: Sizes, squares: Squares, values: Array, vectors: Array
) -> int:
    """Do the rest of `solve`, for a matrix that is loaded in `squares.r` and has no row apart.

    Returns the outcome. A graded indefinite matrix is left for `implicit`, which allocates.
    """
    n = len(values)
    loaded = squares.r[:n, :n]
    lists = squares.lists
    is_graded = has_small_row(loaded.T, a.largest)
    if len(vectors) == 0 and sizes.decades <= _EVEN_DECADES and not is_graded:
        note("diagonal_is_even")
        converged = _values_alone(a, direct.reduce(loaded, lists), sizes.rounding, squares, values)
        return SOLVED if converged else UNCONVERGED

    factor = factorise(a, loaded, sizes.rounding, lists)
    if factor.sign != 0:
        converged = preconditioned.solve(factor, sizes.decades, squares, values, vectors)
    elif is_graded:
        return GRADED_INDEFINITE
    else:
        note("found_indefinite")
        load_matrix(a, loaded, lists)
        reduction = direct.reduce(loaded, lists)
        if len(vectors):
            converged = direct.all_pairs(reduction, squares, values, vectors)
        else:
            converged = direct.eigenvalues(reduction, squares, values)
    return SOLVED if converged else UNCONVERGED


def solve_subset(a: ScaledMatrix, subset: Subset, with_vectors: bool) -> tuple[Array, Array] | None:
    """Return the subset's scaled values and its vectors in rows, from the tridiagonal form alone.

    Returns None if it might then differ from the whole solution, which the caller must find.
    """
    n = len(a.entries)
    squares = allocate_squares(n)
    sizes = load_matrix(a, squares.r[:n, :n], squares.lists)
    is_graded = has_small_row(squares.r[:n, :n].T, a.largest)
    is_even = sizes.decades <= _EVEN_DECADES and not is_graded
    if not (is_even or _may_be_near_the_norm(a, subset)):
        return None

    reduction = direct.reduce(squares.r[:n, :n], squares.lists)
    values = np.empty(n)
    converged = _values_alone(a, reduction, sizes.rounding, squares, values)
    wanted = _places(values, subset, a)
    if not converged or wanted is None:
        return None
    is_indefinite = values[0] < -sizes.rounding and values[-1] > sizes.rounding
    norm = max(-values[0], values[-1])
    is_near_the_norm = (abs(values[wanted]) >= norm / HARMLESS_RATIO).all()
    if not (is_even or (is_indefinite and not is_graded) or is_near_the_norm):
        return None

    note("subset_chosen", wanted.stop - wanted.start, is_even, is_near_the_norm)
    if not with_vectors:
        return values[wanted], np.empty((0, n))
    vectors = direct.some_vectors(reduction, values, wanted, squares)
    return None if vectors is None else (values[wanted], vectors)


@procedure
def _values_alone(
    a: ScaledMatrix, reduction: direct.Reduction, rounding: float, squares: Squares, values: Array
) -> bool:
    """Write the eigenvalues, with the exact zeros that Jacobi's route gives a singular matrix."""
    n = len(values)
    converged = direct.eigenvalues(reduction, squares, values)
    if abs(values[0]) <= rounding:
        loaded = squares.gram[:n, :n]
        load_matrix(a, loaded, squares.lists)
        factor = factorise(a, loaded, rounding, squares.lists)
        if factor.sign > 0:
            for k in range(n):
                if k < n - factor.rank or values[k] < 0:
                    values[k] = 0.0
    return converged


@kernel
def unscale(scaled_values: Array, scale: float, values: Array) -> None:
    """A kernel, since NumPy takes several times as long to divide a few numbers quietly."""
    for k in range(len(values)):
        values[k] = scaled_values[k] / scale


def _may_be_near_the_norm(a: ScaledMatrix, subset: Subset) -> bool:
    """Guess from the diagonal whether the reduction is worth trying. It suits most indefinite A."""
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


def _solve_without_isolated_rows(
    a: ScaledMatrix, is_coupled: Array, vectors: Array
) -> tuple[Array, bool]:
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
        values[:m], converged = solve(submatrix, corner)

    order = values.argsort(kind="stable")
    if len(vectors):
        place = order.argsort()
        coupled_vectors = corner.copy()
        vectors[:] = 0
        vectors[np.ix_(place[:m], coupled)] = coupled_vectors
        vectors[place[m:], isolated] = 1
    return values[order], converged
