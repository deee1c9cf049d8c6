"""The two passes over the rows of a pack's tables. Each forms a scatter matrix for solve.py.

`first_pass` finds the mean, the scale and ZᵀZ, by the corrected two-pass algorithm (Chan, Golub and
LeVeque, 1983). One reading finds an origin within a rounding of the mean. The next sums products
about that origin, and the remainder of the mean corrects them. A table that fits in a tile is read
from memory only once.

`second_pass` forms YᵀY of the scores, for variances that ZᵀZ did not resolve, as
accuracy/second_pass.py explains. Here all d axes are rotated together, since the lanes cannot each
rotate a different subset. solve.py leaves to `pca` the rare tables for which that is unsafe.
"""

import math
from typing import Any

from linalg_pca.core.results import Array
from linalg_pca.core.scaling import WIDEST_EXPONENT
from linalg_pca.fitting.stack.pack import (
    BASE,
    BLOCK,
    BLOCK_LANES,
    DEVIATION,
    IS_PENDING,
    MAX_ABS,
    MIN_ABS,
    NEEDS_EXACT_SCORES,
    ORIGIN,
    PRESCALE,
    REMAINDER,
    SCALE,
    SHIFT,
    SHIFTED_SUM,
    SQUARES,
    TOTAL_WEIGHT,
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
    open_pack,
)
from linalg_pca.products.sums import inlined_two_sum
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.simd import (
    W,
    any_lane,
    exact_fma,
    fma,
    inverse_binade,
    maximum,
    splat,
    where,
    zeros,
)

_SMALLEST_SIZE = 2.0**-WIDEST_EXPONENT
_LARGEST_SIZE = 2.0**WIDEST_EXPONENT
# After prescaling, no cell is much above 1. If a column's sum of squares is under this, its small
# components could underflow. The table is then left to `pca`, which uses the whole exponent range.
_SMALLEST_SQUARES = 1e-200


@step
def first_pass(pack: Pack, tile: Tile, source: Source, first: int, options: Options) -> None:
    """Form the scatter of W tables from number `first`. Those within range stay pending."""
    height = len(tile.cells)
    open_pack(pack, source, first, options)

    _clear_sums_and_extremes(pack)
    for top in range(0, source.n_rows, height):
        load_tile(tile, pack, source, first, top, options)
        _add_sums_and_extremes(pack, tile.cells[: source.n_rows - top], options.center)
    _choose_origin_and_prescale(pack, options)

    clear_scatter(pack, tile)
    for top in range(0, source.n_rows, height):
        if source.n_rows > height:
            load_tile(tile, pack, source, first, top, options)
        rows = tile.transformed[: source.n_rows - top]
        _shift_and_prescale(rows, pack, tile.cells)
        add_to_scatter(pack, rows, tile.errors)
    _finish_scatter(pack, options)


@inline
def _clear_sums_and_extremes(pack: Pack) -> None:
    for j in range(pack.d):
        put(pack.stats, SHIFTED_SUM, j, zeros(W))
        put(pack.stats, MAX_ABS, j, zeros(W))
        put(pack.stats, MIN_ABS, j, splat(math.inf))


@inline
def _shift(pack: Pack, j: int, center: bool) -> Any:
    """Subtracting one of its cells removes a column's offset, and makes a constant column zero."""
    return get(pack.stats, SHIFT, j) if center else zeros(W)


@step
def _add_sums_and_extremes(pack: Pack, cells: Array, center: bool) -> None:
    """Update each column's sum, and its largest and smallest magnitudes, with these rows."""
    stats = pack.stats
    for j in range(pack.d):
        shift = _shift(pack, j, center)
        shifted_sum = zeros(W)
        max_abs = get(stats, MAX_ABS, j)
        min_abs = get(stats, MIN_ABS, j)
        for i in range(len(cells)):
            cell = get(cells, i, j)
            shifted_sum = fma(get(cells, i, pack.d), cell - shift, shifted_sum)
            max_abs = maximum(abs(cell - shift), max_abs)
            size = where(cell == 0.0, math.inf, abs(cell))
            min_abs = where(size < min_abs, size, min_abs)
        put(stats, SHIFTED_SUM, j, get(stats, SHIFTED_SUM, j) + shifted_sum)
        put(stats, MAX_ABS, j, max_abs)
        put(stats, MIN_ABS, j, min_abs)


