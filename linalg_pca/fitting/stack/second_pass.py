"""The scatter YᵀY of the scores on a pack's axes, for variances that ZᵀZ did not resolve.

accuracy/second_pass.py explains the method. Here all d axes are rotated together, since the lanes
cannot each rotate a different subset. solve.py leaves to `pca` the tables for which that is unsafe.
"""

from typing import Any

from linalg_pca.core.results import Array
from linalg_pca.fitting.stack.pack import (
    BLOCK,
    BLOCK_LANES,
    IS_PENDING,
    NEEDS_EXACT_SCORES,
    ORIGIN,
    PRESCALE,
    REMAINDER,
    SCALE,
    Options,
    Pack,
    get,
    get_block,
    is_set,
    put,
)
from linalg_pca.fitting.stack.tiles import (
    Source,
    Tile,
    add_to_scatter,
    centre_scatter,
    clear_scatter,
    load_tile,
)
from linalg_pca.products.two_sum import two_sum
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.simd import W, any_lane, exact_fma, fma, where, zeros

_two_sum = inline(two_sum)


@step
def second_pass(
    pack: Pack, tile: Tile, loadings: Array, source: Source, first: int, options: Options
) -> None:
    """Set the scatter of the tables from number `first`. `loadings` is workspace of d + 1 rows."""
    _set_loadings(loadings, pack)
    clear_scatter(pack, tile)
    for top in range(0, source.n_rows, len(tile.cells)):
        load_tile(tile, pack, source, first, top, options)
        rows = tile.transformed[: source.n_rows - top]
        _write_scores(rows, pack, tile.cells, loadings)
        add_to_scatter(pack, rows, tile.errors)
    if options.center:  # The rounding of the remainder leaves the scores a mean that matters here.
        centre_scatter(pack)


@inline
def _set_loadings(loadings: Array, pack: Pack) -> None:
    """Put the scaled axes in the columns of the first d rows, and the origin's scores in row d."""
    for r in range(pack.d):
        origin_score = zeros(W)
        for j in range(pack.d):
            loading = get(pack.axes, r, j) * get(pack.stats, SCALE, j)
            put(loadings, j, r, loading)
            origin_score = fma(-get(pack.stats, REMAINDER, j), loading, origin_score)
        put(loadings, pack.d, r, origin_score)


@kernel
def _write_scores(rows: Array, pack: Pack, cells: Array, loadings: Array) -> None:
    """Write √w times the scores. A table's precision does not depend on the other lanes."""
    is_exact = is_set(pack, NEEDS_EXACT_SCORES)
    is_rounded = get(pack.stats, IS_PENDING, 0) > get(pack.stats, NEEDS_EXACT_SCORES, 0)
    has_exact = any_lane(is_exact)
    has_rounded = any_lane(is_rounded)
    for i in range(len(rows)):
        sqrt_weight = get(rows, i, pack.d)
        for r in range(0, pack.d, BLOCK):
            scores = zeros(BLOCK_LANES)
            if has_rounded:
                scores = _rounded_scores(pack, cells, i, loadings, r)
            if has_exact:
                scores = where(is_exact, _exact_scores(pack, cells, i, loadings, r), scores)
            put(rows, i, r, scores * sqrt_weight)
        put(rows, i, pack.d, sqrt_weight)  # The last block may have covered it.


@inline
def _rounded_scores(pack: Pack, cells: Array, i: int, loadings: Array, r: int) -> Any:
    """Return the scores of row i on the block of axes from r."""
    total = get_block(loadings, pack.d, r)
    for j in range(pack.d):
        z = (get(cells, i, j) - get(pack.stats, ORIGIN, j)) * get(pack.stats, PRESCALE, j)
        total = fma(z, get_block(loadings, j, r), total)
    return total


@inline
def _exact_scores(pack: Pack, cells: Array, i: int, loadings: Array, r: int) -> Any:
    """Return the same scores, summed in twice the precision by Dot2 (Ogita, Rump and Oishi)."""
    total = get_block(loadings, pack.d, r)
    errors = zeros(BLOCK_LANES)
    for j in range(pack.d):
        shifted, shift_error = _two_sum(get(cells, i, j), -get(pack.stats, ORIGIN, j))
        prescale = get(pack.stats, PRESCALE, j)  # It rounds nothing: it is a power of two.
        z = shifted * prescale
        block = get_block(loadings, j, r)
        term = z * block
        term_error = exact_fma(z, block, -term)
        total, sum_error = _two_sum(total, term)
        errors += sum_error + fma(shift_error * prescale, block, term_error)
    return total + errors
