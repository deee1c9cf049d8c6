"""The rows of a file as the report takes them: complete, named and coloured."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from linalg_pca.fit.result import PCAResult
from linalg_pca.from_files.fitting import FileFit
from linalg_pca.from_files.supplementary import SUPPLEMENTARY, SupplementaryColumns
from linalg_pca.io.cells import MOST_CATEGORIES, any_value, is_gap
from linalg_pca.io.columns.roles import IDENTIFIER, ROW_NAMES, TEXT, Roles
from linalg_pca.io.stream import Batch
from linalg_pca.report import Rows, page
from linalg_pca.report.chunks import blocks
from linalg_pca.report.row_pass import row_stats


def write_report(
    path: Path,
    result: FileFit,
    color_column: str | None = None,
    components: tuple[int, int] = (1, 2),
    supplementary: SupplementaryColumns | None = None,
) -> None:
    """Write the web page of a fit, from one more pass over its files."""
    stream = result.stream
    files = stream.parts.files
    title = f"Principal components of {Path(files[0].name).name}"
    if len(files) > 1:
        title += " and others"
    html = page(
        result.fit,
        _chunks(result.fitted_batches("Reporting"), stream.roles, color_column, supplementary),
        legend_title=color_column,
        components=components,
        thresholds=result.thresholds,
        varimax=result.rotated,
        title=title,
        notes=result.notes,
    )
    path.write_text(html, encoding="utf-8")


def with_rows_named(result: FileFit) -> PCAResult:
    """Return the fit, with any rows that dominate it named as the report names them.

    The fit knows only their places among the fitted rows, so that takes one more pass.
    """
    fit = result.fit
    chunks = _chunks(result.fitted_batches("Naming rows"), result.stream.roles, None, None)
    stats = row_stats(fit, blocks(fit, Rows(chunks)), components=(1, 2))
    return replace(fit, _dominant_rows=stats.dominant_rows())


def _chunks(
    batches: Iterable[Batch],
    roles: Roles,
    color_column: str | None,
    supplementary: SupplementaryColumns | None,
) -> Iterator[Rows]:
    is_quantity = None  # The first rows decide for all.
    for batch in batches:
        rows = Rows(batch.numbers, _row_names(batch, roles), weights=batch.weights)
        if supplementary:
            rows = rows._replace(supplementary=supplementary.of(batch))
        if color_column:
            cells = batch.label_cells(color_column)
            if is_quantity is None:
                is_quantity = _is_quantity(cells)
            color = np.array(list(map(any_value, cells)), float) if is_quantity else cells
            rows = rows._replace(color=color)
        yield rows


def _is_quantity(cells: list[str]) -> bool:
    """Return whether a label holds only numbers, and too many different ones to be classes."""
    values = {any_value(cell) for cell in cells if not is_gap(cell)}
    return None not in values and len(values) > MOST_CATEGORIES


def _row_names(batch: Batch, roles: Roles) -> list[str]:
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
