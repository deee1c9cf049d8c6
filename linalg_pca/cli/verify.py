"""`linalg-pca verify`: the gallery and the strategies, run on anyone's solver."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from linalg_pca.cli.outside import Overdue, load_solver, within

if TYPE_CHECKING:
    from linalg_pca.verify import Trial


def verify(
    solver: Annotated[
        str,
        typer.Argument(
            metavar="MODULE:FUNCTION",
            help="A function like numpy.linalg:eigh. The module may be a file in this folder.",
        ),
    ],
    max_size: Annotated[int, typer.Option(min=1, max=500, help="The largest order to try.")] = 40,
    examples: Annotated[int, typer.Option(min=0, help="Matrices from each strategy.")] = 100,
    tol: Annotated[float, typer.Option(min=0, help="An iterative solver's tolerance.")] = 0,
    timeout: Annotated[float, typer.Option(min=0.01, help="Seconds for one matrix.")] = 60,
) -> None:
    """Test an eigensolver on hard and random matrices. Exits with 1 if it fails."""
    from linalg_pca.cli.terminal import announcing_compilation
    from linalg_pca.core.errors import InputError
    from linalg_pca.verify import trial

    solve = within(timeout, load_solver(solver))
    sizes = {min(n, max_size) for n in trial.SIZES} | {max_size}
    try:
        with announcing_compilation():
            result = trial.solver(solve, sizes=sizes, examples=examples, tol=tol)
    except ModuleNotFoundError as error:
        raise InputError(f"{error}, or pass --examples 0 for the gallery alone.") from error
    except Overdue as overdue:
        _fail(overdue.matrix, f"It had not returned after {timeout:g} s. See --timeout.")
    else:
        _show(result)
        if result.smallest_failure:
            _fail(result.smallest_failure.matrix, str(result.smallest_failure.report))
        print(f"PASSED on {sum(map(len, result.attempts.values()))} matrices.")


def _show(result: "Trial") -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table("family", "tried", "worst property", "figure", "limit", "result", box=None)
    for name, attempts in result.attempts.items():
        checks = (check for _, report in attempts for check in report.checks)
        worst = max(checks, key=lambda c: (not c.passed, c.figure / c.limit), default=None)
        a, last = attempts[-1]
        cells = ["no usable answer", "", ""]
        if worst and not last.fault:
            cells = [worst.name, f"{worst.figure:.1e}", f"{worst.limit:.1e}"]
        verdict = "[green]ok" if last else f"[red]FAILED at n={len(a)}"
        table.add_row(name, str(len(attempts)), *cells, verdict)
    Console().print(table)
    grade = "yes" if result.relatively_accurate else "no"
    print(f"\nRelative accuracy, a separate grade: {grade}")
    print(f"(the worst eigenvalue of a graded matrix had {result.digits:.0f} correct digits)\n")


def _fail(a: Any, reason: str) -> None:
    from linalg_pca.fit.summary import printable

    rows = ",\n     ".join(map(str, a.tolist()))
    plain = "\n".join(map(printable, reason.split("\n")))
    print(f"FAILED. The smallest failing input found:\n\na = [{rows}]\n\n{plain}")
    raise typer.Exit(1)
