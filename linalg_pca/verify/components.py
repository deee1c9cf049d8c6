"""The properties that make a fit the principal components of a table."""

from typing import Any

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import EPS, Array, EighResult
from linalg_pca.core.rounding import columns_that_vary
from linalg_pca.core.solver_names import ITERATIVE
from linalg_pca.tables.adapters import as_table
from linalg_pca.tables.table import Table
from linalg_pca.verify.measures import SLACK, epsilon, largest, top_exponent
from linalg_pca.verify.pairs import agreement, definition, top_eigenvalue, well_formed
from linalg_pca.verify.report import Check, Report

# What a fit by Lanczos or power iteration promises for ‖Sw − λw‖/‖S‖.
ITERATIVE_TOL = 1e-10
# The table in float64, its SVD and the residuals take about this many times its entries.
_TABLE_COPIES = 6


def pca(table: Any, fit: Any, *, weights: Any = None, tol: float | None = None) -> Report:
    """Check a fit against the table that it was fitted to.

    The table is centred and scaled afresh, so the fit is trusted for nothing. Figures are
    relative to the largest variance. For N rows and d columns the basic limit is 50(d + √N)ε.

    Parameters
    ----------
    table : (N, d) array, data frame or sparse matrix
    fit : PCAResult
    weights : (N,) array, optional
        The row weights of the fit, if it had any.
    tol : float, optional
        Added to the limits. By default 1e-10 after Lanczos or power iteration, and otherwise 0.
    """
    table = as_table(table, fit.feature_names)
    x, weights = _rows(table, fit, weights)
    try:
        deviations, w = well_formed(x.shape[1], fit.standard_deviations, fit.axes)
    except InputError as error:
        return Report(fault=str(error))
    if tol is None:
        tol = ITERATIVE_TOL if fit.solver in ITERATIVE else 0
    limit = SLACK * (len(w) * epsilon(w) + np.sqrt(len(x)) * EPS) + tol
    x, checks = _centred(x, weights, table, fit, limit)
    x *= np.sqrt(weights / (weights.sum() - fit.ddof))[:, None]  # Now S = XᵀX.
    exponent = top_exponent(x)
    x = np.ldexp(x, -exponent)
    _, singular, axes = np.linalg.svd(x, full_matrices=False)  # The reference: LAPACK.
    norm = singular[0] or 1
    with np.errstate(all="ignore"):  # A wild answer may overflow here, and then it fails.
        x = x / norm
        w = w.astype(np.float64)
        deviations = np.ldexp(deviations.astype(np.float64), -exponent) / norm
        pairs = EighResult(deviations**2, w)
        checks += definition(x.T @ (x @ w), pairs, limit)
        checks += agreement(pairs, EighResult((singular / norm) ** 2, axes.T), limit)
        checks += _bookkeeping(x, pairs, fit, np.ldexp(norm, exponent), limit)
    return Report(tuple(checks))


def _rows(table: Table, fit: Any, weights: Any) -> tuple[Array, Array]:
    """Return the rows that count, less the table's base, as a float64 copy, and their weights."""
    x = table.values
    numbers = _TABLE_COPIES * x.shape[0] * x.shape[1]
    require_room(numbers, "Verifying this table", "Fit and verify a sample.")
    weights = np.ones(x.shape[0]) if weights is None else real_array(weights, "weights") * 1.0
    if x.shape != (*weights.shape, len(fit.origin)) or not np.isclose(weights.sum(), fit.weight):
        raise InputError(
            f"The table has shape {x.shape}, but the fit has {len(fit.origin)} columns and rows "
            f"of total weight {fit.weight:g}. Pass the table and the weights that were fitted."
        )
    x = table.rows(weights > 0).less(_base(table))
    if not np.isfinite(x).all():
        raise InputError("The table holds NaN or infinity. Pass the rows that were fitted.")
    return x, weights[weights > 0].astype(np.float64)


def _base(table: Table) -> Array | float:
    return 0.0 if table.base is None else table.base


def _centred(
    x: Array, weights: Array, table: Table, fit: Any, limit: float
) -> tuple[Array, list[Check]]:
    """Centre and scale the rows, and check the fit's mean and deviations on the way."""
    origin = x[weights.argmax()]
    x = x - origin  # Exact where the offset is large, so the rest keeps its digits.
    remainder = (weights / weights.sum()) @ x
    x -= remainder
    max_abs = _or_one(np.abs(x).max(axis=0))
    deviations = max_abs * np.sqrt(weights @ (x / max_abs) ** 2 / (weights.sum() - fit.ddof))
    if fit.standardized:
        varies = columns_that_vary(_base(table) + origin + remainder, deviations, table.epsilon)
        x *= varies
        deviations *= varies
    shift = (fit.origin - _base(table) - origin) + (fit.remainder - remainder)
    checks = [
        Check("mean", largest(shift / (max_abs + np.abs(fit.remainder))), limit),
        Check("scale", largest((fit.column_deviations - deviations) / _or_one(deviations)), limit),
    ]
    if fit.standardized:
        x = x / _or_one(deviations)
    return x, checks


def _or_one(x: Array) -> Array:
    return np.where(x > 0, x, 1)


def _bookkeeping(x: Array, pairs: EighResult, fit: Any, norm: float, limit: float) -> list[Check]:
    """Check what is kept and what is dropped. X has been divided by its 2-norm, `norm`."""
    values, w = pairs
    limit = limit * np.sqrt(len(values))
    total = np.sum(x**2)
    divisor = total or 1
    scores = x @ w
    rest = x - scores @ w.T
    smaller_gram = rest.T @ rest if len(w) <= len(x) else rest @ rest.T
    least_kept = np.sum(scores**2, axis=0).min()
    excess = top_eigenvalue(smaller_gram) - least_kept
    checks = [
        Check("optimality", max(excess, 0), limit),
        Check("ratios", largest(fit.ratios - values / divisor), limit),
        Check("reconstruction", abs(np.sum(rest**2) - (total - values.sum())) / divisor, limit),
    ]
    # A deviation can be in range while its square is not. Such a variance is left unjudged.
    kind = np.finfo(fit.variances.dtype)
    if float(kind.tiny) / float(kind.eps) < norm**2 * divisor < float(kind.max):
        kept = fit.variances.astype(np.float64) / norm**2
        dropped = fit.residual_variance / norm**2
        checks += [
            Check("variances", largest(kept - values), limit),
            Check("trace", abs(kept.sum() + dropped - total) / divisor, limit),
        ]
    return checks
