"""The files and the JSON that the command writes."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from linalg_pca.cli.census import Census, complete_rows
from linalg_pca.core.errors import InputError
from linalg_pca.fit.result import PCAResult
from linalg_pca.io.atomic import atomic_write
from linalg_pca.io.paths import matches
from linalg_pca.io.stream import Batch, TableStream

if TYPE_CHECKING:
    from linalg_pca.stats.varimax import Varimax

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq")
# Or `fit --report a.csv b.csv`, with --report taken for a flag, would destroy a.csv.
SUFFIXES = {
    "scores": (TABLE_SUFFIXES, ".csv, .tsv or .parquet"),
    "loadings": (TABLE_SUFFIXES, ".csv, .tsv or .parquet"),
    "save": ((".npz",), ".npz"),
    "report": ((".html", ".htm"), ".html"),
}
JSON_KEYS = (
    *("feature_names", "n_rows", "weight", "n_components", "rank"),
    *("standard_deviations", "variances", "ratios", "cumulative_ratios"),
    *("total_variance", "residual_variance", "axes", "correlations", "mean", "scale"),
    *("standardized", "ddof", "solver", "route", "refined"),
)


class Targets(NamedTuple):
    scores: Path | None = None
    loadings: Path | None = None
    save: Path | None = None
    report: Path | None = None


@contextmanager
def drafts(targets: Targets, inputs: Sequence[str]) -> Iterator[Targets]:
    """Yield files to write, which all take their targets' places only if the block succeeds."""
    inputs = [name for pattern in inputs for name in matches(pattern)]
    taken = {_identity(0 if name == "-" else name): "an input" for name in inputs}
    for option, path in targets._asdict().items():
        if path is None:
            continue
        if other := taken.get(_identity(path)):
            raise InputError(f"--{option} {path} would overwrite {other}. Choose another name.")
        in_an_input = any(_identity(folder) in taken for folder in path.absolute().parents)
        if in_an_input and path.suffix.lower() in (".parquet", ".pq"):
            raise InputError(f"--{option} {path} would join an input folder. Write it elsewhere.")
        suffixes, in_words = SUFFIXES[option]
        if path.suffix.lower() not in suffixes and not path.is_dir():
            raise InputError(f"--{option} cannot write {path}. End it with {in_words}.")
        taken[_identity(path)] = f"the output of --{option}"
    with ExitStack() as stack:
        yield Targets(*(path and stack.enter_context(atomic_write(path)) for path in targets))


def _identity(file: int | str | Path) -> object:
    """Return a key that is equal for every name of one file, links included."""
    with suppress(OSError):
        found = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
        return found.st_dev, found.st_ino
    return os.path.realpath(str(file))


def _component_names(fit: PCAResult, rotated: "Varimax | None") -> list[str]:
    return fit.component_names + (rotated.component_names if rotated else [])


def write_scores(
    path: Path,
    fit: PCAResult,
    rotated: "Varimax | None",
    table: TableStream,
    batches: Iterable[Batch],
) -> None:
    """Write a row for every row read. An incomplete one keeps its place, with empty scores."""
    from linalg_pca.io.writing import table_writer

    names = _component_names(fit, rotated)
    with table_writer(path, table.roles.labels, names) as write:
        for batch in batches:
            complete = complete_rows(batch._replace(weights=None))  # Scores need no weight.
            scores = np.full((len(complete), len(names)), np.nan, order="F")
            if complete.any():
                rows = batch.numbers if complete.all() else batch.numbers[complete]
                models = (model for model in (fit, rotated) if model)
                scores[complete] = np.hstack([model.project(rows) for model in models])
            write(batch.labels, scores)


def write_loadings(path: Path, fit: PCAResult, rotated: "Varimax | None") -> None:
    from linalg_pca.io.writing import table_writer

    with table_writer(path, ["variable"], _component_names(fit, rotated)) as write:
        numbers = np.hstack([fit.axes, rotated.loadings]) if rotated else fit.axes
        write({"variable": fit.variable_names}, numbers)


def as_json(fit: PCAResult, rotated: "Varimax | None", census: Census, notes: list[str]) -> str:
    found = {key: _plain(getattr(fit, key)) for key in JSON_KEYS}
    if rotated:
        found["varimax"] = {
            key: _plain(getattr(rotated, key)) for key in ("loadings", "ratios", "rotation")
        }
    set_aside = census.table.roles.set_aside
    return json.dumps(
        found | {"rows_left_out": census.incomplete, "set_aside": set_aside, "notes": notes}
    )


def _plain(value: Any) -> Any:
    """Return lists and numbers. JSON has no infinity, so a variance that overflows is null."""
    array = np.asarray(value)
    if array.dtype.kind == "f":
        return np.where(np.isfinite(array), array, np.array(None)).tolist()
    return value if isinstance(value, tuple) else array.tolist()
