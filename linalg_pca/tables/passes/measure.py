"""The first pass over a table, which finds its mean, its scale and, if asked, its covariance.

It is the shifted one-pass algorithm (Chan, Golub and LeVeque, 1983). About any origin c,

    r = Σw(x − c)/Σw,    mean = c + r,    scatter = Σw(x − c)(x − c)ᵀ − (Σw)·rrᵀ.

The subtraction cancels little if c lies within a deviation or two of the mean. So c is guessed from
a sample, and the pass itself shows whether the guess was good enough.

Every choice of centring and scaling is made here, and recorded in the table's transform. The
other passes and the routes only apply that.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array
from linalg_pca.core.rounding import column_rounding, columns_that_vary
from linalg_pca.core.scaling import exponent_of, scale_to
from linalg_pca.products.vectors import ceil_div, copy, mirror
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import fixed_share, parallel_for
from linalg_pca.tables.passes.centred import Centred, Sums
from linalg_pca.tables.passes.transform import MAX_ABS, REMAINDER, SCALE, SQUARES, SUM
from linalg_pca.tables.scale_option import column_divisors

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


class Scaling(NamedTuple):
    """How the centred columns are to be scaled. The covariance is the scatter over `divisor`.

    `scale` is None, "pareto", or a divisor for each column. It is never set with `standardize`.
    `epsilon` is the relative spacing of the stored values: a column that varies by less than that
    is taken as constant, since scaling would turn its rounding errors into signal.
    """

    divisor: float
    standardize: bool
    scale: Any = None
    epsilon: Array | float = 0.0


#: With this scaling, ZᵀZ is the scatter itself.
UNSCALED = Scaling(divisor=1.0, standardize=False)


class Measured(NamedTuple):
    """A table whose transform has been set by the first pass, and what that pass found."""

    centred: Centred
    #: The diagonal of ZᵀZ, and its sum.
    variances: Array
    total_variance: float
    #: Each column's standard deviation, in its own units.
    deviations: Array
    #: What the columns are divided by, if that is neither 1 nor their deviations.
    divisors: Array | None
    #: Z is the scaled table over 2^exponent. The exponent is 0 unless squares might overflow.
    exponent: int
    #: ZᵀZ or ZZᵀ, or None if neither has been formed.
    formed_matrix: Any
    #: As in `Sums`. It is None unless the matrix was multiplied in float32.
    float32_errors: Array | None
    #: The type that the matrix was multiplied in. Exact products count as float64.
    precision: Any = np.float64


def measure_columns(centred: Centred, scaling: Scaling) -> Measured:
    """Set the table's transform, and return the variances and deviations of its columns."""
    return _set_scale(centred, _set_mean(centred, scatter_type=None), scaling)


def measure_covariance(centred: Centred, scaling: Scaling, dtype: Any = np.float64) -> Measured:
    """Do as `measure_columns` does, and form ZᵀZ in the same pass, with products in `dtype`."""
    remedy = "Ask for fewer components, so that Lanczos iteration can find them."
    require_room(centred.d**2, f"The covariance of {centred.d:,} columns", remedy)
    measured = _set_scale(centred, _set_mean(centred, dtype), scaling)
    centre_and_scale(measured.formed_matrix, centred.transform.packed, centred.total_weight)
    return measured._replace(precision=dtype)


def mean_of(centred: Centred) -> Array:
    """Return the column means of a table that has not been measured."""
    _set_mean(centred, scatter_type=None)
    return np.add(*centred.mean())


def _set_mean(centred: Centred, scatter_type: Any) -> Sums:
    """Set the origin and the remainder, repeating the pass until it has lost no digits.

    In the result, the squares are about the mean, and any scatter is still about the origin.
    """
    transform = centred.transform
    transform.scale.fill(1.0)
    centred.guess_origin()
    for passes_left in reversed(range(_MAX_PASSES)):
        transform.remainder.fill(0.0)
        sums = centred.gather_sums(scatter_type)
        stats = sums.stats
        verdict = centre_stats(
            stats, transform.packed, centred.total_weight, centred.skips_centring
        )
        if verdict == OUT_OF_RANGE and not centred.is_prescaled:
            _prescale(centred)
        elif verdict == OFF_CENTRE and passes_left:
            centred.move_origin(stats[SQUARES])
        else:
            break
    return sums


