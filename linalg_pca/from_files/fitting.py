"""The principal components of table files, from one pass over them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

import linalg_pca as lp  # Its names load on first use, so a plain fit imports no statistics.
from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array
from linalg_pca.core.solver_names import Solver
from linalg_pca.core.text import counted
from linalg_pca.fit.result import PCAResult
from linalg_pca.from_files.missing_counts import MissingCounts
from linalg_pca.from_files.progress import Progress, silently
from linalg_pca.io.stream import COPIES_IN_MEMORY, Batch, TableStream, joined
from linalg_pca.io.transposed.stream import TransposedStream

if TYPE_CHECKING:
    from linalg_pca.stats.varimax import Varimax

# A table up to this many cells is fitted as one array, and a longer one through its moments.
HELD_CELLS = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Method:
    """The arguments of `pca`, and the steps to take before and after it."""

    components: int | float | None = None
    standardize: bool = False
    ddof: int = 1
    solver: Solver = Solver.AUTO
    impute: bool = False
    parallel_analysis: bool = False
    varimax: bool = False


@dataclass(frozen=True, kw_only=True)
class FileFit:
    """A fit of files, with an account of the reading and a way to pass over its rows again."""

    fit: PCAResult
    rotated: "Varimax | None"
    thresholds: Array | None  # The ratios that noise gives, after parallel analysis.
    notes: list[str]
    rows_left_out: int
    stream: TableStream
    imputed: list[Batch] | None
    progress: Progress

    def batches(self, task: str) -> Iterable[Batch]:
        """Return every row with its labels, and with its gaps filled if they were for the fit."""
        return self.imputed or self.progress(self.stream.batches(labels=True), task)

    def fitted_batches(self, task: str) -> Iterator[Batch]:
        """Yield the rows that were fitted, with their labels."""
        complete = map(Batch.without_incomplete_rows, self.batches(task))
        return (batch for batch in complete if len(batch.numbers))


def fit_files(stream: TableStream, method: Method, progress: Progress = silently) -> FileFit:
    """Fit the complete rows of an open table, after filling its gaps if the method says so."""
    if isinstance(stream, TransposedStream) and not method.impute:
        stream.drop_incomplete_variables()
    if isinstance(method.components, int):  # Before the wait for a large file, not after.
        most = len(stream.roles.used)
        whole_number(method.components, "--components", 1, most, ", the number of columns")
    remarks: list[str] = []
    imputed = _imputed(stream, method, remarks) if method.impute else None
    batches = imputed or progress(stream.batches(), "Fitting")
    counts = MissingCounts(stream)
    fit = _fit_complete_rows(batches, counts, method)
    thresholds = None
    if method.parallel_analysis:
        fit, thresholds = _stronger_than_noise(fit, remarks)
    return FileFit(
        fit=fit,
        rotated=lp.varimax(fit) if method.varimax else None,
        thresholds=thresholds,
        notes=counts.account("Left out") + remarks,
        rows_left_out=counts.incomplete,
        stream=stream,
        imputed=imputed,
        progress=progress,
    )


def _fit_complete_rows(
    batches: Iterable[Batch], counts: MissingCounts, method: Method
) -> PCAResult:
    names = tuple(counts.stream.roles.used)
    complete = map(Batch.without_incomplete_rows, counts.counting(batches))
    moments, held = _reduced(complete, len(names))
    counts.require_enough_rows()
    if moments is not None and held:
        moments = _merged(moments, held)
    table, weights = joined(held) if moments is None else (moments, None)
    fit = lp.pca(
        table,
        method.components,
        standardize=method.standardize,
        ddof=method.ddof,
        solver=method.solver.value,
        weights=weights,
    )
    return replace(fit, feature_names=names)


def _reduced(batches: Iterable[Batch], width: int) -> "tuple[lp.Moments | None, list[Batch]]":
    """Return the moments of the rows so far, and the last rows, which are not yet in them.

    Rows are held while they are fewer than the columns, since they are then smaller than their
    moments, and a table that ends so is solved from its Gram matrix.
    """
    moments = None
    held: list[Batch] = []
    held_rows = 0
    for batch in batches:
        held.append(batch)
        held_rows += len(batch.numbers)
        cells = held_rows * width
        require_room(COPIES_IN_MEMORY * cells, "The table", "Choose fewer columns with --columns.")
        is_long = moments is not None or cells > HELD_CELLS
        if is_long and held_rows > width:
            moments = _merged(moments, held)
            held = []
            held_rows = 0
    return moments, held


def _merged(moments: "lp.Moments | None", batches: list[Batch]) -> "lp.Moments":
    added = lp.Moments.of(*joined(batches))
    return added if moments is None else moments + added


def _imputed(stream: TableStream, method: Method, remarks: list[str]) -> list[Batch]:
    """Return the table with its gaps filled, but for rows that have no value or no weight."""
    from linalg_pca.fit.gaps.filling import imputed  # Most fits are spared the import.

    batches = stream.in_memory("Imputing needs it whole; --missing drop streams it.")
    table, weights = joined(batches)
    numbers = table.values
    usable = ~np.isnan(numbers).all(axis=1)
    if weights is not None:
        usable &= ~np.isnan(weights)
        weights = weights[usable]

    gaps = np.isnan(numbers)[usable]
    empty_columns = np.flatnonzero(gaps.all(axis=0))
    if len(empty_columns):
        name = stream.roles.used[empty_columns[0]]
        raise InputError(f"Column {name!r} has no values to impute from. Leave it out.")
    filled = imputed(table.rows(usable), method.components, method.standardize, weights)
    numbers[usable] = filled.values
    cells = counted(int(gaps.sum()), "missing cell")
    rows = counted(int(gaps.any(axis=1).sum()), "row")
    remarks.append(f"Imputed {cells} in {rows}.")

    ends = np.cumsum([len(batch.numbers) for batch in batches])
    parts = np.split(numbers, ends[:-1])
    return [
        batch._replace(numbers=part, imputation=filled.imputation)
        for batch, part in zip(batches, parts, strict=True)
    ]


def _stronger_than_noise(fit: PCAResult, remarks: list[str]) -> tuple[PCAResult, Array]:
    """Return the components that beat noise, and the thresholds that they beat."""
    analysis = lp.parallel_analysis(fit)
    k = analysis.n_components
    remark = f"Parallel analysis finds {counted(k, 'component')} stronger than noise."
    if k == 0:
        remark += " The first is shown all the same."
    remarks.append(remark)
    return fit.leading(max(k, 1)), analysis.thresholds
