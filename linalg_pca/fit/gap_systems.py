"""Forming and solving the small system of each row that has gaps. incomplete.py derives them."""

import math
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.factors.small_systems import solve
from linalg_pca.products.dense import UPPER, multiply
from linalg_pca.products.vectors import dot
from linalg_pca.runtime.access import load, padded, store
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import even_share, follow_thread_limit, parallel_for
from linalg_pca.runtime.simd import W
from linalg_pca.tables.passes.dense import aligned

# A pivot of I − BBᵀ below this has lost over four of its sixteen digits to cancellation.
_MIN_PIVOT = 1e-4
# Each task has a workspace. There are enough for many threads, unless they would pass 32 MB.
_MAX_TASKS = 128
_WORKSPACE_NUMBERS = 2**22
# A small system runs this many times slower than a large product of as many multiply-adds.
_SLOWDOWN = 10


class Estimates(NamedTuple):
    """The scaled value of each gap, and log det(I − BBᵀ) for each row: zero if it has no gaps."""

    values: Array
    log_determinants: Array


def solve_rows(loadings: Array, shrunk_scores: Array, starts: Array, columns: Array) -> Estimates:
    """Return the estimates, given W√H and each row's √H·y, which is overwritten.

    Row i has its gaps in `columns[starts[i] : starts[i + 1]]`. If its system loses too many digits
    to cancellation, its log-determinant is NaN.
    """
    n_rows, k = shrunk_scores.shape
    max_gaps = max(int(np.diff(starts).max()), 1)
    max_order = min(max_gaps, k)
    tasks = min(n_rows, _MAX_TASKS, 1 + _WORKSPACE_NUMBERS // ((max_gaps + max_order) * k))
    workspaces = padded(tasks, max_order + max_gaps, k)
    workspaces[:, :max_order] = 0  # Stale padding could be subnormal, which is slow.
    found = Estimates(np.zeros(len(columns)), np.zeros(n_rows))
    columns = columns.astype(np.intp, copy=False)  # A sparse table may have shorter indices.
    follow_thread_limit(len(columns) * k)
    _solve_rows(found, aligned(loadings), shrunk_scores, starts, columns, workspaces, max_order)
    return found


@kernel
def _solve_rows(
    found: Estimates,
    loadings: Array,
    scores: Array,
    starts: Array,
    columns: Array,
    workspaces: Array,
    max_order: int,
) -> None:
    arguments = (found, loadings, scores, starts, columns, workspaces, max_order)
    work = _SLOWDOWN * len(columns) * scores.shape[1] * max_order
    parallel_for(_solve_part, arguments, len(workspaces), work)


@step
def _solve_part(
    task: int,
    found: Estimates,
    loadings: Array,
    scores: Array,
    starts: Array,
    columns: Array,
    workspaces: Array,
    max_order: int,
) -> None:
    matrix = workspaces[task, :max_order]
    for row in even_share(task, len(workspaces), len(scores)):
        first, last = starts[row], starts[row + 1]
        b = workspaces[task, max_order : max_order + last - first]
        for gap in range(len(b)):
            column = columns[first + gap]
            for j in range(0, scores.shape[1], W):
                store(b, (gap, j), load(loadings, (column, j)))
        found.log_determinants[row] = _solve_row(found.values[first:last], b, scores[row], matrix)


@inline
def _solve_row(values: Array, b: Array, scores: Array, matrix: Array) -> float:
    """Set the values of one row's gaps by the smaller system, and return its log-determinant."""
    n_gaps, k = len(b), len(scores)
    if n_gaps < k:
        _set_identity_less_gram(matrix, b[:, :k].T)
        _multiply_vector(values, b, scores)
        solve(matrix, values)
    else:
        _set_identity_less_gram(matrix, b[:, :k])
        solve(matrix, scores)
        _multiply_vector(values, b, scores)

    log_determinant = 0.0
    for p in range(min(n_gaps, k)):
        log_determinant += math.log(matrix[p, p]) if matrix[p, p] >= _MIN_PIVOT else math.nan
    return log_determinant


@inline
def _set_identity_less_gram(matrix: Array, a: Array) -> None:
    """Write the upper triangle of I − AᵀA into the top left corner of `matrix`."""
    order = a.shape[1]
    multiply(matrix[:order, :order], a.T, a, -1.0, UPPER)
    for p in range(order):
        matrix[p, p] += 1


@inline
def _multiply_vector(out: Array, a: Array, x: Array) -> None:
    for i in range(len(out)):
        out[i] = dot(x, a[i, : len(x)])
