"""The rows of a file as the report takes them: complete, named and coloured."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from linalg_pca.from_files.fitting import FileFit
from linalg_pca.io.cells import MOST_CATEGORIES, any_value, is_gap
from linalg_pca.io.columns.names import resolve
from linalg_pca.io.columns.roles import IDENTIFIER, ROW_NAMES, Roles
from linalg_pca.io.stream import Batch
from linalg_pca.report import Rows, page


def write_report(path: Path, result: FileFit, color_column: str | None = None) -> None:
    """Write the web page of a fit, from one more pass over its files."""
    stream = result.stream
    if color_column:
        color_column = resolve([color_column], stream.roles.labels)[0]
    title = f"Principal components of {Path(stream.files[0].name).name}"
    if len(stream.files) > 1:
        title += " and others"
    complete = map(Batch.without_incomplete_rows, result.batches("Reporting"))
    chunks = _chunks(complete, stream.roles, color_column)
    path.write_text(page(result.fit, chunks, title=title, notes=result.notes), encoding="utf-8")


def _chunks(batches: Iterable[Batch], roles: Roles, color_column: str | None) -> Iterator[Rows]:
    is_quantity = None  # The first rows decide for all.
    for batch in batches:
        if not len(batch.numbers):
            continue
        rows = Rows(batch.numbers, _row_names(batch, roles), weights=batch.weights)
        if color_column:
            cells = batch.labels[color_column]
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
    if not roles.labels:
        return [f"row {row}" for row in batch.rows]
    cells = batch.labels[roles.labels[0]]
    return [f"{cell} (row {row})" for cell, row in zip(cells, batch.rows, strict=True)]
