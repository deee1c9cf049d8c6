"""Reading a complex stack: check each matrix, split it, and choose its route.

As for real matrices, most pass a quick screen, and `core.symmetry` checks the others.
"""

import math
from typing import NamedTuple

import numpy as np

from linalg_pca.core.matrices import entries_read, require_finite, require_symmetric
from linalg_pca.core.results import Array
from linalg_pca.eigen.check_symmetric import LOWER_ONLY, screen_input
from linalg_pca.eigen.hermitian.split import ENTRY_WORK, IMAGINARY, REAL, split_vectors, stack_tasks
from linalg_pca.eigen.jacobi.graded import has_small_row, is_even_diagonal
from linalg_pca.eigen.request import Request
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import even_share, parallel_for

#: The routes. A matrix that is not finite has none.
ALREADY_REAL, TRIDIAGONAL, DOUBLED, NOT_FINITE = range(4)


class SplitStack(NamedTuple):
    """The Hermitian matrices to solve, along one axis."""

    matrices: Array
    #: Each one's largest real or imaginary part, in size.
    largest: Array
    routes: Array
    #: How many matrices take each route.
    counts: list[int]


def read_stack(a: Array, request: Request) -> SplitStack:
    """Return (A + Aᴴ)/2, or the matrix that one triangle stands for. Raise if there is none."""
    n = a.shape[-1]
    entries, limit = screen_input(a, request.triangle, np.complex128)
    stack = entries.reshape(-1, n, n)

    count = len(stack)
    matrices = split_vectors(count, n, n=n)
    largest = np.empty(count)
    routes = np.empty(count, np.intp)
    needs_check = np.empty(count, bool)
    _read(stack, limit, matrices, largest, routes, needs_check)

    counts = np.bincount(routes, minlength=NOT_FINITE + 1).tolist()
    if counts[NOT_FINITE] and not request.propagates:
        require_finite(entries_read(a, request.triangle))
    if np.count_nonzero(needs_check):
        require_symmetric(np.where(needs_check.reshape(*a.shape[:-2], 1, 1), a, 0))
    return SplitStack(matrices, largest, routes, counts)


@kernel
def _read(
    stack: Array, limit: float, matrices: Array, largest: Array, routes: Array, needs_check: Array
) -> None:
    arguments = (stack, limit, matrices, (largest, routes, needs_check))
    parallel_for(_read_part, arguments, stack_tasks(len(stack)), ENTRY_WORK * matrices.size)


@step
def _read_part(
    task: int, stack: Array, limit: float, matrices: Array, findings: tuple[Array, Array, Array]
) -> None:
    largest, routes, needs_check = findings
    for m in even_share(task, stack_tasks(len(stack)), len(stack)):
        largest[m], routes[m], needs_check[m] = _read_matrix(stack[m], limit, matrices[m])


@inline
def _read_matrix(a: Array, limit: float, out: Array) -> tuple[float, int, bool]:
    """Split one matrix. Return its largest part, its route, and whether it fails the screen."""
    largest_real = largest_imaginary = nan_unless_finite = 0.0
    needs_check = False
    for j in range(len(a)):
        for i in range(j, len(a)):
            if limit == LOWER_ONLY:
                lower = mirror = complex(a[i, j].real, 0.0 if i == j else a[i, j].imag)
            else:
                lower, mirror = a[i, j], a[j, i].conjugate()
            # Finds a part that is not finite, without a branch.
            nan_unless_finite += 0 * lower.real * lower.imag * mirror.real * mirror.imag
            gap = mirror - lower
            if _may_be_too_wide(gap, lower, a[i, i].real, a[j, j].real, limit):
                needs_check = True

            # The mean is rounded as a real matrix's is.
            real = lower.real + gap.real / 2
            imaginary = lower.imag + gap.imag / 2
            out[j, REAL, i] = out[i, REAL, j] = real
            out[i, IMAGINARY, j] = -imaginary
            out[j, IMAGINARY, i] = imaginary
            largest_real = max(largest_real, abs(real))
            largest_imaginary = max(largest_imaginary, abs(imaginary))

    if math.isnan(nan_unless_finite):
        return math.nan, NOT_FINITE, False
    if largest_imaginary == 0:
        return largest_real, ALREADY_REAL, needs_check
    largest = max(largest_real, largest_imaginary)
    is_graded = _may_be_definite_and_graded(out) or has_small_row(a, largest)
    return largest, DOUBLED if is_graded else TRIDIAGONAL, needs_check


@inline
def _may_be_too_wide(gap: complex, a_ij: complex, a_ii: float, a_jj: float, limit: float) -> bool:
    """The screen of `check_symmetric`, with bounds on the moduli that make it only stricter."""
    width = abs(gap.real) + abs(gap.imag)
    if width <= limit * max(abs(a_ij.real), abs(a_ij.imag)):
        return False
    return width > limit * math.sqrt(abs(a_ii)) * math.sqrt(abs(a_jj))


@inline
def _may_be_definite_and_graded(a: Array) -> bool:
    """Return whether the diagonal is uneven, and does not have both signs."""
    least = greatest = a[0, REAL, 0]
    for i in range(len(a)):
        least = min(least, a[i, REAL, i])
        greatest = max(greatest, a[i, REAL, i])
    if least >= 0:
        return not is_even_diagonal(least, greatest)
    return greatest <= 0 and not is_even_diagonal(-greatest, -least)
