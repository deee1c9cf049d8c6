"""The product of a symmetric matrix with a few vectors, reading one triangle once for them all.

The vectors are *interleaved*: W entries of the first, the same W of the second, and so on, padded
with zeros. A bundle of registers then holds the same stretch of each. One vector is just itself.
"""

import math
from typing import Any

from linalg_pca.core.results import Array
from linalg_pca.products.vectors import ceil_div, fill
from linalg_pca.runtime.access import load, load_part, prefetch, store
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, fma, mask_lane, register_totals, where, zeros

MOST_PARTS = 16
_W2, _W4 = 2 * W, 4 * W


@kernel
def multiply_interleaved(y: Array, a: Array, x: Array, count: int) -> None:
    """`multiply_symmetric` for 1, 2 or 4 vectors."""
    if count == 1:
        multiply_symmetric(y, a, x, zeros(W), 1)
    elif count == 2:
        multiply_symmetric(y, a, x, zeros(_W2), 2)
    else:
        multiply_symmetric(y, a, x, zeros(_W4), 4)


@step
def multiply_symmetric(y: Array, a: Array, x: Array, zero: Any, count: int) -> None:
    """y[0] = Ax, for `count` vectors and a bundle `zero` of that many registers.

    The other rows of y, up to MOST_PARTS, hold partial sums. A is read from its upper triangle,
    but its diagonal blocks, W x W, are read whole.
    """
    n = len(a)
    parts = min(len(y), count_bands(n))
    parallel_for(_band_product, (y, a, x, zero, count, parts), parts, n * n * (count + 5))
    for part in range(1, parts):
        for j in range(0, ceil_div(n, W) * W * count, W):
            store(y, (0, j), load(y, (0, j)) + load(y, (part, j)))


@inline
def count_bands(n: int) -> int:
    return 1 if n < 160 else 2 if n < 1200 else 4 if n < 2400 else MOST_PARTS


@inline
def band(part: int, parts: int, n: int) -> tuple[int, int]:
    """Return the rows of one of several bands that divide an upper triangle equally."""
    top = int(n * (1 - math.sqrt(1 - part / parts))) // W * W
    bottom = int(n * (1 - math.sqrt(1 - (part + 1) / parts))) // W * W
    return top, bottom if part + 1 < parts else n


@step
def _band_product(
    part: int, sums: Array, a: Array, x: Array, zero: Any, count: int, parts: int
) -> None:
    n, y = len(a), sums[part]
    fill(y[: ceil_div(n, W) * W * count], 0.0)
    top, bottom = band(part, parts, n)
    for i in range(top, bottom, 4):
        # Four rows serve as columns, for the entries of y from theirs on, and as rows for theirs.
        corner, lane = i // W * W, i % W
        own = load(x, corner * count, zero)
        x0, x1 = _spread(own, lane, zero), _spread(own, lane + 1, zero)
        x2, x3 = _spread(own, lane + 2, zero), _spread(own, lane + 3, zero)
        i1, i2, i3 = min(i + 1, n - 1), min(i + 2, n - 1), min(i + 3, n - 1)
        y0 = y1 = y2 = y3 = zero
        for j in range(corner, n, W):
            a0, a1 = load_part(a, (i, j)), load_part(a, (i1, j))
            a2, a3 = load_part(a, (i2, j)), load_part(a, (i3, j))
            if n > 1000:
                for r in range(4):
                    prefetch(a, (i + r, j + 128))
            yj = fma(a3, x3, fma(a2, x2, fma(a1, x1, fma(a0, x0, load(y, j * count, zero)))))
            store(y, j * count, yj)
            if j > corner:
                xj = load(x, j * count, zero)
                y0, y1, y2, y3 = fma(a0, xj, y0), fma(a1, xj, y1), fma(a2, xj, y2), fma(a3, xj, y3)
        rows = where(
            mask_lane(lane),
            register_totals(y0),
            where(mask_lane(lane + 1), register_totals(y1), zero),
        )
        rows = where(
            mask_lane(lane + 2),
            register_totals(y2),
            where(mask_lane(lane + 3), register_totals(y3), rows),
        )
        store(y, corner * count, load(y, corner * count, zero) + rows)


@inline
def _spread(bundle: Any, lane: int, zero: Any) -> Any:
    """Repeat one lane of each register throughout that register."""
    return register_totals(where(mask_lane(lane), bundle, zero))
