"""Components from the eigenvectors U of the rows' Gram matrix.

The rows of UZ are the axes times their deviations, as far as U is right. One-sided Jacobi makes
them orthogonal, which restores what the Gram matrix lost by squaring.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from linalg_pca.core.memory import require_room
from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.jacobi.one_sided import orthogonalise
from linalg_pca.fit.count import count_for
from linalg_pca.fit.leading import REACH, leading_of_matrix
from linalg_pca.fit.solvers import solve_with
from linalg_pca.products.dense import squared_lengths
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.exact_scores import exact_combination
from linalg_pca.tables.second_pass import (
    Spectrum,
    descending,
    in_order,
    needs_exact_scores,
    reorthogonalise,
    spreads,
    zero_level,
)


def by_jacobi(table: Centred, gram: Array, goal: int | float) -> Spectrum:
    return _from_all(table, descending(gram), goal)


def by_power(table: Centred, gram: Array, goal: int | float, most: int) -> Spectrum:
    return _from_rows(table, leading_of_matrix(gram, goal, most).axes)


def by_another(table: Centred, gram: Array, goal: int | float, solver: Any) -> Spectrum:
    return _from_all(table, solve_with(solver, gram, goal), goal)


def _from_all(table: Centred, found: Spectrum, goal: int | float) -> Spectrum:
    """Use only the wanted eigenvectors, unless the last is too small to be told from the others."""
    values = found.variances
    k = min(count_for(goal, values, float(table.variances.sum())), len(values))
    if values[k - 1] >= REACH * values[0]:
        return _from_rows(table, found.axes[:k])
    return _from_rows(table, found.axes)


def _from_rows(table: Centred, u: Array) -> Spectrum:
    require_room(3 * len(u) * table.d, f"{len(u):,} axes", "Ask for fewer components.")
    found = _orthogonalised(table, table.combine(u))
    if needs_exact_scores(table, found).any():
        found = replace(_orthogonalised(table, exact_combination(table, u)), refined=True)
    if (rank := int(np.count_nonzero(found.variances))) < len(u):
        _complete(found.axes, rank)
    return found


def _orthogonalised(table: Centred, y: Array) -> Spectrum:
    floor, varies = zero_level(table.d) ** 2, table.variances > 0
    inverse = varies / np.maximum(table.variances, 1e-300)

    def drop_noise(rows: Array) -> None:
        """Zero a row that is rounding in every column, or rotations would chase it for ever."""
        rows[np.einsum("ij,j,ij->i", rows, inverse, rows) <= floor] = 0

    orthogonalise(y, drop=drop_noise)
    variances = squared_lengths(y)
    y /= np.sqrt(np.where(variances > 0, variances, 1))[:, None]
    found = in_order(Spectrum(variances, y))
    reorthogonalise(found.axes, table.variances)
    found.variances[found.variances <= floor * spreads(found.axes, table.variances)] = 0
    return in_order(found)


def _complete(y: Array, rank: int) -> None:
    """Give the components without variance orthonormal axes too."""
    # Rotating a very short row against a long one changes the short one alone. Unequal lengths
    # keep the long ones from turning among themselves.
    lengths = 2.0 ** np.linspace(0, -20, len(y))[:, None]
    lengths[rank:] *= EPS**2
    found = y[:rank].copy()
    y[rank:] = np.random.default_rng(0).uniform(-1, 1, y[rank:].shape)
    y *= lengths
    orthogonalise(y)
    y /= np.sqrt(squared_lengths(y))[:, None]
    y[:rank] = found  # Even a turn by ε² would spoil their loadings on the smallest columns.
