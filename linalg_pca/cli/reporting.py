"""The rows of a file as the report takes them: complete, named and coloured."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from linalg_pca.cli.census import complete_rows, only
from linalg_pca.cli.terminal import say
from linalg_pca.fit.result import PCAResult
from linalg_pca.io.cells import any_value, is_gap
from linalg_pca.io.roles import Roles, resolve
from linalg_pca.io.stream import Batch, TableStream
from linalg_pca.report import Rows, page

# A label with more different numbers than this is a quantity, and one with fewer is a class code.
MOST_CLASSES = 12


def write_report(
    path: Path,
    fit: PCAResult,
    table: TableStream,
    batches: Iterable[Batch],
    name: str,
    color: str | None,
    notes: Sequence[str],
) -> None:
    color = color and resolve([color], table.roles.labels)[0]
    chunks = _chunks((only(batch, complete_rows(batch)) for batch in batches), table.roles, color)
    text = page(fit, chunks, title=f"Principal components of {name}", notes=notes)
    path.write_text(text, encoding="utf-8")
    if not find_spec("matplotlib"):
        say("The report has no plots, which need Matplotlib: pip install matplotlib")


def _chunks(batches: Iterable[Batch], roles: Roles, color: str | None) -> Iterator[Rows]:
    quantity = None
    for batch in batches:
        if not len(batch.numbers):
            continue
        key = batch.labels[color] if color else None
        if key and quantity is None:
            values = {any_value(cell) for cell in key if not is_gap(cell)}
            quantity = None not in values and len(values) > MOST_CLASSES
        shades = np.array(list(map(any_value, key)), float) if key and quantity else key
        yield Rows(batch.numbers, _row_names(batch, roles), shades, batch.weights)


def _row_names(batch: Batch, roles: Roles) -> list[str]:
    """Return the rows' own names, or else something by which to find each in the file."""
    for name in roles.labels:
        if roles.set_aside[name] in ("row names", "identifier"):
            return batch.labels[name]
    if not roles.labels:
        return [f"row {row}" for row in batch.rows]
    cells = batch.labels[roles.labels[0]]
    return [f"{cell} (row {row})" for cell, row in zip(cells, batch.rows, strict=True)]
