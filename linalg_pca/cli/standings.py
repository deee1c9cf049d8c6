"""Printing the rows of `linalg-pca compare` as tables, JSON or CSV."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Column, Table

from linalg_pca.comparison.rows import Row
from linalg_pca.core.text import counted, printable
from linalg_pca.verify.tasks import FULL, PCA

HEADINGS = ("verdict", "rank", "time", "spread", "residual", "orthogonality")
VERDICTS = {True: "ok", False: "FAILED", None: "skipped"}


def print_table(rows: list[Row]) -> None:
    """Print the rows of one task on one input, with why any failed, and which are tied."""
    figures = (Column(name, justify="right", no_wrap=True) for name in HEADINGS)
    table = Table(Column("solver", overflow="fold"), *figures, box=None, padding=(0, 0, 0, 1))
    for row in rows:
        table.add_row(printable(row["solver"]), *_cells(row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(_title(rows[0]))
    console.print(table)
    reasons = [f"{row['solver']}: {row['reason']}" for row in rows if row["reason"]]
    for note in reasons + _ties(rows):
        console.print(printable(f" {note}"), soft_wrap=True)
    console.print()


def _title(row: Row) -> str:
    if row["task"] == PCA:
        return f"PCA of {row['n_rows']:,} × {row['n']:,}, {counted(row['k'], 'component')}"
    wanted = "all pairs" if row["task"] == FULL else f"top {row['k']}"
    return f"n = {row['n']}, {wanted}"


def _cells(row: Row) -> list[str]:
    rank = f"{'=' if row['tied_with'] else ''}{row['rank'] or '-'}"
    times = ["-", "-"]
    if row["seconds"]:
        spread = (row["most_seconds"] - row["least_seconds"]) / row["seconds"]
        times = [_duration(row["seconds"]), f"{spread:.0%}"]
    errors = ["-" if row[name] is None else f"{row[name]:.1e}" for name in HEADINGS[-2:]]
    return [VERDICTS[row["passed"]], rank, *times, *errors]


def _duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    if seconds >= 1e-3:
        return f"{seconds * 1e3:.1f} ms"
    return f"{seconds * 1e6:.1f} µs"


def _ties(rows: list[Row]) -> list[str]:
    """Name each tied pair once."""
    notes = []
    named = set()
    for row in rows:
        named.add(row["solver"])
        others = [name for name in row["tied_with"] if name not in named]
        if others:
            notes.append(f"Too noisy to rank {row['solver']} against {' or '.join(others)}.")
    return notes


def key(rows: list[Row]) -> str:
    """Return the lines that follow the tables."""
    last = rows[-1]
    return (
        "time: the median run.  spread: the slowest less the fastest, over the median.\n"
        "residual: largest |Av - λv| / |A|.  orthogonality: largest entry of |VᵀV - I|.\n"
        f"Threads: {last['threads']} for linalg_pca, {last['blas_threads'] or 'unknown'} for BLAS."
    )


def as_json(rows: list[Row], file: Path | None, family: str | None, seed: int) -> str:
    source = {"file": str(file)} if file else {"family": family, "seed": seed}
    return json.dumps({"input": source, "rows": rows}, indent=2, allow_nan=False)


def as_csv(rows: list[Row]) -> str:
    """Go through the table writer, which keeps a spreadsheet from running a name as a formula."""
    from linalg_pca.io.writing import table_writer

    columns: dict[str, Any] = {name: [_csv_cell(row[name]) for row in rows] for name in rows[0]}
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        with table_writer(path, list(columns), []) as write:
            write(columns, np.empty((len(rows), 0)))
        return path.read_text("utf-8").removesuffix("\n")


def _csv_cell(value: Any) -> str | None:
    if isinstance(value, list):
        value = "; ".join(value)
    return None if value in (None, "") else printable(value)
