"""The arrays for a stack's results: allocating them, writing a pack's, and aligning signs."""

import math
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array
from linalg_pca.fitting.stack.pack import (
    BASE,
    COMPONENT_SQUARES,
    DEVIATION,
    IS_CONVERGED,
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
from linalg_pca.products.sums import inlined_two_sum
from linalg_pca.runtime.access import entry, on_stack
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.simd import W, splat, where, zeros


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
    layouts = {  # The widest types come first, which keeps each array aligned.
        "origin": ((count, d), np.float64),
        "remainder": ((count, d), np.float64),
        "scale": ((count if options.standardize else 0, d), np.float64),
        "variances": ((count, k), dtype),
        "standard_deviations": ((count, k), dtype),
        "ratios": ((count, k), dtype),
        "axes": ((count, d, k), dtype),
        "refined": ((count,), np.bool_),
    }
    n_bytes = sum(math.prod(shape) * np.dtype(kind).itemsize for shape, kind in layouts.values())
    remedy = "Ask for fewer components, or fit a part of the stack at a time."
    require_room(n_bytes / 8, f"The results of {count:,} tables", remedy)

    # One allocation gets huge pages. With separate arrays, page faults take a tenth of the time.
    memory = np.empty(n_bytes, np.uint8)
    arrays: dict[str, Array] = {}
    offset = 0
    for name, (shape, kind) in layouts.items():
        arrays[name] = np.ndarray(shape, kind, memory, offset)
        offset += arrays[name].nbytes
    return Outputs(**arrays, is_written=np.zeros(count, bool))


@step
def write_converged(
    out: Outputs, first: int, pack: Pack, is_refined: bool, options: Options
) -> None:
    """Write the converged tables of the pack that starts at table number `first`."""
    _write_variances(out, first, pack, options)
    _write_transform(out, first, pack, options)
    for j in range(pack.d):
        for r in range(options.k):
            # Adding zero turns −0 into 0. The sign of a zero can depend on the other lanes.
            _write_lanes(out.axes[:, j], first, r, get(pack.axes, r, j) + 0.0, pack)
    for lane in range(W):
        if get_lane(pack.stats, IS_CONVERGED, 0, lane):
            out.refined[first + lane] = is_refined
            out.is_written[first + lane] = True


@inline
def _write_variances(out: Outputs, first: int, pack: Pack, options: Options) -> None:
    """Deviations and ratios are taken before unscaling, so they hold where variances overflow."""
    stats = pack.stats
    divisor = unit = splat(1.0)
    if not options.standardize:
        divisor = get(stats, TOTAL_WEIGHT, 0) - options.ddof
        unit = 1.0 / get(stats, PRESCALE, 0)
    total = zeros(W)
    for j in range(pack.d):
        total += get(stats, SQUARES, j)
    total = where(total > 0.0, total, 1.0)
    for r in range(options.k):
        squares = get(stats, COMPONENT_SQUARES, r)
        variance = squares / divisor
        _write_lanes(out.variances, first, r, variance * unit * unit, pack)
        _write_lanes(out.standard_deviations, first, r, math.sqrt(variance) * unit, pack)
        _write_lanes(out.ratios, first, r, squares / total, pack)


@inline
def _write_transform(out: Outputs, first: int, pack: Pack, options: Options) -> None:
    stats = pack.stats
    for j in range(pack.d):
        origin, lost = inlined_two_sum(get(stats, BASE, j), get(stats, ORIGIN, j))
        remainder = get(stats, REMAINDER, j) / get(stats, PRESCALE, j)
        _write_lanes(out.origin, first, j, origin, pack)
        _write_lanes(out.remainder, first, j, remainder + lost, pack)
        if options.standardize:
            _write_lanes(out.scale, first, j, get(stats, DEVIATION, j), pack)


@inline
def _write_lanes(target: Array, first: int, column: int, values: Any, pack: Pack) -> None:
    """Write the value of each converged table in its own row of the target."""
    numbers = on_stack(1, W)
    put(numbers, 0, 0, values)
    for lane in range(W):
        if get_lane(pack.stats, IS_CONVERGED, 0, lane):
            target[np.uintp(first + lane), np.uintp(column)] = get_lane(numbers, 0, 0, lane)


def align_signs(axes: Array, ratios: Array, run_length: int) -> None:
    """Negate each axis that points away from its predecessor, within each run of tables.

    The predecessor is the same component of the last table in which it had variance, since the
    axis of a zero is arbitrary. An axis with no predecessor keeps its sign.
    """
    _align(axes, ratios, run_length, np.empty(axes.shape[2], np.intp))


@kernel
def _align(axes: Array, ratios: Array, run_length: int, predecessors: Array) -> None:
    count, d, k = axes.shape
    for start in range(0, count, run_length):
        for r in range(k):
            predecessors[r] = -1
        for number in range(start, start + run_length):
            for r in range(k):
                if predecessors[r] >= 0 and _cosine(axes, predecessors[r], number, r) < 0:
                    for j in range(d):
                        axes[number, j, r] = 0.0 - axes[number, j, r]  # So that 0 is not −0.
                if ratios[number, r] > 0:
                    predecessors[r] = number


@inline
def _cosine(axes: Array, first: int, second: int, r: int) -> float:
    """Return the cosine of the angle between axis r of two tables."""
    cosine = 0.0
    for j in range(axes.shape[1]):
        cosine += np.float64(entry(axes, (first, j, r))) * entry(axes, (second, j, r))
    return cosine
