"""`linalg-pca project`: a saved model applied to new rows."""

from pathlib import Path
from typing import Annotated

import typer

from linalg_pca.cli import options


def project(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from fit --save.")],
    files: options.Files,
    scores: Annotated[
        Path | None, options.output("Write .csv or .parquet, in place of printing CSV.")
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
    """Compute the scores of new rows with a saved model, matching columns by name."""
    from linalg_pca.cli.projecting import run
    from linalg_pca.io.source import Options

    reading = Options(
        columns=columns or (),
        exclude=exclude or (),
        labels=label or (),
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        na=na or (),
        encoding=encoding,
        sheet=sheet,
        totals=totals,
    )
    run(model, files, reading, scores)
