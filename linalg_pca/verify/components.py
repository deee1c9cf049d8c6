"""The properties that make a fit the principal components of a table."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import EPS, Array, EighResult
from linalg_pca.core.rounding import columns_that_vary
from linalg_pca.core.solver_names import ITERATIVE
from linalg_pca.tables.adapters import as_table
from linalg_pca.tables.table import Table
from linalg_pca.verify.answers import components_of, unpacked
from linalg_pca.verify.measures import SLACK, epsilon, largest, top_exponent
from linalg_pca.verify.pairs import agreement, definition, top_eigenvalue, well_formed
from linalg_pca.verify.relative import digits_of_variances
from linalg_pca.verify.report import Check, Report

# What a fit by Lanczos or power iteration promises for ‖Sw − λw‖/‖S‖.
ITERATIVE_TOL = 1e-10
# The table in float64, its SVD and the residuals take about this many times its entries.
_TABLE_COPIES = 6
# A relatively accurate variance has this share of its type's digits: 10 in float64, 5 in float32.
_SHARE_OF_DIGITS = 2 / 3


def pca(table: Any, fit: Any, *, weights: Any = None, tol: float | None = None) -> Report:
    """Check anyone's fit against the table that it was fitted to.

    The table is centred and scaled afresh, so the fit is trusted for nothing. Figures are
    relative to the largest variance. For N rows and d columns the basic limit is 50(d + √N)ε.
    The report's `relatively_accurate` is a separate grade, for the digits of the small variances.

    Parameters
    ----------
    table : (N, d) array, data frame or sparse matrix
    fit : PCAResult, fitted estimator, or (variances, axes)
        An estimator needs scikit-learn's ``explained_variance_`` and ``components_``. Its
        variances, or a pair's, have the divisor N − 1 and come largest first. Axes are in columns.
    weights : (N,) array, optional
        The row weights of the fit, if it had any.
    tol : float, optional
        Added to the limits. By default 1e-10 after our Lanczos or power iteration, and otherwise 0.

    Examples
    --------
    >>> table = [[3.0, 0.0], [-3.0, 0.0], [0.0, 0.0]]
    >>> pca(table, ([9.0], [[1.0], [0.0]])).passed, pca(table, ([6.0], [[1.0], [0.0]])).passed
    (True, False)
    """
    fit = getattr(fit, "result_", fit)  # Our estimator holds a result, which says more.
    is_ours = hasattr(fit, "remainder")
    table = as_table(table, fit.feature_names if is_ours else None, {"weights": weights})
    if is_ours and fit.missing != "raise" and table.has_gaps():
        table, weights = _without_gaps(table, weights, fit)
    x, weights = _rows(table, weights)
    if is_ours:
        _require_the_fitted_table(x, weights, fit)
    else:
        _require_a_fit(fit)
    try:
        deviations, w = _deviations_and_axes(fit, x.shape[1], is_ours)
    except InputError as error:
        return Report(fault=str(error))
    if tol is None:
        tol = ITERATIVE_TOL if is_ours and fit.solver in ITERATIVE else 0
    rounding = len(w) * epsilon(w)
    limit = SLACK * (rounding + np.sqrt(len(x)) * EPS) + tol
    digits_needed = _SHARE_OF_DIGITS * -np.log10(epsilon(w))

    ddof = fit.ddof if is_ours else 1
    columns = _centre(x, weights, table, ddof, fit if is_ours else None)
    if len(deviations) > len(x):
        return Report(fault=f"It has {len(deviations)} components, of only {len(x)} rows.")
    x *= np.sqrt(weights / (weights.sum() - ddof))[:, None]  # Now S = XᵀX.
    exponent = top_exponent(x)
    x = np.ldexp(x, -exponent)
    _, singular, axes = np.linalg.svd(x, full_matrices=False)  # The reference: LAPACK.
    norm = singular[0] or 1
    with np.errstate(all="ignore"):  # A wild answer may overflow here, and then it fails.
        x = x / norm
        singular = singular / norm
        w = w.astype(np.float64)
        deviations = np.ldexp(deviations.astype(np.float64), -exponent) / norm
        roundings = np.ldexp(columns.roundings, -exponent) / norm
        pairs = EighResult(deviations * np.abs(deviations), w)
        checks = _column_checks(columns, table, fit, limit) if is_ours else []
        checks += definition(x.T @ (x @ w), pairs, limit, rounding)
        checks += agreement(pairs, EighResult(singular**2, axes.T), limit)
        total = np.sum(x**2)
        summed_limit = limit * np.sqrt(len(deviations))  # The errors of k pairs can add up.
        checks += _what_is_left(x, total, pairs, summed_limit)
        if is_ours:
            checks += _bookkeeping(total, pairs, fit, np.ldexp(norm, exponent), summed_limit)
        digits = digits_of_variances(x, singular, deviations, roundings)
    return Report(tuple(checks), digits=digits, digits_needed=digits_needed)


def reference_components(table: Array) -> EighResult:
    """Return a table's variances, largest first, and its axes, from the reference: LAPACK."""
    x = table.astype(np.float64) - table[0]
    _, singular, axes = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    return EighResult(singular**2 / (len(x) - 1), axes.T)


