"""The Gram route: components from the eigenvectors of ZZᵀ, which are the rows of U.

If Z = UᵀΣW is the singular value decomposition, then UZ = ΣW: its rows are the axes times their
deviations. With a computed U they are only nearly orthogonal. One-sided Jacobi finishes that, on
UZ itself, and so restores what the Gram matrix lost by squaring.

Every fit by this route does that much, so it does not count as `refined`. A fit is refined if UZ
has to be formed again, in twice the precision, for a component that feels its rounding.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from linalg_pca.accuracy.resolution import (
    gets_exact_scores,
    zero_deviation_share,
    zero_variances,
    zeros_need_exact_scores,
)
from linalg_pca.accuracy.spectrum import Spectrum, largest_first, spectrum_of
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array
from linalg_pca.eigen.preconditioned.completion import complete_basis
from linalg_pca.eigen.preconditioned.one_sided import orthogonalise
from linalg_pca.eigen.preconditioned.reorthogonalise import reorthogonalise
from linalg_pca.fitting.count import Goal, count_for
from linalg_pca.fitting.routes.lanczos import TRUSTED_SHARE, leading_of_matrix
from linalg_pca.fitting.routes.other_solvers import solve_with
from linalg_pca.products.dense import squared_lengths
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.exact_scores import exact_combination

# Rotating and sorting the axes holds up to this many copies of them.
_AXES_COPIES = 3
# A smaller variance is taken as this one where it divides, so that its reciprocal is finite.
_MIN_VARIANCE = 1e-300


def by_jacobi(centred: Centred, gram: Array, goal: Goal) -> Spectrum:
    u = _needed_vectors(centred, spectrum_of(gram), goal)
    return _components_from(centred, u)


def by_lanczos(centred: Centred, gram: Array, goal: Goal, most_pairs: int) -> Spectrum:
    u = leading_of_matrix(gram, goal, most_pairs).axes
    return _components_from(centred, u)


def by_other_solver(centred: Centred, gram: Array, goal: Goal, solver: Any) -> Spectrum:
    u = _needed_vectors(centred, solve_with(solver, gram, goal), goal)
    return _components_from(centred, u)


def _needed_vectors(centred: Centred, eigenpairs: Spectrum, goal: Goal) -> Array:
    """Return the wanted eigenvectors, or all if the last is too small to be told from the rest."""
    values = eigenpairs.variances
    k = min(count_for(goal, values, centred.total_variance), len(values))
    if values[k - 1] >= TRUSTED_SHARE * values[0]:
        return eigenpairs.axes[:k]
    return eigenpairs.axes


def _components_from(centred: Centred, u: Array) -> Spectrum:
    k = len(u)
    require_room(_AXES_COPIES * k * centred.d, f"{k:,} axes", "Ask for fewer components.")
    found = _orthogonalised(centred, centred.combine_rows(u))
    if gets_exact_scores(centred, found).any() or zeros_need_exact_scores(centred, found):
        found = _orthogonalised(centred, exact_combination(centred, u))
        found = replace(found, refined=True)
    rank = int(np.count_nonzero(found.variances))
    if rank < k:
        complete_basis(found.axes, rank)
    return found


def _orthogonalised(centred: Centred, rows: Array) -> Spectrum:
    """Rotate the rows of UZ until they are orthogonal, and split them into variances and axes."""
    zero_share = zero_deviation_share(centred.d) ** 2
    reciprocals = 1 / np.maximum(centred.variances, _MIN_VARIANCE)
    reciprocals[centred.variances == 0] = 0

    def drop_noise(rows: Array) -> None:
        """Zero a row that is rounding in every column, or rotations would chase it for ever."""
        standardised_squares = np.einsum("ij,j,ij->i", rows, reciprocals, rows)
        rows[standardised_squares <= zero_share] = 0

    orthogonalise(rows, drop=drop_noise)
    variances = squared_lengths(rows)
    lengths = np.sqrt(np.where(variances > 0, variances, 1))
    rows /= lengths[:, None]
    found = largest_first(Spectrum(variances, rows))

    reorthogonalise(found.axes, centred.variances)
    is_zero = found.variances <= zero_variances(found.axes, centred.variances)
    found.variances[is_zero] = 0
    return largest_first(found)
