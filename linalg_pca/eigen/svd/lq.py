"""Householder's factorisation X = LQ of a wide matrix: QR, transposed so that it works on rows.

L is lower triangular, and Q has orthonormal rows. Reflection k, H = I − τvᵀv, zeroes row k of X
beyond the diagonal. A run of reflections with the rows v of V has the product I − VᵀTV, for an
upper triangular T (Schreiber and Van Loan). The rows are halved recursively, so that nearly all the
work is in matrix products (Elmroth and Gustavson).

The rounding errors in each row of X are small relative to that row. Each reflection first swaps the
row's largest entry to the diagonal. If the rows are pivoted too, that keeps the errors in each
column small relative to that column (Powell and Reid).
"""

import math
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.factors import cholesky
from linalg_pca.eigen.svd.triplets import NEGLIGIBLE_SQUARE
from linalg_pca.products.dense import ADD, B_LOWER, B_UPPER, SUM_LENGTH, multiply, squared_lengths
from linalg_pca.products.gram import form_gram
from linalg_pca.products.sums import inlined_two_sum, pairwise_sum
from linalg_pca.products.vectors import copy, copy_row, dot, fill, max_abs, scale, subtract_rows
from linalg_pca.runtime.access import on_stack, padded
from linalg_pca.runtime.jit import kernel, step

# Up to this many rows are reflected one at a time. Products of fewer rows would be no quicker.
_LEAF_ROWS = 8
# A squared pivot of this share of a diagonal entry is a thousand times that entry's rounding.
_RELIABLE_PIVOT_SHARE = 1e-12
# What is left of a row is rounding if it is under this share of the lengths that cancelled in it.
# Matrices of exactly low rank were measured at up to 3.4ε.
_ROUNDING_SHARE = 8 * EPS
# `dot` adds its terms in turn, so that equal terms round alike. Up to this many cost no digit.
_DOT_LENGTH = 2048
# The same for `multiply`, which adds up sums of `SUM_LENGTH` terms in turn.
_PRODUCT_LENGTH = 64 * SUM_LENGTH


class LQ(NamedTuple):
    """X = [L 0]·(I − VᵀTV)ᵀ, once its rows and columns are moved. L is as wide as V is high."""

    lower: Array
    v: Array
    t: Array
    row_order: Array
    #: Before reflection k, column k was exchanged with column swaps[k].
    swaps: Array


class Pivots(NamedTuple):
    """The order in which pivoting takes the rows of X, as Cholesky finds it from XXᵀ."""

    order: Array
    #: In that order: each row's squared length, and its squared distance from the earlier rows.
    squares: Array
    distances: Array


def choose_pivots(gram: Array) -> Pivots:
    """Factor a copy of XXᵀ, of which `gram` is the upper triangle."""
    n = len(gram)
    r = padded(n, n)[:, :n]
    copy(r, gram)
    order = np.empty(n, np.intp)
    rank = cholesky.factor_in_place(r, order, np.empty(n), np.empty(n), cholesky.PANEL, False)
    distances = np.zeros(n)
    distances[:rank] = r.diagonal()[:rank] ** 2
    return Pivots(order, gram.diagonal()[order], distances)


def factor(x: Array) -> LQ:
    """Factor X with its rows in their given order."""
    lq = _start(x)
    _reflect(lq, 0, len(x))
    return lq


def factor_with_pivoting(x: Array, pivots: Pivots, column_squares: Array) -> LQ:
    """Factor X, taking a long row at each step, until all that is left is rounding.

    Pivoting needs the lengths of the rows after every reflection, which rules out products. So
    the pivots are chosen beforehand from XXᵀ. Those are reliable over six powers of ten, and
    then more are chosen from the Gram matrix of what is left.
    """
    height = len(x)
    row_squares = pivots.squares[np.argsort(pivots.order)]
    lq = _start(x)

    rank = 0
    while count := _count_reliable(pivots):
        _permute_rows(lq.v[rank:], pivots.order)
        lq.row_order[rank:] = lq.row_order[rank:][pivots.order]
        top, rank = rank, rank + count
        _reflect(lq, top, rank)
        _apply(lq, top, rank, lq.v[rank:])
        _join(lq, 0, top, rank)

        if rank == height:
            break
        rounded = _rows_of_rounding(lq, rank, row_squares, column_squares)
        lq.v[rounded, rank:] = 0  # As pivots, they would hide the values of far shorter rows.
        if len(rounded) == height - rank:
            break
        gram = padded(height - rank, height - rank)[:, : height - rank]
        form_gram(gram, lq.v[rank:, rank:])
        pivots = choose_pivots(gram)

    lq.lower[rank:, :rank] = lq.v[rank:, :rank]
    return LQ(lq.lower[:, :rank], lq.v[:rank], lq.t[:rank, :rank], lq.row_order, lq.swaps[:rank])


