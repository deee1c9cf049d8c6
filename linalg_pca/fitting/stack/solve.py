"""One Rayleigh–Ritz step for some packs: diagonalise, rotate the axes, and check the variances.

The first step solves ZᵀZ, whose eigenvectors are the axes. A later step solves YᵀY, whose
eigenvectors rotate the axes that gave the scores Y. The checks are those of accuracy/resolution.py.
"""

from typing import Any

import numpy as np

from linalg_pca.accuracy import resolution
from linalg_pca.accuracy.lost_variance import SUSPECT_RATIO
from linalg_pca.core.results import Array
from linalg_pca.eigen.jacobi.group import Group, clear, column, lay_out
from linalg_pca.eigen.jacobi.stacks import (
    MAX_SWEEPS,
    find_normalisers,
    normaliser_of,
    rank_eigenvalues,
)
from linalg_pca.eigen.jacobi.sweeps import diagonalise
from linalg_pca.fitting.stack.pack import (
    BLOCK,
    BLOCK_LANES,
    COMPONENT_SQUARES,
    IS_CONVERGED,
    IS_PENDING,
    MAX_ABS,
    MIN_ABS,
    NEEDS_EXACT_SCORES,
    SQUARES,
    Options,
    Pack,
    get,
    get_block,
    is_set,
    pack_at,
    put,
)
from linalg_pca.runtime.access import entry, store
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.simd import W, any_lane, fma, maximum, splat, where, zeros

# The scores of a zero component are rounding errors, with a variance of about ε² times its loading
# variance. A column with 1e-16 of that loading variance is still 1e15 times larger than the errors.
_MIN_COLUMN_SHARE = 1e-16
# If there are several zeros, one may be a real component of small columns, mixed with the rounding
# errors of large columns. `pca` separates them below a share of 1e-11, and this leaves a margin.
_MIN_COLUMN_SHARE_IF_SEVERAL = 1e-10

_is_resolved = inline(resolution.is_resolved)
_is_tiny = inline(resolution.is_tiny)
_upper_bounds = inline(resolution.upper_bounds)
_zero_deviation_share = inline(resolution.zero_deviation_share)


@kernel
def solve_packs(
    packs: Array,
    n_packs: int,
    d: int,
    options: Options,
    is_first: bool,
    storage: Array,
    matrices: Array,
) -> None:
    """Take the step for each pending table. It then converges, stays pending, or goes to `pca`.

    `storage` holds the group for Jacobi's method, and `matrices` has 2d rows of workspace.
    """
    group = lay_out(storage, d, n_packs * W)
    clear(group)
    for index in range(n_packs):
        _load_scatter(group, index * W, pack_at(packs, index, d))

    sweeps, _ = diagonalise(group, True, MAX_SWEEPS)
    # The sweeps no longer need these two arrays, so their memory is reused.
    ranks = group.pivots
    normalisers = group.cosines[0]
    rank_eigenvalues(group, sweeps, ranks)
    find_normalisers(group, normalisers)

    for index in range(n_packs):
        pack = pack_at(packs, index, d)
        if sweeps > MAX_SWEEPS:
            put(pack.stats, IS_PENDING, 0, zeros(W))
        put(pack.stats, IS_CONVERGED, 0, zeros(W))
        if any_lane(is_set(pack, IS_PENDING)):
            vectors = pack.axes if is_first else matrices[:d]
            _extract_largest_first(pack, vectors, group, index * W, ranks, normalisers)
            if not is_first:
                _rotate_axes(pack, vectors, matrices[d:])
            _check_variances(pack, vectors, options)


@inline
def _load_scatter(group: Group, offset: int, pack: Pack) -> None:
    """Set the matrices at `offset`. A table that is not pending gets zero, which needs no work."""
    is_pending = is_set(pack, IS_PENDING)
    for q in range(pack.d):
        at = column(group.diagonal, q, group.size) + offset
        store(group.diagonal, at, where(is_pending, get(pack.scatter, q, q), 0.0))
        for p in range(q):
            store(group.a, (p, at), where(is_pending, get(pack.scatter, p, q), 0.0))


@inline
def _extract_largest_first(
    pack: Pack, vectors: Array, group: Group, offset: int, ranks: Array, normalisers: Array
) -> None:
    """Set the components' squares to the eigenvalues, and the rows of `vectors` to match."""
    d, size = group.n, group.size
    for j in range(d):
        for lane in range(W):
            m = offset + lane
            at = column(group.diagonal, j, size) + m
            r = np.uintp(d - 1 - entry(ranks, at))
            pack.stats[COMPONENT_SQUARES, np.uintp(r * W + lane)] = entry(group.diagonal, at)
            normaliser = entry(normalisers, j * size + m)
            for i in range(d):
                vectors[r, np.uintp(i * W + lane)] = entry(group.v, (j, i * size + m)) * normaliser


@step
def _rotate_axes(pack: Pack, vectors: Array, rotated: Array) -> None:
    """W ← VW, with unit lengths and the signs of `core.signs`. `rotated` is workspace."""
    d = pack.d
    for r in range(d):
        for j in range(0, d, BLOCK):
            sums = zeros(BLOCK_LANES)
            for s in range(d):
                sums = fma(get(vectors, r, s), get_block(pack.axes, s, j), sums)
            put(rotated, r, j, sums)
    for r in range(d):
        normaliser = normaliser_of(rotated[r], d, 0, W)
        for j in range(d):
            put(pack.axes, r, j, get(rotated, r, j) * normaliser)


