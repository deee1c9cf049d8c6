"""The options that `fit`, `project` and `demo` share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

READING, OUTPUTS = "Reading the file", "Outputs"


class Fate(StrEnum):
    SKIP = "skip"
    KEEP = "keep"


def _reading(*names: str, metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=READING, **more)


def output(help: str) -> Any:
    return typer.Option(metavar="FILE", help=help, rich_help_panel=OUTPUTS, readable=False)


Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE",
        help="CSV or other text, gzip, Parquet (or its folder), a workbook, .npy, or - for a pipe.",
    ),
]
Columns = Annotated[
    list[str] | None, _reading(metavar="NAMES", help="Use only these: a,b,c or first:last.")
]
Exclude = Annotated[list[str] | None, _reading(metavar="NAMES", help="Leave these columns out.")]
Label = Annotated[list[str] | None, _reading(metavar="NAMES", help="Keep these columns as labels.")]
Header = Annotated[
    int | None, _reading(metavar="ROW", min=0, help="The row of column names, or 0 for none.")
]
Delimiter = Annotated[str | None, _reading(metavar="MARK", help="One character, tab or space.")]
Decimal = Annotated[str | None, _reading(metavar="MARK", help="The decimal mark: . or ,")]
Na = Annotated[
    list[str] | None, _reading(metavar="TEXT", help="A further word or number for a missing cell.")
]
Encoding = Annotated[str | None, _reading(metavar="NAME", help="Such as utf-8, cp1252 or cp932.")]
Sheet = Annotated[str | None, _reading(metavar="NAME", help="The workbook's sheet.")]
Totals = Annotated[
    Fate | None, _reading(metavar="skip|keep", help="Decide on rows that look like totals.")
]

Report = Annotated[Path | None, output("Write one web page with the tables and plots.")]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object.", rich_help_panel=OUTPUTS)
]
