"""Leading components from a covariance that is multiplied in float32, at twice the speed.

Such a covariance is C + E. Its diagonal is also summed in float64, which shows the size of E on
this very table, unless its values recur: see `Dense.values_recur`.

- A float32 table is promised its variances to 5e-7. If the diagonal shows that they meet that, they
  stand as they are.
- Otherwise a product with the table measures EV for the leading vectors V, and the covariance is
  made exact on their span. If the next solve moves the vectors off that span by Δ, the error that
  is left in a residual is just EΔ.

If that will not do, `ConvergenceError` sends the plan on to a covariance in float64.
"""

import numpy as np

from linalg_pca.accuracy.refine import Estimate
from linalg_pca.accuracy.resolution import PROMISED_ERROR, loading_variances_of
from linalg_pca.accuracy.spectrum import Spectrum, eigenpairs_and_loading_variances
from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import Array
from linalg_pca.core.solver_names import Solver
from linalg_pca.fitting.job import Job
from linalg_pca.fitting.routes import costs
from linalg_pca.fitting.routes.lanczos import TRUSTED_SHARE, leading_of_matrix, with_error_scales
from linalg_pca.products.dense import ADD, multiply, product, squared_lengths
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.measure import Measured, measure_covariance

#: The relative error that is promised for each variance of a float32 table.
FLOAT32_ERROR = 5e-7
# Half of it is left for the result's own rounding, and for the estimate of the error.
_ALLOWED_ERROR = FLOAT32_ERROR / 2
# The summed variance that is dropped is promised six digits.
_ALLOWED_DROPPED_ERROR = 1e-6
# The diagonal may be right by luck, so the rounding is taken to be at least this. It is what
# errors of random sign leave in a table of ten million rows.
_MIN_ROUNDING = 4e-9
# Entries off the diagonal are taken to err by up to this many times what the diagonal does.
_ESTIMATE_MARGIN = 2
# ‖E‖ is taken to be under this many times the longest of the EV. For a random E it is twice.
_NORM_MARGIN = 4
# A gap of this many times ‖E‖ below the last wanted variance shows that V has missed none.
_GAP_MARGIN = 100
# Each correction multiplies the error by about ‖E‖ over the gap. A second is seldom needed.
_MAX_CORRECTIONS = 2
# This many rows are enough for a guess that only saves time.
_SAMPLE_ROWS = 32

_TOO_INACCURATE = "The float32 covariance is too inaccurate for these components."


def form_covariance(job: Job, solver: str) -> Measured:
    """Return the measured table with a float32 covariance, unless that is sure to fail."""
    centred = job.centred
    if not _may_correct(centred, solver) and centred.values_recur() and not _looks_whole(centred):
        raise ConvergenceError(_TOO_INACCURATE)
    return measure_covariance(centred, job.scaling, np.float32)


def leading_components(measured: Measured, k: int, solver: str) -> Estimate:
    """Return k components or more, each as accurate as the table's type is promised."""
    if not np.isfinite(measured.formed_matrix).all():
        raise ConvergenceError("The table's products are out of the range of float32.")
    found = _solve(measured.formed_matrix, k + costs.CORRECTED_SPARES, solver)
    is_float32 = measured.centred.x.dtype == np.float32
    if is_float32 and (accepted := _within_float32_promise(measured, found, k)):
        return Estimate(accepted)
    if not _may_correct(measured.centred, solver):
        raise ConvergenceError(_TOO_INACCURATE)
    allowed_error = _ALLOWED_ERROR if is_float32 else PROMISED_ERROR / 2
    return with_error_scales(_corrected(measured, found, k, solver, allowed_error))


def _may_correct(centred: Centred, solver: str) -> bool:
    """Return whether to correct an inaccurate covariance, rather than form it again in float64.

    For a float32 table and a whole solve, the two cost about the same, so it is not corrected.
    """
    return centred.x.dtype != np.float32 or solver == Solver.LANCZOS


def _looks_whole(centred: Centred) -> bool:
    """Return whether a sample holds only whole numbers, whose products may be exact."""
    sample = centred.x[:: 1 + centred.n // _SAMPLE_ROWS]
    return bool((sample == np.rint(sample)).all())


def _solve(covariance: Array, count: int, solver: str) -> Spectrum:
    if solver == Solver.LANCZOS:
        return leading_of_matrix(covariance, count, count)
    return eigenpairs_and_loading_variances(covariance)[0]


def _within_float32_promise(measured: Measured, found: Spectrum, k: int) -> Spectrum | None:
    """Return all that were found if all will do as they are, or else the first k, or else None.

    Let column j have the relative error r_j. Errors of random sign move a variance λ by
    Σ w_j²·r_j·s_j². Errors of one sign, as those of repeated columns are, move it by λ·Σ w_j²·r_j.
    """
    if measured.float32_errors is None or not np.isfinite(measured.float32_errors).all():
        return None
    roundings = np.maximum(measured.float32_errors, _MIN_ROUNDING)
    if_random = loading_variances_of(found.axes, roundings * measured.variances)
    if_aligned = loading_variances_of(found.axes, roundings) * found.variances
    errors = _ESTIMATE_MARGIN * np.maximum(if_random, if_aligned)
    if len(errors) == measured.centred.d and (errors <= _ALLOWED_ERROR * found.variances).all():
        return found
    if _keeps_promises(measured, found.variances[:k], errors[:k], _ALLOWED_ERROR):
        return Spectrum(found.variances[:k], found.axes[:k])
    return None


def _keeps_promises(
    measured: Measured, variances: Array, errors: Array, allowed_error: float
) -> bool:
    """Return whether these errors keep the promises on the variances and on what is dropped."""
    dropped = measured.total_variance - variances.sum()
    keeps_each = (errors < allowed_error * variances).all()
    return bool(keeps_each and errors.sum() <= _ALLOWED_DROPPED_ERROR * dropped)


def _corrected(
    measured: Measured, found: Spectrum, k: int, solver: str, allowed_error: float
) -> Spectrum:
    """Correct the covariance in place until its k leading pairs are those of the exact one."""
    covariance = measured.formed_matrix
    count = k + costs.CORRECTED_SPARES
    error_norm = 0.0
    for _ in range(_MAX_CORRECTIONS):
        span = found.axes[:count]
        errors = measured.centred.times_covariance(span) - product(span, covariance)
        error_norm = max(error_norm, _NORM_MARGIN * np.sqrt(squared_lengths(errors).max()))
        _make_exact_on(span, errors, covariance)

        found = _solve(covariance, count, solver)
        wanted = Spectrum(found.variances[:k], found.axes[:k])
        if wanted.variances[-1] - found.variances[count - 1] < _GAP_MARGIN * error_norm:
            break
        if wanted.variances[-1] < TRUSTED_SHARE * wanted.variances[0]:
            break  # The correction itself errs by ε times the largest variance.
        moves = wanted.axes - product(product(wanted.axes, span.T), span)
        residuals = error_norm * np.sqrt(squared_lengths(moves))
        if _keeps_promises(measured, wanted.variances, residuals, allowed_error):
            return wanted
    raise ConvergenceError(_TOO_INACCURATE)


def _make_exact_on(span: Array, errors: Array, covariance: Array) -> None:
    """Add the least symmetric matrix whose product with the rows V of `span` is `errors`, R.

    It is VᵀR + RᵀV − VᵀRVᵀV, which is VᵀS + SᵀV for S = R − RVᵀV/2.
    """
    s = errors - product(product(errors, span.T), span) / 2
    multiply(covariance, np.vstack([span, s]).T, np.vstack([s, span]), 1.0, ADD)
