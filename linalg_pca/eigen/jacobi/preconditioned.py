"""Preconditioned Jacobi, for matrices too large for rotations alone.

1. Factor A = RᵀR by pivoted Cholesky. An indefinite matrix is shifted first.
2. Find an orthogonal Q that nearly diagonalises RRᵀ.
3. Rotate the rows of X = QR until Jacobi's test says that they are orthogonal.

As XᵀX = A, the rows are then eigenvectors, and their squared lengths eigenvalues. Errors in Q cost
time in step 3, but no accuracy.
"""

import math

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import EPS, Array
from linalg_pca.core.signs import SIGN_TOLERANCE
from linalg_pca.eigen.jacobi.one_sided import orthogonalise, polish
from linalg_pca.eigen.jacobi.precondition import near_eigenvectors, squares, unit_for
from linalg_pca.eigen.reduction import cholesky
from linalg_pca.products.dense import B_LOWER, B_UPPER, UPPER, multiply, squared_lengths
from linalg_pca.products.vectors import ceil_div, copy, dot, max_abs, sort_order
from linalg_pca.runtime.access import entry, load_part, store_part
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, total, zeros


def within_range(a: Array, largest: float) -> bool:
    """Return whether the diagonal spans few enough powers of ten for these steps: about 330."""
    if largest < 1e10:
        return True
    diagonal = abs(a.diagonal())
    return not ((diagonal > 0) & (diagonal < largest * 1e-165 * 1e-165)).any()


def solve_large(a: Array, largest: float, values: Array, vectors: Array) -> bool:
    """Solve the lower triangle of A into `values`, and into the rows of `vectors` if it has any.

    Returns whether Jacobi's test was met. If not, the pairs are written as they stand.
    """
    n = len(a)
    room, unit, sums = squares(5, n), unit_for(largest), np.empty(n)
    r, x, indices = room[0, :n, :n], room[4, :n, :n], np.empty((3, n), np.intp)
    least, most, decades = _load(r, a, unit, sums)
    if not least:
        del room, r, x
        return _solve_apart(a, largest, sums > 0, values, vectors)
    order, norm = indices[0], most + largest * unit
    sign, shift, rank = 1.0, 0.0, cholesky.factor(r, order, room[1], cholesky.PANEL)
    if rank < n and not (rank and _is_rounding(r[rank:, rank:], norm, n)):
        sign, shift, rank = *_factor_shifted(a, largest, unit, norm, r, order, room[1]), n

    r, m, rows = r[:rank], room[1, :rank, :rank], x[:rank]
    multiply(m, r, r.T, 1.0, UPPER | B_LOWER)
    multiply(rows, near_eigenvectors(m, room[2:]), r, 1.0, B_UPPER)

    if len(vectors) and not shift and decades > 3:
        # Until each entry of a vector is right on the scale of its own row.
        for _ in range(math.ceil(decades / 16.5)):
            polish(rows, room)
    converged = _try_to_orthogonalise(rows, room, lengths_only=not len(vectors))
    if rank < n:
        x[rank:] = 0
        if len(vectors):
            _add_null_space(x, rank, room)
            converged &= _try_to_orthogonalise(x, room, lengths_only=False)
    _write(x, indices, rank, shift, sign / unit, values, vectors, sums)
    return converged


def _try_to_orthogonalise(x: Array, room: Array, lengths_only: bool) -> bool:
    """Return whether it converged. Either way XᵀX is unchanged, so the rows are worth writing."""
    try:
        orthogonalise(x, room, None, lengths_only)
    except ConvergenceError:
        return False
    return True


@kernel
def _load(r: Array, a: Array, unit: float, sums: Array) -> tuple[float, float, float]:
    """Scale A's lower triangle into R's upper one, and sum the sizes off each row's diagonal.

    Returns the least and the greatest sum, and how many powers of ten the rows' scales span.
    """
    copy(r, a.T)
    least, most, low, high = math.inf, 0.0, math.inf, 1e-300
    for i in range(len(r)):
        r[i, i] *= unit
        sums[i], low, high = 0.0, min(low, abs(r[i, i]) or low), max(high, abs(r[i, i]))
    for i in range(len(r)):
        row, later, across = r[i, i + 1 :], sums[i + 1 :], zeros(W)
        for j in range(0, len(row), W):
            value = unit * load_part(row, j)
            store_part(row, j, value)
            store_part(later, j, load_part(later, j) + abs(value))
            across += abs(value)
        sums[i] += total(across)
        least, most = min(least, sums[i]), max(most, sums[i])
    return least, most, (math.log10(high) - math.log10(low)) / 2


