"""The arrays that a stack's results go into, and the writing of a pack's settled tables."""

import math
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array
from linalg_pca.fit.stack.pack import (
    BASE,
    COMPONENT_SQUARES,
    DEVIATION,
    IS_SETTLED,
    ORIGIN,
    PRESCALE,
    REMAINDER,
    SQUARES,
    TOTAL_WEIGHT,
    Options,
    Pack,
    get,
    get_lane,
    put,
)
from linalg_pca.runtime.jit import inline, step
from linalg_pca.runtime.simd import W, maximum, splat, where, zeros
from linalg_pca.tables.passes.two_sum import two_sum

# The rows of a pack's results in the tables' own units: three by component, and two by column.
_VARIANCE, _STANDARD_DEVIATION, _RATIO, _ORIGIN, _REMAINDER = range(5)
#: The rows of workspace that `write_settled` needs.
RESULT_ROWS = 5

_two_sum = inline(two_sum)


class Outputs(NamedTuple):
    """The fields of `PCAStackResult`, with one leading axis."""

    variances: Array
    standard_deviations: Array
    ratios: Array
    axes: Array
    origin: Array
    remainder: Array
    #: It has no rows unless the tables are standardised.
    scale: Array
    refined: Array
    is_written: Array


def allocate(count: int, d: int, options: Options, dtype: Any) -> Outputs:
    """Return room for the results of `count` tables, or refuse if there is none."""
    k = options.k
    scaled_count = count if options.standardize else 0
    bytes_of_components = count * (d + 3) * k * np.dtype(dtype).itemsize
    numbers = bytes_of_components / 8 + (2 * count + scaled_count) * d
    remedy = "Ask for fewer components, or fit a part of the stack at a time."
    require_room(numbers, f"The results of {count:,} tables", remedy)
    return Outputs(
        variances=np.empty((count, k), dtype),
        standard_deviations=np.empty((count, k), dtype),
        ratios=np.empty((count, k), dtype),
        axes=np.empty((count, d, k), dtype),
        origin=np.empty((count, d)),
        remainder=np.empty((count, d)),
        scale=np.empty((scaled_count, d)),
        refined=np.empty(count, bool),
        is_written=np.zeros(count, bool),
    )


@step
def write_settled(
    out: Outputs, first: int, pack: Pack, results: Array, is_refined: bool, options: Options
) -> None:
    """Write the settled tables of the pack that starts at table number `first`."""
    _unscale_components(results, pack, options)
    _unscale_mean(results, pack)
    for lane in range(W):
        if get_lane(pack.stats, IS_SETTLED, 0, lane):
            number = np.uintp(first + lane)
            _write_components(out, number, pack, results, lane)
            for j in range(pack.d):
                out.origin[number, np.uintp(j)] = get_lane(results, _ORIGIN, j, lane)
                out.remainder[number, np.uintp(j)] = get_lane(results, _REMAINDER, j, lane)
                if options.standardize:
                    out.scale[number, np.uintp(j)] = get_lane(pack.stats, DEVIATION, j, lane)
            out.refined[number] = is_refined
            out.is_written[number] = True


@inline
def _unscale_components(results: Array, pack: Pack, options: Options) -> None:
    """Deviations and ratios are taken in the scaled units, so they hold where variances overflow."""
    stats = pack.stats
    divisor = unit = splat(1.0)
    if not options.standardize:
        divisor = get(stats, TOTAL_WEIGHT, 0) - options.ddof
        unit = 1.0 / get(stats, PRESCALE, 0)
    total = zeros(W)
    for j in range(pack.d):
        total += get(stats, SQUARES, j)
    total = where(total > 0.0, total, 1.0)
    for r in range(pack.d):
        squares = maximum(get(stats, COMPONENT_SQUARES, r), 0.0)
        variance = squares / divisor
        put(results, _VARIANCE, r, variance * unit * unit)
        put(results, _STANDARD_DEVIATION, r, math.sqrt(variance) * unit)
        put(results, _RATIO, r, squares / total)


@inline
def _unscale_mean(results: Array, pack: Pack) -> None:
    stats = pack.stats
    for j in range(pack.d):
        origin, lost = _two_sum(get(stats, BASE, j), get(stats, ORIGIN, j))
        put(results, _ORIGIN, j, origin)
        put(results, _REMAINDER, j, get(stats, REMAINDER, j) / get(stats, PRESCALE, j) + lost)


@inline
def _write_components(out: Outputs, number: int, pack: Pack, results: Array, lane: int) -> None:
    """Write the first k components that have variance, and then as many zeros as it takes.

    They are in order but for the zeros, whose rounding may have exceeded a tiny, real variance.
    """
    k = out.variances.shape[1]
    written = 0
    for wants_zeros in range(2):
        for r in range(pack.d):
            if written == k:
                return
            is_zero = get_lane(pack.stats, COMPONENT_SQUARES, r, lane) == 0
            if is_zero == wants_zeros:
                at = (number, np.uintp(written))
                out.variances[at] = get_lane(results, _VARIANCE, r, lane)
                out.standard_deviations[at] = get_lane(results, _STANDARD_DEVIATION, r, lane)
                out.ratios[at] = get_lane(results, _RATIO, r, lane)
                for j in range(pack.d):
                    # Adding zero turns −0 into 0. Which it was can depend on the other lanes.
                    loading = get_lane(pack.axes, r, j, lane) + 0.0
                    out.axes[number, np.uintp(j), np.uintp(written)] = loading
                written += 1
