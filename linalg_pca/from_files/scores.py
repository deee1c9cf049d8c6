"""Files of scores and of loadings. Scores take one pass over the rows."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.result import PCAResult
from linalg_pca.from_files.missing_counts import MissingCounts
from linalg_pca.from_files.progress import Progress, silently
from linalg_pca.io.options import Options
from linalg_pca.io.paths import PathLike
from linalg_pca.io.stream import Batch
from linalg_pca.io.table import open_table
from linalg_pca.io.writing import table_writer

if TYPE_CHECKING:
    from linalg_pca.stats.varimax import Varimax


def project_files(
    fit: PCAResult,
    files: Sequence[PathLike],
    options: Options,
    path: Path,
    progress: Progress = silently,
) -> list[str]:
    """Write the scores of new rows to `path`, and return an account of what was read."""
    if options.columns and fit.feature_names and not options.transpose:  # Or it chooses samples.
        raise InputError("The model names its own columns. Leave --columns out.")
    with open_table(files, options, fit.feature_names or ()) as stream:
        if len(stream.roles.used) != len(fit.axes):
            raise InputError(
                f"The model has {len(fit.axes)} unnamed columns, and the table has "
                f"{len(stream.roles.used)} of numbers. Leave any others out with --exclude."
            )
        counts = MissingCounts(stream)
        batches = progress(stream.batches(labels=True), "Projecting")
        write_scores(path, counts.counting(batches), stream.roles.labels, fit)
    return counts.account("No scores for")


def write_scores(
    path: Path,
    batches: Iterable[Batch],
    labels: Sequence[str],
    fit: PCAResult,
    rotated: "Varimax | None" = None,
) -> None:
    """Write a row for every row read. An incomplete one keeps its place, with empty scores."""
    names = _component_names(fit, rotated)
    with table_writer(path, labels, names) as write:
        for batch in batches:
            complete = batch._replace(weights=None).complete_rows()  # Scores need no weight.
            scores = np.full((len(complete), len(names)), np.nan, order="F")
            if complete.any():
                rows = batch.numbers if complete.all() else batch.numbers[complete]
                scores[complete] = _scores(rows, fit, rotated)
            write(batch.labels, scores)


def write_loadings(path: Path, fit: PCAResult, rotated: "Varimax | None" = None) -> None:
    loadings = np.hstack([fit.axes, rotated.loadings]) if rotated else fit.axes
    with table_writer(path, ["variable"], _component_names(fit, rotated)) as write:
        write({"variable": fit.variable_names}, loadings)


def _scores(rows: Array, fit: PCAResult, rotated: "Varimax | None") -> Array:
    scores = fit.project(rows)
    return np.hstack([scores, rotated.project(rows)]) if rotated else scores


def _component_names(fit: PCAResult, rotated: "Varimax | None") -> list[str]:
    return fit.component_names + rotated.component_names if rotated else fit.component_names