def _rows(table: Table, weights: Any) -> tuple[Array, Array]:
    """Return the rows that count, less the table's base, as a float64 copy, and their weights."""
    n_rows, n_columns = table.values.shape
    numbers = _TABLE_COPIES * n_rows * n_columns
    require_room(numbers, "Verifying this table", "Fit and verify a sample.")
    weights = _weights(table, weights)
    x = np.array(table.rows(weights > 0).less(_base(table)), np.float64)
    if not np.isfinite(x).all():
        raise InputError("The table holds NaN or infinity. Pass the rows that were fitted.")
    return x, weights[weights > 0].astype(np.float64)


def _without_gaps(table: Table, weights: Any, fit: Any) -> tuple[Table, Any]:
    """Return the rows and weights that the fit's rule for gaps leaves."""
    if fit._imputation is not None:
        raise InputError(
            "The fit does not hold the cells that it imputed, so it cannot be checked against a "
            "table with gaps. Fit and verify the table that impute returns."
        )
    if fit.missing == "drop":
        is_complete = ~np.isnan(table.less(_base(table))).any(axis=1)
        return table.rows(is_complete), _weights(table, weights)[is_complete]
    return _with_means_in_gaps(table, weights), weights


def _with_means_in_gaps(table: Table, weights: Any) -> Table:
    """Return a dense copy that is filled, and held less its largest cells to keep its digits."""
    x = table.less(_base(table))
    weights = _weights(table, weights)
    counted = (weights > 0)[:, None] & ~np.isnan(x)
    origin = np.where(counted.any(axis=0), x.max(axis=0, where=counted, initial=-np.inf), 0)
    if table.base is not None:  # Those cells are held less a base already.
        origin = np.zeros_like(origin)
    x -= origin
    means = weights @ np.where(counted, x, 0) / _or_one(weights @ counted)
    return replace(table, values=np.where(np.isnan(x), means, x), base=_base(table) + origin)


def _weights(table: Table, weights: Any) -> Array:
    weights = np.ones(table.n_rows) if weights is None else real_array(weights, "weights") * 1.0
    if weights.shape != (table.n_rows,):
        raise InputError(
            f"The table has {table.n_rows} rows, but the weights have shape {weights.shape}. "
            "Pass the table and the weights that were fitted."
        )
    return weights


def _require_the_fitted_table(x: Array, weights: Array, fit: Any) -> None:
    if x.shape[1] != len(fit.origin) or not np.isclose(weights.sum(), fit.weight):
        raise InputError(
            f"The table has shape {x.shape}, but the fit has {len(fit.origin)} columns and rows "
            f"of total weight {fit.weight:g}. Pass the table and the weights that were fitted."
        )


def _require_a_fit(fit: Any) -> None:
    if not isinstance(components_of(fit), tuple | list):
        raise InputError(
            f"The fit is a {type(fit).__name__}, without components_ and explained_variance_. "
            "Fit it first, or pass (variances, axes)."
        )


