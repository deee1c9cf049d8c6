"""One pass over the rows, which keeps only what the page shows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.sampling import sample_with_extremes
from linalg_pca.fit.as_fitted import score_unit
from linalg_pca.fit.dominant_rows import DominantRows, LargestRows, named_row
from linalg_pca.fit.projection import plain_scores
from linalg_pca.fit.result import PCAResult
from linalg_pca.report.chunks import Block
from linalg_pca.stats.diagnostics import cut_to_leave_residual, times_the_limit
from linalg_pca.stats.limits import control_limits
from linalg_pca.stats.score_plane import Ellipses, in_plane
from linalg_pca.stats.supplementary.measuring import SupplementarySums
from linalg_pca.stats.supplementary.result import Supplementary
from linalg_pca.stats.t2_and_q import row_measures

CONFIDENCE = 0.95
# More points would make the page larger and its plots no clearer.
SAMPLE_ROWS = 5000
# For each score and distance. This exceeds the number of outliers that the page lists.
EXTREME_ROWS = 25
# The weights must sum to the fit's within this share, which allows for float32.
WEIGHT_TOLERANCE = 1e-6


class SampledRows(NamedTuple):
    """Some rows. Those with the largest random `keys` are a uniform sample of all."""

    keys: Array
    scores: Array
    distances: Array
    labels: Array
    color: Array

    @classmethod
    def empty(cls) -> "SampledRows":
        pairs = np.empty((0, 2))
        return cls(np.empty(0), pairs, pairs, np.empty(0, object), np.empty(0, object))

    def joined(self, other: "SampledRows") -> "SampledRows":
        return SampledRows(*map(np.concatenate, zip(self, other, strict=True)))

    def thinned(self) -> "SampledRows":
        measures = np.hstack([self.scores, self.distances])
        kept = sample_with_extremes(self.keys, measures, SAMPLE_ROWS, EXTREME_ROWS)
        return SampledRows(*(column[kept] for column in self))


@dataclass
class RowStats:
    """What the page needs of the rows.

    Attributes
    ----------
    model : PCAResult
        The components that T² and Q refer to.
    components : pair of int
        The plane in which the rows are drawn.
    sample : SampledRows
        A uniform sample and the extremes: their scores in that plane, and their √T² and √Q.
    limits : pair of float
        Of √T² and √Q.
    scatter : (k, k) array
        Σ w·yyᵀ over all rows, in proportion to the scores' covariance S_y.
    ellipses : Ellipses
        Those of the colours' groups.
    supplementary : Supplementary or None
    largest_on_pc1 : LargestRows
    """

    model: PCAResult
    components: tuple[int, int]
    sample: SampledRows
    limits: tuple[float, float]
    scatter: Array
    ellipses: Ellipses
    supplementary: Supplementary | None = None
    n_rows: int = 0
    n_outliers: int = 0
    weight: float = 0.0
    named: bool = False
    colored: bool = False
    color_title: str | None = None
    largest_on_pc1: LargestRows = field(default_factory=LargestRows)

    def dominant_rows(self) -> DominantRows | None:
        """Return the rows that dominate PC1, under the names that the page gives them."""
        return self.largest_on_pc1.dominant(
            named_row if self.named else "fitted row {} (from 1)".format
        )


def row_stats(fit: PCAResult, blocks: Iterable[Block], components: tuple[int, int]) -> RowStats:
    rng = np.random.default_rng(0)
    model = cut_to_leave_residual(fit)
    t2_limit, distance_limit = control_limits(model, CONFIDENCE, new_rows=False)
    limits = math.sqrt(t2_limit), distance_limit
    scatter = np.zeros((fit.n_components, fit.n_components))
    ellipses = Ellipses(fit, components)
    stats = RowStats(model, components, SampledRows.empty(), limits, scatter, ellipses)
    measures = SupplementarySums(fit)
    has_supplementary = False
    for block in blocks:
        scores = plain_scores(fit, block.values).astype(np.float64)
        _add(stats, fit, block, scores, rng)
        if block.supplementary:
            measures.add(scores, block.supplementary, block.weights)
            has_supplementary = True
    if not math.isclose(stats.weight, fit.weight, rel_tol=WEIGHT_TOLERANCE):
        raise InputError(
            f"The report was given {stats.n_rows:,} rows of total weight {stats.weight:g}, and the "
            f"fit had {fit.n_rows:,} of weight {fit.weight:g}. Pass the fitted rows and weights."
        )
    if has_supplementary:
        stats.supplementary = measures.result()
    return stats


def _add(
    stats: RowStats, fit: PCAResult, block: Block, scores: Array, rng: np.random.Generator
) -> None:
    measures = row_measures(stats.model, block.values)
    distances = np.column_stack([np.sqrt(measures.t2_terms.sum(axis=1)), measures.distances])

    row_numbers = stats.n_rows + np.arange(1, len(scores) + 1)
    rows = SampledRows(
        keys=rng.random(len(scores)),
        scores=in_plane(fit, scores, stats.components),
        distances=distances,
        labels=row_numbers if block.labels is None else block.labels,
        color=row_numbers if block.color is None else block.color,
    )
    stats.sample = stats.sample.joined(rows.thinned()).thinned()

    y = scores / score_unit(fit)  # So that the products cannot overflow.
    stats.scatter += (y.T * block.weights) @ y
    stats.largest_on_pc1.add(block.weights * y[:, 0] ** 2, rows.labels)
    stats.n_rows += len(scores)
    stats.n_outliers += int((times_the_limit(distances, stats.limits) > 1).sum())
    stats.weight += float(block.weights.sum())
    stats.named |= block.labels is not None
    if block.color is not None:
        stats.colored = True
        stats.color_title = block.color_title
        # As objects, like the sample's colours, so that both give a group the same name.
        stats.ellipses.add(block.color.astype(object), rows.scores, block.weights)
