"""The web page of a fit of files, for which the fitted rows are read again, named and coloured."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from linalg_pca.from_files.fitting import FileFit
from linalg_pca.from_files.supplementary import SupplementaryColumns
from linalg_pca.io.cells import MAX_CATEGORIES, any_value, is_gap
from linalg_pca.io.columns.roles import Roles
from linalg_pca.io.stream import Batch
from linalg_pca.report import Rows, page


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


def _chunks(
    batches: Iterable[Batch],
    roles: Roles,
    color_column: str | None,
    supplementary: SupplementaryColumns | None,
) -> Iterator[Rows]:
    is_quantity = None  # The first rows decide for all.
    for batch in batches:
        rows = Rows(batch.numbers, roles.row_names(batch.labels, batch.rows), weights=batch.weights)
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
    return None not in values and len(values) > MAX_CATEGORIES