@kernel
def centre_stats(stats: Array, transform: Array, total_weight: float, skips_centring: bool) -> int:
    """Set the remainder r, take (Σw)·r² from the squares, and return a verdict on the pass."""
    verdict = GOOD
    for j in range(transform.shape[1]):
        remainder = 0.0 if skips_centring else stats[SUM, j] / total_weight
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


def _set_scale(centred: Centred, sums: Sums, scaling: Scaling) -> Measured:
    """Set the transform's scale, from each column's sum of squares about its mean."""
    scale = centred.transform.scale
    squares = sums.stats[SQUARES]
    deviations = np.sqrt(squares / scaling.divisor)
    if centred.is_prescaled:
        deviations /= centred.transform.prescale
    if scaling.standardize or scaling.scale is not None:
        mean = np.add(*centred.mean())
        varies = columns_that_vary(mean, deviations, scaling.epsilon)
        deviations = np.where(varies, deviations, 0.0)

    divisors = None
    exponent = 0
    if scaling.standardize:
        scale[:] = 1 / np.where(varies, np.sqrt(squares), np.inf)
        variances = varies.astype(np.float64)
    else:
        scale.fill(1 / math.sqrt(scaling.divisor))
        if scaling.scale is not None:
            divisors = column_divisors(deviations, False, scaling.scale, centred.name_of_column)
            # A formula such as √(p(1 − p)) may give a constant column a divisor of mere rounding.
            rounding = column_rounding(mean, deviations, scaling.epsilon)
            divisors = np.where((deviations > 0) | (divisors > rounding), divisors, 1.0)
            squares = squares * varies
            scale[~varies] = 0
        if centred.is_prescaled or divisors is not None:
            exponent = _divide_within_range(centred, deviations, divisors, squares > 0)
        variances = squares * scale * scale
    total = float(variances.sum())
    return Measured(
        centred, variances, total, deviations, divisors, exponent, sums.scatter, sums.float32_errors
    )


def _divide_within_range(
    centred: Centred, deviations: Array, divisors: Array | None, varies: Array
) -> int:
    """Divide the scale by any divisors, by the prescale and by 2^exponent. Return the exponent."""
    # Exponents are added apart from fractions, so that no quotient leaves the range.
    fractions, exponents = np.frexp(1.0 if divisors is None else divisors)
    scaled_exponents = exponent_of(deviations) - exponents + 1
    largest = int(scaled_exponents[varies].max()) if varies.any() else 0
    exponent = largest - _TOP_EXPONENT
    log2_prescale = exponent_of(centred.transform.prescale) - 1
    powers = -log2_prescale - exponents - exponent
    # A constant column is zero at any scale, and its power might overflow.
    centred.transform.scale[:] *= np.ldexp(1 / fractions, np.where(varies, powers, 0))
    return exponent


@kernel
def centre_and_scale(matrix: Array, transform: Array, total_weight: float) -> None:
    """Turn the upper triangle of a scatter about the origin into the whole covariance, in place."""
    tasks = ceil_div(len(matrix), _BAND_ROWS)
    parallel_for(_centre_band, (matrix, transform, total_weight), tasks, _ENTRY_WORK * matrix.size)


@step
def _centre_band(task: int, matrix: Array, transform: Array, total_weight: float) -> None:
    """Centre and scale a band of rows, and copy it to the lower triangle."""
    remainder = transform[REMAINDER]
    scale = transform[SCALE]
    band = fixed_share(task, _BAND_ROWS, len(matrix))
    top, bottom = band.start, band.stop
    for i in band:
        for j in range(i, len(matrix)):
            about_mean = matrix[i, j] - total_weight * remainder[i] * remainder[j]
            matrix[i, j] = about_mean * scale[i] * scale[j]
    mirror(matrix[top:bottom, top:bottom])
    copy(matrix[bottom:, top:bottom], matrix[top:bottom, bottom:].T)