@inline
def _choose_origin_and_prescale(pack: Pack, options: Options) -> None:
    """The prescale brings the largest centred cell near 1: each column's, if standardising."""
    stats = pack.stats
    share = 1.0 / get(stats, TOTAL_WEIGHT, 0)
    largest = zeros(W)
    for j in range(pack.d):
        largest = maximum(get(stats, MAX_ABS, j), largest)
    for j in range(pack.d):
        mean = fma(get(stats, SHIFTED_SUM, j), share, get(stats, SHIFT, j))
        put(stats, ORIGIN, j, mean if options.center else zeros(W))
        size = get(stats, MAX_ABS, j) if options.standardize else largest
        clamped = where(size > _LARGEST_SIZE, _LARGEST_SIZE, maximum(size, _SMALLEST_SIZE))
        put(stats, PRESCALE, j, inverse_binade(clamped))


@step
def _shift_and_prescale(rows: Array, pack: Pack, cells: Array) -> None:
    for j in range(pack.d):
        origin = get(pack.stats, ORIGIN, j)
        prescale = get(pack.stats, PRESCALE, j)
        for i in range(len(rows)):
            sqrt_weight = get(rows, i, pack.d)
            put(rows, i, j, (get(cells, i, j) - origin) * prescale * sqrt_weight)


@step
def _finish_scatter(pack: Pack, options: Options) -> None:
    """Centre and scale the scatter, and leave to `pca` a table that is not finite or in range."""
    stats, scatter = pack.stats, pack.scatter
    share = 1.0 / get(stats, TOTAL_WEIGHT, 0)
    for j in range(pack.d):
        put(stats, REMAINDER, j, get(scatter, j, pack.d) * share if options.center else zeros(W))
        put(stats, SCALE, j, splat(1.0))
    if options.center:
        centre_scatter(pack)

    is_pending = get(stats, IS_PENDING, 0)
    for j in range(pack.d):
        squares = get(scatter, j, j)
        is_finite = abs(squares) < math.inf
        is_in_range = (squares > _SMALLEST_SQUARES) | (get(stats, MAX_ABS, j) == 0.0)
        is_exact = get(stats, MAX_ABS, j) <= options.exact_range
        is_pending = where(is_finite & is_in_range & is_exact, is_pending, 0.0)
    put(stats, IS_PENDING, 0, is_pending)

    if options.standardize:
        _standardise(pack, options)
    for j in range(pack.d):
        put(stats, SQUARES, j, get(scatter, j, j))


@inline
def _standardise(pack: Pack, options: Options) -> None:
    """Scale each column to Σwz² = 1, or to 0 if it varies only by the rounding of its values."""
    stats, scatter = pack.stats, pack.scatter
    divisor = get(stats, TOTAL_WEIGHT, 0) - options.ddof
    for j in range(pack.d):
        squares = get(scatter, j, j)
        deviation = math.sqrt(squares / divisor) / get(stats, PRESCALE, j)
        mean = get(stats, BASE, j) + get(stats, ORIGIN, j)
        varies = deviation > options.rounding_share * abs(mean)
        put(stats, DEVIATION, j, where(varies, deviation, 1.0))
        put(stats, SCALE, j, where(varies, 1.0 / math.sqrt(squares), 0.0))
    for p in range(pack.d):
        for q in range(p, pack.d):
            put(scatter, p, q, get(scatter, p, q) * get(stats, SCALE, p) * get(stats, SCALE, q))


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
        shifted, shift_error = inlined_two_sum(get(cells, i, j), -get(pack.stats, ORIGIN, j))
        prescale = get(pack.stats, PRESCALE, j)  # It rounds nothing: it is a power of two.
        z = shifted * prescale
        block = get_block(loadings, j, r)
        term = z * block
        term_error = exact_fma(z, block, -term)
        total, sum_error = inlined_two_sum(total, term)
        errors += sum_error + fma(shift_error * prescale, block, term_error)
    return total + errors
