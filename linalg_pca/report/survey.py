"""One pass over the rows, which keeps only what the page shows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.projection import plain_scores, score_unit
from linalg_pca.fit.result import PCAResult
from linalg_pca.report.chunks import Rows
from linalg_pca.stats.diagnostics import excess, measure, with_residual
from linalg_pca.stats.limits import control_limits

SAMPLE, EXTREMES, CONFIDENCE = 5000, 25, 0.95


class Sample(NamedTuple):
    """Some rows. Those with the largest random `keys` are a uniform sample of all."""

    keys: Array
    scores: Array
    distances: Array
    labels: Array
    color: Array


@dataclass
class Survey:
    """What the rows showed.

    Attributes
    ----------
    model : PCAResult
        The components that T² and Q refer to.
    sample : Sample
        A uniform sample and the extremes: their first two scores, and their √T² and √Q.
    limits : pair of float
        Of √T² and √Q.
    scatter : (k, k) array
        Σ w·yyᵀ over all rows, in proportion to the scores' covariance S_y.
    """

    model: PCAResult
    sample: Sample
    limits: tuple[float, float]
    scatter: Array
    n_rows: int = 0
    n_outliers: int = 0
    weight: float = 0.0
    named: bool = False
    colored: bool = False


def survey(fit: PCAResult, blocks: Iterable[Rows]) -> Survey:
    rng = np.random.default_rng(0)
    nothing, no_pairs = np.empty(0), np.empty((0, 2))
    empty = Sample(nothing, no_pairs, no_pairs, nothing.astype(object), nothing.astype(object))
    model = with_residual(fit)
    t2_limit, distance_limit = control_limits(model, CONFIDENCE, new_rows=False)
    limits = math.sqrt(t2_limit), distance_limit
    found = Survey(model, empty, limits, np.zeros((fit.n_components,) * 2))
    for block in blocks:
        _add(found, fit, block, rng)
    if not math.isclose(found.weight, fit.weight, rel_tol=1e-6):
        raise InputError(
            f"The report was given {found.n_rows:,} rows of total weight {found.weight:g}, and the "
            f"fit had {fit.n_rows:,} of weight {fit.weight:g}. Pass the fitted rows and weights."
        )
    return found


def _add(found: Survey, fit: PCAResult, block: Rows, rng: np.random.Generator) -> None:
    y = plain_scores(fit, block.values).astype(np.float64)
    measures = measure(found.model, block.values)
    distances = np.column_stack([np.sqrt(measures.t2_terms.sum(axis=1)), measures.distances])
    numbers = np.arange(len(y)) + found.n_rows + 1
    labels, color = (numbers if column is None else column for column in block[1:3])
    pair = np.column_stack([y[:, :2], np.zeros(len(y))])[:, :2]
    new = _thinned(Sample(rng.random(len(y)), pair, distances, labels, color))
    found.sample = _thinned(Sample(*map(np.concatenate, zip(found.sample, new, strict=True))))
    y = y / score_unit(fit)
    found.scatter += (y.T * block.weights) @ y
    found.n_rows += len(y)
    found.n_outliers += int((excess(distances, found.limits) > 1).sum())
    found.weight += float(block.weights.sum())
    found.named |= block.labels is not None
    found.colored |= block.color is not None


def _thinned(sample: Sample) -> Sample:
    if len(sample.keys) <= SAMPLE:
        return sample
    measures = np.abs(np.hstack([sample.scores, sample.distances]))
    far = np.argpartition(-measures, EXTREMES, axis=0)[:EXTREMES]
    keep = np.union1d(np.argpartition(-sample.keys, SAMPLE)[:SAMPLE], far)
    return Sample(*(column[keep] for column in sample))