def _deviations_and_axes(fit: Any, n_columns: int, is_ours: bool) -> tuple[Array, Array]:
    """A deviation can be in range where its square is not. A negative variance keeps its sign."""
    if is_ours:
        return well_formed(n_columns, fit.standard_deviations, fit.axes)
    variances, axes = well_formed(n_columns, *unpacked(components_of(fit)))
    return np.sign(variances) * np.sqrt(np.abs(variances), dtype=np.float64), axes


def _base(table: Table) -> Array | float:
    return 0.0 if table.base is None else table.base


class _Columns(NamedTuple):
    """What centring found. The mean is the table's base + origin + remainder."""

    origin: Array
    remainder: Array
    max_abs: Array
    deviations: Array
    #: How coarsely a column's cells were stored, in the units of the centred and scaled table.
    roundings: Array


def _centre(x: Array, weights: Array, table: Table, ddof: float, fit: Any) -> _Columns:
    """Centre and scale the rows in place, as our `fit` says that it did. With None, just centre."""
    if weights.sum() <= ddof:
        raise InputError("The table has too few rows for a variance. Pass the fitted rows.")
    if fit is None or fit.centered:
        origin = x[weights.argmax()].copy()
        x -= origin  # Exact where the offset is large, so the rest keeps its digits.
        remainder = (weights / weights.sum()) @ x
        x -= remainder
    else:
        remainder = np.zeros(x.shape[1])
        origin = remainder - _base(table)
        x -= origin
    max_abs = _or_one(np.abs(x).max(axis=0))
    deviations = max_abs * np.sqrt(weights @ (x / max_abs) ** 2 / (weights.sum() - ddof))
    mean = _base(table) + origin + remainder
    roundings = table.epsilon * np.hypot(mean, deviations)
    if fit is not None and fit._is_scaled:
        varies = columns_that_vary(mean, deviations, table.epsilon)
        deviations *= varies
        divisors = _divisors(fit, deviations)
        x *= varies
        x /= divisors
        roundings = varies * roundings / divisors
    return _Columns(origin, remainder, max_abs, deviations, roundings)


def _divisors(fit: Any, deviations: Array) -> Array:
    """Only divisors that the caller gave are taken from the fit."""
    if fit.standardized:
        return _or_one(deviations)
    return np.sqrt(_or_one(deviations)) if fit._scale_rule == "pareto" else fit.scale


def _column_checks(columns: _Columns, table: Table, fit: Any, limit: float) -> list[Check]:
    shift = (fit.origin - _base(table) - columns.origin) + (fit.remainder - columns.remainder)
    scale_error = (fit.column_deviations - columns.deviations) / _or_one(columns.deviations)
    return [
        Check("mean", largest(shift / (columns.max_abs + np.abs(fit.remainder))), limit),
        Check("scale", largest(scale_error), limit),
    ]


def _or_one(x: Array) -> Array:
    return np.where(x > 0, x, 1)


def _what_is_left(x: Array, total: float, pairs: EighResult, limit: float) -> list[Check]:
    """Check that the axes leave the dropped variance, and no better direction. ‖X‖₂ is 1."""
    values, w = pairs
    divisor = total or 1
    scores = x @ w
    rest = x - scores @ w.T
    smaller_gram = rest.T @ rest if len(w) <= len(x) else rest @ rest.T
    least_kept = np.sum(scores**2, axis=0).min()
    excess = top_eigenvalue(smaller_gram) - least_kept
    return [
        Check("optimality", max(excess, 0), limit),
        Check("reconstruction", abs(np.sum(rest**2) - (total - values.sum())) / divisor, limit),
    ]


def _bookkeeping(
    total: float, pairs: EighResult, fit: Any, norm: float, limit: float
) -> list[Check]:
    """Check the figures that our result derives. `total` and `pairs` are in units of `norm`²."""
    values = pairs.eigenvalues
    divisor = total or 1
    checks = [Check("ratios", largest(fit.ratios - values / divisor), limit)]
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
