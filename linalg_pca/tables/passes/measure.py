"""The first pass over a table, which finds its mean, its scale and, if asked, its covariance.

It is the shifted one-pass algorithm (Chan, Golub and LeVeque, 1983). About any origin c,

    r = Σw(x − c)/Σw,    mean = c + r,    scatter = Σw(x − c)(x − c)ᵀ − (Σw)·rrᵀ.

The subtraction cancels little if c lies within a deviation or two of the mean. So c is guessed from
a sample, and the pass itself shows whether the guess was good enough.

Every choice of centring and scaling is made here, and recorded in the table's transform. The
other passes and the routes only apply that.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array
from linalg_pca.core.rounding import column_rounding, columns_that_vary
from linalg_pca.core.scaling import exponent_of, scale_to
from linalg_pca.products.vectors import ceil_div, copy, mirror
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import parallel_for
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.transform import MAX_ABS, REMAINDER, SCALE, SQUARES, SUM

# What `centre_stats` can say of a pass.
GOOD, OUT_OF_RANGE, OFF_CENTRE = range(3)

# One pass nearly always does. Prescaling takes another, and so does each move of the origin.
_MAX_PASSES = 6
# The origin is moved if centring shrinks a column's squares more than this: two deviations off.
_MAX_CANCELLATION = 5
# Squares between 1e-200 and 1e200 leave a wide margin for the products that solvers make of them.
_LARGEST_SQUARES = 1e200
_SMALLEST_CELL = 1e-100
# A prescaled table's largest deviation is put at 2 to this power. Its variance is then near the
# top of the range, 2^1024, which leaves the most room below it for the other columns.
_TOP_EXPONENT = 490
# A task centres this many rows of the scatter. An entry costs about this many multiply-adds.
_BAND_ROWS = 16
_ENTRY_WORK = 30


#: The scale that divides each column by the root of its standard deviation.
PARETO = "pareto"


class Scaling(NamedTuple):
    """How the centred columns are to be scaled. The covariance is the scatter over `divisor`.

    `scale` is None, `PARETO`, or a divisor for each column. It is never set with `standardize`.
    """

    divisor: float
    standardize: bool
    scale: Any = None


#: With this scaling, ZᵀZ is the scatter itself.
UNSCALED = Scaling(divisor=1.0, standardize=False)


def measure_columns(centred: Centred, scaling: Scaling) -> None:
    """Set the table's transform, and the variances and deviations of its columns."""
    squares, _ = _find_mean(centred, with_scatter=False)
    _choose_scale(centred, squares, scaling)


def mean_of(centred: Centred) -> tuple[Array, Array]:
    """Return the mean of a table that has not been measured, as an origin and a remainder."""
    _find_mean(centred, with_scatter=False)
    return centred.mean()


def measure_covariance(centred: Centred, scaling: Scaling) -> Array:
    """Do as `measure_columns` does, and return ZᵀZ from the same pass."""
    remedy = "Ask for fewer components, so that Lanczos iteration can find them."
    require_room(centred.d**2, f"The covariance of {centred.d:,} columns", remedy)
    squares, matrix = _find_mean(centred, with_scatter=True)
    _choose_scale(centred, squares, scaling)
    centre_and_scale(matrix, centred.transform.packed, centred.total_weight)
    centred.formed_matrix = matrix
    return matrix


def _find_mean(centred: Centred, with_scatter: bool) -> tuple[Array, Any]:
    """Set the origin and the remainder, repeating the pass until it has lost no digits.

    Return each column's sum of squares about the mean, and any scatter about the origin.
    """
    transform = centred.transform
    transform.scale.fill(1.0)
    centred.guess_origin()
    for passes_left in reversed(range(_MAX_PASSES)):
        transform.remainder.fill(0.0)
        stats, scatter = centred.gather_stats(with_scatter)
        verdict = centre_stats(stats, transform.packed, centred.total_weight, centred.is_precentred)
        if verdict == OUT_OF_RANGE and not centred.is_prescaled:
            _prescale(centred)
        elif verdict == OFF_CENTRE and passes_left:
            centred.move_origin(stats[SQUARES])
        else:
            break
    return stats[SQUARES], scatter


@kernel
def centre_stats(stats: Array, transform: Array, total_weight: float, is_precentred: bool) -> int:
    """Set the remainder r, take (Σw)·r² from the squares, and return a verdict on the pass."""
    verdict = GOOD
    for j in range(transform.shape[1]):
        remainder = 0.0 if is_precentred else stats[SUM, j] / total_weight
        about_origin = stats[SQUARES, j]
        about_mean = max(about_origin - total_weight * remainder**2, 0.0)
        transform[REMAINDER, j] = remainder
        stats[SQUARES, j] = about_mean

        is_too_large = not about_origin < _LARGEST_SQUARES  # This is true of NaN too.
        is_too_small = 0 < stats[MAX_ABS, j] < _SMALLEST_CELL
        if is_too_large or is_too_small:
            verdict = OUT_OF_RANGE
        elif about_mean < about_origin / _MAX_CANCELLATION and verdict == GOOD:
            verdict = OFF_CENTRE
    return verdict


