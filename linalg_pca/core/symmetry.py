"""Whether a matrix is symmetric but for rounding, and the symmetric matrix that it then stands for.

A computed matrix can lose far more than its last bits. An inverse loses a factor of its condition
number, a centred kernel loses what cancels, and a float64 array may hold a float32 product. So an
entry a_ij and its mirror a_ji need only agree in their leading digits, on two scales:

1. that of the largest entry;
2. that of their own rows, since the small rows of a graded matrix decide its small eigenvalues.

What is solved is then (A + Aᵀ)/2. To first order it has the eigenvalues of A, and a mirrored
triangle has not.

The same rule says whether a complex matrix is Hermitian. The mirror of a_ij is then the conjugate
of a_ji, and sizes are moduli. So a diagonal entry has a mirror too, and must be nearly real.

`worst_pair` is the one statement of this rule. `eigen.check_symmetric` is a quick screen, which
spares most matrices the call.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.results import EPS, Array

# For float64, 64 roundings in float32: about five digits must agree, as in `np.allclose`.
_FLOAT64_LIMIT = 2.0**-17
# For float32, one rounding in the half precision in which a graphics card multiplies it.
_FLOAT32_LIMIT = 2.0**-11
# For float16, four of its ε.
_FLOAT16_LIMIT = 2.0**-8
_LIMIT_BY_BYTES = {2: _FLOAT16_LIMIT, 4: _FLOAT32_LIMIT}
# Cancellation leaves every row the same error. In a centred kernel, the smallest rows were
# measured at about a twelfth of the largest.
_ROW_ALLOWANCE = 16
# A product without cancellation errs by at most this many ε of its largest entry.
_PRODUCT_ROUNDINGS = 256


class MirrorPairs(NamedTuple):
    """Some entries a_ij and their mirrors a_ji. In a stack, i and j count on from one matrix to the
    next. Each pair is listed both ways round."""

    i: Array
    j: Array
    entries: Array
    mirrors: Array


@cache
def asymmetry_limit(dtype: Any) -> float:
    """Return how far mirror entries may differ, relative to the largest entry."""
    if dtype.kind not in "fc":
        return 0.0  # Whole numbers are not rounded.
    return _LIMIT_BY_BYTES.get(np.finfo(dtype).dtype.itemsize, _FLOAT64_LIMIT)


def product_rounding(dtype: Any) -> float:
    """Return the error of a plain product in this type, relative to its largest entry."""
    eps = float(np.finfo(dtype).eps) if dtype.kind in "fc" else EPS
    return _PRODUCT_ROUNDINGS * max(eps, EPS)


def symmetric_part(a: Array) -> Array:
    """Return (A + Aᴴ)/2 in double precision, with no overflow and no change where A equals Aᴴ."""
    dtype = np.complex128 if a.dtype.kind == "c" else np.float64
    with np.errstate(invalid="ignore"):  # A caller may allow infinity, which then becomes NaN.
        mean = np.subtract(a.mT.conj(), a, dtype=dtype, order="C")
        mean /= 2
        mean += a
    return mean


def disagree(entries: Array, mirrors: Array, limit: float) -> Array:
    """Return where mirror entries differ relative to their size. Only those can be at fault."""
    return _gaps(entries, mirrors) > limit * np.maximum(np.abs(entries), np.abs(mirrors))


def worst_pair(pairs: MirrorPairs, diagonal: Array, row_sizes: Array, dtype: Any) -> int | None:
    """Return the position in `pairs` of the widest gap that rounding does not explain, if any.

    `pairs` are those that `disagree`. `row_sizes` holds the largest |entry| in each row and its
    column. Like `diagonal`, it has a row for each matrix of the stack.
    """
    i, j, entries, mirrors = pairs
    limit = asymmetry_limit(dtype)
    gaps = _gaps(entries, mirrors)
    largest = row_sizes.max(axis=1)[i // row_sizes.shape[1]]
    fails_on_largest = gaps > limit * largest

    scales = _row_scales(diagonal, row_sizes)
    own_scale = np.maximum(scales[i] * scales[j], np.abs(entries))
    fails_on_own_rows = gaps > _ROW_ALLOWANCE * limit * own_scale

    # The second scale protects relative accuracy. It is waived where there is none to protect: in
    # rows of pure rounding error, and for last-bit gaps in rows whose diagonal is not positive.
    is_noise = _rows_of_noise(pairs, row_sizes, limit)
    is_positive = diagonal.ravel() > 0
    is_not_definite = ~(is_positive[i] & is_positive[j])
    is_last_bits = gaps <= product_rounding(dtype) * largest
    is_excused = is_noise[i] | is_noise[j] | (is_not_definite & is_last_bits)

    is_wrong = fails_on_largest | (fails_on_own_rows & ~is_excused)
    return int(np.where(is_wrong, gaps, 0).argmax()) if is_wrong.any() else None


def _gaps(entries: Array, mirrors: Array) -> Array:
    with np.errstate(over="ignore"):  # An infinite gap fails like any wide one.
        return np.abs(entries - mirrors)


def _row_scales(diagonal: Array, row_sizes: Array) -> Array:
    """Return √a_ii for a definite matrix. In another, the rest of the row may call for more."""
    largest = row_sizes.max(axis=1, keepdims=True)
    from_row = row_sizes / np.sqrt(np.where(largest > 0, largest, 1))
    return np.maximum(np.sqrt(np.abs(diagonal)), from_row).ravel()


def _rows_of_noise(pairs: MirrorPairs, row_sizes: Array, limit: float) -> Array:
    """Find the rows that are zero but for rounding, as a constant column's is in a pseudo-inverse.

    Such a row is negligible, and differs from its column nearly everywhere. A small row with a
    mistake in it differs in a few places, and a row of a triangular matrix differs from zeros.
    """
    is_negligible = row_sizes <= limit * row_sizes.max(axis=1, keepdims=True)
    both_present = (pairs.entries != 0) & (pairs.mirrors != 0)
    differences = np.bincount(pairs.i[both_present], minlength=row_sizes.size)
    rows_in_use = np.count_nonzero(row_sizes, axis=1, keepdims=True)
    differs_mostly = 2 * differences.reshape(row_sizes.shape) > rows_in_use
    return (is_negligible & differs_mostly).ravel()
