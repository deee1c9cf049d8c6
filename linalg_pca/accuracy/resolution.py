"""What rounding does to a variance, and so whether it is resolved, in doubt, or zero.

Rounding moves entry (i, j) of a covariance by about ε·s_i·s_j, for column deviations s. So it
moves the variance on an axis w by about ε times its *spread*, Σ w_j²s_j²: the variance of the
columns that it loads on. Jacobi's method adds no more than that (Demmel and Veselić, 1992). So
columns in very different units do no harm. Collinear columns do, since their variances cancel.

    variance/spread
    above 1e-3          resolved by the covariance, to eleven digits
    below 1e-3          needs the second pass
    below 1e-9          needs it with scores in twice the precision
    below 1e-12         may be nothing but the covariance's rounding
    below about 1e-29   is zero: the stored cells are themselves rounded by that much

That holds to first order. Where a variance is lost in the rounding altogether, its axis can mix
with those of far smaller columns, and spoil their variances too. The second pass parts them.

A variance's *error scale* is what ε is multiplied by to give its error. After Jacobi's method that
is its spread. Other solvers err beside the largest variance, which is then the scale for all.
Where values recur, roundings do not cancel, and the scale is larger: see `worst_error_scales`.
"""

import math

import numpy as np

from linalg_pca.accuracy.spectrum import Spectrum
from linalg_pca.core.results import EPS, Array
from linalg_pca.tables.passes.centred import Centred

#: The relative error that `pca` promises for each variance, wherever an SVD of the table could meet
#: that. docs/accuracy.md states the promise in full.
PROMISED_ERROR = 1e-11
#: The error of a variance is taken to be under this many times its error scale. That is statistics,
#: and no theorem. The worst case grows with the table's size, but roundings of mixed sign mostly
#: cancel, and leave about ε. The 64 is a wide margin over that, for deciding what could be zero.
ERROR_BOUND = 64 * EPS
#: A variance within this factor of its error scale typically errs by 1000ε, or 2e-13 of itself. The
#: promise of 1e-11 holds while the error is under 45ε of the scale, a little below `ERROR_BOUND`.
RESOLVED_RATIO = 1000.0
# About seventy times `ERROR_BOUND`: a variance above this share of its scale is surely not zero.
_MAYBE_ZERO_SHARE = 1e-12
# A score is rounded at ε·√spread. For a variance under this share of its spread, that is more than
# 7e-12 of the deviation, and so near `PROMISED_ERROR`.
_EXACT_SCORES_SHARE = 1e-9
# Exact scores treat a sparse table as dense. They are used up to this many cells for each entry.
_MAX_CELLS_PER_ENTRY = 1000
# The rank rule takes a variance as zero if the rounding of the stored cells could explain it.
# It allows this many roundings of the cells, and √d more for the sum of a score.
_CELL_ROUNDINGS = 16
#: The promise holds while a variance errs by under this many ε of its error scale.
ALLOWED_ROUNDINGS = PROMISED_ERROR / (RESOLVED_RATIO * EPS)


def loading_variances_of(axes: Array, column_variances: Array) -> Array:
    """Return Σ w_j²s_j² for each row w of `axes`."""
    return np.einsum("ij,ij,j->i", axes, axes, column_variances)


def worst_error_scales(centred: Centred, found: Spectrum, error_scales: Array) -> Array:
    """Return the error scales, raised to what they could be if the table's values recur.

    Entry (i, j) of the covariance may then err by `max_sum_roundings`·ε·t_i·t_j, where t is a
    column's deviation plus the distance of its mean from the origin of the sums. If those errors
    go together, a variance feels (Σ|w_j|·t_j)².
    """
    sizes = np.sqrt(centred.variances) + np.abs(_mean_about_origin(centred))
    margin = centred.max_sum_roundings / ALLOWED_ROUNDINGS
    aligned = margin * np.einsum("ij,j->i", np.abs(found.axes), sizes) ** 2
    return np.maximum(np.minimum(aligned, max_error_scale(centred, found)), error_scales)


def max_error_scale(centred: Centred, found: Spectrum) -> float:
    """Return the most that the rounding of the covariance can make any error scale.

    Errors go together only in columns that are alike, and such columns make a large component. So
    the limit follows from the largest variance, taken about the origin of the sums.
    """
    mean = _mean_about_origin(centred)
    size = math.sqrt(abs(found.variances[0])) + math.sqrt(mean.dot(mean))
    return centred.max_sum_roundings / ALLOWED_ROUNDINGS * size * size


def _mean_about_origin(centred: Centred) -> Array:
    """Return it in the units of the deviations of Z's columns."""
    transform = centred.transform
    return transform.remainder * transform.scale * math.sqrt(centred.total_weight)


# The kernels of fitting/stack/ compile the next three functions and `zero_deviation_share`. So each must suit
# vector lanes as well as arrays, and call no other function of ours.


def upper_bounds(variances: Array, error_scales: Array) -> Array:
    """Return the most that each true variance could be."""
    return variances + ERROR_BOUND * error_scales


def is_tiny(variances: Array, spreads: Array) -> Array:
    """Return which variances would feel the rounding of their scores."""
    return variances < _EXACT_SCORES_SHARE * spreads


def is_resolved(variances: Array, error_scales: Array | float) -> Array:
    return error_scales <= RESOLVED_RATIO * variances


def may_be_zero(variances: Array, error_scales: Array) -> Array:
    return variances < _MAYBE_ZERO_SHARE * error_scales


def zero_deviation_share(d: int) -> float:
    """Return the rank rule's level: a deviation under this share of √spread is exactly zero."""
    return (_CELL_ROUNDINGS + math.sqrt(d)) * EPS


def zero_variances(axes: Array, column_variances: Array) -> Array:
    """Return, for each axis, the largest variance that the rank rule takes as zero."""
    return zero_deviation_share(len(column_variances)) ** 2 * loading_variances_of(
        axes, column_variances
    )


def gets_exact_scores(centred: Centred, found: Spectrum) -> Array:
    """Return which components are to have their scores summed in twice the precision."""
    if not _can_afford_exact_scores(centred):
        return np.full(len(found.variances), False)
    return _feels_rounding_of_scores(found, centred.variances)


def zeros_need_exact_scores(centred: Centred, found: Spectrum) -> bool:
    """Return whether a zero may be a real component of small columns, which rounded scores hid."""
    has_zero = not found.variances[: centred.highest_rank].all()
    may_hide = has_zero and has_column_under(centred, _EXACT_SCORES_SHARE)
    return may_hide and _can_afford_exact_scores(centred)


def _feels_rounding_of_scores(found: Spectrum, column_variances: Array) -> Array:
    spreads = loading_variances_of(found.axes, column_variances)
    return is_tiny(found.variances, spreads) & (found.variances > 0)


def _can_afford_exact_scores(centred: Centred) -> bool:
    """A very sparse table cannot, and makes do with rounded scores.

    A tiny variance then errs by about ε·√(spread/variance) of itself, as it does in an SVD.
    """
    return bool(centred.n * centred.d <= _MAX_CELLS_PER_ENTRY * centred.x.size)


def has_column_under(centred: Centred, share: float) -> bool:
    """Return whether some column varies, but by less than this share of the largest variance."""
    variances = centred.variances
    is_under = (variances > 0) & (variances < share * variances.max())
    return bool(is_under.any())
