"""`linalg-pca verify`: the gallery and the strategies, run on anyone's solver."""

from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from linalg_pca.core.text import printable

if TYPE_CHECKING:
    from linalg_pca.verify import Report, Trial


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
    from linalg_pca.comparison.user_solver import Overdue, load_solver, time_limited
    from linalg_pca.core.errors import InputError
    from linalg_pca.verify import trial

    solve = time_limited(timeout, load_solver(solver))
    sizes = {min(n, max_size) for n in trial.SIZES} | {max_size}
    try:
        result = trial.solver(solve, sizes=sizes, examples=examples, tol=tol)
    except ModuleNotFoundError as error:
        raise InputError(f"{error}, or pass --examples 0 for the gallery alone.") from error
    except Overdue as overdue:
        _fail(overdue.matrix, f"It had not returned after {timeout:g} s. See --timeout.")
    _show(result)
    if result.smallest_failure:
        _fail(result.smallest_failure.matrix, str(result.smallest_failure.report))
    print(f"PASSED on {sum(map(len, result.attempts.values()))} matrices.")


def _show(result: "Trial") -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table("family", "tried", "worst property", "figure", "limit", "result", box=None)
    for family, attempts in result.attempts.items():
        reports = [report for _, report in attempts]
        last_matrix, last_report = attempts[-1]
        verdict = "[green]ok" if last_report else f"[red]FAILED at n={len(last_matrix)}"
        table.add_row(family, str(len(attempts)), *_worst_check(reports), verdict)
    Console().print(table)
    grade = "yes" if result.relatively_accurate else "no"
    print(f"\nRelative accuracy, a separate grade: {grade}")
    print(f"(the worst eigenvalue of a graded matrix had {result.digits:.0f} correct digits)\n")


def _worst_check(reports: "list[Report]") -> list[str]:
    """Return the name, figure and limit of the check that failed most or came nearest to it."""
    checks = [check for report in reports for check in report.checks]
    if not checks or reports[-1].fault:
        return ["no usable answer", "", ""]
    worst = max(checks, key=lambda check: (not check.passed, check.figure / check.limit))
    return [worst.name, f"{worst.figure:.1e}", f"{worst.limit:.1e}"]


def _fail(a: Any, reason: str) -> NoReturn:
    rows = ",\n     ".join(map(str, a.tolist()))
    plain = "\n".join(map(printable, reason.split("\n")))
    print(f"FAILED. The smallest failing input found:\n\na = [{rows}]\n\n{plain}")
    raise typer.Exit(1)
