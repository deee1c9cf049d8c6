"""`linalg-pca compare`: the textbook, tuned and NumPy solvers and your own, side by side."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from linalg_pca.cli.terminal import show
from linalg_pca.core.text import printable

if TYPE_CHECKING:
    from linalg_pca.comparison.timing import Measurement

HEADINGS = ("pairs", "time", "residual", "orthogonality")
# No machine holds a matrix of this order, and a far larger number would overflow a float.
IMPOSSIBLE_ORDER = 1e9


def compare(
    matrix_file: Annotated[
        Path | None, typer.Argument(help="A Matrix Market or .npy file, in place of --sizes.")
    ] = None,
    solver: Annotated[
        list[str] | None, typer.Option(metavar="MODULE:FUNCTION", help="Add your own solver.")
    ] = None,
    sizes: Annotated[str, typer.Option(help="Orders of random matrices.")] = "4,16,64,256",
    budget: Annotated[
        float, typer.Option(min=0, help="Skip a solver that may need more seconds than this.")
    ] = 10,
    plot: Annotated[Path | None, typer.Option(help="Also draw a .png, .svg or .pdf.")] = None,
) -> None:
    """Show each solver's time, residual and orthogonality."""
    from linalg_pca.comparison.timing import SOLVERS, measure_all, sample_matrix
    from linalg_pca.comparison.user_solver import load_solver
    from linalg_pca.io.atomic import atomic_write
    from linalg_pca.io.matrix import read_matrix

    solvers = SOLVERS | {name: load_solver(name) for name in solver or ()}
    matrices = [read_matrix(matrix_file)] if matrix_file else map(sample_matrix, _orders(sizes))
    with ExitStack() as stack:
        if plot:  # A picture that cannot be written should fail before the wait, not after.
            draw = _plot_function(plot)
            draft = stack.enter_context(atomic_write(plot))
        rows = []
        for a in matrices:
            measurements = measure_all(solvers, a, budget)
            _show(measurements)
            rows += measurements
        show("residual: largest |Av - λv| / |A|.  orthogonality: largest entry of |VᵀV - I|.")
        if plot:
            draw(rows).savefig(draft)


def _orders(sizes: str) -> list[int]:
    from linalg_pca.core.errors import InputError
    from linalg_pca.core.memory import require_room
    from linalg_pca.io.matrix import MATRICES_TO_SOLVE

    words = sizes.replace(",", " ").split()
    if not words or not all(
        word.isdecimal() and 0 < float(word) < IMPOSSIBLE_ORDER for word in words
    ):
        raise InputError(f"--sizes is {sizes!r}. List positive whole numbers, such as 4,16,64.")
    orders = sorted(set(map(int, words)))
    largest = orders[-1]
    require_room(MATRICES_TO_SOLVE * largest**2, f"Order {largest:,}", "Choose smaller --sizes.")
    return orders


def _plot_function(path: Path) -> Any:
    from linalg_pca.core.errors import InputError

    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw {path.name!r}. End the name with .png, .svg or .pdf.")
    try:
        from linalg_pca.plots.comparison import comparison
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from error
    return comparison


def _show(rows: "list[Measurement]") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    figures = (Column(name, justify="right") for name in HEADINGS)
    table = Table(Column(f"n = {rows[0].n}", overflow="fold"), *figures, box=None)
    for row in rows:
        table.add_row(printable(row.solver), *_figures(row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(table)
    for row in rows:
        if row.note:
            console.print(printable(f" {row.solver}: {row.note}"), soft_wrap=True)
    console.print()


def _figures(row: "Measurement") -> list[str]:
    if row.note:
        return ["-"] * len(HEADINGS)
    errors = [f"{row.residual:.1e}", f"{row.orthogonality:.1e}"]
    return [str(row.pairs), _duration(row.seconds), *errors]


def _duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    if seconds >= 1e-3:
        return f"{seconds * 1e3:.1f} ms"
    return f"{seconds * 1e6:.1f} µs"
