"""What the rows of a file are called, and which of them dominate its fit."""

from dataclasses import replace

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.dominant_rows import LargestRows, is_ordinary_sample, named_row
from linalg_pca.fit.projection import plain_scores
from linalg_pca.fit.result import PCAResult
from linalg_pca.from_files.fitting import HELD_CELLS, FileFit
from linalg_pca.from_files.supplementary import SUPPLEMENTARY
from linalg_pca.io.columns.roles import IDENTIFIER, ROW_NAMES, TEXT, Roles
from linalg_pca.io.stream import Batch
from linalg_pca.tables.table import Table


def row_names(batch: Batch, roles: Roles) -> list[str]:
    """Return the rows' own names, or else something by which to find each in the file."""
    for name in roles.labels:
        if roles.set_aside[name] in (ROW_NAMES, IDENTIFIER):
            return batch.labels[name]
    names = [name for name in roles.labels if roles.set_aside[name] != SUPPLEMENTARY]
    if not names:
        return [f"row {row}" for row in batch.rows]
    cells = batch.labels[names[0]]
    all_differ = len(set(cells) - {""}) == len(cells) > 1
    if all_differ and roles.set_aside[names[0]] == TEXT:
        return cells
    return [f"{cell} (row {row})" for cell, row in zip(cells, batch.rows, strict=True)]


def with_dominant_rows_named(result: FileFit) -> PCAResult:
    """Return the fit, with any rows that dominate it under their names in the file.

    A fit knows only their places among the fitted rows, and a streamed fit does not know them at
    all. So the file is read once more, but only if there is a sign of such rows.
    """
    fit = result.fit
    if not (fit._dominant_rows or _may_hide_dominant_rows(result)):
        return fit
    largest = LargestRows()
    for batch in result.fitted_batches("Looking for outliers"):
        largest.add(_scores_on_pc1(fit, batch) ** 2, row_names(batch, result.stream.roles))
    return replace(fit, _dominant_rows=largest.dominant(named_row))


def _may_hide_dominant_rows(result: FileFit) -> bool:
    fit = result.fit
    if result.method.covariance or not fit.rank or fit.n_rows * len(fit.axes) <= HELD_CELLS:
        return False
    batches = (
        batch.only_usable_rows(result.method.fills_gaps) for batch in result.stream.batches()
    )
    first = next((batch for batch in batches if len(batch.numbers)), None)
    if first is None:
        return False
    squares = _scores_on_pc1(fit, first) ** 2
    return not is_ordinary_sample(squares, fit.weight - fit.ddof, fit.n_rows)


def _scores_on_pc1(fit: PCAResult, batch: Batch) -> Array:
    """Return them whitened, and times the roots of the rows' weights."""
    rows = Table(batch.numbers, batch.epsilon)
    scores = plain_scores(fit, rows)[:, 0] / np.float64(fit.standard_deviations[0])
    return scores if batch.weights is None else scores * np.sqrt(batch.weights)
