"""A table with its gaps filled: the units, the number of components, and the predictions."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from linalg_pca.core.arrays import float_type
from linalg_pca.core.checks import weights_or_ones
from linalg_pca.core.errors import ConvergenceError, InputError
from linalg_pca.core.results import Array
from linalg_pca.core.rounding import columns_that_vary
from linalg_pca.core.scaling import power_of_two_near
from linalg_pca.fit.count import checked_goal
from linalg_pca.fit.gaps import ppca
from linalg_pca.fit.gaps.held_out import best_count, standardised_error
from linalg_pca.tables.table import Imputation, Names, Table
from linalg_pca.tables.weights import Tally

TOLERANCE = 1e-7  # Of the last change in the means and loadings, in deviations of their columns.
MOST_ROUNDS = 2000
# A column this many times wider than most may take a component for itself. Its cells would then be
# predicted worse than by its mean, so such a table is also tried standardised.
DOMINANCE = 3
# A column this much narrower than the others has no say in a fit. It is made no narrower than that,
# so that its squares cannot underflow.
NARROWEST = 1e-8


def imputed(table: Table, n_components: Any, standardize: bool, weights: Any) -> Table:
    _require_imputable(table)
    completed = replace(table, values=table.values.astype(float_type(table.values.dtype)))
    if np.isnan(completed.values).any():
        weights = weights_or_ones(weights, table.n_rows)
        completed.imputation = _fill(completed, n_components, standardize, weights)
    return completed


def _require_imputable(table: Table) -> None:
    values, names = table.values, table.names
    if table.is_sparse:
        raise InputError("A sparse table cannot be imputed. Pass table.toarray().")
    if np.isinf(values).any():
        place = np.argwhere(np.isinf(values))[0].tolist()
        raise InputError(f"The table holds infinity at {place}. Make it NaN to have it imputed.")
    _require_a_value_in_each_column(~np.isnan(values), names, "")


def _require_a_value_in_each_column(known: Array, names: Names, where: str) -> None:
    empty = np.flatnonzero(~known.any(axis=0))
    if len(empty):
        name = names[empty[0]] if names else int(empty[0])
        raise InputError(f"Column {name!r} has no values{where} to impute from. Leave it out.")


def _fill(gappy: Table, n_components: Any, standardize: bool, weights: Array) -> Imputation:
    """Fill the gaps in place."""
    table, names = gappy.values, gappy.names
    checked_goal(n_components, min(table.shape))  # It names any fault in the request.
    if not weights.any():
        raise InputError("Every weight is zero. Give some rows a weight, to impute from them.")
    gaps = np.isnan(table)
    known = ~gaps & (weights > 0)[:, None]
    _require_a_value_in_each_column(known, names, " in rows of positive weight")

    # A constant column predicts itself. In the model, it would pass for one without noise.
    highest = table.max(axis=0, where=known, initial=-np.inf)
    lowest = table.min(axis=0, where=known, initial=np.inf)
    half_range = highest.astype(np.float64) / 2 - lowest / 2
    varies = columns_that_vary(highest, half_range, gappy.epsilon)
    np.copyto(table, highest, where=gaps & ~varies)

    rank = 0
    for columns in _linked_groups(known & varies):
        if not gaps[:, columns].any():
            continue
        rows = known[:, columns].any(axis=1)
        values = table[np.ix_(rows, columns)].astype(np.float64, copy=False)
        counts = _observation_counts(weights[rows])
        model, centre, unit = _fitted(values, counts, n_components, standardize)
        rank += model.n_components
        for slab in model.slabs(len(table)):
            cells = table[slab, columns]
            predictions = centre + unit * model.predict((cells - centre) / unit)
            table[slab, columns] = np.where(np.isnan(cells), predictions, cells)
    return Imputation(rank, _noise_factor(known[:, varies], weights, rank))


def _noise_factor(known: Array, weights: Array, rank: int) -> float:
    """A row's residual has a degree of freedom for each known cell beyond the rank."""
    if_complete = known.shape[1] - rank
    freedom = np.average(np.maximum(known.sum(axis=1) - rank, 0), weights=weights)
    return float(if_complete / freedom) if freedom else 1.0


def _linked_groups(known: Array) -> Iterator[Array]:
    """Yield a mask for each group of columns that rows link. No group says anything of another."""
    left = np.asarray(known.any(axis=0))
    while left.any():
        group = np.zeros_like(left)
        reached = np.arange(len(left)) == left.argmax()
        while reached.any():
            group |= reached
            rows = known[:, reached].any(axis=1)
            reached = known[rows].any(axis=0) & ~group
        yield group
        left &= ~group


def _observation_counts(weights: Array) -> Array:
    """Whole weights count rows. Others are shares, and are scaled to sum to Kish's sample size."""
    tally = Tally.of(len(weights), weights)
    return weights * (tally.sample_size / tally.total)


def _means_and_deviations(values: Array, counts: Array) -> tuple[Array, Array]:
    """Return those of each column's known cells."""
    # The moments are taken within [−2, 2], where squares neither overflow nor underflow.
    reach = np.nanmax(np.abs(values), axis=0)
    power_of_two = power_of_two_near(reach)
    scaled = values / power_of_two
    known_counts = np.einsum("i,ij->j", counts, ~np.isnan(values))
    means = np.einsum("i,ij->j", counts, np.nan_to_num(scaled)) / known_counts
    scaled -= means
    np.nan_to_num(scaled, copy=False)
    variances = np.einsum("i,ij,ij->j", counts, scaled, scaled) / known_counts
    return means * power_of_two, np.sqrt(variances) * power_of_two


def _fitted(
    values: Array, counts: Array, n_components: Any, standardize: bool
) -> tuple[ppca.Model, Array, Array]:
    """Return a model of (values − centre)/unit, with that centre and unit."""
    centre, deviations = _means_and_deviations(values, counts)
    common_unit = _common_unit(deviations)
    is_dominated = deviations.max() / DOMINANCE > np.median(deviations)
    unit = deviations if standardize or is_dominated else common_unit
    cells = ppca.KnownCells((values - centre) / unit, counts)

    if isinstance(n_components, Integral) and int(n_components) < cells.highest_rank:
        k = int(n_components)
        ranks_to_try = [k]
    else:
        k = best_count(cells)
        # The caller chose no count, so one that does not settle gives way to half as many.
        ranks_to_try = [k // 2**halvings for halvings in range(k.bit_length() + 1)]

    if is_dominated and not standardize:
        unstandardised = ppca.KnownCells((values - centre) / common_unit, counts)
        if standardised_error(unstandardised, k) < standardised_error(cells, k):
            cells, unit = unstandardised, common_unit
    return _first_settled(cells, ranks_to_try), centre, unit


def _common_unit(deviations: Array) -> Array:
    """Return divisors that keep the columns in proportion, with variances that average 1."""
    relative = deviations / deviations.max()
    root_mean_square = deviations.max() * np.sqrt((relative**2).mean())
    return np.minimum(NARROWEST * root_mean_square, deviations) / NARROWEST


def _first_settled(cells: ppca.KnownCells, ranks_to_try: list[int]) -> ppca.Model:
    for k in ranks_to_try:
        model, settled = ppca.settle(cells, ppca.search(cells, k), TOLERANCE, MOST_ROUNDS)
        if settled:
            return model
    raise ConvergenceError(
        f"Imputation with {k} components did not settle in {MOST_ROUNDS} rounds. "
        "Use fewer components, or leave out the emptiest columns."
    )
