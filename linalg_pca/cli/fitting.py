"""The work of `fit`: one pass over the files for the moments, and one for each output of rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import linalg_pca as lp
from linalg_pca.cli import outputs
from linalg_pca.cli.census import Census, complete_rows, only
from linalg_pca.cli.terminal import announcing_compilation, show, with_progress
from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import require_room
from linalg_pca.fit.result import PCAResult
from linalg_pca.fit.summary import counted, printable
from linalg_pca.io.source import Options
from linalg_pca.io.stream import Batch, TableStream, joined, open_table

# A table up to this many cells is fitted as one array, and a longer one through its moments.
HELD_CELLS = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Method:
    components: int | float | None
    parallel: bool
    standardize: bool
    ddof: int
    solver: str
    impute: bool
    varimax: bool


def run(
    files: Sequence[str],
    reading: Options,
    method: Method,
    targets: outputs.Targets,
    color: str | None,
    as_json: bool,
) -> None:
    with (
        outputs.drafts(targets, files) as drafts,
        open_table(files, reading) as table,
        announcing_compilation(),
    ):
        if isinstance(method.components, int):  # Before the wait for a large file, not after.
            most = len(table.roles.used)
            whole_number(method.components, "--components", 1, most, ", the number of columns")
        remarks: list[str] = []
        filled = _imputed(table, method, remarks) if method.impute else None

        def rows(task: str, labels: bool = True) -> Iterable[Batch]:
            return filled or with_progress(table.batches(labels), task)

        census = Census(table)
        fit = _fitted(census.counting(rows("Fitting", labels=False)), census, method)
        fit = _beyond_noise(fit, remarks) if method.parallel else fit
        rotated = lp.varimax(fit) if method.varimax else None
        notes = census.account("Left out") + remarks
        if drafts.scores:
            outputs.write_scores(drafts.scores, fit, rotated, table, rows("Writing scores"))
        if drafts.loadings:
            outputs.write_loadings(drafts.loadings, fit, rotated)
        if drafts.save:
            lp.save(fit, drafts.save)
        if drafts.report:
            from linalg_pca.cli.reporting import write_report

            name = Path(table.files[0].name).name + " and others" * (len(table.files) > 1)
            write_report(drafts.report, fit, table, rows("Reporting"), name, color, notes)
        if as_json:
            show(outputs.as_json(fit, rotated, census, notes))
        else:
            written = [f"Wrote {path}." for path in targets if path]
            account = "\n".join(map(printable, notes + written))
            rotation = [repr(rotated)] if rotated else []
            show("\n\n".join([account, fit.summary(), *rotation]))


def _fitted(batches: Iterable[Batch], census: Census, method: Method) -> PCAResult:
    names = tuple(census.table.roles.used)
    moments, held = _reduced((only(batch, complete_rows(batch)) for batch in batches), len(names))
    census.require_most_rows()
    if (n := census.rows - census.incomplete) < 2:
        raise InputError(f"The table has {counted(n, 'complete row')}. Give it at least two.")
    if held and moments is not None:
        moments += lp.Moments.of(*joined(held))
    table, weights = joined(held) if moments is None else (moments, None)
    fit = lp.pca(
        table,
        method.components,
        standardize=method.standardize,
        ddof=method.ddof,
        solver=method.solver,
        weights=weights,
    )
    return replace(fit, feature_names=names)


def _reduced(batches: Iterable[Batch], width: int) -> "tuple[lp.Moments | None, list[Batch]]":
    """Return the moments of the rows so far, and the last rows, which are not yet in them.

    Rows are held while they are fewer than the columns, since they are then smaller than their
    moments, and a table that ends so is solved from its Gram matrix.
    """
    moments, held, rows = None, [], 0
    for batch in batches:
        held.append(batch)
        rows += len(batch.numbers)
        require_room(3 * rows * width, "The table", "Choose fewer columns with --columns.")
        if rows > width and (moments is not None or rows * width > HELD_CELLS):
            part = lp.Moments.of(*joined(held))
            moments, held, rows = part if moments is None else moments + part, [], 0
    return moments, held


def _imputed(table: TableStream, method: Method, remarks: list[str]) -> list[Batch]:
    """Return the table with its gaps filled, but for rows that have no value or no weight."""
    batches = table.in_memory("Imputing needs it whole; --missing drop streams it.")
    whole, weights = joined(batches)
    numbers = whole.values
    gaps = np.isnan(numbers)
    known = ~gaps.all(axis=1) & (True if weights is None else ~np.isnan(weights))
    if len(empty := np.flatnonzero(gaps[known].all(axis=0))):
        name = table.roles.used[empty[0]]
        raise InputError(f"Column {name!r} has no values to impute from. Leave it out.")
    numbers[known] = lp.impute(
        numbers[known],
        method.components,
        standardize=method.standardize,
        weights=None if weights is None else weights[known],
    )
    cells, rows = int(gaps[known].sum()), int(gaps[known].any(axis=1).sum())
    remarks.append(f"Imputed {counted(cells, 'missing cell')} in {counted(rows, 'row')}.")
    parts = np.split(numbers, np.cumsum([len(batch.numbers) for batch in batches[:-1]], dtype=int))
    return [batch._replace(numbers=part) for batch, part in zip(batches, parts, strict=True)]


def _beyond_noise(fit: PCAResult, remarks: list[str]) -> PCAResult:
    k = lp.parallel_analysis(fit).n_components
    found = f"Parallel analysis finds {counted(k, 'component')} stronger than noise."
    remarks.append(found + " The first is shown all the same." * (k == 0))
    return fit.leading(max(k, 1))
