"""A fit and its attributes, in the form that each of the estimator's methods needs."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.estimator import changed
from linalg_pca.estimator.attributes import OF_THE_MODEL, Attributes, read_components
from linalg_pca.fit import projection
from linalg_pca.fit.incomplete import completed
from linalg_pca.fit.result import PCAResult
from linalg_pca.tables.adapters.lazy import DaskSource
from linalg_pca.tables.table import Source, Table

# After these rules for its own gaps, a fit estimates those of other rows. scikit-learn needs a row
# out for each row in, so "drop" is among them.
_ESTIMATING = ("impute", "drop")


class NoResultError(InputError, AttributeError):
    """The attributes describe no `PCAResult`. To `hasattr`, the estimator then has no `result_`."""


class _CachedMap(NamedTuple):
    """A linear map, the array that its axes are a view of, and the rest that it was made from."""

    linear_map: PCAResult
    components: Any
    fingerprint: Any


class Model:
    """The fit as it was made. Each method also takes the attributes as they are now."""

    def __init__(self, fit: PCAResult, fresh: Attributes | None = None) -> None:
        """`fresh` are attributes just made from the fit. While they last, they need no checks."""
        self.fit = fit
        self._fresh_fingerprint = fresh and _fingerprint(fresh, with_variances=True)
        self._cached: _CachedMap | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.fit,)  # The copy of a view would not follow `components_`.

    def linear_map(self, attributes: Attributes, whiten: bool) -> PCAResult:
        """Return the map from rows to scores.

        To look for a change in `components_` would take longer than to project a row. So the map
        reads that array itself, and only the vectors are compared.
        """
        components = attributes.get("components_")
        fingerprint = _fingerprint(attributes, with_variances=whiten)
        cached = self._cached
        if cached and cached.components is components and cached.fingerprint == fingerprint:
            return cached.linear_map
        linear_map = self._new_map(attributes, whiten)
        if fingerprint and read_components(attributes) is components:
            self._cached = _CachedMap(linear_map, components, fingerprint)
        return linear_map

    def _new_map(self, attributes: Attributes, whiten: bool) -> PCAResult:
        axes = read_components(attributes).T
        fingerprint = _fingerprint(attributes, with_variances=True)
        is_fresh = fingerprint is not None and fingerprint == self._fresh_fingerprint
        if is_fresh and axes.shape == self.fit.axes.shape:
            return replace(self.fit._with_whitening(whiten), axes=axes, _axes_may_change=True)
        return changed.linear_map(self.fit, attributes, whiten)

    def transform(
        self, attributes: Attributes, whiten: bool, source: Source, names_out: Callable[[], Any]
    ) -> Any:
        """`names_out` gives the names of the scores, which only a lazy result needs."""
        if isinstance(source, Table):
            return self._scores(attributes, whiten, source)
        self.linear_map(attributes, whiten)  # It refuses bad attributes now, and not lazily.
        scores = partial(Model(self.fit)._scores, _frozen(attributes), whiten)
        return _mapped(source, scores, list(names_out()))

    def _scores(self, attributes: Attributes, whiten: bool, table: Table) -> Array:
        linear_map = self.linear_map(attributes, whiten)
        if self.fit.missing not in _ESTIMATING or not table.has_gaps():
            return projection.scores_of(linear_map, table, _rule_for_known(self.fit))
        if changed.obstacle_to_result(self.fit, attributes):
            estimating_fit = changed.rebuilt_gaussian(self.fit, attributes)
        else:  # A saved model must give the same scores.
            estimating_fit = changed.changed_result(self.fit, attributes)
        blocks = completed(estimating_fit, table, "estimate")
        scores = [projection.scores_of(linear_map, block.table, "raise") for block in blocks]
        return np.concatenate(scores, dtype=projection.result_type(linear_map, table))

    def inverse_transform(self, attributes: Attributes, whiten: bool, scores: Source) -> Any:
        if isinstance(scores, Table):
            return projection.rows_of(self.linear_map(attributes, whiten), scores)
        linear_map = changed.linear_map(self.fit, _frozen(attributes), whiten)
        return _mapped(scores, partial(projection.rows_of, linear_map), linear_map.variable_names)

    def gaussian(self, attributes: Attributes) -> PCAResult:
        """Return the fit whose probabilistic model the attributes describe."""
        # A result that is cut has more noise, but scikit-learn goes by `noise_variance_`.
        is_cut = len(read_components(attributes)) < self.fit.n_components
        if is_cut or changed.obstacle_to_result(self.fit, attributes):
            return changed.rebuilt_gaussian(self.fit, attributes)
        return changed.changed_result(self.fit, attributes)

    def result(self, attributes: Attributes, whiten: bool) -> PCAResult:
        """Return the fit that projects as `transform` does, or say why there is none."""
        try:
            obstacle = changed.obstacle_to_result(self.fit, attributes)
            linear_map = self.linear_map(attributes, whiten)
        except InputError as error:
            raise NoResultError(str(error)) from error
        if obstacle:
            raise NoResultError(
                f"This PCA has no result_, and cannot be saved as a model, since {obstacle}. "
                "Pickle it to keep it as it is, or call fit."
            )
        result = changed.changed_result(self.fit, attributes)
        if not (whiten or result.whitened):
            return result
        return replace(result, _whitening=linear_map._whitening)


def _rule_for_known(fit: PCAResult) -> str:
    """Return the rule for gaps when none is to be estimated. "raise" spares a search for them."""
    return "mean" if fit.missing == "mean" else "raise"


def _fingerprint(attributes: Attributes, with_variances: bool) -> tuple[Any, ...] | None:
    """Return the bytes of the vectors that make a linear map, or None if one is no array."""
    try:
        variances = attributes["explained_variance_"].tobytes() if with_variances else None
        return attributes["mean_"].tobytes(), attributes["scale_"].tobytes(), variances
    except (KeyError, AttributeError):
        return None


def _frozen(attributes: Attributes) -> Attributes:
    """Return copies, so that a later change does not reach a lazy result."""
    names = (*OF_THE_MODEL, "feature_names_in_")
    return {name: deepcopy(attributes[name]) for name in names if name in attributes}


def _mapped(source: Source, function: Callable[[Table], Array], names: list[str]) -> Any:
    """Return one array, as scikit-learn does, unless the rows are in Dask."""
    if isinstance(source, DaskSource):
        return source.map_rows(function, names)
    return np.vstack(source.gather(function))
