"""The route that keeps relative accuracy: B + iC as the real matrix [[B, −C], [C, B]].

Forming it rounds nothing. It has the same diagonal, and the same condition number on a unit
diagonal, so the real solver's accuracy carries over. It has each eigenvalue twice: the complex
eigenvector z = x + iy gives it [x, y], and iz gives it [−y, x].

So its 2n eigenvectors are twice too many, and where eigenvalues are close, every other one need
not be a basis. Gram-Schmidt with pivoting picks n that are. It mixes two vectors only as far as
they overlap, which they do only as far as their eigenvalues agree.
"""

import math

import numpy as np

from linalg_pca.core.results import Array, EighResult
from linalg_pca.core.signs import fix_phases
from linalg_pca.core.subsets import chosen_from
from linalg_pca.eigen.hermitian.split import (
    ENTRY_WORK,
    IMAGINARY,
    REAL,
    VECTORS_PER_TASK,
    inner,
    joined,
    rescale,
    squared_modulus,
    subtract_multiple,
)
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.request import Request
from linalg_pca.products.vectors import ceil_div
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import fixed_share, parallel_for

# In place of a squared length, this marks a vector as one of the basis.
_CHOSEN = -1.0


class Doubled:
    """The real forms, of twice the order, of a split stack."""

    def __init__(self, matrices: Array, request: Request) -> None:
        # A subset could cut through a cluster, whose vectors are needed together.
        self.request = request._replace(subset=None)
        self._subset = request.subset
        b = matrices[:, :, REAL].mT
        c = matrices[:, :, IMAGINARY].mT
        self.real_matrices = np.block([[b, -c], [c, b]])
        note("doubled", *matrices.shape[:2])

    def complex_pairs(self, real_pairs: EighResult) -> EighResult:
        """Return the wanted eigenpairs of A, given all those of its real form."""
        values = real_pairs.eigenvalues[:, ::2]
        if not self.request.with_vectors:
            return chosen_from(EighResult(values, real_pairs.eigenvectors), self._subset)

        count, n = values.shape
        # As a row, [x, y] is already the split vector x + iy.
        candidates = np.ascontiguousarray(real_pairs.eigenvectors.mT).reshape(count, 2 * n, 2, n)
        squared_lengths = np.ones((count, 2 * n))
        _choose_bases(candidates, squared_lengths)
        # The chosen ones keep their order, which is that of their eigenvalues.
        vectors = joined(candidates[squared_lengths == _CHOSEN].reshape(count, n, 2, n))
        fix_phases(vectors)
        note("basis_chosen", n)
        return chosen_from(EighResult(values, vectors), self._subset)


@kernel
def _choose_bases(candidates: Array, squared_lengths: Array) -> None:
    work = ENTRY_WORK * candidates.size * candidates.shape[3]
    parallel_for(_choose_basis, (candidates, squared_lengths), len(candidates), work)


@step
def _choose_basis(m: int, all_candidates: Array, all_squared_lengths: Array) -> None:
    """Make n of a matrix's 2n candidates orthonormal, and mark them as chosen."""
    candidates = all_candidates[m]
    squared_lengths = all_squared_lengths[m]
    n = candidates.shape[2]
    tasks = ceil_div(2 * n, VECTORS_PER_TASK)
    for found in range(n):
        longest = 0
        for j in range(2 * n):
            if squared_lengths[j] > squared_lengths[longest]:
                longest = j
        q = candidates[longest]
        rescale(q, 1 / math.sqrt(inner(q, q, 0).real))
        squared_lengths[longest] = _CHOSEN
        work = 4 * ENTRY_WORK * (n - found) * n
        parallel_for(_project_out, (q, candidates, squared_lengths), tasks, work)


@step
def _project_out(task: int, q: Array, candidates: Array, squared_lengths: Array) -> None:
    """Remove the unit vector q from those of a task's candidates that may yet be chosen.

    The 2n squared lengths add up to twice the number of vectors still to be found. So the longest
    is at least 1/n, and one that has fallen to half of that can never be chosen.
    """
    too_short = 1 / len(candidates)
    for j in fixed_share(task, VECTORS_PER_TASK, len(candidates)):
        if squared_lengths[j] > too_short:
            overlap = inner(q, candidates[j], 0)
            subtract_multiple(candidates[j], overlap, q, 0)
            squared_lengths[j] -= squared_modulus(overlap)
