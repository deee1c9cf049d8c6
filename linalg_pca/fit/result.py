"""The immutable result of a principal component analysis."""

from dataclasses import dataclass
from typing import Any

from linalg_pca.core.errors import InputError
from linalg_pca.fit.components import Components
from linalg_pca.fit.projection import project, reconstruct
from linalg_pca.fit.residuals import reconstruction_error
from linalg_pca.fit.summary import gaps_in_brief, summary, summary_html
from linalg_pca.tables.adapters.frames import labelled_frame

_BY_VARIABLE = ("axes", "correlations", "contributions", "cos2")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PCAResult(Components):
    """The k leading components of a table with d columns.

    Attributes
    ----------
    variances, standard_deviations : (k,) arrays
        Of the scores, largest first. A component beyond the rank has exactly zero.
    axes : (d, k) array
        W: orthonormal columns.
    ratios : (k,) array
        Each component's share of the whole variance. All zero if the table has no variance.
    residual_variance : float
        The summed variance of the components that were not kept.
    dropped_variances : array or None
        Those variances one by one, where the route found them all.
    origin, remainder : (d,) float64 arrays
        Their sum is the mean, or zero if uncentred. One float would lose digits to a large offset.
    column_deviations : (d,) float64 array
        The standard deviation of each column, in its own units. Without centring, it is about zero.
    standardized, centered : bool
    missing : str
        What the fit was to do about gaps. It sets the default for other rows.
    empty_columns : tuple of int
        The positions of the columns that had no known cell. They take no part.
    cross_validation : CrossValidation or None
        For ``n_components="cv"``: the `counts` that were tried, and their `errors`.
    n_rows : int
        How many rows were fitted.
    n_dropped_rows, n_filled_cells : int
        How many rows were left out for their gaps, and how many gaps were imputed or given means.
    weight : float
        Their summed weight, which is `n_rows` without weights. The divisor is ``weight - ddof``.
    sample_size : float
        How many observations the rows stand for: `weight` if all weights are whole numbers, and
        otherwise Kish's effective size, (Σw)²/Σw².
    ddof : float
    feature_names : tuple of str, or None
    frame_library : str or None
        "pandas", "polars" or "pyarrow", if a data frame was fitted.
    route : str
        What was solved: "covariance", "gram" or "products".
    solver : str
        What solved it: "jacobi", "power" (block Lanczos), a textbook solver, or "custom".
    refined : bool
        Whether small variances needed a second pass. The Gram route always takes its variances from
        the table itself, and there it means that they needed twice the precision.
    """

    def to_frame(self, what: str = "variances", *, library: str | None = None) -> Any:
        """Return a result as a labelled data frame of the kind that was fitted.

        Parameters
        ----------
        what : {"variances", "axes", "correlations", "contributions", "cos2"}
            The first has a row for each component, and the others one for each variable.
        library : {"pandas", "polars", "pyarrow"}, optional
            Another kind of frame. For a fitted array the default is pandas, if installed.
        """
        library = library or self.frame_library
        if what == "variances":
            columns = {
                "standard_deviation": self.standard_deviations,
                "variance": self.variances,
                "ratio": self.ratios,
                "cumulative_ratio": self.cumulative_ratios,
            }
            return labelled_frame(library, "component", self.component_names, columns)
        if what not in _BY_VARIABLE:
            raise InputError(f"No table is named {what!r}. Choose 'variances' or {_BY_VARIABLE}.")
        columns = dict(zip(self.component_names, getattr(self, what).T, strict=True))
        return labelled_frame(library, "variable", self.variable_names, columns)

    def summary(self) -> str:
        """Return the method, the variance table and the loadings as plain text."""
        return summary(self)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return (
            f"<PCAResult: {self.n_rows} × {len(self.axes)} table, k = {self.n_components}, "
            f"{self.cumulative_ratios[-1]:.1%} of the variance{gaps_in_brief(self)}>"
        )

    def _repr_html_(self) -> str:
        return summary_html(self)

    def project(self, table: Any, *, missing: str | None = None) -> Any:
        """Return the scores y = Wᵀ(x − mean)/scale of each row.

        A whitened fit divides each by its standard deviation. A data frame's columns are matched
        by name, and its scores are a frame of the same kind. Chunks and Dask are projected lazily.

        Parameters
        ----------
        missing : {"raise", "estimate", "mean"}, optional
            What to do about gaps. "estimate" gives the scores that the fit expects from the known
            cells, and is the default if the fit has ``missing="impute"``. "mean" reads each gap as
            its column's mean, and is the default if the fit did that. Otherwise it is "raise".
        """
        return project(self, table, missing)

    def reconstruct(self, scores: Any) -> Any:
        """Return the rows x̂ = mean + scale·Wy that these scores stand for."""
        return reconstruct(self, scores)

    def reconstruction_error(self, table: Any = None) -> float:
        """Return Σ‖(x − x̂)/scale‖² over the rows of `table`, or over the fitted rows.

        Gaps are filled as `project` fills them by default.
        """
        if table is None:
            return (self.weight - self.ddof) * self.residual_variance
        return reconstruction_error(self, table)


def require_fit(fit: Any) -> PCAResult:
    """Return the fit itself, or an estimator's. One that has none at present says why."""
    if hasattr(type(fit), "result_"):
        fit = fit.result_
    if not isinstance(fit, PCAResult):
        raise InputError(
            f"This function takes a fit, not a {type(fit).__name__}. "
            "Pass pca(table), or a fitted linalg_pca.PCA."
        )
    return fit
