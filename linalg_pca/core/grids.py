"""Small tables of text, drawn for a terminal or as HTML."""

import io
from html import escape
from typing import NamedTuple

# This stops a notebook from typesetting a name such as $x$.
NO_MATH = 'class="tex2jax_ignore mathjax_ignore"'
# Wider than any grid, so that Rich wraps nothing, whatever the terminal.
CONSOLE_WIDTH = 10_000


class Grid(NamedTuple):
    """A table of finished text. The first cell of each row names it."""

    caption: str
    header: list[str]
    rows: list[list[str]]


def grid_text(grid: Grid) -> str:
    """Return plain lines, with the names aligned left and the figures right."""
    from rich.console import Console
    from rich.table import Column, Table

    names, *figures = grid.header
    columns = [Column(names), *(Column(heading, justify="right") for heading in figures)]
    table = Table(*columns, box=None, pad_edge=False)
    for row in grid.rows:
        table.add_row(*row)
    text = io.StringIO()
    console = Console(
        file=text,
        width=CONSOLE_WIDTH,
        force_terminal=False,
        force_jupyter=False,
        color_system=None,
        markup=False,
        emoji=False,
        highlight=False,
    )
    console.print(table)
    return grid.caption + "\n" + text.getvalue().removesuffix("\n")


def grid_html(grid: Grid) -> str:
    head = _elements("th", grid.header, ' scope="col"')
    rows = [
        _elements("th", row[:1], ' scope="row"') + _elements("td", row[1:]) for row in grid.rows
    ]
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return (
        f"<table {NO_MATH}><caption>{escape(grid.caption)}</caption>"
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )


def _elements(tag: str, texts: list[str], attributes: str = "") -> str:
    return "".join(f"<{tag}{attributes}>{escape(text)}</{tag}>" for text in texts)
