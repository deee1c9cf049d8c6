"""The immutable result of a principal component analysis."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from linalg_pca.foundations import rounding
from linalg_pca.foundations.checks import whole_number
from linalg_pca.foundations.errors import InputError
from linalg_pca.foundations.results import Array
from linalg_pca.tables.adapters.frames import labelled_frame
from linalg_pca.tables.weights import Profile

_BY_VARIABLE = ("axes", "correlations", "contributions", "cos2")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PCAResult:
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
        Their sum is the mean. One float would lose digits to a large offset.
    column_deviations : (d,) float64 array
        The standard deviation of each column, in its own units.
    standardized : bool
    n_rows : int
        How many rows were fitted.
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
        What solved it: "jacobi", "power", a textbook solver, or "custom".
    refined : bool
        Whether small variances needed a second pass.
    """

    variances: Array
    standard_deviations: Array
    axes: Array
    ratios: Array
    residual_variance: float
    dropped_variances: Array | None
    origin: Array
    remainder: Array
    column_deviations: Array
    standardized: bool
    n_rows: int
    weight: float
    sample_size: float
    ddof: float
    feature_names: tuple[str, ...] | None
    frame_library: str | None
    route: str
    solver: str
    refined: bool
    #: The relative spacing of the types that the columns were stored in.
    _epsilon: Array | float
    #: θ₂/θ₁² of the dropped variances, for the Q limit.
    _concentration: float
    _uneven_weights: Profile | None
    #: What whitening divides each score by: σ, or infinity for a component that is only rounding.
    _whitening: Array | None = None

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if type(value) is np.ndarray:
                value.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()  # Unpickled arrays are writable.

    @property
    def n_components(self) -> int:
        return len(self.variances)

    @property
    def component_names(self) -> list[str]:
        return [f"PC{i + 1}" for i in range(self.n_components)]

    @property
    def variable_names(self) -> list[str]:
        """The columns' names, or x0, x1, ... if they had none."""
        return list(self.feature_names or (f"x{j}" for j in range(len(self.axes))))

    @property
    def whitened(self) -> bool:
        """Whether `project` gives the scores unit variance, and `reconstruct` expects it."""
        return self._whitening is not None

    @property
    def rank(self) -> int:
        """How many kept components have any variance: the table's rank, if k reaches it."""
        return int(np.count_nonzero(self.standard_deviations))

    @property
    def cumulative_ratios(self) -> Array:
        return np.minimum(self.ratios.cumsum(dtype=np.float64), 1).astype(self.ratios.dtype)

    @property
    def total_variance(self) -> float:
        return float(self.variances.sum(dtype=np.float64)) + self.residual_variance

    @property
    def mean(self) -> Array:
        return (self.origin + self.remainder).astype(self.axes.dtype)

    @property
    def scale(self) -> Array:
        """What each centred column is divided by: 1 unless it is standardised and varies."""
        return np.where(self.standardized & (self.column_deviations > 0), self.column_deviations, 1)

    @property
    def scaled_deviations(self) -> Array:
        """The standard deviation of each column after scaling."""
        return self.column_deviations / self.scale

    @property
    def residual_deviation(self) -> float:
        """The root of `residual_variance`, which is right even where that over- or underflows."""
        if self.rank == 0 or self.squares_are_safe:
            return math.sqrt(self.residual_variance)
        first = float(self.standard_deviations[0])
        left = 1 - float(self.ratios.sum(dtype=np.float64))
        noise = len(self.axes) * 8 * float(np.finfo(self.ratios.dtype).eps)
        return first * math.sqrt(left / float(self.ratios[0])) if left > noise else 0.0

    @property
    def squares_are_safe(self) -> bool:
        """Whether the variances lie well inside the range of their floating-point type."""
        limits = np.finfo(self.variances.dtype)
        return bool(limits.tiny / limits.eps < self.variances[0] < limits.max * limits.eps)

    @property
    def correlations(self) -> Array:
        """(d, k): each variable's correlation with each score. Zero if either is constant."""
        loadings = self.axes * self.standard_deviations.astype(np.float64)
        return (loadings / self._column_divisors[:, None]).clip(-1, 1).astype(self.axes.dtype)

    @property
    def cos2(self) -> Array:
        """(d, k): the share of each variable's variance that each component explains."""
        return self.correlations**2

    @property
    def contributions(self) -> Array:
        """(d, k): each variable's share of each component. A column with variance sums to 1."""
        return self.axes**2 * (self.standard_deviations > 0)

    def leading(self, n_components: int) -> "PCAResult":
        """Return the same fit with only its first components, without solving again."""
        k = whole_number(n_components, "n_components", 1, self.n_components)
        cut, dropped = self.variances[k:], self.dropped_variances
        with np.errstate(over="ignore"):
            residual = self.residual_variance + float(cut.sum(dtype=np.float64))
        return replace(
            self,
            variances=self.variances[:k],
            standard_deviations=self.standard_deviations[:k],
            axes=self.axes[:, :k],
            ratios=self.ratios[:k],
            residual_variance=residual,
            dropped_variances=None if dropped is None else np.concatenate([cut, dropped]),
            _concentration=self._concentration_after(k),
            _whitening=None if self._whitening is None else self._whitening[:k],
        )

    def _concentration_after(self, k: int) -> float:
        deviations = np.append(self.standard_deviations[k:], np.float64(self.residual_deviation))
        if not deviations.any():
            return 1.0
        parts = (deviations / deviations.max()) ** 2
        theta2 = np.square(parts[:-1]).sum() + self._concentration * parts[-1] ** 2
        return float(theta2 / parts.sum() ** 2)

    @cached_property
    def _column_rounding(self) -> Array:
        """The largest deviation that rounding could give each column, after scaling."""
        mean = self.origin + self.remainder
        return rounding.column_rounding(mean, self.column_deviations, self._epsilon) / self.scale

    @cached_property
    def _component_rounding(self) -> Array:
        return rounding.component_rounding(self.axes, self._column_rounding, self.scaled_deviations)

    @cached_property
    def _residual_rounding(self) -> float:
        return rounding.residual_rounding(self.axes, self._column_rounding, self.scaled_deviations)

    @property
    def _is_signal(self) -> Array:
        """Whether each component varies by more than the rounding of the stored values."""
        return self.standard_deviations > self._component_rounding

    @property
    def _has_residual(self) -> bool:
        return self.residual_deviation > self._residual_rounding

    @property
    def _score_divisors(self) -> Array:
        """σ, or infinity where that is only rounding, so that dividing by it gives zero."""
        return np.where(self._is_signal, self.standard_deviations.astype(np.float64), np.inf)

    @property
    def _column_divisors(self) -> Array:
        """The same for the deviations of the scaled columns."""
        deviations = self.scaled_deviations
        return np.where(deviations > self._column_rounding, deviations, np.inf)

    def _with_whitening(self, whiten: bool) -> "PCAResult":
        if whiten == self.whitened:
            return self
        return replace(self, _whitening=self._score_divisors if whiten else None)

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
            names = ("standard_deviation", "variance", "ratio", "cumulative_ratio")
            columns = {name: getattr(self, f"{name}s") for name in names}
            return labelled_frame(library, "component", self.component_names, columns)
        if what not in _BY_VARIABLE:
            raise InputError(f"No table is named {what!r}. Choose 'variances' or {_BY_VARIABLE}.")
        columns = dict(zip(self.component_names, getattr(self, what).T, strict=True))
        return labelled_frame(library, "variable", self.variable_names, columns)

    def summary(self) -> str:
        """Return the method, the variance table and the loadings as plain text."""
        from linalg_pca.analysis.summary import summary

        return summary(self)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return (
            f"<PCAResult: {self.n_rows} × {len(self.axes)} table, k = {self.n_components}, "
            f"{self.cumulative_ratios[-1]:.1%} of the variance>"
        )

    def _repr_html_(self) -> str:
        from linalg_pca.analysis.summary import summary_html

        return summary_html(self)

    def project(self, table: Any) -> Any:
        """Return the scores y = Wᵀ(x − mean)/scale of each row.

        A whitened fit divides each by its standard deviation. A data frame's columns are matched
        by name, and its scores are a frame of the same kind. Chunks and Dask are projected lazily.
        """
        from linalg_pca.analysis.projection import project

        return project(self, table)

    def reconstruct(self, scores: Any) -> Any:
        """Return the rows x̂ = mean + scale·Wy that these scores stand for."""
        from linalg_pca.analysis.projection import reconstruct

        return reconstruct(self, scores)

    def reconstruction_error(self, table: Any = None) -> float:
        """Return Σ‖(x − x̂)/scale‖² over the rows of `table`, or over the fitted rows."""
        from linalg_pca.analysis.residuals import reconstruction_error

        if table is None:
            return (self.weight - self.ddof) * self.residual_variance
        return reconstruction_error(self, table)


def require_fit(fit: Any) -> PCAResult:
    if not isinstance(fit, PCAResult):
        raise InputError(
            f"This function takes a fit, not a {type(fit).__name__}. "
            "Pass pca(table), or an estimator's result_."
        )
    return fit
