"""A fit in words and small tables, as plain text or HTML."""

import unicodedata
from decimal import Decimal
from html import escape
from typing import NamedTuple

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.fit.components import Components

# These keep a summary within 80 columns and about one screen.
MOST_COMPONENTS, MOST_AXES, MOST_VARIABLES, NAME_WIDTH = 15, 6, 30, 26

# This stops a notebook from typesetting a name such as $x$.
_NO_MATH = 'class="tex2jax_ignore mathjax_ignore"'
_DIRECTION_OVERRIDES = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
_ROUTES = {
    "covariance": "the {} matrix",
    "gram": "the Gram matrix of the rows",
    "products": "products with the table",
}
_SOLVERS = {
    "jacobi": "Jacobi rotations",
    "power": "power iteration",
    "textbook-jacobi": "textbook Jacobi rotations",
    "textbook-power": "textbook power iteration",
    "custom": "your own solver",
}


class Grid(NamedTuple):
    """A table of finished text. The first cell of each row names it."""

    caption: str
    header: list[str]
    rows: list[list[str]]


def printable(text: object) -> str:
    r"""Return `text` with every character that could steer a terminal spelled out.

    >>> print(printable("身長\x1b[2J\n"))
    身長\x1b[2J\n
    """
    return "".join(ascii(c)[1:-1] if _is_control(c) else c for c in str(text))


def _is_control(c: str) -> bool:
    return (
        unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(c) in _DIRECTION_OVERRIDES
        or c in "\ufffe\uffff"  # XML, and so SVG, forbids these two.
    )


def width(text: str) -> int:
    """Return how many terminal cells `text` fills: two for a kanji, none for an accent."""
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in ("W", "F")) for c in spacing)