def multiply_by_q(out: Array, z: Array, lq: LQ) -> None:
    """Write ZQ for a square Z, and then as many more rows of the square Q as `out` has room for."""
    rank = len(z)
    height = len(out)
    overlaps, coefficients = padded(2, height, rank)[..., :rank]
    multiply(overlaps[:rank], z, lq.v[:, :rank].T, 1.0, B_LOWER)
    overlaps[rank:] = lq.v[:, rank:height].T
    multiply(coefficients, overlaps, lq.t.T, 1.0, B_LOWER)
    multiply(out, coefficients, lq.v, -1.0, B_UPPER)
    out[:rank, :rank] += z
    further = np.arange(rank, height)
    out[further, further] += 1
    _swap_columns(out, lq.swaps, True)


def _start(x: Array) -> LQ:
    """Return a factorisation with no reflections yet. V starts as a copy of X."""
    height, width = x.shape
    v = padded(height, width)[:, :width]
    copy(v, x)
    square = (height, height)
    return LQ(np.zeros(square), v, np.zeros(square), np.arange(height), np.arange(height))


@kernel
def _swap_columns(x: Array, swaps: Array, backwards: bool) -> None:
    """Make the exchanges of `LQ.swaps`, or undo them."""
    for i in range(len(x)):
        for count in range(len(swaps)):
            k = len(swaps) - 1 - count if backwards else count
            x[i, k], x[i, swaps[k]] = x[i, swaps[k]], x[i, k]


def _count_reliable(pivots: Pivots) -> int:
    """Count the leading pivots that stand above the rounding of every row that is not yet taken."""
    longest_left = np.maximum.accumulate(pivots.squares[::-1])[::-1]
    is_reliable = pivots.distances > _RELIABLE_PIVOT_SHARE * longest_left + NEGLIGIBLE_SQUARE
    return int(np.logical_and.accumulate(is_reliable).sum())


def _rows_of_rounding(lq: LQ, rank: int, row_squares: Array, column_squares: Array) -> Array:
    """Return the rows of V of which only rounding is left, both in X and in X with unit columns.

    What is left of a row x is x − Σ c_j·x_j, so it holds the rounding of those earlier rows too.
    """
    row_squares = row_squares[lq.row_order]
    rest = lq.v[rank:, rank:]
    squares = squared_lengths(rest) - NEGLIGIBLE_SQUARE
    own_rounding = _ROUNDING_SHARE**2 * row_squares[rank:]
    max_growth = 1 + rank  # As for coefficients of 1. More would spoil the residual of the factors.
    if (squares > max_growth * own_rounding).all():
        return np.empty(0, np.intp)

    coefficients = lq.v[rank:, :rank].T.copy()
    _substitute_back(lq.lower[:rank, :rank].T, coefficients)
    with np.errstate(all="ignore"):  # `fmin` passes over a row of zeros, and any overflow.
        terms = coefficients.T * np.sqrt(row_squares[:rank])
        growth = np.fmin(1 + squared_lengths(terms) / row_squares[rank:], max_growth)
    is_rounding = squares <= growth * own_rounding

    # What is small beside its row may still be the true content of short columns.
    weights = 1 / np.maximum(column_squares, NEGLIGIBLE_SQUARE)
    _swap_columns(weights[None], lq.swaps[:rank], False)
    scaled_squares = np.einsum("ij,ij,j->i", rest, rest, weights[rank:])
    # Each row is taken to have the same part of every column, and so of its rounding.
    scaled_row_squares = len(weights) * (row_squares[rank:] / row_squares.sum())
    # The test is strict, so that it fails if both sides underflow.
    is_rounding &= scaled_squares < growth * _ROUNDING_SHARE**2 * scaled_row_squares
    return rank + np.flatnonzero(is_rounding | (squares <= 0))


@kernel
def _substitute_back(r: Array, b: Array) -> None:
    """B ← R⁻¹B, for an upper triangular R."""
    for i in range(len(r) - 1, -1, -1):
        subtract_rows(b[i], r[i, i + 1 :], b[i + 1 :])
        scale(b[i], 1 / r[i, i], b[i])


def _permute_rows(x: Array, order: Array) -> None:
    (moved,) = (order != np.arange(len(x))).nonzero()
    x[moved] = x[order[moved]]


