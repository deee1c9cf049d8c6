"""A table with its gaps filled: the units, the number of components, and the predictions."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.arrays import float_type
from linalg_pca.core.checks import weights_or_ones
from linalg_pca.core.errors import ConvergenceError, InputError
from linalg_pca.core.results import Array
from linalg_pca.core.rounding import columns_that_vary
from linalg_pca.core.scaling import power_of_two_near
from linalg_pca.fit.count import checked_goal
from linalg_pca.fit.gaps.held_out import best_count, standardised_error
from linalg_pca.fit.gaps.model import KnownCells, Model
from linalg_pca.fit.gaps.rounds import settle
from linalg_pca.fit.gaps.search import search
from linalg_pca.tables.table import Imputation, Names, Table
from linalg_pca.tables.weights import Tally

TOLERANCE = 1e-7  # Of the last change in the means and loadings, in deviations of their columns.
# This limit turns a fit that crawls into an error, or into one with fewer components.
MOST_ROUNDS = 2000
# A column this many times wider than most may take a component for itself. Its cells would then be
# predicted worse than by its mean, so such a table is also tried standardised.
DOMINANCE = 3
# A column this much narrower than the others has no say in a fit. It is made no narrower than that,
# so that its squares cannot underflow.
NARROWEST = 1e-8


class _Predictor(NamedTuple):
    """A model of (values − centre)/unit, with that centre and unit."""

    model: Model
    centre: Array
    unit: Array

    def filled(self, rows: Array) -> Array:
        scaled_predictions = self.model.predict((rows - self.centre) / self.unit)
        return np.where(np.isnan(rows), self.centre + self.unit * scaled_predictions, rows)


def imputed(table: Table, n_components: Any, standardize: bool, weights: Any) -> Table:
    """Return a copy of the table with its gaps filled, and with a record of how that was done."""
    _require_imputable(table)
    completed = replace(table, values=table.values.astype(float_type(table.values.dtype)))
    if np.isnan(completed.values).any():
        weights = weights_or_ones(weights, table.n_rows)
        completed.imputation = _fill(completed, n_components, standardize, weights)
    return completed


def _require_imputable(table: Table) -> None:
    values = table.values
    if table.is_sparse:
        raise InputError("A sparse table cannot be imputed. Pass table.toarray().")
    if np.isinf(values).any():
        place = np.argwhere(np.isinf(values))[0].tolist()
        raise InputError(f"The table holds infinity at {place}. Make it NaN to have it imputed.")
    _require_a_value_in_each_column(~np.isnan(values), table.names, where="")


def _require_a_value_in_each_column(known: Array, names: Names, where: str) -> None:
    empty = np.flatnonzero(~known.any(axis=0))
    if len(empty):
        name = names[empty[0]] if names else int(empty[0])
        raise InputError(f"Column {name!r} has no values{where} to impute from. Leave it out.")


def _fill(table: Table, n_components: Any, standardize: bool, weights: Array) -> Imputation:
    """Fill the gaps in place."""
    values = table.values
    checked_goal(n_components, min(values.shape))  # It names any fault in the request.
    if not weights.any():
        raise InputError("Every weight is zero. Give some rows a weight, to impute from them.")
    gaps = np.isnan(values)
    known = ~gaps & (weights > 0)[:, None]
    _require_a_value_in_each_column(known, table.names, where=" in rows of positive weight")
    varies = _fill_constant_columns(table, gaps, known)

    rank = 0
    for columns in _linked_groups(known & varies):
        if not gaps[:, columns].any():
            continue
        rows = known[:, columns].any(axis=1)
        group = values[np.ix_(rows, columns)].astype(np.float64, copy=False)
        counts = _observation_counts(weights[rows])
        predictor = _fitted(group, counts, n_components, standardize)
        rank += predictor.model.n_components
        for slab in predictor.model.slabs(len(values)):
            values[slab, columns] = predictor.filled(values[slab, columns])
    return Imputation(rank, _noise_factor(known[:, varies], weights, rank))


def _fill_constant_columns(table: Table, gaps: Array, known: Array) -> Array:
    """Fill each constant column with its value, and return a mask of the other columns.

    In the model, a constant column would pass for one without noise.
    """
    highest = table.values.max(axis=0, where=known, initial=-np.inf)
    lowest = table.values.min(axis=0, where=known, initial=np.inf)
    half_range = highest.astype(np.float64) / 2 - lowest / 2  # The whole range could overflow.
    varies = columns_that_vary(highest, half_range, table.epsilon)
    np.copyto(table.values, highest, where=gaps & ~varies)
    return varies


def _noise_factor(known: Array, weights: Array, rank: int) -> float:
    """Return how many times larger the residual variance would be if no cell had been imputed.

    A row's residual has a degree of freedom for each known cell beyond the rank.
    """
    freedom_if_complete = known.shape[1] - rank
    freedom_by_row = np.maximum(known.sum(axis=1) - rank, 0)
    freedom = np.average(freedom_by_row, weights=weights)
    return float(freedom_if_complete / freedom) if freedom else 1.0


def _linked_groups(known: Array) -> Iterator[Array]:
    """Yield a mask for each group of columns that rows link. No group says anything of another."""
    ungrouped = np.asarray(known.any(axis=0))
    while ungrouped.any():
        # A breadth-first search from the first column that is left.
        group = np.zeros_like(ungrouped)
        frontier = np.zeros_like(ungrouped)
        frontier[ungrouped.argmax()] = True
        while frontier.any():
            group |= frontier
            rows = known[:, frontier].any(axis=1)
            frontier = known[rows].any(axis=0) & ~group
        yield group
        ungrouped &= ~group


def _observation_counts(weights: Array) -> Array:
    """Whole weights count rows. Others are shares, and are scaled to sum to Kish's sample size."""
    tally = Tally.of(len(weights), weights)
    return weights * (tally.sample_size / tally.total)