def _is_rounding(rest: Array, norm: float, n: int) -> bool:
    """Return whether what Cholesky left is small enough to call A semidefinite."""
    sums = np.empty(len(rest))
    _load(rest, rest.T, 1.0, sums)
    return bool((sums + abs(rest.diagonal())).max() <= 2 * n * EPS * norm)


def _add_null_space(x: Array, rank: int, room: Array) -> None:
    """Fill the rows beyond the rank with very short vectors, nearly orthogonal to the others."""
    n, lengths = len(x), np.sqrt(squared_lengths(x[:rank]))
    u, projector, order = room[1, :rank, :n], room[2, :n, :n], np.empty(n, np.intp)
    np.divide(x[:rank], lengths[:, None], out=u)
    multiply(projector, u.T, u, -1.0, UPPER)
    np.fill_diagonal(projector, projector.diagonal() + 1)
    # A projector's Cholesky factor has orthonormal rows. Unequal lengths keep their angles narrow.
    cholesky.factor(projector, order, room[0], cholesky.PANEL)
    short = EPS * lengths.min() * 2.0 ** np.linspace(0, -20, n - rank)
    np.multiply(projector[: n - rank].take(order.argsort(), axis=1), short[:, None], out=x[rank:])


def _factor_shifted(
    a: Array, largest: float, unit: float, norm: float, r: Array, order: Array, room: Array
) -> tuple[float, float]:
    """Factor ±A + σI, and return the sign and σ. A larger σ than needed would cost digits."""
    n = len(a)
    shift = max(3 * norm / math.sqrt(n), 1.5 * largest * unit)
    trials = [(-1.0, 0.0)] if a.diagonal().max() < 0 else []
    # By Gershgorin's theorem, a shift beyond the norm cannot fail.
    trials += [(1.0, min(shift * 3**i, 1.25 * norm)) for i in range(12)]
    for sign, shift in trials:
        _load(r, a, sign * unit, room[0, :n])
        np.fill_diagonal(r, r.diagonal() + shift)
        if cholesky.factor(r, order, room, cholesky.PANEL) == n:
            break
    return sign, shift


def _solve_apart(a: Array, largest: float, coupled: Array, values: Array, vectors: Array) -> bool:
    """A row with nothing off the diagonal is an exact eigenpair, so solve the others alone."""
    n, inner = len(a), np.flatnonzero(coupled)
    found = np.concatenate([np.empty(len(inner)), a.diagonal()[~coupled]])
    part = vectors[: len(inner), : len(inner)]
    converged = True
    if len(inner):
        converged = solve_large(a[np.ix_(inner, inner)], largest, found[: len(inner)], part)
    order = found.argsort(kind="stable")
    values[:] = found[order]
    if len(vectors):
        place, part = order.argsort(), part.copy()
        vectors[:] = 0
        vectors[np.ix_(place[: len(inner)], inner)] = part
        vectors[place[len(inner) : n], ~coupled] = 1
    return converged


@kernel
def _write(
    x: Array,
    indices: Array,
    rank: int,
    shift: float,
    factor: float,
    values: Array,
    vectors: Array,
    squares: Array,
) -> None:
    """Sort, and undo the shift and the pivoting. `indices` holds the pivots' order, and room."""
    n, by_length, column = len(x), indices[1], indices[2]
    for i in range(n):
        squares[i], column[indices[0, i]] = dot(x[i], x[i]), i
    sort_order(squares, by_length)
    ascending = by_length[:: 1 if factor > 0 else -1]
    for k in range(n):
        values[k] = (squares[ascending[k]] - shift) * factor if k >= n - rank else 0.0
    parallel_for(
        _write_vectors,
        (x, ascending, column, squares, vectors),
        ceil_div(len(vectors), 32),
        40 * vectors.size,
    )


@step
def _write_vectors(
    task: int, x: Array, ascending: Array, column: Array, squares: Array, vectors: Array
) -> None:
    """Give each unit length and the conventional sign."""
    for k in range(32 * task, min(32 * task + 32, len(x))):
        row, first = x[ascending[k]], 0
        largest = max_abs(row)
        while abs(row[column[first]]) < (1 - SIGN_TOLERANCE) * largest:
            first += 1
        to_unit = math.copysign(1 / math.sqrt(squares[ascending[k]]), row[column[first]])
        for j in range(len(row)):
            vectors[k, j] = to_unit * entry(row, entry(column, j))