def _prescale(centred: Centred) -> None:
    """Bring each column's largest cell near 1, and guess the origin again in those units."""
    centred.require_finite()  # A NaN or an infinity looks like overflow, and is found only here.
    centred.transform.prescale[:] = scale_to(centred.max_abs())
    centred.is_prescaled = True
    centred.guess_origin()


def _choose_scale(centred: Centred, squares: Array, scaling: Scaling) -> None:
    centred.deviations = np.sqrt(squares / scaling.divisor)
    if centred.is_prescaled:
        centred.deviations /= centred.transform.prescale
    if scaling.standardize:
        _scale_to_unit_variance(centred, squares)
    elif scaling.scale is None:
        _scale_by_divisors(centred, squares, scaling.divisor)
    else:
        varies = _zero_what_is_rounding(centred)
        centred.divisors = _divisors(centred, scaling.scale)
        _scale_by_divisors(centred, squares * varies, scaling.divisor)
        centred.transform.scale[~varies] = 0
    centred.total_variance = float(centred.variances.sum())
    centred.is_measured = True


def _zero_what_is_rounding(centred: Centred) -> Array:
    """Return which columns vary by more than the rounding of their values, and zero the others.

    Any scaling could blow that rounding up into signal.
    """
    origin, remainder = centred.mean()
    varies = columns_that_vary(origin + remainder, centred.deviations, centred.epsilon)
    centred.deviations = np.where(varies, centred.deviations, 0.0)
    return varies


def _scale_to_unit_variance(centred: Centred, squares: Array) -> None:
    varies = _zero_what_is_rounding(centred)
    centred.transform.scale[:] = 1 / np.where(varies, np.sqrt(squares), np.inf)
    centred.variances = varies.astype(np.float64)


def _divisors(centred: Centred, scale: Any) -> Array:
    """Return what each column is divided by.

    A caller's formula, such as √(p(1 − p)), may give a constant column 0, NaN or mere rounding.
    Such a column gets 1.
    """
    divisors = np.sqrt(centred.deviations) if isinstance(scale, str) else scale
    varies = centred.deviations > 0
    require_divisors(divisors, varies, centred.name_of_column)
    origin, remainder = centred.mean()
    rounding = column_rounding(origin + remainder, centred.deviations, centred.epsilon)
    return np.where(varies | (divisors > rounding), divisors, 1.0)


def require_divisors(divisors: Array, varies: Array, name_of: Callable[[int], str]) -> None:
    """Refuse zero or NaN for a column that varies."""
    is_bad = varies & ~(divisors > 0)
    if is_bad.any():
        j = int(is_bad.argmax())
        raise InputError(
            f"The scale of column {name_of(j)} is {divisors[j]}, but that column varies. "
            "Give it a positive divisor, or leave it out."
        )


def _scale_by_divisors(centred: Centred, squares: Array, divisor: float) -> None:
    """Divide the columns by any divisors, and by a common power of two if their range needs it."""
    scale = centred.transform.scale
    scale.fill(1 / math.sqrt(divisor))
    varies = squares > 0
    if centred.is_prescaled or centred.divisors is not None:
        # Exponents are added apart from fractions, so that no quotient leaves the range.
        fractions, exponents = np.frexp(1.0 if centred.divisors is None else centred.divisors)
        scaled_exponents = exponent_of(centred.deviations) - exponents + 1
        largest = int(scaled_exponents[varies].max()) if varies.any() else 0
        centred.exponent = largest - _TOP_EXPONENT
        log2_prescale = exponent_of(centred.transform.prescale) - 1
        powers = -log2_prescale - exponents - centred.exponent
        # A constant column is zero at any scale, and its power might overflow.
        scale *= np.ldexp(1 / fractions, np.where(varies, powers, 0))
    centred.variances = squares * scale * scale


@kernel
def centre_and_scale(matrix: Array, transform: Array, total_weight: float) -> None:
    """Turn the upper triangle of a scatter about the origin into the whole covariance, in place."""
    tasks = ceil_div(len(matrix), _BAND_ROWS)
    parallel_for(_centre_band, (matrix, transform, total_weight), tasks, _ENTRY_WORK * matrix.size)


@step
def _centre_band(task: int, matrix: Array, transform: Array, total_weight: float) -> None:
    """Do that for a band of rows, and for the columns that mirror them."""
    remainder = transform[REMAINDER]
    scale = transform[SCALE]
    top = task * _BAND_ROWS
    bottom = min(top + _BAND_ROWS, len(matrix))
    for i in range(top, bottom):
        for j in range(i, len(matrix)):
            about_mean = matrix[i, j] - total_weight * remainder[i] * remainder[j]
            matrix[i, j] = about_mean * scale[i] * scale[j]
    mirror(matrix[top:bottom, top:bottom])
    copy(matrix[bottom:, top:bottom], matrix[top:bottom, bottom:].T)