def _reflect(lq: LQ, top: int, bottom: int) -> None:
    """Turn these rows, which have had all earlier reflections, into rows of L and of V."""
    if bottom - top <= _LEAF_ROWS:
        _reflect_one_by_one(lq.v, lq.lower, lq.t, lq.swaps, top, bottom)
        return
    middle = top + math.ceil((bottom - top) / (2 * _LEAF_ROWS)) * _LEAF_ROWS
    _reflect(lq, top, middle)
    _apply(lq, top, middle, lq.v[middle:bottom])
    _reflect(lq, middle, bottom)
    _join(lq, top, middle, bottom)


def _apply(lq: LQ, top: int, bottom: int, rows: Array) -> None:
    """rows ← rows·(I − VᵀTV), for the reflections from `top` to `bottom`."""
    v = lq.v[top:bottom, top:]
    overlaps = _overlaps(rows[:, top:], v)
    coefficients = np.empty(overlaps.shape)
    multiply(coefficients, overlaps, lq.t[top:bottom, top:bottom], 1.0, B_UPPER)
    multiply(rows[:, top:], coefficients, v, -1.0, ADD | B_UPPER)


def _join(lq: LQ, top: int, middle: int, bottom: int) -> None:
    """Make one T for two adjacent runs of reflections. Its corner is −T₁V₁V₂ᵀT₂."""
    first = slice(top, middle)
    second = slice(middle, bottom)
    corner = lq.t[first, second]
    weighted = np.empty(corner.shape)
    overlaps = _overlaps(lq.v[first, middle:], lq.v[second, middle:])
    multiply(weighted, overlaps, lq.t[second, second], 1.0, B_UPPER)
    multiply(corner, lq.t[first, first], weighted, -1.0, 0)


def _overlaps(rows: Array, v: Array) -> Array:
    """Return rows·Vᵀ. Very long rows are summed pairwise."""

    def sum_over(run: slice) -> Array:
        overlaps = np.empty((len(rows), len(v)))
        multiply(overlaps, rows[:, run], v[:, run].T, 1.0, 0 if run.start else B_LOWER)
        return overlaps

    return pairwise_sum(sum_over, v.shape[1], _PRODUCT_LENGTH)


@kernel
def _reflect_one_by_one(
    x: Array, lower: Array, t: Array, swaps: Array, top: int, bottom: int
) -> None:
    """Do the work of `_reflect` for a few rows. Column k of T is τ·(e_k − TVvᵀ)."""
    weight = on_stack(1, 1)[0]
    for k in range(top, bottom):
        p = swaps[k] = k + _index_of_largest(x[k, k:])
        for i in range(len(x)):
            x[i, k], x[i, p] = x[i, p], x[i, k]
        copy_row(lower[k, :k], x[k, :k])
        fill(x[k, :k], 0.0)
        v = x[k, k:]
        lower[k, k], tau = _make_reflector(v)
        t[k, k] = tau
        for i in range(top, k):
            overlap = tau * long_dot(x[i, k:], v)
            for earlier in range(top, i + 1):
                t[earlier, k] -= t[earlier, i] * overlap
        for i in range(k + 1, bottom):
            weight[0] = tau * long_dot(x[i, k:], v)
            subtract_rows(x[i, k:], weight, x[k : k + 1, k:])


@step
def _index_of_largest(x: Array) -> int:
    largest = max_abs(x)
    j = 0
    while abs(x[j]) < largest:
        j += 1
    return j


@step
def _make_reflector(x: Array) -> tuple[float, float]:
    """Overwrite x with v, and return β and τ, so that x(I − τvᵀv) = βe₁.

    Unlike the tridiagonal form's, it keeps a tiny tail, which may decide a small singular value.
    """
    alpha = x[0]
    square = long_dot(x, x)
    if square <= NEGLIGIBLE_SQUARE:
        return 0.0, 0.0
    beta = -math.copysign(math.sqrt(square), alpha)  # With this sign, α − β cannot cancel.
    scale(x, 1 / (alpha - beta), x)
    x[0] = 1.0
    return beta, (beta - alpha) / beta


@step
def long_dot(x: Array, y: Array) -> float:
    """Add up the products of short runs with compensation."""
    total = lost = 0.0
    for j in range(0, len(x), _DOT_LENGTH):
        term = dot(x[j : j + _DOT_LENGTH], y[j : j + _DOT_LENGTH])
        total, error = inlined_two_sum(total, term)
        lost += error
    return total + lost
