"""`PCA`: scikit-learn's estimator interface, as a shell over `pca`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, validate_data

from linalg_pca.core.checks import flag
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit import gaussian, projection
from linalg_pca.fit.analysis import Analysis, analyse
from linalg_pca.fit.result import PCAResult
from linalg_pca.fit.settings import Settings
from linalg_pca.tables.adapters import as_table, open_source
from linalg_pca.tables.adapters.frames import is_frame
from linalg_pca.tables.adapters.lazy import DaskSource, is_dask
from linalg_pca.tables.moments.factor import ScatterFactor
from linalg_pca.tables.moments.mergeable import Moments
from linalg_pca.tables.table import Names, Source, Table

#: A fit with fewer numbers than this in all its axes keeps them, so that partial_fit can follow.
MOST_KEPT = 2**20
# scikit-learn's values of `svd_solver`, which are accepted and ignored.
_SVD_SOLVERS = ("auto", "full", "covariance_eigh", "arpack", "randomized")


@dataclass
class _Pending:
    """Rows, and the settings that they were added under. They are solved when first needed."""

    moments: Moments
    settings: Settings

    @cached_property
    def fit(self) -> PCAResult:
        n = self.moments.n_rows
        if n < self._rows_needed():
            raise NotFittedError(f"There are too few rows so far: n_samples = {n}. Add more.")
        return analyse(self.moments, self.settings).fit

    def _rows_needed(self) -> int:
        """No rows would help a count above the number of columns. `analyse` refuses that."""
        k = self.settings.n_components
        if isinstance(k, int) and k <= self.moments.n_columns:
            return max(k, 2)
        return 2


@dataclass
class _Solved:
    """A fit of rows in memory. `whole` has all its components, if they were found and are small."""

    fit: PCAResult
    whole: Analysis | None

    @classmethod
    def of(cls, analysis: Analysis) -> "_Solved":
        found_all = analysis.fit.dropped_variances is not None
        is_small = analysis.spectrum.axes.size < MOST_KEPT
        return cls(analysis.fit, analysis if found_all and is_small else None)

    @property
    def moments(self) -> Moments:
        """Rebuild the moments. The axes, at their singular values, have the table's scatter."""
        if self.whole is None:
            raise InputError(f"{self._why_not_whole()} Use partial_fit for every chunk.")
        fit, spectrum, exponent, description = self.whole
        singular_values = np.sqrt(spectrum.variances * (fit.weight - fit.ddof))
        rows = np.ldexp(singular_values[:, None] * spectrum.axes, exponent) * fit.scale
        return Moments(description, ScatterFactor(fit.weight, fit.origin, fit.remainder, (rows,)))

    def _why_not_whole(self) -> str:
        if self.fit.dropped_variances is None:
            return "fit found too few components to go on from."
        return "The table was too large for fit to keep all its components to go on from."


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Principal component analysis, in place of ``sklearn.decomposition.PCA``.

    Parameters
    ----------
    n_components, standardize, ddof, solver
        As for `pca`.
    whiten : bool
        Scale the scores to unit variance. A component that is only rounding gets scores of zero.
    copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Accepted so that existing calls run. They have no effect: the table is never modified, and
        every route is deterministic, and as accurate as `pca` promises.

    Attributes
    ----------
    result_ : PCAResult
        The fit. scikit-learn's attributes (`components_`, `explained_variance_` and the rest) are
        read from it, along with `rank_` and `scale_`.

    Examples
    --------
    >>> PCA(1).fit([[2, 1], [-2, -1], [1, 2], [-1, -2]]).explained_variance_ratio_
    array([0.9])
    """

    _state: _Pending | _Solved

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        whiten: bool = False,
        standardize: bool = False,
        ddof: float = 1,
        solver: Any = "auto",
        copy: bool = True,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.standardize = standardize
        self.ddof = ddof
        self.solver = solver
        self.copy = copy
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "PCA":
        """Fit anything that `pca` takes, and forget any earlier rows."""
        self.__dict__.pop("_state", None)
        settings = self._settings()
        rows = X if isinstance(X, Moments) else self._source(X, reset=True)
        if isinstance(rows, Table):
            self._state = _Solved.of(analyse(rows, settings))
            return self
        moments = rows if isinstance(rows, Moments) else Moments.of(rows)
        state = _Pending(moments, settings)
        state.fit = analyse(moments, settings).fit  # Now, so that any error comes from `fit`.
        self._state = state
        self._set_columns(moments.n_columns, moments.names)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> "PCA":
        """Add a chunk of any size. The components are solved for when they are next needed."""
        settings = self._settings()
        if not self.__sklearn_is_fitted__():
            moments = Moments.of(self._source(X, reset=True))
            self._set_columns(moments.n_columns, moments.names)
        else:
            earlier = self._state.moments
            has_no_rows = getattr(X, "shape", None) == (0, earlier.n_columns)
            if has_no_rows:
                return self
            added = Moments.of(self._source(X, reset=False), first_row=earlier.n_rows)
            moments = earlier + added
        self._state = _Pending(moments, settings)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit the table, and return its scores."""
        if isinstance(X, Iterator):
            X = as_table(X)  # It can be read only once.
        return self.fit(X).transform(X)

    def _settings(self) -> Settings:
        if self.svd_solver not in _SVD_SOLVERS:
            raise InputError(f"svd_solver is {self.svd_solver!r}. Leave it out, or use `solver`.")
        flag(self.whiten, "whiten")
        return Settings(self.n_components, self.standardize, self.ddof, self.solver).checked()

    def _source(self, X: Any, reset: bool) -> Source:
        """Return the rows, with scikit-learn's own checks of their names and number of columns.

        With `reset` they set the estimator's columns, and otherwise they must match those.
        """
        if type(X) is not np.ndarray and _is_frame_in_memory(X):
            # Unlike `pca`, scikit-learn wants the columns in their fitted order.
            validate_data(self, X, reset=reset, skip_check_array=True)
        source = _opened(X, None if reset else self._names)
        return self._checked_table(source, reset) if isinstance(source, Table) else source

    def _checked_table(self, table: Table, reset: bool) -> Table:
        if table.frame is None and 0 in table.values.shape:
            check_array(table.values, accept_sparse=True)  # It raises scikit-learn's error.
        if table.library == "pandas" and self._names is None:
            return replace(table, names=None)  # Labels that are not strings do not count.
        if reset:
            self._set_columns(table.n_columns, table.names)
            return table
        lacks_fitted_names = not table.names and self._names is not None
        if lacks_fitted_names or table.n_columns != self.n_features_in_:
            # It warns of the first, and raises for the second.
            validate_data(self, table.values, reset=False, skip_check_array=True)
        return table

    @property
    def _names(self) -> Names:
        names = vars(self).get("feature_names_in_")
        return None if names is None else tuple(names)

    def _set_columns(self, d: int, names: Names) -> None:
        self.n_features_in_ = d
        self.__dict__.pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)

    def transform(self, X: Any) -> Any:
        """Return the scores. Those of a Dask collection are lazy."""
        fit = self.result_
        scores = partial(projection.scores_of, fit)
        return _mapped(self._source(X, reset=False), scores, fit.component_names)

    def inverse_transform(self, X: Any) -> Any:
        """Return the rows that these scores stand for."""
        fit = self.result_
        if _is_one_row(X):
            return self.inverse_transform(np.reshape(X, (1, -1)))[0]
        return _mapped(open_source(X), partial(projection.rows_of, fit), fit.variable_names)

    def score_samples(self, X: Any) -> Array:
        """Return each row's log-likelihood under probabilistic PCA, whitened or not."""
        of_block = partial(gaussian.log_likelihoods, self.result_)
        return np.concatenate(self._source(X, reset=False).gather(of_block))

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log-likelihood of the rows."""
        return float(self.score_samples(X).mean())

    def get_covariance(self) -> Array:
        """Return the covariance of the probabilistic model, in the table's units."""
        return gaussian.covariance(self.result_)

    def get_precision(self) -> Array:
        """Return the inverse of that covariance, or its pseudo-inverse if it is singular."""
        return gaussian.precision(self.result_)

    @property
    def result_(self) -> PCAResult:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This PCA instance is not fitted yet. Call fit or partial_fit.")
        # As in scikit-learn, `whiten` takes effect without a new fit.
        self._state.fit = self._state.fit._with_whitening(flag(self.whiten, "whiten"))
        return self._state.fit

    # scikit-learn's attributes, each read from the fit.
    components_ = property(lambda self: self.result_.axes.T)
    explained_variance_ = property(lambda self: self.result_.variances)
    explained_variance_ratio_ = property(lambda self: self.result_.ratios)
    mean_ = property(lambda self: self.result_.mean)
    scale_ = property(lambda self: self.result_.scale)
    rank_ = property(lambda self: self.result_.rank)
    n_components_ = property(lambda self: self.result_.n_components)
    _n_features_out = n_components_  # For `get_feature_names_out`.
    n_samples_ = property(lambda self: self.result_.n_rows)
    noise_variance_ = property(lambda self: gaussian.noise_variance(self.result_))

    @property
    def n_samples_seen_(self) -> int:
        state = vars(self).get("_state")
        if isinstance(state, _Pending):  # There is no need to solve.
            return int(state.moments.n_rows)
        return int(self.n_samples_)

    @property
    def singular_values_(self) -> Array:
        fit = self.result_
        return fit.standard_deviations * math.sqrt(fit.weight - fit.ddof)

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _opened(X: Any, names: Names) -> Source:
    """Open the rows. A bad array gets scikit-learn's error, since code may look for its wording."""
    try:
        return open_source(X, names)
    except InputError:
        if type(X) is np.ndarray:
            check_array(X, ensure_all_finite=False)
        raise


def _is_frame_in_memory(X: Any) -> bool:
    return is_frame(X) and not is_dask(X) and hasattr(X, "shape")


def _is_one_row(scores: Any) -> bool:
    if hasattr(scores, "ndim"):
        return bool(scores.ndim == 1)
    return isinstance(scores, list | tuple) and all(map(np.isscalar, scores))


def _mapped(source: Source, function: Callable[[Table], Array], names: list[str]) -> Any:
    """Return one array, as scikit-learn does, unless the rows are in Dask."""
    if isinstance(source, Table):
        return function(source)
    if isinstance(source, DaskSource):
        return source.map_rows(function, names)
    return np.vstack(source.gather(function))
