"""One Rayleigh–Ritz step for some packs: diagonalise each scatter, turn the axes, and judge them.

The first step solves ZᵀZ, whose eigenvectors are the axes. A later one solves YᵀY, whose
eigenvectors turn the axes that gave those scores. The rules are those of tables/resolution.py.
"""

from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.jacobi.group import Group, clear, column, lay_out
from linalg_pca.eigen.jacobi.stacks import (
    MAX_SWEEPS,
    find_normalisers,
    normaliser_of,
    rank_eigenvalues,
)
from linalg_pca.eigen.jacobi.sweeps import diagonalise
from linalg_pca.fit.stack.pack import (
    BLOCK,
    BLOCK_LANES,
    COMPONENT_SQUARES,
    IS_PENDING,
    IS_SETTLED,
    MAX_ABS,
    MIN_ABS,
    NEEDS_EXACT_SCORES,
    SQUARES,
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
from linalg_pca.tables import resolution
from linalg_pca.tables.far_cells import SUSPECT_RATIO

# The rounding of a zero's scores has about ε² of its spread for a variance. A column with this
# share of that spread is 1e15 times larger still, and safe to rotate together with the zero.
_SAFE_COLUMN_SHARE = 1e-16

_is_resolved = inline(resolution.is_resolved)
_is_tiny = inline(resolution.is_tiny)
_upper_bounds = inline(resolution.upper_bounds)
_zero_level = inline(resolution.zero_level)


@kernel
def solve_packs(
    packs: Array, n_packs: int, d: int, k: int, is_first: bool, storage: Array, matrices: Array
) -> None:
    """Take the step for each pending table. It is then settled, still pending, or given up.

    `storage` holds the group for Jacobi's method, and `matrices` has 2d rows of workspace.
    """
    group = lay_out(storage, d, n_packs * W)
    clear(group)
    for index in range(n_packs):
        _load_scatter(group, index * W, pack_at(packs, index, d))

    sweeps, _ = diagonalise(group, True, MAX_SWEEPS)
    # The sweeps are done with these rows before they are written under their new names.
    ranks = group.pivots
    normalisers = group.cosines[0]
    rank_eigenvalues(group, sweeps, ranks)
    find_normalisers(group, normalisers)

    for index in range(n_packs):
        pack = pack_at(packs, index, d)
        if sweeps > MAX_SWEEPS:
            put(pack.stats, IS_PENDING, 0, zeros(W))
        put(pack.stats, IS_SETTLED, 0, zeros(W))
        if any_lane(is_set(pack, IS_PENDING)):
            vectors = pack.axes if is_first else matrices[:d]
            _extract_largest_first(pack, vectors, group, index * W, ranks, normalisers)
            if not is_first:
                _turn_axes(pack, vectors, matrices[d:])
            _judge(pack, vectors, k)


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
def _turn_axes(pack: Pack, vectors: Array, turned: Array) -> None:
    """W ← VW, with unit lengths and the signs of `core.signs`. `turned` is workspace."""
    d = pack.d
    for r in range(d):
        for j in range(0, d, BLOCK):
            sums = zeros(BLOCK_LANES)
            for s in range(d):
                sums = fma(get(vectors, r, s), get_block(pack.axes, s, j), sums)
            put(turned, r, j, sums)
    for r in range(d):
        normaliser = normaliser_of(turned[r], d, 0, W)
        for j in range(d):
            put(pack.axes, r, j, get(turned, r, j) * normaliser)


@step
def _judge(pack: Pack, vectors: Array, k: int) -> None:
    """Make the zeros exact, and set the flags. Only what could be among the first k matters."""
    stats = pack.stats
    zero_share = _zero_level(pack.d) ** 2
    least_kept = splat(np.inf)
    is_in_doubt = needs_exact_scores = zeros(W)
    largest_zero_spread = zeros(W)
    for r in range(pack.d):
        squares = get(stats, COMPONENT_SQUARES, r)
        error_scale, spread = _error_scale_and_spread(pack, vectors, r)
        upper_bound = _upper_bounds(squares, error_scale)
        is_zero = upper_bound <= zero_share * spread
        is_known = is_zero | _is_resolved(squares, error_scale)
        squares = where(is_zero, 0.0, squares)
        put(stats, COMPONENT_SQUARES, r, squares)

        if r < k:
            least_kept = where(squares < least_kept, squares, least_kept)
        matters = maximum(upper_bound, squares) >= least_kept
        is_in_doubt = where(matters, where(is_known, is_in_doubt, 1.0), is_in_doubt)
        needs_exact_scores = where(_is_tiny(squares, spread), 1.0, needs_exact_scores)
        largest_zero_spread = maximum(where(matters & is_zero, spread, 0.0), largest_zero_spread)

    is_live = get(stats, IS_PENDING, 0)
    if any_lane(largest_zero_spread > 0.0):
        is_live = where(_zero_may_hide_more(pack, largest_zero_spread), 0.0, is_live)
    put(stats, IS_SETTLED, 0, is_live * (1.0 - is_in_doubt))
    put(stats, IS_PENDING, 0, is_live * is_in_doubt)
    put(stats, NEEDS_EXACT_SCORES, 0, is_live * is_in_doubt * needs_exact_scores)


@inline
def _error_scale_and_spread(pack: Pack, vectors: Array, r: int) -> tuple[Any, Any]:
    """Return component r's spread in the matrix that was solved, and in the table's columns."""
    error_scale = spread = zeros(W)
    for j in range(pack.d):
        v = get(vectors, r, j)
        w = get(pack.axes, r, j)
        error_scale = fma(v * v, abs(get(pack.scatter, j, j)), error_scale)
        spread = fma(w * w, get(pack.stats, SQUARES, j), spread)
    return error_scale, spread


@inline
def _zero_may_hide_more(pack: Pack, zero_spread: Any) -> Any:
    """Return which tables have a zero of this spread that only `pca` can vouch for.

    Its rounding could drown a far smaller column, and `pca` settles such scales one by one. Or it
    could be a real component that far cells hide, which `pca` refuses: see tables/far_cells.py.
    """
    stats = pack.stats
    small_columns = suspect_columns = zeros(W)
    for j in range(pack.d):
        squares = get(stats, SQUARES, j)
        is_small = (squares > 0.0) & (squares < _SAFE_COLUMN_SHARE * zero_spread)
        small_columns += where(is_small, 1.0, 0.0)
        is_suspect = get(stats, MAX_ABS, j) > SUSPECT_RATIO * get(stats, MIN_ABS, j)
        suspect_columns += where(is_suspect, 1.0, 0.0)
    return (zero_spread > 0.0) & ((small_columns >= 1.0) | (suspect_columns >= 2.0))
