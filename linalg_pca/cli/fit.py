"""`linalg-pca fit`: the principal components of a table file."""

import json
from contextlib import suppress
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from linalg_pca.cli import options
from linalg_pca.cli.terminal import say, show, with_progress
from linalg_pca.core.solver_names import Solver
from linalg_pca.core.text import printable

if TYPE_CHECKING:
    from linalg_pca.cli.outputs import Targets
    from linalg_pca.from_files.fitting import FileFit

JSON_KEYS = (
    *("feature_names", "n_rows", "weight", "n_components", "rank"),
    *("standard_deviations", "variances", "ratios", "cumulative_ratios"),
    *("total_variance", "residual_variance", "axes", "correlations", "mean", "scale"),
    *("standardized", "ddof", "solver", "route", "refined"),
)
VARIMAX_JSON_KEYS = ("loadings", "ratios", "rotation")


class Missing(StrEnum):
    DROP = "drop"
    IMPUTE = "impute"


@options.with_reading_flags
def fit(
    files: options.Files,
    components: Annotated[
        str | None,
        typer.Option(
            "--components",
            "-k",
            metavar="K",
            help="A count, a fraction of the variance such as 0.9, or parallel (Horn's test).",
        ),
    ] = None,
    standardize: Annotated[
        bool, typer.Option("--standardize", help="Scale each column to unit variance.")
    ] = False,
    ddof: Annotated[int, typer.Option(min=0, metavar="N", help="Divide by rows − N.")] = 1,
    solver: Annotated[
        Solver, typer.Option(metavar="NAME", help=f"The eigensolver: {', '.join(Solver)}.")
    ] = Solver.AUTO,
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Count each row this many times.")
    ] = None,
    missing: Annotated[
        Missing,
        typer.Option(metavar="drop|impute", help="Leave incomplete rows out, or fill their gaps."),
    ] = Missing.DROP,
    varimax: Annotated[bool, typer.Option("--varimax", help="Also rotate the components.")] = False,
    as_json: options.Json = False,
    scores: Annotated[Path | None, options.output("Write the scores: .csv or .parquet.")] = None,
    loadings: Annotated[Path | None, options.output("Write the axes: .csv or .parquet.")] = None,
    save: Annotated[Path | None, options.output("Write the model, for project: .npz.")] = None,
    report: options.Report = None,
    color: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Colour the report's rows by this label.",
            rich_help_panel=options.OUTPUTS,
        ),
    ] = None,
    **reading: Any,
) -> None:
    """Find the principal components of a table, in one file or many."""
    from linalg_pca.cli.outputs import Targets, drafts
    from linalg_pca.from_files.fitting import Method, fit_files
    from linalg_pca.io.options import Options
    from linalg_pca.io.stream import open_table

    if color:
        reading["labels"] = [*reading.get("labels", ()), color]
    method = Method(
        components=_count_or_fraction(components),
        standardize=standardize,
        ddof=ddof,
        solver=solver,
        impute=missing is Missing.IMPUTE,
        parallel_analysis=components == "parallel",
        varimax=varimax,
    )
    targets = Targets(scores, loadings, save, report)
    with (
        drafts(targets, files) as outputs,
        open_table(files, Options(weights=weights, **reading)) as stream,
    ):
        result = fit_files(stream, method, with_progress)
        _write(result, outputs, color)
        show(_json(result) if as_json else _text(result, targets))


def _count_or_fraction(text: str | None) -> int | float | None:
    """Parse --components. None stands for all of them."""
    if text is None or text == "parallel":
        return None
    with suppress(ValueError):
        if text.isdecimal() and int(text) > 0:
            return int(text)
        fraction = float(text.rstrip("%"))
        if text.endswith("%"):
            fraction /= 100
        if fraction == 1:
            return None
        if 0 < fraction < 1:
            return fraction
    raise typer.BadParameter(
        f"{text!r} is not a count, a fraction between 0 and 1, or parallel.",
        param_hint="--components",
    )


def _write(result: "FileFit", outputs: "Targets", color: str | None) -> None:
    """Write the files that were asked for. Each writer is imported only if it is needed."""
    if outputs.scores:
        from linalg_pca.from_files.scores import write_scores

        batches = result.batches("Writing scores")
        labels = result.stream.roles.labels
        write_scores(outputs.scores, batches, labels, result.fit, result.rotated)
    if outputs.loadings:
        from linalg_pca.from_files.scores import write_loadings

        write_loadings(outputs.loadings, result.fit, result.rotated)
    if outputs.save:
        from linalg_pca import save

        save(result.fit, outputs.save)
    if outputs.report:
        from linalg_pca.from_files.reporting import write_report

        write_report(outputs.report, result, color)
        if not find_spec("matplotlib"):
            say("The report has no plots, which need Matplotlib: pip install matplotlib")


def _text(result: "FileFit", targets: "Targets") -> str:
    account = result.notes + [f"Wrote {path}." for path in targets if path]
    paragraphs = ["\n".join(map(printable, account)), result.fit.summary()]
    if result.rotated:
        paragraphs.append(repr(result.rotated))
    return "\n\n".join(paragraphs)


def _json(result: "FileFit") -> str:
    fields = {key: _plain(getattr(result.fit, key)) for key in JSON_KEYS}
    if result.rotated:
        fields["varimax"] = {key: _plain(getattr(result.rotated, key)) for key in VARIMAX_JSON_KEYS}
    fields["rows_left_out"] = result.rows_left_out
    fields["set_aside"] = result.stream.roles.set_aside
    fields["notes"] = result.notes
    return json.dumps(fields)


def _plain(value: Any) -> Any:
    """Return lists and numbers. JSON has no infinity, so a variance that overflows is null."""
    import numpy as np

    if isinstance(value, tuple):
        return value
    array = np.asarray(value)
    if array.dtype.kind == "f":
        array = np.where(np.isfinite(array), array, np.array(None))
    return array.tolist()
