"""One reading of a matrix: how large is it, and is it finite and symmetric?"""

import math

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.vectors import ceil_div, copy
from linalg_pca.runtime.access import entry, load_part, on_stack, prefetch
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.runtime.simd import W, fma, largest, maximum, total, where, zeros

_SIDE = 64
Span = tuple[int, int]
#: In place of a limit of asymmetry, this leaves the upper triangle unread.
LOWER_ONLY = 1.0


@inline
def survey(a: Array, rows: Span, columns: Span, limit: float) -> tuple[float, float]:
    """Return the largest entry in this part of the lower triangle, and the widest gap to a mirror.

    The gap is NaN if there is a doubt for `require_symmetric` to settle: an entry is not finite,
    or differs from its mirror by more than `limit` times both itself and √|a_ii·a_jj|.
    """
    size = asymmetry = doubt = 0.0
    for j in range(columns[0], columns[1]):
        for i in range(max(j, rows[0]), rows[1]):
            x = np.float64(entry(a, (i, j)))
            gap = abs(x - (x if limit == LOWER_ONLY else entry(a, (j, i))))
            size = max(size, abs(x))
            asymmetry = max(asymmetry, gap)
            doubt += 0 * gap  # NaN, unless both entries are finite.
            if gap > limit * abs(x):
                own_scale = math.sqrt(abs(entry(a, (i, i)))) * math.sqrt(abs(entry(a, (j, j))))
                if gap > limit * own_scale:
                    doubt = math.nan
    return size, asymmetry + doubt


def survey_matrix(a: Array, limit: float) -> tuple[float, float]:
    """Return what `survey` finds in the whole of a float matrix, read in bands on all threads."""
    bands = -(-len(a) // _SIDE)
    return _survey_bands(a, limit, np.zeros((bands, 2)))


@kernel
def _survey_bands(a: Array, limit: float, found: Array) -> tuple[float, float]:
    parallel_for(_survey_band, (a, limit, found), len(found), 20 * a.size)
    for band in range(1, len(found)):
        _note(found[0], found[band, 0], found[band, 1])
    return found[0, 0], found[0, 1]


@inline
def _note(found: Array, size: float, asymmetry: float) -> None:
    found[0], found[1] = max(found[0], size), max(found[1], asymmetry) + 0 * (found[1] + asymmetry)


@step
def _survey_band(task: int, a: Array, limit: float, found: Array) -> None:
    """Compare whole tiles in vectors. Those on the diagonal, or in any doubt, go to `survey`."""
    top = (ceil_div(len(a), _SIDE) - 1 - task) * _SIDE
    bottom = min(top + _SIDE, len(a))
    reads_both = limit != LOWER_ONLY
    lower, upper = on_stack(_SIDE, _SIDE), on_stack(_SIDE, _SIDE)
    for left in range(0, top + 1, _SIDE):
        size = asymmetry = doubt = zeros(W)
        if left < top:
            copy(lower, a[top:bottom, left : left + _SIDE])
            if reads_both:
                copy(upper, a[left : left + _SIDE, top:bottom].T)
            for i in range(bottom - top):
                for j in range(0, _SIDE, W):
                    prefetch(a, (top + i, left + _SIDE + j))
                    prefetch(a, (left + _SIDE + i, top + j))
                    x = load_part(lower, (i, j))
                    gap = abs(x - (load_part(upper, (i, j)) if reads_both else x))
                    size, asymmetry = maximum(abs(x), size), maximum(gap, asymmetry)
                    doubt = where(fma(0.0, x, gap) <= limit * abs(x), doubt, 1.0)
        if left == top or total(doubt):
            _note(found[task], *survey(a, (top, bottom), (left, left + _SIDE), limit))
        _note(found[task], largest(size), largest(asymmetry))
