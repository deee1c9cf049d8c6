"""The options that `fit`, `project` and `demo` share."""

import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from linalg_pca.io.signatures import ANY_FORMAT

# The panels of --help.
READING = "Reading the file"
OUTPUTS = "Outputs"


class Totals(StrEnum):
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
        help=f"{ANY_FORMAT}, which may be compressed. Or a folder of Parquet, or - for a pipe.",
    ),
]
Report = Annotated[Path | None, output("Write one web page with the tables and plots.")]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object.", rich_help_panel=OUTPUTS)
]

_Words = list[str] | None
_Word = str | None
# The flag for each field of `io.options.Options`. Only `fit` takes weights, so it has that flag.
READING_FLAGS = {
    "columns": Annotated[
        _Words, _reading(metavar="NAMES", help="Use only these: a,b,c or first:last.")
    ],
    "exclude": Annotated[_Words, _reading(metavar="NAMES", help="Leave these columns out.")],
    "labels": Annotated[
        _Words, _reading("--label", metavar="NAMES", help="Keep these columns as labels.")
    ],
    "header": Annotated[
        int | None, _reading(metavar="ROW", min=0, help="The row of column names, or 0 for none.")
    ],
    "rows": Annotated[
        _Word, _reading(metavar="FIRST:LAST", help="Read only these rows, counted from 1.")
    ],
    "delimiter": Annotated[_Word, _reading(metavar="MARK", help="One character, tab or space.")],
    "decimal": Annotated[_Word, _reading(metavar="MARK", help="The decimal mark: . or ,")],
    "na": Annotated[
        _Words, _reading(metavar="TEXT", help="A further word or number for a missing cell.")
    ],
    "encoding": Annotated[_Word, _reading(metavar="NAME", help="Such as utf-8, cp1252 or cp932.")],
    "sheet": Annotated[_Word, _reading(metavar="NAME", help="The workbook's sheet.")],
    "totals": Annotated[
        Totals | None,
        _reading(metavar="skip|keep", help="Decide on rows that look like totals or notes."),
    ],
    "transpose": Annotated[
        bool | None,
        _reading("--transpose", metavar="", help="Rows are variables, and columns are samples."),
    ],
}


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the `READING_FLAGS`. Those that the user sets arrive in its ``**reading``."""

    @functools.wraps(command)
    def run(*arguments: Any, **keywords: Any) -> None:
        unset = {name for name in READING_FLAGS if keywords.get(name) is None}
        command(*arguments, **{name: keywords[name] for name in keywords.keys() - unset})

    # Typer finds a command's flags in its signature.
    *own, _ = inspect.signature(command).parameters.values()
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in READING_FLAGS.items()
    ]
    run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    return run
