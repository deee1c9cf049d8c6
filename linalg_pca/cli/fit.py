"""`linalg-pca fit`: the principal components of a table file."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from linalg_pca.cli import options


class Solver(StrEnum):
    AUTO = "auto"
    JACOBI = "jacobi"
    POWER = "power"
    TEXTBOOK_JACOBI = "textbook-jacobi"
    TEXTBOOK_POWER = "textbook-power"


class Missing(StrEnum):
    DROP = "drop"
    IMPUTE = "impute"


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
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    label: options.Label = None,
    header: options.Header = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    na: options.Na = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    totals: options.Totals = None,
) -> None:
    """Find the principal components of a table, in one file or many."""
    from linalg_pca.cli.fitting import Method, run
    from linalg_pca.cli.outputs import Targets
    from linalg_pca.io.source import Options

    reading = Options(
        columns=columns or (),
        exclude=exclude or (),
        labels=[*(label or ()), *([color] if color else ())],
        weights=weights,
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        na=na or (),
        encoding=encoding,
        sheet=sheet,
        totals=totals,
    )
    method = Method(
        components=_count(components),
        parallel=components == "parallel",
        standardize=standardize,
        ddof=ddof,
        solver=solver.value,
        impute=missing is Missing.IMPUTE,
        varimax=varimax,
    )
    run(files, reading, method, Targets(scores, loadings, save, report), color, as_json)


def _count(text: str | None) -> int | float | None:
    if text is None or text == "parallel":
        return None
    try:
        count = int(text) if text.isdecimal() else float(text.rstrip("%")) / 100 ** ("%" in text)
    except ValueError:
        count = 0
    if not (0 < count <= 1 or (isinstance(count, int) and count > 0)):
        raise typer.BadParameter(
            f"{text!r} is not a count, a fraction between 0 and 1, or parallel.",
            param_hint="--components",
        )
    return None if count == 1 and isinstance(count, float) else count