def _means_and_deviations(values: Array, counts: Array) -> tuple[Array, Array]:
    """Return those of each column's known cells."""
    # The moments are taken within [−2, 2], where squares neither overflow nor underflow.
    max_abs = np.nanmax(np.abs(values), axis=0)
    power_of_two = power_of_two_near(max_abs)
    scaled = values / power_of_two
    known_counts = np.einsum("i,ij->j", counts, ~np.isnan(values))
    means = np.einsum("i,ij->j", counts, np.nan_to_num(scaled)) / known_counts
    scaled -= means
    np.nan_to_num(scaled, copy=False)
    variances = np.einsum("i,ij,ij->j", counts, scaled, scaled) / known_counts
    return means * power_of_two, np.sqrt(variances) * power_of_two


def _fitted(values: Array, counts: Array, n_components: Any, standardize: bool) -> _Predictor:
    """Choose the number of components and the units, and fit the known cells."""
    centre, deviations = _means_and_deviations(values, counts)
    common_unit = _common_unit(deviations)
    is_dominated = deviations.max() / DOMINANCE > np.median(deviations)
    unit = deviations if standardize or is_dominated else common_unit
    cells = KnownCells((values - centre) / unit, counts)

    if isinstance(n_components, Integral) and int(n_components) < cells.highest_rank:
        k = int(n_components)
        ranks_to_try = [k]
    else:
        k = best_count(cells)
        ranks_to_try = _halvings(k)  # The caller chose no count, so fewer will do if k is slow.

    if is_dominated and not standardize:
        unstandardised = KnownCells((values - centre) / common_unit, counts)
        if standardised_error(unstandardised, k) < standardised_error(cells, k):
            cells = unstandardised
            unit = common_unit
    return _Predictor(_first_settled(cells, ranks_to_try), centre, unit)


def _halvings(k: int) -> list[int]:
    """Return k, k/2, k/4, ..., 0, each rounded down."""
    counts = [k]
    while counts[-1] > 0:
        counts.append(counts[-1] // 2)
    return counts


def _common_unit(deviations: Array) -> Array:
    """Return divisors that keep the columns in proportion, with variances that average 1."""
    relative = deviations / deviations.max()
    root_mean_square = deviations.max() * np.sqrt((relative**2).mean())
    # The unit is that, unless it would leave a column with a deviation under `NARROWEST`. Such a
    # column gets a smaller unit, which gives it just that deviation.
    narrowest_deviation = NARROWEST * root_mean_square
    return np.minimum(narrowest_deviation, deviations) / NARROWEST


def _first_settled(cells: KnownCells, ranks_to_try: list[int]) -> Model:
    for k in ranks_to_try:
        model, settled = settle(cells, search(cells, k), TOLERANCE, MOST_ROUNDS)
        if settled:
            return model
    raise ConvergenceError(
        f"Imputation with {k} components did not settle in {MOST_ROUNDS} rounds. "
        "Use fewer components, or leave out the emptiest columns."
    )