def shortened(name: object, cells: int = NAME_WIDTH) -> str:
    """Return a printable name that fits. The middle goes, since names often differ at the end."""
    text = printable(name)
    if width(text) <= cells:
        return text
    for keep in range(min(cells, len(text)) - 1, 2, -1):
        short = text[: keep - keep // 3] + "…" + text[-(keep // 3) :]
        if width(short) <= cells:
            return short
    return text[0] + "…"


def number(value: float | Decimal) -> str:
    """Return four decimals, with an exponent where they would say too little or too much."""
    if value == 0:
        return "0"
    return f"{Decimal(value):.4f}" if 0.01 <= abs(float(value)) < 1e6 else f"{Decimal(value):.4e}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def description(fit: Components) -> list[str]:
    """Return sentences on what was fitted and how."""
    weight = f" (total weight {fit.weight:,.10g})" if fit.weight != fit.n_rows else ""
    size = f"{counted(fit.n_rows, 'row')}{weight} and {counted(len(fit.axes), 'column')}"
    matrix = "correlation" if fit.standardized else "covariance"
    route = _ROUTES.get(fit.route, printable(fit.route)).format(matrix)
    solver = _SOLVERS.get(fit.solver, printable(fit.solver))
    complete = fit.rank < fit.n_components or not fit.residual_deviation
    rank = f"The rank is {fit.rank:,}" if complete else f"The rank is above {fit.rank:,}"
    return [
        f"PCA of {size}, {'standardised' if fit.standardized else 'centred but not scaled'}.",
        f"Solved from {route} by {solver}{', in two passes' * fit.refined}.",
        f"{counted(fit.n_components, 'component')} kept. {rank}.",
    ]


def remarks(fit: Components) -> list[str]:
    """Return what a reader should know before trusting the components."""
    if fit.rank == 0:
        return ["The table has no variance: all its rows are the same, so the axes are arbitrary."]
    found = []
    if fit.rank < fit.n_components:
        found.append(f"Components after PC{fit.rank} have no variance.")
    if len(constant := np.flatnonzero(fit.column_deviations == 0)):
        names = fit.variable_names
        listed = ", ".join(shortened(names[j]) for j in constant[:5]) + ", …" * (len(constant) > 5)
        found.append(f"{counted(len(constant), 'constant column')}: {listed}.")
    return found + _units_hint(fit)


def _units_hint(fit: Components) -> list[str]:
    """Speak up if one column outweighs all the others together, and a typical one tenfold."""
    variances = (fit.scaled_deviations / fit.scaled_deviations.max()) ** 2
    j = int(variances.argmax())
    others = np.delete(variances, j)[np.delete(fit.column_deviations, j) > 0]
    if not len(others) or others.sum() >= 1 or np.median(others) > 0.1:
        return []
    return [
        f"Hint: {shortened(fit.variable_names[j])} alone holds {1 / variances.sum():.1%} of the "
        "variance, so it decides PC1.",
        "If the columns' units differ, use standardize=True (--standardize).",
    ]


def variance_grid(fit: Components, most: int = MOST_COMPONENTS) -> Grid:
    columns = fit.standard_deviations.tolist(), fit.ratios.tolist(), fit.cumulative_ratios.tolist()
    rows = [
        # A Decimal holds the square of any float.
        [name, number(sigma), number(Decimal(sigma) ** 2), f"{ratio:.4f}", f"{total:.4f}"]
        for name, sigma, ratio, total in zip(fit.component_names[:most], *columns, strict=False)
    ]
    part = f" (the first {most} of {fit.n_components:,} components)" * (fit.n_components > most)
    header = ["", "Standard deviation", "Variance", "Ratio", "Cumulative"]
    return Grid(f"Variance{part}", header, rows)


def leading_variables(values: Array, most: int) -> Array:
    """Return `most` rows of `values`, each column in turn choosing its largest. All, if few."""
    if len(values) <= most:
        return np.arange(len(values))
    choices = np.argsort(-np.abs(values), axis=0, kind="stable")[:most]
    column_of: dict[int, int] = {}
    for (_, column), row in np.ndenumerate(choices):
        if len(column_of) < most:
            column_of.setdefault(int(row), column)
    return np.array(sorted(column_of, key=column_of.__getitem__))


def variable_grid(
    fit: Components,
    caption: str,
    values: Array,
    most: int = MOST_VARIABLES,
    name_width: int = NAME_WIDTH,
) -> Grid:
    """Return the leading part of a variables-by-components array."""
    shown = values[:, : min(MOST_AXES, fit.rank)]
    names = fit.variable_names
    rows = [
        [shortened(names[j], name_width), *(f"{value:z.4f}" for value in shown[j])]
        for j in leading_variables(shown, most)
    ]
    parts = [f"the first {MOST_AXES} components"] * (fit.rank > MOST_AXES)
    parts += [f"the {most} strongest of {len(names):,} variables"] * (len(names) > most)
    caption += f" ({'; '.join(parts)})" * bool(parts)
    return Grid(caption, ["", *fit.component_names[: shown.shape[1]]], rows)


def grid_text(grid: Grid) -> str:
    rows = [grid.header, *grid.rows]
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = [grid.caption]
    for row in rows:
        gaps = [" " * (full - width(cell)) for cell, full in zip(row, widths, strict=True)]
        figures = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        lines.append("  ".join([row[0] + gaps[0], *figures]))
    return "\n".join(lines)


def grid_html(grid: Grid) -> str:
    def cells(tag: str, texts: list[str], attributes: str = "") -> str:
        return "".join(f"<{tag}{attributes}>{escape(text)}</{tag}>" for text in texts)

    head = cells("th", grid.header, ' scope="col"')
    body = (cells("th", row[:1], ' scope="row"') + cells("td", row[1:]) for row in grid.rows)
    return (
        f"<table {_NO_MATH}><caption>{escape(grid.caption)}</caption>"
        f"<thead><tr>{head}</tr></thead>"
        f"<tbody>{''.join(f'<tr>{row}</tr>' for row in body)}</tbody></table>"
    )


def _grids(fit: Components) -> list[Grid]:
    return [variance_grid(fit), *([variable_grid(fit, "Loadings", fit.axes)] if fit.rank else [])]


def summary(fit: Components) -> str:
    blocks = ["\n".join(description(fit)), *map(grid_text, _grids(fit)), "\n".join(remarks(fit))]
    return "\n\n".join(filter(None, blocks))


def summary_html(fit: Components) -> str:
    above, below = (escape(" ".join(lines)) for lines in (description(fit), remarks(fit)))
    tables = "".join(map(grid_html, _grids(fit)))
    return f"<p>{above}</p>{tables}<p {_NO_MATH}>{below}</p>"
