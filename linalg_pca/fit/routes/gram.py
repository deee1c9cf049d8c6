"""The Gram route: components from the eigenvectors of ZZᵀ, which are the rows of U.

If Z = UᵀΣW is the singular value decomposition, then UZ = ΣW: its rows are the axes times their
deviations. With a computed U they are only nearly orthogonal. One-sided Jacobi finishes that, on
UZ itself, and so restores what the Gram matrix lost by squaring. It is this route's second pass.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from linalg_pca.core.memory import require_room
from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.jacobi.one_sided import orthogonalise
from linalg_pca.fit.count import Goal, count_for
from linalg_pca.fit.routes.lanczos import TRUSTED_SHARE, leading_of_matrix
from linalg_pca.fit.solvers import solve_with
from linalg_pca.products.dense import squared_lengths
from linalg_pca.tables.diagonalise import reorthogonalise
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.exact_scores import exact_combination
from linalg_pca.tables.resolution import needs_exact_scores, zero_level, zero_variances
from linalg_pca.tables.spectrum import Spectrum, largest_first, spectrum_of

# Rotating and sorting the axes holds up to this many copies of them.
_AXES_COPIES = 3
# A smaller variance is taken as this one where it divides, so that its reciprocal is finite.
_LEAST_VARIANCE = 1e-300
# `_complete_basis` grades the lengths of its rows over this many powers of two.
_GRADING_OCTAVES = 20


def by_jacobi(table: Centred, gram: Array, goal: Goal) -> Spectrum:
    u = _needed_vectors(table, spectrum_of(gram), goal)
    return _components_from(table, u)


def by_lanczos(table: Centred, gram: Array, goal: Goal, most_pairs: int) -> Spectrum:
    u = leading_of_matrix(gram, goal, most_pairs).axes
    return _components_from(table, u)


def by_other_solver(table: Centred, gram: Array, goal: Goal, solver: Any) -> Spectrum:
    u = _needed_vectors(table, solve_with(solver, gram, goal), goal)
    return _components_from(table, u)


def _needed_vectors(table: Centred, eigenpairs: Spectrum, goal: Goal) -> Array:
    """Return the wanted eigenvectors, or all if the last is too small to be told from the rest."""
    values = eigenpairs.variances
    k = min(count_for(goal, values, table.total_variance), len(values))
    if values[k - 1] >= TRUSTED_SHARE * values[0]:
        return eigenpairs.axes[:k]
    return eigenpairs.axes


def _components_from(table: Centred, u: Array) -> Spectrum:
    k = len(u)
    require_room(_AXES_COPIES * k * table.d, f"{k:,} axes", "Ask for fewer components.")
    found = _orthogonalised(table, table.combine_rows(u))
    if needs_exact_scores(table, found).any():
        found = _orthogonalised(table, exact_combination(table, u))
        found = replace(found, refined=True)
    rank = int(np.count_nonzero(found.variances))
    if rank < k:
        _complete_basis(found.axes, rank)
    return found


def _orthogonalised(table: Centred, rows: Array) -> Spectrum:
    """Rotate the rows of UZ until they are orthogonal, and split them into variances and axes."""
    zero_share = zero_level(table.d) ** 2
    reciprocals = 1 / np.maximum(table.variances, _LEAST_VARIANCE)
    reciprocals[table.variances == 0] = 0

    def drop_noise(rows: Array) -> None:
        """Zero a row that is rounding in every column, or rotations would chase it for ever."""
        standardised_squares = np.einsum("ij,j,ij->i", rows, reciprocals, rows)
        rows[standardised_squares <= zero_share] = 0

    orthogonalise(rows, drop=drop_noise)
    variances = squared_lengths(rows)
    lengths = np.sqrt(np.where(variances > 0, variances, 1))
    rows /= lengths[:, None]
    found = largest_first(Spectrum(variances, rows))

    reorthogonalise(found.axes, table.variances)
    is_zero = found.variances <= zero_variances(found.axes, table.variances)
    found.variances[is_zero] = 0
    return largest_first(found)


def _complete_basis(axes: Array, rank: int) -> None:
    """Replace the rows after the first `rank` by unit vectors orthogonal to all the others.

    They start as random rows, made very short. A Jacobi rotation of a very short row against a
    long one changes the short one alone, as Gram–Schmidt would.
    """
    real_axes = axes[:rank].copy()
    axes[rank:] = np.random.default_rng(0).uniform(-1, 1, axes[rank:].shape)
    # Rows of equal length could be turned among themselves by any angle, so none are equal.
    lengths = 2.0 ** np.linspace(0, -_GRADING_OCTAVES, len(axes))
    lengths[rank:] *= EPS**2
    axes *= lengths[:, None]
    orthogonalise(axes)
    axes /= np.sqrt(squared_lengths(axes))[:, None]
    axes[:rank] = real_axes  # Even a turn by ε² would spoil their loadings on the smallest columns.