@step
def _check_variances(pack: Pack, vectors: Array, options: Options) -> None:
    """Make the zeros exact, and set the flags. Only what could be among the first k matters."""
    stats = pack.stats
    zero_share = _zero_deviation_share(pack.d) ** 2
    min_kept = splat(np.inf)
    n_nonzero = zeros(W)
    n_unresolved = zeros(W)
    n_tiny = zeros(W)
    n_cancelled = zeros(W)  # Zeros due to collinear columns, and not to a lack of rows.
    zero_loading_variance = zeros(W)  # The largest of any zero component.
    for r in range(pack.d):
        squares = get(stats, COMPONENT_SQUARES, r)
        error_scale, loading_variance = _error_scale_and_loading_variance(pack, vectors, r)
        upper_bound = _upper_bounds(squares, error_scale)
        # Once a table has as many nonzero variances as its rows allow, the others are zero.
        is_beyond_rank = n_nonzero >= float(options.highest_rank)
        is_zero = is_beyond_rank | (upper_bound <= zero_share * loading_variance)
        is_resolved = _is_resolved(squares, options.error_margin * error_scale)
        squares = where(is_zero, 0.0, squares)
        put(stats, COMPONENT_SQUARES, r, squares)

        if r < options.k:
            min_kept = where(squares < min_kept, squares, min_kept)
        matters = maximum(upper_bound, squares) >= min_kept
        n_nonzero += where(is_zero, 0.0, _count(is_resolved))
        n_unresolved += where(is_zero | is_resolved, 0.0, _count(matters))
        n_tiny += _count(_is_tiny(squares, loading_variance))
        is_cancelled = matters & is_zero & (loading_variance > 0.0)
        n_cancelled += where(is_beyond_rank, 0.0, _count(is_cancelled))
        if_zero = where(matters & is_zero, loading_variance, 0.0)
        zero_loading_variance = maximum(if_zero, zero_loading_variance)

    stays_on_lanes = get(stats, IS_PENDING, 0)
    if any_lane(zero_loading_variance > 0.0):
        needs_pca = _zeros_need_pca(pack, zero_loading_variance, n_cancelled)
        stays_on_lanes = where(needs_pca, 0.0, stays_on_lanes)
        _move_zeros_last(pack, zero_loading_variance > 0.0)
    is_pending = where(n_unresolved > 0.0, stays_on_lanes, 0.0)
    put(stats, IS_PENDING, 0, is_pending)
    put(stats, IS_CONVERGED, 0, stays_on_lanes - is_pending)
    put(stats, NEEDS_EXACT_SCORES, 0, where(n_tiny > 0.0, is_pending, 0.0))


@inline
def _count(mask: Any) -> Any:
    """Return 1 in the lanes of the mask, and 0 in the others."""
    return where(mask, 1.0, 0.0)


@inline
def _error_scale_and_loading_variance(pack: Pack, vectors: Array, r: int) -> tuple[Any, Any]:
    """Return Σ v_j²·|a_jj| for the matrix A that was solved, and Σ w_j²·s_j², for component r."""
    error_scale = loading_variance = zeros(W)
    for j in range(pack.d):
        v = get(vectors, r, j)
        w = get(pack.axes, r, j)
        error_scale = fma(v * v, abs(get(pack.scatter, j, j)), error_scale)
        loading_variance = fma(w * w, get(pack.stats, SQUARES, j), loading_variance)
    return error_scale, loading_variance


@inline
def _zeros_need_pca(pack: Pack, zero_loading_variance: Any, n_cancelled: Any) -> Any:
    """Return which tables have a zero component that could be wrong, and so must go to `pca`.

    The zero's rounding errors could exceed the variance of a far smaller column. Or extreme cells
    in two columns could hide a real component, which `pca` refuses: see accuracy/lost_variance.py.
    """
    stats = pack.stats
    min_share = where(n_cancelled >= 2.0, _MIN_COLUMN_SHARE_IF_SEVERAL, _MIN_COLUMN_SHARE)
    small_columns = zeros(W)
    extreme_columns = zeros(W)
    for j in range(pack.d):
        squares = get(stats, SQUARES, j)
        is_small = (squares > 0.0) & (squares < min_share * zero_loading_variance)
        small_columns += _count(is_small)
        has_extreme_cells = get(stats, MAX_ABS, j) > SUSPECT_RATIO * get(stats, MIN_ABS, j)
        extreme_columns += _count(has_extreme_cells)
    return (zero_loading_variance > 0.0) & ((small_columns >= 1.0) | (extreme_columns >= 2.0))


@step
def _move_zeros_last(pack: Pack, has_zero: Any) -> None:
    """Sort again: before it was set to zero, a variance may have exceeded a tiny, real one."""
    for start in range(pack.d - 2, -1, -1):
        for r in range(start, pack.d - 1):
            squares = get(pack.stats, COMPONENT_SQUARES, r)
            next_squares = get(pack.stats, COMPONENT_SQUARES, r + 1)
            swaps = has_zero & (squares == 0.0) & (next_squares > 0.0)
            if not any_lane(swaps):
                break
            put(pack.stats, COMPONENT_SQUARES, r, where(swaps, next_squares, squares))
            put(pack.stats, COMPONENT_SQUARES, r + 1, where(swaps, squares, next_squares))
            for j in range(pack.d):
                loading = get(pack.axes, r, j)
                next_loading = get(pack.axes, r + 1, j)
                put(pack.axes, r, j, where(swaps, next_loading, loading))
                put(pack.axes, r + 1, j, where(swaps, loading, next_loading))
