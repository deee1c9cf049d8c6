"""`pca`: a table in, its principal components out."""

from typing import Any

from linalg_pca.core.checks import flag
from linalg_pca.fit.analysis import Settings, analyse
from linalg_pca.fit.result import PCAResult
from linalg_pca.tables.adapters import open_source
from linalg_pca.tables.moments.mergeable import Moments
from linalg_pca.tables.table import Table


def pca(
    table: Any,
    n_components: int | float | str | None = None,
    standardize: bool = False,
    ddof: float = 1,
    solver: Any = "auto",
    *,
    weights: Any = None,
    missing: str = "raise",
    whiten: bool = False,
) -> PCAResult:
    """Return the principal components of a table whose rows are observations.

    Each variance has a relative error under 1e-11, or within ten times that of an SVD of the
    centred table, whichever is larger. Offsets and the columns' units cost no digits. A textbook
    solver, or your own, is exempt.

    Parameters
    ----------
    table : array, data frame, sparse matrix, iterable of chunks, Dask collection or Moments
        It is never modified. An array, which may be memory-mapped, is not copied either.
    n_components : int, float, "mle" or None
        A count; the fraction of the variance to reach; Minka's estimate; or all.
    standardize : bool
        Divide each column by its standard deviation. One that is constant, but for the rounding of
        its stored values, is left at zero.
    ddof : float
        The divisor is N − ddof, for both the scaling and the variances.
    solver : str or function
        "auto" takes the cheapest route that keeps that promise. The others are "jacobi", "power"
        (which runs block Lanczos), "textbook-jacobi", "textbook-power", and any function
        ``f(S) -> (values, vectors)``.
    weights : (N,) array, optional
        How many times each row counts. N is then their sum.
    missing : {"raise", "drop", "impute"}
        What to do about NaN and masked cells: see `impute` for the last.
    whiten : bool
        Give the scores unit variance. A component that is only rounding gets scores of zero.

    Returns
    -------
    PCAResult
        In float32 for a float32 table, though the work is in float64.

    Examples
    --------
    >>> import numpy as np
    >>> fit = pca(np.array([[2, 1], [-2, -1], [1, 2], [-1, -2]]) + 1e9)
    >>> fit.ratios
    array([0.9, 0.1])
    >>> fit.axes[:, 0].round(4)
    array([0.7071, 0.7071])
    """
    settings = Settings(n_components, standardize, ddof, solver).checked()
    whiten = flag(whiten, "whiten")
    rows = table if isinstance(table, Moments) else open_source(table)
    # Any other rows cannot be imputed, and `analyse` says so.
    if missing == "impute" and isinstance(rows, Table) and not rows.is_sparse:
        from linalg_pca.fit.gaps.filling import imputed  # Most calls are spared the import.

        rows = imputed(rows, n_components, settings.standardize, weights)
        missing = "raise"
    fit = analyse(rows, settings, weights, missing).fit
    return fit._with_whitening(whiten)
